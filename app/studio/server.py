"""The studio's server, which listens on loopback and answers only its own pages."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from intempo.app.ports import HOST, listen_on
from intempo.app.studio import browse, listen
from intempo.app.studio.making.desk import work_queue
from intempo.app.studio.making.routes import AUDIO_VIEW, MIDI_VIEW
from intempo.app.studio.pages import View, hidden_by
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import IntempoError

VIEWS = (browse.VIEW, AUDIO_VIEW, MIDI_VIEW, listen.VIEW)
_MOST_UPLOAD_BYTES = 1 << 30
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src 'self' data: blob:; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
}


def studio_app(workspace: Workspace, views: Sequence[View] = VIEWS) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.workspace, app.state.views = workspace, views
    app.middleware("http")(_guard)
    for kind in (IntempoError, OSError):
        app.add_exception_handler(kind, lambda _, error: PlainTextResponse(str(error), 400))
    for view in views:
        app.include_router(view.routes)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    return app


async def _guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """Refuse other origins and host names, as any site that the user visits can send requests to loopback."""
    own = f"http://{request.headers.get('host')}"
    if request.url.hostname not in (HOST, "localhost") or request.headers.get("origin", own) != own:
        return PlainTextResponse("The studio answers only its own page.", 403)
    if not request.url.path.startswith("/static/") and (view := hidden_by(request, request.url.path)):
        if request.headers.get("sec-fetch-mode") == "navigate":
            return RedirectResponse(view.address, 303)
        return PlainTextResponse("This page is closed during a listening test.", 403)
    if int(request.headers.get("content-length", 0)) > _MOST_UPLOAD_BYTES:
        return PlainTextResponse(f"That file is over {_MOST_UPLOAD_BYTES >> 30} GB; choose a smaller one.", 413)
    response = await call_next(request)
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")  # or a browser would keep an old script after an upgrade
    return response


def run_studio(workspace: Workspace, port: int) -> None:
    def warm_up() -> None:
        for view in VIEWS:
            with suppress(IntempoError, OSError):  # its page will say why
                view.warm_up(workspace)

    with listen_on(port) as socket, suppress(KeyboardInterrupt):
        threading.Thread(target=warm_up, daemon=True).start()
        print(f"Studio: http://{HOST}:{socket.getsockname()[1]}\nPieces and ratings go to {workspace.out}", flush=True)
        uvicorn.Server(uvicorn.Config(studio_app(workspace), log_level="warning")).run([socket])
    work_queue(workspace).stop()
