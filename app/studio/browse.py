"""The dataset's rows, and what it rejected."""

from collections import Counter
from typing import Any

import numpy as np
from fastapi import APIRouter, Response

from intempo.app.studio.pages import Fields, Page, Space, Typed
from intempo.data_contracts.features import Features
from intempo.data_contracts.samples import Audio
from intempo.tasks.audio.decoding import decode, encode
from intempo.tasks.musicbench.catalogue import Catalogue, Filter
from intempo.tasks.reports.pictures import spectrogram

routes = APIRouter()
_ROWS_ON_A_PAGE, _REJECTIONS_ON_A_PAGE = 12, 100


@routes.get("/")
def rows(workspace: Space, fields: Typed) -> Response:
    page = Page("dataset", workspace, fields)
    if workspace.dataset:
        with page.attempt() as shown:
            shown["catalogue"] = catalogue = workspace.catalogue
            words = {name: fields[name] for name in ("subset", "key", "meter", "kind", "text")}
            found = catalogue.find(Filter(**words, slowest=fields.number("slowest"), fastest=fields.number("fastest")))
            shown["paging"] = paging = _paging(fields, len(found), _ROWS_ON_A_PAGE)
            shown["rows"] = listed = found.slice(paging["first"], _ROWS_ON_A_PAGE).to_pylist()
            if fields["id"] or listed:
                shown["clip"] = _clip(catalogue, fields["id"] or listed[0]["id"])
    return page.response()


@routes.get("/rejected")
def rejected(workspace: Space, fields: Typed) -> Response:
    page = Page("rejected", workspace, fields)
    with page.attempt() as shown:
        every = workspace.catalogue.rejections
        found = [each for each in every if fields["reason"] in ("", each["reason"])]
        shown["paging"] = paging = _paging(fields, len(found), _REJECTIONS_ON_A_PAGE)
        shown["reasons"] = Counter(each["reason"] for each in every).most_common()
        shown["rejections"] = found[paging["first"] :][:_REJECTIONS_ON_A_PAGE]
    return page.response()


def _paging(fields: Fields, count: int, size: int) -> dict[str, int]:
    pages = max(1, -(-count // size))
    number = min(max(1, fields.whole("page") or 1), pages)
    return {"count": count, "pages": pages, "page": number, "first": (number - 1) * size}


def _clip(catalogue: Catalogue, row_id: str) -> dict[str, Any]:
    row = catalogue.row(row_id)
    audio, features = decode(row["audio"]["bytes"]), Features.from_record(row)
    pictured = {"jpeg": spectrogram(audio), "clicked": _with_clicks(audio, features)}
    return {"row": row, "features": features, "siblings": catalogue.siblings(row), **pictured}


def _with_clicks(audio: Audio, features: Features) -> bytes:
    times = np.arange(audio.rate // 20) / audio.rate
    samples = 0.6 * audio.samples
    for beat in features.beats:
        hertz = 1800 if beat.position == 1 and features.meter else 1200
        under = samples[round(beat.time * audio.rate) :][: len(times)]
        under += (0.4 * np.sin(2 * np.pi * hertz * times) * np.exp(-90 * times))[: len(under)]
    return encode(samples, audio.rate)
