"""A captions table as sources."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Features
from intempo.data_contracts.notes import NOTE_PATTERN
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.sources import (
    CREDITS,
    MAX_CAPTION_CHARACTERS,
    OwnerLabels,
    Rejection,
    Source,
    Span,
    Split,
)
from intempo.tasks.inputs.label_values import BLANKS, READERS
from intempo.tasks.inputs.table import read_columns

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
_MODES = {"1": "major", "0": "minor"}
_TRUTH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read_sources(
    path: Path, unused: list[str] | None = None, takes_labels: bool = True
) -> tuple[list[Source], list[Rejection]]:
    """Make every row a source with its own id, or a rejection. The columns that are not used are added to `unused`."""
    unused = [] if unused is None else unused
    columns = {name: names for name, names in _COLUMNS.items() if takes_labels or name not in _NOT_IN_THE_PAPER}
    required = [tuple(filter(columns.get, ("caption", *READERS, *CREDITS, "group", "split"))), ("file", "id")]
    rows = list(_as_sources(path, *read_columns(path, columns, required, unused), unused))
    sources: list[Source] = []
    rejections: list[Rejection] = []
    first_rows: dict[tuple[str, Span | None, str], int] = {}
    uses = Counter(source.file for source in rows)
    for source in rows:
        file, row = source.file, source.row
        if not file:
            rejections.append(source.rejected("missing", "the row names no file"))
        elif len(source.caption) > MAX_CAPTION_CHARACTERS:
            rejections.append(source.rejected("long_caption", f"over {MAX_CAPTION_CHARACTERS:,} characters"))
        elif uses[file] > 1 and (first_row := first_rows.setdefault((file, source.span, source.caption), row)) != row:
            rejections.append(source.rejected("duplicate_row", f"the same file and caption as row {first_row}"))
        else:
            sources.append(source)
    return _with_unique_ids(sources), rejections


def _as_sources(path: Path, rows: list[int], cells: dict[str, list[str]], unused: list[str]) -> Iterator[Source]:
    """Yield a source for each row. A table may be long, so equal cells are read once, and share their value."""
    empty = [""] * len(rows)

    def filled(name: str) -> list[str]:
        return ["" if cell.lower() in BLANKS else cell for cell in cells[name]] if name in cells else empty

    given = {name: filled(name) for name in (*READERS, "split")}
    if "mode" in cells:
        given["key"] = [*map(cache(_with_mode), given["key"], filled("mode"))]
    values = {
        name: _values(rows, given[name], name, read, path, unused)
        for name, read in (READERS | {"split": _split}).items()
    }

    @cache
    def labels(*texts: str) -> OwnerLabels:
        stated: dict[str, Any] = {name: values[name].get(text) for name, text in zip(READERS, texts, strict=True)}
        progression = stated.pop("chords") or ()
        return OwnerLabels(Features(**stated), progression)

    credited = {name: filled(name) for name in CREDITS if name in cells}
    credits = (
        {name: column[index] for name, column in credited.items() if column[index]} for index in range(len(rows))
    )
    names = cells.get("id", empty)
    files = [relative_name(file or name) for file, name in zip(cells.get("file", empty), names, strict=True)]
    fields = zip(
        (name or file for name, file in zip(names, files, strict=True)),
        rows,
        files,
        map(plain_text, filled("caption")),
        _spans(rows, filled("start"), filled("end"), path),
        map(_TRUTH.get, map(str.lower, cells.get("is_audioset_eval", empty))),
        map(labels, *(given[name] for name in READERS)),
        credits if credited else repeat({}, len(rows)),
        filled("group"),
        map(values["split"].get, given["split"]),
        strict=True,
    )
    for name, row, file, caption, span, is_eval, stated, credit, group, split in fields:
        # The file stands for the signature until the audio is decoded.
        yield Source(name, row, file, caption, span, is_eval, stated, credit, group, split, signature=file)


def _with_mode(key: str, mode: str) -> str:
    return f"{key} {_MODES.get(mode, mode)}" if mode and re.fullmatch(NOTE_PATTERN, key) else key


def _values(
    rows: list[int], cells: list[str], name: str, read: Callable[[str], Any], path: Path, unused: list[str]
) -> dict[str, Any]:
    """Return the value of each text. A column that is mostly filled, but never readable, holds something else."""
    values, faults = {}, {}
    for cell in dict.fromkeys(filter(None, cells)):
        try:
            values[cell] = read(cell)
        except InputError as error:
            faults[cell] = str(error)
    if faults:
        cell, fault = next(iter(faults.items()))
        if values or name == "split" or 2 * sum(map(bool, cells)) <= len(rows):
            raise InputError(f"{path}, row {rows[cells.index(cell)]}: {fault}")
        unused.append(f"{name} ({fault})")
    return values


def _split(text: str) -> Split:
    for split, pattern in _SPLITS.items():
        if re.fullmatch(pattern, text, re.IGNORECASE):
            return split
    raise InputError(f"{text!r} is not a split; write train, validation or test")


def relative_name(cell: str) -> str:
    return cell.replace("\\", "/").removeprefix("./")


def plain_text(cell: str) -> str:
    if cell.isprintable() and "  " not in cell:
        return cell.strip()
    return " ".join(_UNPRINTABLE.sub(" ", cell).split())


def _spans(rows: list[int], starts: list[str], ends: list[str], path: Path) -> Iterator[Span | None]:
    has_commas, read = any("," in time for time in {*starts, *ends}), cache(_span)
    for row, start, end in zip(rows, starts, ends, strict=True):
        try:
            yield read(start, end, has_commas)
        except InputError as error:
            raise InputError(f"{path}, row {row}: {error}") from None


def _span(start: str, end: str, has_commas: bool) -> Span | None:
    for time in (start, end) if has_commas else ():
        if re.fullmatch(r"\d{1,3}\.\d{3}", time):
            raise InputError(f"among decimal commas, {time} is ambiguous; leave out the point")
    if not start and not end:
        return None
    if not start or not end:
        raise InputError("a span needs both a start and an end time")
    span = Span(_seconds(start), _seconds(end))
    if span.end <= span.start:
        raise InputError(f"the end, {end}, is not after the start, {start}")
    return span


def _seconds(text: str) -> float:
    match = _TIME.fullmatch(text)
    if not match:
        raise InputError(f"{text!r} is not a time; write seconds, such as 90.5, or 1:30.5")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return hours * 3600 + minutes * 60 + seconds


def _with_unique_ids(sources: list[Source]) -> list[Source]:
    """Give rows that share an id a suffix from their own content, which no reordering can swap."""
    counts = Counter(source.id for source in sources)
    return [
        replace(each, id=f"{each.id}~{digest(each.file, each.span, each.caption)[:8]}") if counts[each.id] > 1 else each
        for each in sources
    ]
