"""A listening test and its results. Only a browser that has given the results' key is told of a system or a file."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlencode

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import RedirectResponse

from intempo.app.studio.blind import blind_of
from intempo.app.studio.pages import Fields, Page, Space, Typed, View
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.tasks.evaluation.cases import Systems, listed_takes
from intempo.tasks.evaluation.listening import QUESTIONS, SCALE, TESTS, Listener, ListeningTest, plain_name
from intempo.tasks.evaluation.report import saved_takes
from intempo.tasks.storage.locations import location

_COOKIE = "intempo-results"


def listening_test_of(workspace: Workspace) -> ListeningTest:
    """Return the test as it was when the studio started. Its errors name files, so they are not for a listener."""
    ratings = workspace.out / "ratings.jsonl"
    return workspace.cached(
        "test", None, lambda: ListeningTest(_systems(workspace), workspace.given.listen_to, ratings)
    )


def _systems(workspace: Workspace) -> Systems:
    given = workspace.given
    if not given.compare:
        if not given.evaluation:
            raise InputError("the studio has no listening test")
        return saved_takes(location(given.evaluation))
    folders = [*map(location, given.compare)]
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("--compare names one folder twice")
    return {str(each): listed_takes(location(given.prompts or ""), each, EvaluationSettings()) for each in folders}


def _has_test(workspace: Workspace) -> bool:
    return bool(workspace.given.compare or workspace.given.evaluation)


@asynccontextmanager
async def _announce(app: FastAPI) -> AsyncIterator[None]:
    if _has_test(workspace := app.state.workspace):
        try:
            blind = blind_of(workspace)
            if listening_test_of(workspace).was_interrupted():
                blind.lower()
            print(f"The key to the listening test's results, at /listen/results: {blind.key}", flush=True)
        except (IntempoError, OSError) as error:  # of an evaluation that nobody asked for, so the other views go on
            print(f"There is no listening test: {error}", flush=True)
    yield


def _hides(workspace: Workspace, address: str) -> bool:
    return blind_of(workspace).is_down and address.split("/")[1] != "listen"


routes = APIRouter(prefix="/listen", lifespan=_announce)
VIEW = View("Listening test", "/listen", routes, hides=_hides)


@contextmanager
def _blind_test(workspace: Workspace) -> Iterator[ListeningTest]:
    """Yield the test. A fault whose message may name a file is told to the terminal alone."""
    test = None
    try:
        yield (test := listening_test_of(workspace))
    except (IntempoError, OSError) as error:
        if test and isinstance(error, InputError):  # the listener's own mistake
            raise
        print(f"The listening test: {error}", file=sys.stderr, flush=True)
        raise IntempoError("the test cannot go on; whoever runs it will find the cause in the terminal") from None


@routes.get("")
def trial(workspace: Space, fields: Typed) -> Response:
    page = Page("listen", workspace, fields)
    page.values["has_test"] = _has_test(workspace)
    if _has_test(workspace):
        with page.attempt() as shown, _blind_test(workspace) as test:
            shown["total"] = len(test.clips)
            if "listener" in fields:
                listener = test.begin(plain_name(fields["listener"]), fields["test"])
                blind_of(workspace).lower()
                if not fields["test"]:
                    return RedirectResponse(f"/listen?{urlencode({**fields, 'test': listener.test})}", 303)
                shown["left"] = len(left := test.unfinished(listener))
                for clip in left[:1]:
                    shown |= {"prompt": clip.take.prompt, "wav": clip.wav, "ticket": listener.ticket(clip)}
                    shown["questions"] = {name: QUESTIONS[name] for name in TESTS[listener.test]}
                    shown |= {"answers": test.answers()[listener, clip], "scale": SCALE}
    return page.response()


@routes.post("/answer", status_code=204)
def answer(workspace: Space, fields: Typed) -> None:
    with _blind_test(workspace) as test:
        listener = Listener(plain_name(fields["listener"]), fields["test"])
        blind_of(workspace).lower()
        test.save(listener, fields["ticket"], fields["question"], fields.whole("rating") or 0)


@routes.get("/results")
def results(workspace: Space, fields: Typed) -> Response:
    page = Page("results", workspace, fields)
    if _has_pass(workspace, fields):
        with page.attempt() as shown:
            test = listening_test_of(workspace)
            shown |= {"test": test, "tests": TESTS, "questions": QUESTIONS, "oddities": test.oddities()}
            shown["results"] = {name: test.results(name) for name in TESTS}
            shown["is_closed"] = blind_of(workspace).is_down
    return page.response()


@routes.post("/results")
def unlock(workspace: Space, fields: Typed) -> Response:
    if not (issued := blind_of(workspace).pass_for(fields["key"])):
        page = Page("results", workspace, fields)
        page.values["error"] = "that is not the key; the studio prints a new one each time that it starts"
        return page.response()
    response = RedirectResponse("/listen/results", 303)
    response.set_cookie(_COOKIE, issued, httponly=True, samesite="strict")
    return response


@routes.post("/end")
def end(workspace: Space, fields: Typed) -> Response:
    if _has_pass(workspace, fields):
        blind_of(workspace).lift()
    return RedirectResponse("/listen/results", 303)


def _has_pass(workspace: Workspace, fields: Fields) -> bool:
    return blind_of(workspace).admits(fields.request.cookies.get(_COOKIE, ""))
