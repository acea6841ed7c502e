"""The page of each view that makes music, and the requests that its script sends."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response, UploadFile
from fastapi.responses import FileResponse

from intempo.app.studio.making import showing
from intempo.app.studio.making.changes import order_change
from intempo.app.studio.making.desk import ADDRESSES, Desk, work_queue
from intempo.app.studio.making.library import Medium, record_path
from intempo.app.studio.making.music import music_of
from intempo.app.studio.making.naming import file_stem
from intempo.app.studio.making.new_pieces import implied, order_new
from intempo.app.studio.making.sound import hear, playable
from intempo.app.studio.making.times import read_range
from intempo.app.studio.making.uploads import add_upload
from intempo.app.studio.making.work import Work
from intempo.app.studio.pages import Page, Space, Typed, View
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.errors import InputError

_TITLES: dict[Medium, str] = {"audio": "Make music", "midi": "MIDI"}
_routes = APIRouter()


def _desk(workspace: Space, request: Request) -> Desk:
    return Desk(workspace, "midi" if request.url.path.startswith(ADDRESSES["midi"]) else "audio")


AtDesk = Annotated[Desk, Depends(_desk)]


@_routes.get("")
def page(desk: AtDesk, fields: Typed) -> Response:
    shown = Page("making", desk.workspace, fields)
    shown.values |= {"medium": desk.medium, "title": _TITLES[desk.medium], "models": desk.models}
    return shown.response()


@_routes.post("/plan")
def plan(desk: AtDesk, fields: Typed) -> dict[str, str]:
    return implied(desk, fields)


@_routes.get("/chord")
def chord(fields: Typed) -> str:
    symbol = fields["symbol"]
    return str(Chord.parse(symbol[:1].upper() + symbol[1:]))


@_routes.get("/work")
def works(workspace: Space) -> list[dict[str, Any]]:
    return [work.to_record() for work in work_queue(workspace).works()]


@_routes.post("/work")
def order(desk: AtDesk, fields: Typed) -> dict[str, Any]:
    work = (order_new if fields["action"] in ("new", "sketch") else order_change)(desk, fields)
    return work_queue(desk.workspace).submit(work).to_record()


@_routes.post("/work/{work_id}/cancel")
def cancel(workspace: Space, work_id: str) -> None:
    work_queue(workspace)[work_id].cancel()


@_routes.get("/work/{work_id}/sketch")
def sketch(workspace: Space, work_id: str) -> Response:
    if not (play := work_queue(workspace)[work_id].sketch):
        raise InputError("that work has no sketch")
    return Response(play(), media_type="audio/wav")


@_routes.get("/pieces")
def pieces(desk: AtDesk) -> list[dict[str, Any]]:
    return [showing.listed(piece) for piece in desk.library.pieces() if piece.medium == desk.medium]


@_routes.post("/pieces")
def upload(desk: AtDesk, upload: UploadFile) -> dict[str, Any]:
    return showing.listed(add_upload(desk.library, upload))


@_routes.get("/pieces/{piece_id}")
def piece(desk: AtDesk, piece_id: str) -> dict[str, Any]:
    return showing.opened(desk.library, desk.library[piece_id])


@_routes.get("/pieces/{piece_id}/range")
def time_range(desk: AtDesk, piece_id: str, fields: Typed) -> dict[str, float]:
    music = music_of(desk.library, desk.library[piece_id])
    return read_range(fields["start"], fields["end"], music.bars, music.seconds)._asdict()


@_routes.get("/pieces/{piece_id}/sound")
def sound(desk: AtDesk, piece_id: str) -> Response:
    return FileResponse(playable(desk.library, desk.library[piece_id]))


@_routes.get("/pieces/{piece_id}/file")
def download(desk: AtDesk, piece_id: str) -> Response:
    path = desk.library.path(piece := desk.library[piece_id])
    return FileResponse(path, filename=file_stem(piece.name) + path.suffix)


@_routes.get("/pieces/{piece_id}/record")
def download_record(desk: AtDesk, piece_id: str) -> Response:
    path = desk.library.path(piece := desk.library[piece_id])
    if not record_path(path).is_file():
        raise InputError(f"{piece.name} has no plan")
    return FileResponse(record_path(path), filename=f"{file_stem(piece.name)}{path.suffix}.json")


@_routes.post("/pieces/{piece_id}/hearing")
def listen(desk: AtDesk, piece_id: str) -> dict[str, Any]:
    def do(work: Work) -> str:
        hear(desk.library, piece_id, lambda share: work.reach("hear", share))
        return piece_id

    return work_queue(desk.workspace).submit(Work(desk.library[piece_id].name, "hearing", piece_id, do)).to_record()


@_routes.post("/pieces/{piece_id}/mark")
def mark(desk: AtDesk, piece_id: str, fields: Typed) -> None:
    desk.library.mark(piece_id, bool(fields["marked"]))


@_routes.post("/pieces/{piece_id}/rename")
def rename(desk: AtDesk, piece_id: str, fields: Typed) -> None:
    desk.library.rename(piece_id, fields["name"])


@_routes.post("/pieces/{piece_id}/delete")
def delete(desk: AtDesk, piece_id: str) -> None:
    desk.library.delete(piece_id)


@_routes.post("/pieces/{piece_id}/restore")
def restore(desk: AtDesk, piece_id: str) -> None:
    desk.library.restore(piece_id)


@_routes.post("/pieces/{piece_id}/erase")
def erase(desk: AtDesk, piece_id: str) -> None:
    desk.library.erase(piece_id)


def _view(medium: Medium) -> View:
    routes = APIRouter()
    routes.include_router(_routes, prefix=ADDRESSES[medium])
    return View(_TITLES[medium], ADDRESSES[medium], routes)


AUDIO_VIEW, MIDI_VIEW = _view("audio"), _view("midi")
