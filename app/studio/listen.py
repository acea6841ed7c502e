"""A listening test and its results. Nothing that is sent during the test names a system or a file."""

from fastapi import APIRouter, Response

from intempo.app.studio.pages import Fields, Page, Space, Typed, View
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.tasks.evaluation.cases import listed_takes
from intempo.tasks.evaluation.listening import QUESTIONS, SCALE, TESTS, Listener, ListeningTest
from intempo.tasks.evaluation.report import saved_takes
from intempo.tasks.storage.files import file_identity
from intempo.tasks.storage.locations import location

routes = APIRouter(prefix="/listen")
VIEW = View("Listening test", "/listen", routes)


def listening_test_of(workspace: Workspace) -> ListeningTest | None:
    given = workspace.given
    if given.compare and given.prompts:
        prompts = location(given.prompts)
        systems = {
            str(each): listed_takes(prompts, each, EvaluationSettings()) for each in map(location, given.compare)
        }
    elif given.evaluation:
        systems = saved_takes(location(given.evaluation))
    else:
        return None
    version = systems, [file_identity(take.path) for takes in systems.values() for take in takes if take.path]
    ratings = workspace.out / "ratings.jsonl"
    return workspace.cached("test", version, lambda: ListeningTest(systems, given.listen_to, ratings))


@routes.get("")
def trial(workspace: Space, fields: Typed) -> Response:
    page = Page("listen", workspace, fields)
    with page.attempt() as shown:
        shown["test"] = test = listening_test_of(workspace)
        if test and fields["test"]:
            listener = _listener(fields)
            shown["number"] = number = test.first_unfinished(listener)
            if number is not None:
                trial = test.trial(listener, number)
                shown |= {"prompt": trial.take.prompt, "flac": trial.flac(), "scale": SCALE}
                shown["questions"] = {name: QUESTIONS[name] for name in TESTS[listener.test]}
                shown["answers"] = test.answers()[listener, trial.system, trial.take.id]
    return page.response()


@routes.post("/answer", status_code=204)
def answer(workspace: Space, fields: Typed) -> None:
    if not (test := listening_test_of(workspace)):
        raise InputError("the studio has no listening test")
    test.save(_listener(fields), fields.whole("number") or 0, fields["question"], fields.whole("rating") or 0)


@routes.get("/results")
def results(workspace: Space, fields: Typed) -> Response:
    page = Page("results", workspace, fields)
    with page.attempt() as shown:
        if not (test := listening_test_of(workspace)):
            raise InputError("the studio has no listening test")
        shown |= {"test": test, "tests": TESTS, "questions": QUESTIONS}
        shown["results"] = {name: test.results(name) for name in TESTS}
    return page.response()


def _listener(fields: Fields) -> Listener:
    return Listener(" ".join(fields["listener"].split()).casefold(), fields["test"])
