"""Progressions in Roman numerals, such as I-V-vi-IV or ii7 V7 Imaj7."""

import re

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key

_DEGREES = ("i", "ii", "iii", "iv", "v", "vi", "vii")
_NUMERAL = r"(b?)(VII|VI|IV|V|III|II|I|vii|vi|iv|v|iii|ii|i)(maj7|7|°)?"
_PROGRESSION = re.compile(rf"(?<!\w){_NUMERAL}(?:[ ,–—-]+{_NUMERAL}(?!\w)){{2,}}")
_MINOR_QUALITIES = {"": "m", "7": "m7", "maj7": "mmaj7", "°": "dim"}


def numeral_chords(text: str, key: Key) -> tuple[Chord, ...]:
    """Return the chords of the first run of three or more numerals. A flat, as in bVII, lowers a major-scale degree."""
    if not (run := _PROGRESSION.search(text)):
        return ()
    chords = []
    for flat, numeral, suffix in re.findall(_NUMERAL, run[0]):
        scale = Key(key.tonic, "major").scale if flat else key.scale
        quality = _MINOR_QUALITIES[suffix] if numeral.islower() or suffix == "°" else suffix
        chords.append(Chord(scale[_DEGREES.index(numeral.lower())], quality).transposed(-len(flat), key))
    return tuple(chords)
