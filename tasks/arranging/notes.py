"""Patterns, scales and motifs, which the starter corpus and the arranger share."""

import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from intempo.data_contracts.chords import Chord

Cells = tuple[tuple[float, ...], ...]
Motif = list[tuple[float, int]]

# The rhythms of a melody, in beats. A negative length is a rest.
CALM_CELLS: Cells = ((1,), (1,), (2,), (1.5, 0.5), (0.5, 0.5), (1, 0.5, 0.5))
BUSY_CELLS: Cells = (*CALM_CELLS, (0.5, 0.5), (-0.5, 0.5), (0.5, 1, 0.5), (0.75, 0.25), (0.5, 0.25, 0.25))
# Swung, a quarter of a beat becomes a third of it.
TRIPLET_CELLS: Cells = (*CALM_CELLS, (0.25, 0.25, 0.5), (0.25, 0.25, 0.5), (0.25, 0.25, 0.5))
BROAD_CELLS: Cells = ((1,), (2,), (2,), (1, 1), (2, 1), (3,))  # for beats that are quick eighths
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


def in_triplets(pattern: str, meter: int, runs: bool) -> str:
    """Return a pattern with three steps to a beat. If it `runs`, a beat that has two notes gains one between them."""
    size, beats = len(pattern) // meter, []
    for beat in range(meter):
        first, rest = pattern[beat * size], pattern[beat * size + 1 : (beat + 1) * size]
        hold = "." if first == "." else "-"
        last = next((step for step in rest if step not in ".-"), rest[-1] if rest else hold)
        is_running = runs and first not in ".-" and last not in ".-"
        beats.append(first + (last if is_running else hold) + last)
    return "".join(beats)


def swung(beat: float) -> float:
    """Return where a time falls when the first half of each beat takes two thirds of it."""
    whole, part = divmod(beat, 1)
    return whole + (part * 4 / 3 if part <= 0.5 else (1 + 2 * part) / 3)


def nearest_pitch(pitch_classes: tuple[int, ...], target: float) -> int:
    pitches = (pitch for pitch in range(int(target) - 7, int(target) + 8) if pitch % 12 in pitch_classes)
    return min(pitches, key=lambda pitch: abs(pitch - target))


def next_pitch(pitch: int, direction: int, scale: tuple[int, ...]) -> int:
    return next(pitch + direction * size for size in range(1, 13) if (pitch + direction * size) % 12 in scale)


def scale_over(chord: Chord, scale: tuple[int, ...]) -> tuple[int, ...]:
    """Return the scale, giving way where the chord has a note outside it."""
    foreign = [note for note in chord.tones if note not in scale]
    clashing = {(note + side) % 12 for note in foreign for side in (-1, 1)}
    return (*chord.tones, *(note for note in scale if note not in clashing))


def bass_pitch(symbol: str, chord: Chord, following: Chord, scale: tuple[int, ...], centre: int) -> int:
    """Return the pitch that a symbol of a bass pattern stands for."""
    lowest = nearest_pitch((chord.lowest,), centre)
    if symbol == "R":
        return lowest
    if symbol == "A":
        goal = nearest_pitch((following.lowest,), centre)
        return next_pitch(goal, -1 if lowest <= goal else 1, scale_over(chord, scale))
    return nearest_pitch(chord.tones, lowest + _BASS_INTERVALS[symbol])


def draw_motif(beats: int, cells: Cells, rng: Random) -> Motif:
    """Draw lengths and moves in scale steps that fill two or more beats, ending on a long note and a breath."""
    ending = (1.5, -0.5)
    lengths: list[float] = []
    while room := beats - 2 - sum(map(abs, lengths)):
        lengths += rng.choice([cell for cell in cells if sum(map(abs, cell)) <= room])
    return [(length, rng.choice((-2, -1, -1, -1, 0, 1, 1, 1, 2, 3))) for length in (*lengths, *ending)]
