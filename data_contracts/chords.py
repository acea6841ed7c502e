"""Chord symbols. Two chords are equal when their pitch classes are, however they are spelled."""

import re
from dataclasses import dataclass, field
from typing import Self

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.notes import NOTE_PATTERN, fifths_above_c, parse_note, spell_note

NO_CHORD = "N"

INTERVALS: dict[str, tuple[int, ...]] = {
    "": (0, 4, 7),
    "m": (0, 3, 7),
    "dim": (0, 3, 6),
    "aug": (0, 4, 8),
    "5": (0, 7),
    "sus2": (0, 2, 7),
    "sus4": (0, 5, 7),
    "6": (0, 4, 7, 9),
    "m6": (0, 3, 7, 9),
    "7": (0, 4, 7, 10),
    "maj7": (0, 4, 7, 11),
    "m7": (0, 3, 7, 10),
    "mmaj7": (0, 3, 7, 11),
    "m7b5": (0, 3, 6, 10),
    "dim7": (0, 3, 6, 9),
    "7sus4": (0, 5, 7, 10),
    "add9": (0, 4, 7, 2),
    "madd9": (0, 3, 7, 2),
    "9": (0, 4, 7, 10, 2),
    "maj9": (0, 4, 7, 11, 2),
    "m9": (0, 3, 7, 10, 2),
    "7b9": (0, 4, 7, 10, 1),
    "7#9": (0, 4, 7, 10, 3),
    "11": (0, 7, 10, 2, 5),
    "m11": (0, 3, 7, 10, 2, 5),
    "13": (0, 4, 7, 10, 2, 9),
}

_SYMBOLS = {
    **{quality: quality for quality in INTERVALS},
    **{"M": "", "M7": "maj7", "M9": "maj9", "Δ": "maj7", "Δ7": "maj7", "mM7": "mmaj7", "m7♭5": "m7b5"},
    **{"°": "dim", "°7": "dim7", "ø": "m7b5", "ø7": "m7b5", "+": "aug"},
}
# Spelled out, in any case, with or without spaces.
_WORDS = {
    **{"major": "", "maj": "", "minor": "m", "min": "m", "sus": "sus4", "sus 2": "sus2", "sus 4": "sus4"},
    **{"diminished": "dim", "dim": "dim", "augmented": "aug", "aug": "aug", "half diminished": "m7b5"},
    **{"minor 6": "m6", "min 6": "m6", "major 6": "6", "maj 6": "6", "min 7b5": "m7b5", "min 9": "m9"},
    **{"minor six": "m6", "minor sixth": "m6", "major six": "6", "major sixth": "6"},
    **{
        f"{word} {seventh}": quality
        for word, quality in {
            "major": "maj7", "maj": "maj7", "minor": "m7", "min": "m7",
            "dominant": "7", "dom": "7", "diminished": "dim7", "dim": "dim7",
        }.items()
        for seventh in ("7", "7th", "seven", "seventh")
    },
}  # fmt: skip
_SQUEEZED_WORDS = {word.replace(" ", ""): quality for word, quality in _WORDS.items()}


def _longest_first(patterns: list[str]) -> str:
    return "|".join(sorted(filter(None, patterns), key=len, reverse=True))


QUALITY_PATTERN = (
    rf"(?:[ :-]?(?i:{_longest_first([word.replace(' ', '[ -]?') for word in _WORDS])})(?![A-Za-z\d])"
    rf"|{_longest_first([re.escape(symbol) for symbol in _SYMBOLS])})"
)
_CHORD = re.compile(rf"({NOTE_PATTERN})({QUALITY_PATTERN})?(?:/({NOTE_PATTERN}))?")


@dataclass(frozen=True)
class Chord:
    root: int
    quality: str = ""
    bass: int | None = None  # only when it is not the root
    root_fifths: int = field(default=0, compare=False)  # where on the line of fifths to spell the root

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _CHORD.fullmatch(text.strip())
        if not match:
            raise InputError(f"{text!r} is not a known chord; write it like Am, G7, Fmaj7, Dsus4 or Bbm7/F")
        written = match[2] or ""
        quality = _SYMBOLS.get(written)
        if quality is None:
            quality = _SQUEEZED_WORDS[re.sub("[ :-]", "", written.lower())]
        root = parse_note(match[1])
        bass = parse_note(match[3]) if match[3] else root
        return cls(root, quality, None if bass == root else bass, fifths_above_c(match[1]))

    @property
    def pitch_classes(self) -> tuple[int, ...]:
        return tuple((self.root + interval) % 12 for interval in INTERVALS[self.quality])

    @property
    def lowest(self) -> int:
        return self.root if self.bass is None else self.bass

    def transposed(self, semitones: int, key: Key | None = None) -> "Chord":
        """Return the transposed chord, spelled for `key`, which is the key after transposing."""
        around = key.fifths if key else 1
        if INTERVALS[self.quality][1:3] == (3, 6):
            around += 3  # diminished chords lead upwards: G#dim in C major, not Abdim
        bass = None if self.bass is None else (self.bass + semitones) % 12
        return Chord((self.root + semitones) % 12, self.quality, bass, around)

    def __str__(self) -> str:
        root = spell_note(self.root, self.root_fifths)
        if self.bass is None:
            return root + self.quality
        return f"{root}{self.quality}/{spell_note(self.bass, fifths_above_c(root) - 1)}"
