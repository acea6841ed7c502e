"""A listening test and its results. Only a browser that has given the results' key is told of a system or a file."""

import secrets
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlencode

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from intempo.app.studio.pages import Page, Space, Typed, View
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.data_contracts.settings.evaluation import EvaluationSettings
from intempo.tasks.evaluation.cases import Systems, listed_takes
from intempo.tasks.evaluation.listening import QUESTIONS, SCALE, TESTS, Listener, ListeningTest, plain_name
from intempo.tasks.evaluation.report import saved_takes
from intempo.tasks.storage.locations import location

# The cookie holds the results' key, or else says that a test is under way. So starting a test locks the results again.
_COOKIE, _LISTENING, _LISTENING_SECONDS = "intempo-listening", "under-way", 3600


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


def _key(workspace: Workspace) -> str:
    return workspace.cached("results' key", None, lambda: secrets.token_hex(5))


@asynccontextmanager
async def _announce(app: FastAPI) -> AsyncIterator[None]:
    if _has_test(workspace := app.state.workspace):
        try:
            listening_test_of(workspace)
            print(f"The key to the listening test's results, at /listen/results: {_key(workspace)}", flush=True)
        except (IntempoError, OSError) as error:  # of an evaluation that nobody asked for, so the other views go on
            print(f"There is no listening test: {error}", flush=True)
    yield


def _hides(request: Request, address: str) -> bool:
    """Close the other views to a listener, as they name models and play the real clips."""
    is_listening = request.cookies.get(_COOKIE) == _LISTENING and _has_test(request.app.state.workspace)
    return is_listening and address.split("/")[1] != "listen"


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
    page, left = Page("listen", workspace, fields), None
    page.values["has_test"] = _has_test(workspace)
    if _has_test(workspace):
        with page.attempt() as shown, _blind_test(workspace) as test:
            shown["total"] = len(test.clips)
            if "listener" in fields:
                listener = test.begin(plain_name(fields["listener"]), fields["test"])
                if not fields["test"]:
                    return RedirectResponse(f"/listen?{urlencode({**fields, 'test': listener.test})}", 303)
                left = test.unfinished(listener)
                shown["left"] = len(left)
                for clip in left[:1]:
                    shown |= {"prompt": clip.take.prompt, "wav": clip.wav, "ticket": listener.ticket(clip)}
                    shown["questions"] = {name: QUESTIONS[name] for name in TESTS[listener.test]}
                    shown |= {"answers": test.answers()[listener, clip], "scale": SCALE}
    response = _unstored(page)
    if left:
        response.set_cookie(_COOKIE, _LISTENING, _LISTENING_SECONDS, httponly=True, samesite="strict")
    elif left is not None:
        response.delete_cookie(_COOKIE)
    return response


@routes.post("/answer", status_code=204)
def answer(workspace: Space, fields: Typed) -> None:
    with _blind_test(workspace) as test:
        listener = Listener(plain_name(fields["listener"]), fields["test"])
        test.save(listener, fields["ticket"], fields["question"], fields.whole("rating") or 0)


@routes.get("/results")
def results(workspace: Space, fields: Typed) -> Response:
    page = Page("results", workspace, fields)
    if _is_key(fields.request.cookies.get(_COOKIE, ""), workspace):
        with page.attempt() as shown:
            test = listening_test_of(workspace)
            shown |= {"test": test, "tests": TESTS, "questions": QUESTIONS, "oddities": test.oddities()}
            shown["results"] = {name: test.results(name) for name in TESTS}
    return _unstored(page)


@routes.post("/results")
def unlock(workspace: Space, fields: Typed) -> Response:
    if not _is_key(fields["key"], workspace):
        page = Page("results", workspace, fields)
        page.values["error"] = "that is not the key; the studio prints a new one each time that it starts"
        return _unstored(page)
    response = RedirectResponse("/listen/results", 303)
    response.set_cookie(_COOKIE, fields["key"], httponly=True, samesite="strict")
    return response


def _is_key(text: str, workspace: Workspace) -> bool:
    return secrets.compare_digest(text.encode(), _key(workspace).encode())


def _unstored(page: Page) -> Response:
    """Return a page that Back asks for again, so that it shows neither old answers nor results since locked."""
    response = page.response()
    response.headers["Cache-Control"] = "no-store"
    return response
