"""A captions table as sources."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.notes import NOTE_PATTERN
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import (
    CREDITS,
    MAX_CAPTION_CHARACTERS,
    NO_LABELS,
    OwnerLabels,
    Rejection,
    Source,
    Span,
    Split,
)
from intempo.tasks.inputs.label_values import BLANKS, READERS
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
    "bpm": ("bpm", "tempo", "beats_per_minute", "tempo_bpm"),
    "key": ("key", "keyscale", "musical_key", "key_signature", "initial_key", "tonality", "camelot"),
    "mode": ("mode", "scale"),
    "meter": ("meter", "metre", "time_signature", "time_sig", "beats_per_bar"),
    "chords": ("chords", "chord_progression", "progression", "chord_sequence"),
    "group": ("group", "group_id", "song_id", "work_id"),
    "split": ("split", "partition"),
    "artist": ("artist", "artist_name", "artists", "performer", "composer"),
    "title": ("title", "track_title", "song_title", "track_name"),
    "license": ("license", "licence", "license_url", "licence_url"),
    "lyrics": ("lyrics", "lyric"),
}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*|,\d{1,2}|,\d{4,})?(?:[eE][+-]?0?\d)?)(?: ?s)?")
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f\ud800-\udfff]")
_NOT_IN_THE_PAPER = (*READERS, "mode", "group", "split")
_SPLITS: dict[Split, str] = {
    "train": "train(?:ing)?",
    "validation": "val|valid|validation|dev",
    "test": "test(?:ing)?|eval",
}
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read_sources(
    path: Path, unused: list[str] | None = None, takes_labels: bool = True
) -> tuple[list[Source], list[Rejection]]:
    """Make every row a source with its own id, or a rejection. The columns that are not used are added to `unused`."""
    unused = [] if unused is None else unused
    sources: list[Source] = []
    rejections: list[Rejection] = []
    first_rows: dict[tuple[str, Span | None, str], int] = {}
    columns = {name: names for name, names in _COLUMNS.items() if takes_labels or name not in _NOT_IN_THE_PAPER}
    rows = read_table(
        path,
        columns,
        [tuple(filter(columns.get, ("caption", *READERS, *CREDITS, "group", "split"))), ("file", "id")],
        unused,
    )
    for _, cells in rows:
        if re.fullmatch(NOTE_PATTERN, cells.get("key", "")) and (mode := cells.get("mode", "")).lower() not in BLANKS:
            cells["key"] += " " + ({"1": "major", "0": "minor"}.get(mode) or mode)
    values = {name: _column(rows, name, read, path, unused) for name, read in (READERS | {"split": _split}).items()}
    _check_decimal_marks(rows, path)
    for row, cells in rows:
        file = relative_name(cells.get("file") or cells.get("id", ""))
        given = {name: column[row] for name, column in values.items() if row in column}
        split, progression = given.pop("split", None), given.pop("chords", ())
        source = Source(
            id=cells.get("id") or file,
            row=row,
            file=file,
            caption="" if cells.get("caption", "").lower() in BLANKS else plain_text(cells["caption"]),
            labels=OwnerLabels(Features(**given), progression) if given or progression else NO_LABELS,
            credits={name: cells[name] for name in CREDITS if cells.get(name, "").lower() not in BLANKS},
            group="" if cells.get("group", "").lower() in BLANKS else cells["group"],
            split=split,
            span=_span(cells, f"{path}, row {row}"),
            signature=file,  # until its audio is decoded
            is_audioset_eval=_TRUTH.get(cells.get("is_audioset_eval", "").lower()),
        )
        first_row = first_rows.setdefault((file, source.span, source.caption), row)
        if not file:
            rejections.append(source.rejected("missing", "the row names no file"))
        elif len(source.caption) > MAX_CAPTION_CHARACTERS:
            rejections.append(source.rejected("long_caption", f"over {MAX_CAPTION_CHARACTERS:,} characters"))
        elif first_row != row:
            rejections.append(source.rejected("duplicate_row", f"the same file and caption as row {first_row}"))
        else:
            sources.append(source)
    return _with_unique_ids(sources), rejections


def _column(rows: list[Row], name: str, read: Callable[[str], Any], path: Path, unused: list[str]) -> dict[int, Any]:
    """Return a column's values by row. One that is mostly filled, but never readable, holds something else."""
    values, faults = {}, []
    for row, cells in rows:
        if (cell := cells.get(name, "")).lower() not in BLANKS:
            try:
                values[row] = read(cell)
            except InputError as error:
                faults.append(f"{path}, row {row}: {error}")
    if faults and (values or name == "split" or 2 * len(faults) <= len(rows)):
        raise InputError(faults[0])
    unused += [f"{name} ({fault.partition(', row ')[2].partition(': ')[2]})" for fault in faults[:1]]
    return values


def _split(text: str) -> Split:
    for split, pattern in _SPLITS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return split
    raise InputError(f"{text!r} is not a split; write train, validation or test")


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
    start, end = (None if cells.get(name, "").lower() in BLANKS else cells[name] for name in ("start", "end"))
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
