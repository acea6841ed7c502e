"""The pages that show a dataset's tracks and rejected inputs, and take its corrections."""

from collections import Counter
from itertools import groupby
from typing import Any

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from intempo.app.studio.pages import Fields, Page, Space, Typed, View
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.manifest import MANIFEST_NAME
from intempo.data_contracts.samples import Audio
from intempo.tasks.audio.decoding import decode
from intempo.tasks.audio.encoding import encode
from intempo.tasks.inputs.corrections import CORRECTABLE, Correction
from intempo.tasks.musicbench.curation import Curation, is_built
from intempo.tasks.musicbench.row_index import RowIndex, RowQuery, records
from intempo.tasks.reports.pictures import spectrogram
from intempo.tasks.storage.files import file_identity
from intempo.tasks.storage.locations import optional_location

routes = APIRouter()
_TRACKS_ON_A_PAGE, _LINES_ON_A_PAGE = 12, 100
_DOUBTED = {"doubt": CORRECTABLE} | {label: (label,) for label in CORRECTABLE}  # for each order of the tracks
_TEMPO_FACTORS = {"halve": 0.5, "double": 2}


def row_index_of(workspace: Workspace) -> RowIndex:
    """Return an index of the dataset's rows, which is read again after a rebuild."""
    if not (dataset := optional_location(workspace.given.dataset)):
        raise InputError("the studio has no dataset")
    version = (dataset / MANIFEST_NAME).is_file() and file_identity(dataset / MANIFEST_NAME)
    return workspace.cached("row_index", version, lambda: RowIndex(dataset))


def _curation(workspace: Workspace) -> Curation:
    row_index = row_index_of(workspace)
    return workspace.cached("curation", row_index, lambda: Curation(row_index))


VIEW = View("Dataset", "/", routes, warm_up=row_index_of)


@routes.get("/")
def tracks(workspace: Space, fields: Typed) -> Response:
    return _tracks_page(Page("dataset", workspace, fields), workspace, fields)


@routes.post("/correct")
def correct(workspace: Space, typed: Typed) -> Response:
    """Save the correction of the track on show. The address holds the filters, and the form the correction."""
    fields = Fields(typed.request, typed.request.query_params)
    page = Page("dataset", workspace, fields)
    with page.attempt():
        record = {name: typed[name] for name in ("source_id", "signature", "caption", *CORRECTABLE)}
        if factor := _TEMPO_FACTORS.get(typed["action"]):
            if not (bpm := Correction.from_record(record).bpm or typed.number("shown_bpm")):
                raise InputError("this clip has no tempo to halve or double; type one")
            record["bpm"] = f"{bpm * factor:.2f}"
        _curation(workspace).save(Correction.from_record(record | {"leave_out": bool(typed["leave_out"])}))
        return RedirectResponse(f"/{fields.link()}", 303)
    page.values["typed"] = typed
    return _tracks_page(page, workspace, fields)


@routes.get("/corrections")
def corrections(workspace: Space, fields: Typed) -> Response:
    page = Page("corrections", workspace, fields)
    with page.attempt() as shown:
        shown["curation"] = curation = _curation(workspace)
        every = curation.corrections()
        shown["paging"] = paging = _paging(fields, len(every), _LINES_ON_A_PAGE)
        shown["corrections"] = curation.standings(every)[paging["first"] :][:_LINES_ON_A_PAGE]
    return page.response()


@routes.post("/corrections")
def withdraw(workspace: Space, fields: Typed) -> Response:
    _curation(workspace).withdraw(fields["source_id"], fields["signature"])
    return RedirectResponse("/corrections", 303)


@routes.get("/rejected")
def rejected(workspace: Space, fields: Typed) -> Response:
    page = Page("rejected", workspace, fields)
    with page.attempt() as shown:
        every = row_index_of(workspace).rejections
        found = [each for each in every if fields["reason"] in ("", each["reason"])]
        shown["paging"] = paging = _paging(fields, len(found), _LINES_ON_A_PAGE)
        shown["reasons"] = Counter(each["reason"] for each in every).most_common()
        shown["rejections"] = found[paging["first"] :][:_LINES_ON_A_PAGE]
    return page.response()


def _paging(fields: Fields, count: int, size: int) -> dict[str, int]:
    pages = max(1, -(-count // size))
    number = min(max(1, fields.whole("page") or 1), pages)
    return {"count": count, "pages": pages, "page": number, "first": (number - 1) * size}


def _tracks_page(page: Page, workspace: Workspace, fields: Fields) -> Response:
    if workspace.given.dataset:
        with page.attempt() as shown:
            shown["row_index"] = row_index = row_index_of(workspace)
            words = {name: fields[name] for name in ("subset", "key", "meter", "kind", "text")}
            rows = row_index.find(RowQuery(**words, slowest=_bpm(fields, "slowest"), fastest=_bpm(fields, "fastest")))
            found = row_index.by_source(rows, _DOUBTED.get(fields["sort"], ()))
            shown["paging"] = paging = _paging(fields, len(found), _TRACKS_ON_A_PAGE)
            listed = records(found[paging["first"] :][:_TRACKS_ON_A_PAGE])
            shown |= {"tracks": listed, "row_count": len(rows), "curation": (curation := _curation(workspace))}
            with page.attempt():  # a mistake in the corrections file leaves the rest to browse
                shown["corrected"] = curation.by_source(every := curation.corrections())
                shown["correction_count"] = len(every)
            if fields["id"] or listed:
                shown["clip"] = _clip(row_index, fields["id"] or listed[0]["id"])
                first = next(iter(shown["clip"]["track"].values()))[0]
                shown["correction"] = own = shown.get("corrected", {}).get(first["source_id"], Correction(""))
                shown["is_built"] = is_built(own, first)
    return page.response()


def _bpm(fields: Fields, name: str) -> float | None:
    try:
        return fields.number(name)
    except InputError:
        raise InputError(f"{fields[name]!r} is not a number of BPM") from None


def _clip(row_index: RowIndex, row_id: str) -> dict[str, Any]:
    row = row_index.row(row_id)
    audio, features = decode(row["audio"]["bytes"]), Features.from_record(row)
    clips = {number: [*rows] for number, rows in groupby(row_index.rows_of(row["source_id"]), lambda r: r["clip"])}
    pictured = {"jpeg": spectrogram(audio), "clicked": _with_clicks(audio, features)}
    return {"row": row, "features": features, "track": clips, "siblings": clips[row["clip"]], **pictured}


def _with_clicks(audio: Audio, features: Features) -> bytes:
    times = np.arange(audio.rate // 20) / audio.rate
    samples = 0.6 * audio.samples
    for beat in features.beats:
        hertz = 1800 if beat.position == 1 and features.meter else 1200
        under = samples[round(beat.time * audio.rate) :][: len(times)]
        under += (0.4 * np.sin(2 * np.pi * hertz * times) * np.exp(-90 * times))[: len(under)]
    return encode(samples, audio.rate)
