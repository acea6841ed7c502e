"""Progressions in Roman numerals, such as I-V-vi-IV or ii7 V7 Imaj7."""

import re

from intempo.data_contracts.chord_symbols import SYMBOL_PATTERN
from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import mode_scale

_DEGREES = ("i", "ii", "iii", "iv", "v", "vi", "vii")
_DEGREE = r"(?:VII|VI|IV|V|III|II|I|vii|vi|iv|v|iii|ii|i)"
NUMERAL_PATTERN = rf"[b#♭♯]?{_DEGREE}(?:(?![b#♭♯]){SYMBOL_PATTERN})?(?:/[b#♭♯]?{_DEGREE})?"
_PARTS = re.compile(rf"([b#♭♯]?)({_DEGREE})(.*?)(?:/([b#♭♯]?{_DEGREE}))?")
_NUMERAL = re.compile(rf"(?<![\w#]){NUMERAL_PATTERN}(?!\w)")
_PROGRESSION = re.compile(rf"{_NUMERAL.pattern}(?:[ ,–—-]+{_NUMERAL.pattern}){{2,}}")
_NAMES_ITS_TRIAD = re.compile(r"m(?!a)|dim|aug|[-−°ºoøØ+]|sus|7sus|5")


def numeral_chords(text: str, key: Key) -> tuple[Chord, ...]:
    """Return the chords of the first run of three or more numerals."""
    run = _PROGRESSION.search(text)
    return tuple(numeral_chord(numeral, key) for numeral in _NUMERAL.findall(run[0])) if run else ()


def numeral_chord(numeral: str, key: Key, mode: str | None = None) -> Chord:
    """Return one numeral's chord. A sign, as in bVII, alters a major-scale degree, and V/ii is the V of ii's key."""
    parts = _PARTS.fullmatch(numeral)
    assert parts
    sign, degree, suffix, target = parts.groups("")
    scale = Key(key.tonic, "major").scale if sign else mode_scale(key, mode)
    if target:
        scale = Key(numeral_chord(target, key, mode).root, "major").scale
    root = scale[_DEGREES.index(degree.lower())] + (sign in ("#", "♯")) - (sign in ("b", "♭"))
    is_minor = degree.islower() and not _NAMES_ITS_TRIAD.match(suffix)
    return Chord.parse(f"C{'m' * is_minor}{suffix}").transposed(root, key)
