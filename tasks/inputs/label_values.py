"""Read one label as people write it in a table's cell or a file's tag."""

import re
from collections.abc import Callable
from typing import Any

from intempo.data_contracts.chords import NO_CHORD, Chord
from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.model.planning.options import Options
from intempo.tasks.analysis.known import Known

BLANKS = ("", "nan", "n/a", "na", "null", "none", "-", "?", "unknown")
_BPM = re.compile(r"~?(\d{1,3}(?:[.,]\d+)?) ?(?:bpm)?", re.IGNORECASE)
_CAMELOT = re.compile(r"(0?[1-9]|1[0-2])([AB])", re.IGNORECASE)


def read_bpm(text: str) -> float | None:
    if not (match := _BPM.fullmatch(text)):
        raise InputError(f"{text!r} is not a tempo; write it like 120 or 92.5")
    return Known(bpm=float(match[1].replace(",", ".")) or None).bpm  # programs write 0 for unknown


def read_key(text: str) -> Key:
    if match := _CAMELOT.fullmatch(text):  # the DJs' wheel of fifths, where 8A is A minor and 8B is C major
        is_minor = match[2] in "Aa"
        return Key((7 * (int(match[1]) - 8) + 9 * is_minor) % 12, "minor" if is_minor else "major")
    return Key.parse(" ".join(text.split()))


def read_meter(text: str) -> int | None:
    return Known(meter=Options.parse(meter=text.replace(" ", "")).meter).meter


def read_progression(text: str) -> tuple[Chord, ...]:
    """Read chords between spaces, commas, dashes or bar lines, or as a list that Python or JSON wrote."""
    words = re.sub(rf"""[][|'"]|\b{NO_CHORD}(?:\.C\.?)?(?!\w)""", " ", text)
    return Options.parse(chords=words).chords


READERS: dict[str, Callable[[str], Any]] = {
    "bpm": read_bpm,
    "key": read_key,
    "meter": read_meter,
    "chords": read_progression,
}
