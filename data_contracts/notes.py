"""Note names and pitch classes (C is 0)."""

import re

from intempo.data_contracts.errors import InputError

ACCIDENTAL_PATTERN = r"(?:##|bb|[#b♯♭]|[ -](?i:sharp|flat)(?![a-z]))"
NOTE_PATTERN = rf"[A-Ga-g]{ACCIDENTAL_PATTERN}?"

_LETTERS_BY_FIFTHS = "FCGDAEB"
_FLATTEST_PLAIN, _SHARPEST_PLAIN = -6, 10  # Gb and A#: beyond them lie Cb and E#


def fifths_above_c(name: str) -> int:
    """Return a note's place on the line of fifths, which tells A# (10) from Bb (-2)."""
    if not re.fullmatch(NOTE_PATTERN, name):
        raise InputError(f"{name!r} is not a note name")
    signs = name[1:].lower().replace("sharp", "#").replace("flat", "b")
    sharps = signs.count("#") + signs.count("♯") - signs.count("b") - signs.count("♭")
    return _LETTERS_BY_FIFTHS.index(name[0].upper()) - 1 + 7 * sharps


def parse_note(name: str) -> int:
    return fifths_above_c(name) * 7 % 12


def spell_note(pitch_class: int, around: int = 0) -> str:
    """Return the note name nearest to `around` on the line of fifths, never Cb, E# or a double accidental."""
    flattest = around - 5
    fifths = flattest + (pitch_class * 7 - flattest) % 12
    if fifths < _FLATTEST_PLAIN:
        fifths += 12
    elif fifths > _SHARPEST_PLAIN:
        fifths -= 12
    sharps, letter = divmod(fifths + 1, 7)
    return _LETTERS_BY_FIFTHS[letter] + {-1: "b", 0: "", 1: "#"}[sharps]
