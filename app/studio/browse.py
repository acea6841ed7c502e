"""The pages that show a dataset's rows and its rejected inputs."""

from collections import Counter
from typing import Any

import numpy as np
from fastapi import APIRouter, Response

from intempo.app.studio.pages import Fields, Page, Space, Typed, View
from intempo.app.studio.workspace import Workspace
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.manifest import MANIFEST_NAME
from intempo.data_contracts.samples import Audio
from intempo.tasks.audio.decoding import decode
from intempo.tasks.audio.encoding import encode
from intempo.tasks.musicbench.row_index import RowIndex, RowQuery
from intempo.tasks.reports.pictures import spectrogram
from intempo.tasks.storage.files import file_identity
from intempo.tasks.storage.locations import optional_location

routes = APIRouter()
_ROWS_ON_A_PAGE, _REJECTIONS_ON_A_PAGE = 12, 100


def row_index_of(workspace: Workspace) -> RowIndex:
    """Return an index of the dataset's rows, which is read again after a rebuild."""
    if not (dataset := optional_location(workspace.given.dataset)):
        raise InputError("the studio has no dataset")
    version = (dataset / MANIFEST_NAME).is_file() and file_identity(dataset / MANIFEST_NAME)
    return workspace.cached("row_index", version, lambda: RowIndex(dataset))


VIEW = View("Dataset", "/", routes, warm_up=row_index_of)


@routes.get("/")
def rows(workspace: Space, fields: Typed) -> Response:
    page = Page("dataset", workspace, fields)
    if workspace.given.dataset:
        with page.attempt() as shown:
            shown["row_index"] = row_index = row_index_of(workspace)
            words = {name: fields[name] for name in ("subset", "key", "meter", "kind", "text")}
            found = row_index.find(
                RowQuery(**words, slowest=fields.number("slowest"), fastest=fields.number("fastest"))
            )
            shown["paging"] = paging = _paging(fields, len(found), _ROWS_ON_A_PAGE)
            shown["rows"] = listed = found[paging["first"] :][:_ROWS_ON_A_PAGE].to_dict("records")
            if fields["id"] or listed:
                shown["clip"] = _clip(row_index, fields["id"] or listed[0]["id"])
    return page.response()


@routes.get("/rejected")
def rejected(workspace: Space, fields: Typed) -> Response:
    page = Page("rejected", workspace, fields)
    with page.attempt() as shown:
        every = row_index_of(workspace).rejections
        found = [each for each in every if fields["reason"] in ("", each["reason"])]
        shown["paging"] = paging = _paging(fields, len(found), _REJECTIONS_ON_A_PAGE)
        shown["reasons"] = Counter(each["reason"] for each in every).most_common()
        shown["rejections"] = found[paging["first"] :][:_REJECTIONS_ON_A_PAGE]
    return page.response()


def _paging(fields: Fields, count: int, size: int) -> dict[str, int]:
    pages = max(1, -(-count // size))
    number = min(max(1, fields.whole("page") or 1), pages)
    return {"count": count, "pages": pages, "page": number, "first": (number - 1) * size}


def _clip(row_index: RowIndex, row_id: str) -> dict[str, Any]:
    row = row_index.row(row_id)
    audio, features = decode(row["audio"]["bytes"]), Features.from_record(row)
    pictured = {"jpeg": spectrogram(audio), "clicked": _with_clicks(audio, features)}
    return {"row": row, "features": features, "siblings": row_index.siblings(row), **pictured}


def _with_clicks(audio: Audio, features: Features) -> bytes:
    times = np.arange(audio.rate // 20) / audio.rate
    samples = 0.6 * audio.samples
    for beat in features.beats:
        hertz = 1800 if beat.position == 1 and features.meter else 1200
        under = samples[round(beat.time * audio.rate) :][: len(times)]
        under += (0.4 * np.sin(2 * np.pi * hertz * times) * np.exp(-90 * times))[: len(under)]
    return encode(samples, audio.rate)
