"""Chord symbols. Two chords are equal when their pitch classes are, however they are spelled."""

import re
from dataclasses import dataclass, field, replace
from typing import Self

from intempo.data_contracts.chord_symbols import SUFFIX_PATTERN, read_suffix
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

_CHORD = re.compile(rf"({NOTE_PATTERN})({SUFFIX_PATTERN})?(?:/({NOTE_PATTERN}))?")
_COST_OF_LEAVING_OUT = {3: 4.0, 4: 4.0, 10: 3.0, 11: 3.0}  # a third or a seventh; any other note costs 1
_COST_OF_ADDING_A_FIFTH, _COST_OF_ADDING = 2.5, 5.0


@dataclass(frozen=True)
class Chord:
    root: int
    quality: str = ""  # one of INTERVALS, which models know: the nearest, if the symbol is none of them
    bass: int | None = None  # only when it is not the root
    root_fifths: int = field(default=0, compare=False)  # where on the line of fifths to spell the root
    suffix: str = field(default="", compare=False)  # only when it is not the quality, as 13b9 is not 7b9
    full_intervals: frozenset[int] = frozenset()  # only when they are not the quality's

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _CHORD.fullmatch(text.strip())
        if not match:
            raise unknown_chord(text)
        suffix, intervals = read_suffix(match[2] or "")
        notes = frozenset(intervals)
        quality = suffix if suffix in INTERVALS else _nearest_quality(notes)
        root = parse_note(match[1])
        bass = parse_note(match[3]) if match[3] else root
        return cls(
            root,
            quality,
            None if bass == root else bass,
            fifths_above_c(match[1]),
            "" if suffix == quality else suffix,
            frozenset() if notes == set(INTERVALS[quality]) else notes,
        )

    @property
    def pitch_classes(self) -> tuple[int, ...]:
        """The notes of the quality, which is what a model is told."""
        return tuple((self.root + interval) % 12 for interval in INTERVALS[self.quality])

    @property
    def tones(self) -> tuple[int, ...]:
        """Every pitch class of the symbol as written: the root, third, fifth and seventh, and then the rest."""
        intervals = read_suffix(self.suffix).intervals if self.suffix else INTERVALS[self.quality]
        return tuple((self.root + interval) % 12 for interval in intervals)

    @property
    def lowest(self) -> int:
        return self.root if self.bass is None else self.bass

    def transposed(self, semitones: int, key: Key | None = None) -> "Chord":
        """Return the transposed chord, spelled for `key`, which is the key after transposing."""
        around = key.fifths if key else 1
        if INTERVALS[self.quality][1:3] == (3, 6):
            around += 3  # diminished chords lead upwards: G#dim in C major, not Abdim
        bass = None if self.bass is None else (self.bass + semitones) % 12
        return replace(self, root=(self.root + semitones) % 12, bass=bass, root_fifths=around)

    def __str__(self) -> str:
        root = spell_note(self.root, self.root_fifths)
        bass = "" if self.bass is None else f"/{spell_note(self.bass, fifths_above_c(root) - 1)}"
        return root + (self.suffix or self.quality) + bass


# The chords of one bar, which share it equally. None is no chord, and C / / G is (C, C, C, G).
Bar = tuple[Chord | None, ...]


def unknown_chord(text: str) -> InputError:
    return InputError(f"{text!r} is not a known chord; write it like Am, G7, Fmaj7, Dsus4 or Bbm7/F")


def _nearest_quality(notes: frozenset[int]) -> str:
    def cost(quality: str) -> float:
        known = set(INTERVALS[quality])
        left_out = sum(_COST_OF_LEAVING_OUT.get(note, 1) for note in notes - known)
        return left_out + sum(_COST_OF_ADDING_A_FIFTH if note == 7 else _COST_OF_ADDING for note in known - notes)

    return min(INTERVALS, key=cost)
