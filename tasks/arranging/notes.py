"""Patterns, scales and motifs, which the starter corpus and the arranger share."""

import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key

Cells = tuple[tuple[float, ...], ...]
Motif = list[tuple[float, int]]

# The rhythms of a melody, in beats. A negative length is a rest.
CALM_CELLS: Cells = ((1,), (1,), (2,), (1.5, 0.5), (0.5, 0.5), (1, 0.5, 0.5))
BUSY_CELLS: Cells = (*CALM_CELLS, (0.5, 0.5), (-0.5, 0.5), (0.5, 1, 0.5), (0.75, 0.25), (0.5, 0.25, 0.25))
_BASS_INTERVALS = {"3": 3.6, "5": 7, "8": 12}


class Note(NamedTuple):
    start: float  # in beats
    length: float
    pitch: int
    velocity: int


class Hit(NamedTuple):
    start: float  # in beats
    length: float
    symbol: str


def pattern_hits(pattern: str, meter: int, bars: int = 1) -> Iterator[Hit]:
    step = meter / len(pattern)
    for bar in range(bars):
        for hit in re.finditer(r"[^.-]-*", pattern):
            yield Hit(bar * meter + hit.start() * step, len(hit[0]) * step, hit[0][0])


def swung(beat: float) -> float:
    """Return where a time falls when the first half of each beat takes two thirds of it."""
    whole, part = divmod(beat, 1)
    return whole + (part * 4 / 3 if part <= 0.5 else (1 + 2 * part) / 3)


def nearest_pitch(pitch_classes: tuple[int, ...], target: float) -> int:
    pitches = (pitch for pitch in range(int(target) - 7, int(target) + 8) if pitch % 12 in pitch_classes)
    return min(pitches, key=lambda pitch: abs(pitch - target))


def next_pitch(pitch: int, direction: int, scale: tuple[int, ...]) -> int:
    return next(pitch + direction * size for size in range(1, 13) if (pitch + direction * size) % 12 in scale)


def scale_over(chord: Chord, key: Key) -> tuple[int, ...]:
    """Return the key's scale, giving way where the chord has a note outside it."""
    foreign = [note for note in chord.pitch_classes if note not in key.scale]
    clashing = {(note + side) % 12 for note in foreign for side in (-1, 1)}
    return (*chord.pitch_classes, *(note for note in key.scale if note not in clashing))


def bass_pitch(symbol: str, chord: Chord, following: Chord, key: Key, centre: int) -> int:
    """Return the pitch that a symbol of a bass pattern stands for."""
    lowest = nearest_pitch((chord.lowest,), centre)
    if symbol == "R":
        return lowest
    if symbol == "A":
        goal = nearest_pitch((following.lowest,), centre)
        return next_pitch(goal, -1 if lowest <= goal else 1, scale_over(chord, key))
    return nearest_pitch(chord.pitch_classes, lowest + _BASS_INTERVALS[symbol])


def draw_motif(beats: int, cells: Cells, rng: Random) -> Motif:
    """Draw lengths and moves in scale steps that fill two or more beats, ending on a long note and a breath."""
    ending = (1.5, -0.5)
    lengths: list[float] = []
    while room := beats - 2 - sum(map(abs, lengths)):
        lengths += rng.choice([cell for cell in cells if sum(map(abs, cell)) <= room])
    return [(length, rng.choice((-2, -1, -1, -1, 0, 1, 1, 1, 2, 3))) for length in (*lengths, *ending)]
