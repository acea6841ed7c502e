"""Read the beats or the chords that lie in a file beside the audio."""

import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from intempo.data_contracts.chords import INTERVALS, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.features import Beat, ChordSpan

BEAT_SUFFIXES, CHORD_SUFFIXES = (".beats",), (".chords", ".lab")
_MOST_BEATS = 12
_NO_CHORDS = ("N", "X", "N.C.", "NC")


def read_beats(path: Path) -> tuple[Beat, ...]:
    """Read lines of a time, then perhaps its place in the bar or a flag for a downbeat. Unknown places are 0."""
    times, columns = [], []
    for where, cells in _lines(path):
        times.append(_number(cells[0], where))
        columns.append([_place(cell, where) for cell in cells[1:3]] or [0])
    # POP909 has two flags, of which the last marks downbeats. Harmonix has the place, and then the bar's number.
    are_flags = max(map(max, columns), default=0) <= 1
    marks = [row[-1] if are_flags else row[0] for row in columns]
    if max(marks, default=0) > _MOST_BEATS:
        raise InputError(f"{path.name}: its second column must be each beat's place in its bar, not {max(marks)}")
    if set(marks) == {0, 1}:  # flags; the beats before the first downbeat end a bar as long as the next
        marks = list(accumulate(marks, lambda place, flag: 1 if flag else place + bool(place)))
        pickup, longest = marks.index(1), max(marks)
        marks[:pickup] = [(index - pickup) % longest + 1 for index in range(pickup)]
    elif 0 in marks and any(marks):  # places that count from 0
        marks = [mark + 1 for mark in marks]
    return tuple(map(Beat, times, marks if max(marks, default=0) > 1 else [0] * len(marks)))


def read_chords(path: Path) -> tuple[ChordSpan, ...]:
    """Read lines of a start, an end and a chord, which is a lead sheet's symbol or in Harte's notation."""
    spans = []
    for where, cells in _lines(path):
        if len(cells) < 3:
            raise InputError(f"{where}: a chord needs a start, an end and a name")
        start, end, label = _number(cells[0], where), _number(cells[1], where), ",".join(cells[2:])
        if label not in _NO_CHORDS and start < end:
            spans.append(ChordSpan(start, end, _chord(label, where)))
    spans.sort(key=lambda span: span.start)
    return tuple(
        span._replace(end=min([span.end, *(after.start for after in spans[n + 1 : n + 2])]))
        for n, span in enumerate(spans)
    )


def _chord(label: str, where: str) -> Chord:
    try:
        return Chord.parse(label)
    except InputError:
        import mir_eval  # slow to import

    try:
        root, bitmap, bass = mir_eval.chord.encode(label)
    except mir_eval.chord.InvalidChordException:
        raise InputError(f"{where}: {label!r} is not a known chord") from None
    notes = {interval for interval, is_played in enumerate(bitmap) if is_played}
    quality = min(INTERVALS, key=lambda name: len(notes ^ set(INTERVALS[name])))
    return Chord(int(root), quality, int(root + bass) % 12 if bass else None)


def _lines(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield where each line is, and its cells. Comments, empty lines and a header are skipped."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise InputError(f"{path.name} cannot be read as UTF-8 text") from None
    has_started = False
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line.startswith("#") and line.strip(",;") and (has_started := has_started or not line[0].isalpha()):
            # Between tabs or semicolons, a comma is a decimal mark.
            separator = r"\s*[\t;]\s*" if re.search("[\t;]", line) else r"[\s,]+"
            yield f"{path.name}, line {number}", re.split(separator, line.rstrip(",;"))


def _place(cell: str, where: str) -> int:
    """Read a number, or the beat of Sonic Visualiser's BAR.BEAT."""
    return (
        int(match[1]) if (match := re.fullmatch(r'"?\d+\.([1-9])"?', cell)) else round(_number(cell.strip('"'), where))
    )


def _number(cell: str, where: str) -> float:
    if not re.fullmatch(r"-?\d+(?:[.,]\d*)?(?:e[+-]?\d\d?)?", cell):
        raise InputError(f"{where}: {cell!r} is not a number")
    return float(cell.replace(",", "."))
