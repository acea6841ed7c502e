"""A captions table as sources."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import MAX_CAPTION_CHARACTERS, Rejection, Source, Span
from intempo.tasks.inputs.table import Row, read_table

FILE_COLUMN = (
    *("file", "file_name", "path", "audio", "file_path", "audio_path", "audio_file", "audio_filename"),
    *("location", "wav", "fname", "clip", "track"),
)
CAPTION_COLUMN = ("caption", "text", "description", "prompt", "captions", "main_caption", "caption_text")
_COLUMNS = {
    "caption": CAPTION_COLUMN,
    "file": FILE_COLUMN,
    "id": ("ytid", "youtube_id", "id", "source_id", "clip_id", "track_id", "name"),
    "start": ("start_s", "start", "start_time", "start_seconds"),
    "end": ("end_s", "end", "end_time", "end_seconds"),
    "is_audioset_eval": ("is_audioset_eval",),
}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*|,\d{1,2}|,\d{4,})?(?:[eE][+-]?0?\d)?)(?: ?s)?")
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f\ud800-\udfff]")
_BLANKS = ("", "nan", "n/a", "na", "null", "none", "-")
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read_sources(path: Path) -> tuple[list[Source], list[Rejection]]:
    """Every row becomes a source with its own id, or a rejection."""
    sources: list[Source] = []
    rejections: list[Rejection] = []
    first_rows: dict[tuple[str, Span | None, str], int] = {}
    rows = read_table(path, _COLUMNS, required=[("caption",), ("file", "id")])
    _check_decimal_marks(rows, path)
    for row, cells in rows:
        file = relative_name(cells.get("file") or cells.get("id", ""))
        source = Source(
            id=cells.get("id") or file,
            row=row,
            file=file,
            caption=plain_text(cells["caption"]),
            span=_span(cells, f"{path}, row {row}"),
            signature=file,  # until its audio is decoded
            is_audioset_eval=_TRUTH.get(cells.get("is_audioset_eval", "").lower()),
        )
        first_row = first_rows.setdefault((file, source.span, source.caption), row)
        if not file:
            rejections.append(source.rejected("missing", "the row names no file"))
        elif not source.caption:
            rejections.append(source.rejected("no_caption", "the caption is empty"))
        elif len(source.caption) > MAX_CAPTION_CHARACTERS:
            rejections.append(source.rejected("long_caption", f"over {MAX_CAPTION_CHARACTERS:,} characters"))
        elif first_row != row:
            rejections.append(source.rejected("duplicate_row", f"the same file and caption as row {first_row}"))
        else:
            sources.append(source)
    return _with_unique_ids(sources), rejections


def relative_name(cell: str) -> str:
    return cell.replace("\\", "/").removeprefix("./")


def plain_text(cell: str) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", cell).split())


def _check_decimal_marks(rows: list[Row], path: Path) -> None:
    times = [(row, cells.get(name, "")) for row, cells in rows for name in ("start", "end")]
    if any("," in time for _, time in times):
        for row, time in times:
            if re.fullmatch(r"\d{1,3}\.\d{3}", time):
                raise InputError(f"{path}, row {row}: among decimal commas, {time} is ambiguous; leave out the point")


def _span(cells: dict[str, str], where: str) -> Span | None:
    start, end = (None if cells.get(name, "").lower() in _BLANKS else cells[name] for name in ("start", "end"))
    if not start and not end:
        return None
    if not start or not end:
        raise InputError(f"{where}: a span needs both a start and an end time")
    span = Span(_seconds(start, where), _seconds(end, where))
    if span.end <= span.start:
        raise InputError(f"{where}: the end, {end}, is not after the start, {start}")
    return span


def _seconds(text: str, where: str) -> float:
    match = _TIME.fullmatch(text)
    if not match:
        raise InputError(f"{where}: {text!r} is not a time; write seconds, such as 90.5, or 1:30.5")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return hours * 3600 + minutes * 60 + seconds


def _with_unique_ids(sources: list[Source]) -> list[Source]:
    """Give rows that share an id a suffix from their own content, which no reordering can swap."""
    counts = Counter(source.id for source in sources)
    return [
        replace(each, id=f"{each.id}~{digest(each.file, each.span, each.caption)[:8]}") if counts[each.id] > 1 else each
        for each in sources
    ]
