"""Compose one piece of the corpus: a looped progression, its accompaniment, and a melody that fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from random import Random

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key, Mode
from intempo.tasks.arranging.notes import (
    BUSY_CELLS,
    CALM_CELLS,
    Cells,
    Note,
    bass_pitch,
    draw_motif,
    nearest_pitch,
    next_pitch,
    pattern_hits,
    scale_over,
    swung,
)
from intempo.tasks.arranging.styles import Instrument, Style


@dataclass(frozen=True)
class Piece:
    style: Style
    key: Key
    bpm: int
    chords: list[Chord]  # one for each beat
    lead: Instrument
    harmony: Instrument
    bass: Instrument
    chord_pattern: str
    parts: list[tuple[Instrument | None, list[Note]]]  # None is the drum kit


_WRITTEN_TONIC: dict[Mode, int] = {"major": 0, "minor": 9}
_PHRASE_BARS = 2


def compose(style: Style, key: Key, seconds: float, rng: Random) -> Piece:
    bpm = rng.randint(*style.tempo)
    bars = ceil(seconds * bpm / 60 / style.meter)
    words = rng.choice(style.progressions[key.mode]).split()
    chords = []
    for bar in range(bars):
        labels = words[bar % len(words)].split(",")
        chords += [Chord.parse(labels[beat * len(labels) // style.meter]) for beat in range(style.meter)]
    chords = [chord.transposed(key.tonic - _WRITTEN_TONIC[key.mode], key) for chord in chords]

    harmony, bass, pattern = (
        rng.choice(style.harmony),
        rng.choice(style.basses),
        rng.choice(style.chord_patterns),
    )
    lead = rng.choice([instrument for instrument in style.leads if instrument != harmony])
    cells = BUSY_CELLS if bpm < 125 and not style.swings else CALM_CELLS
    parts: list[tuple[Instrument | None, list[Note]]] = [
        (lead, list(_melody(chords, key, style.meter, max(lead.centre, 67), cells, rng))),
        (harmony, list(_accompaniment(chords, style.meter, pattern, harmony.centre))),
        (bass, list(_bass_line(chords, key, style.meter, rng.choice(style.bass_patterns), bass.centre))),
        (None, list(_drums(style, bars))),
    ]
    played = [(instrument, [_performed(note, style, rng) for note in notes]) for instrument, notes in parts if notes]
    return Piece(style, key, bpm, chords, lead, harmony, bass, pattern, played)


def _until_change(chords: list[Chord], start: float) -> float:
    beat = int(start)
    return next((later for later in range(beat, len(chords)) if chords[later] != chords[beat]), len(chords)) - start


def _accompaniment(chords: list[Chord], meter: int, pattern: str, centre: int) -> Iterator[Note]:
    for start, length, symbol in pattern_hits(pattern, meter, len(chords) // meter):
        # Every note nearest to one centre: the voices then move little from chord to chord.
        voicing = sorted(nearest_pitch((pitch_class,), centre) for pitch_class in chords[int(start)].pitch_classes)
        room = _until_change(chords, start)
        if symbol.isdigit():
            yield Note(start, min(3 * length, room), [*voicing, voicing[0] + 12][int(symbol) - 1], 84)
            continue
        spread = 0.025 if symbol in "du" else 0
        for index, pitch in enumerate(reversed(voicing) if symbol == "u" else voicing):
            yield Note(start + index * spread, min(length, room) * 0.92, pitch, 82 if symbol in "Xd" else 68)


def _bass_line(chords: list[Chord], key: Key, meter: int, pattern: str, centre: int) -> Iterator[Note]:
    for start, length, symbol in pattern_hits(pattern, meter, len(chords) // meter):
        beat = int(start)
        chord = chords[beat]
        changes = start == beat and chord != chords[beat - 1]
        pitch = bass_pitch("R" if changes else symbol, chord, chords[(beat + 1) % len(chords)], key.scale, centre)
        yield Note(start, min(length, _until_change(chords, start)) * 0.95, pitch, 98 if start % meter == 0 else 84)


def _drums(style: Style, bars: int) -> Iterator[Note]:
    for pitch, pattern in style.drums.items():
        for start, _, symbol in pattern_hits(pattern, style.meter, bars):
            yield Note(start, 0.2, pitch, (100 if symbol == "X" else 72) - 14 * (pitch > 40))


def _melody(chords: list[Chord], key: Key, meter: int, centre: int, cells: Cells, rng: Random) -> Iterator[Note]:
    """Alternate a motif and its answer. Each keeps its rhythm and contour, and bends to the chords."""
    phrase_beats = _PHRASE_BARS * meter
    motif = draw_motif(phrase_beats, cells, rng)
    answer = [(length, -move if index > len(motif) // 2 else move) for index, (length, move) in enumerate(motif)]
    pitch = centre + rng.randint(-3, 3)
    for phrase in range(ceil(len(chords) / phrase_beats)):
        start = float(phrase * phrase_beats)
        for length, move in answer if phrase % 2 else motif:
            if start >= len(chords):
                return
            if length > 0:
                chord = chords[int(start)]
                direction = -1 if pitch > centre + 6 else 1 if pitch < centre - 5 else 1 if move > 0 else -1
                for _ in range(abs(move)):
                    pitch = next_pitch(pitch, direction, scale_over(chord, key.scale))
                if start % meter in (0, 2) or length > 1:
                    pitch = nearest_pitch(chord.pitch_classes, pitch + 0.4 * direction)
                yield Note(start, length * 0.94, pitch, 92 if start % 1 == 0 else 82)
            start += abs(length)


def _performed(note: Note, style: Style, rng: Random) -> Note:
    start, end = (swung(beat) if style.swings else beat for beat in (note.start, note.start + note.length))
    return Note(start + rng.uniform(0, 0.012), end - start, note.pitch, note.velocity + rng.randint(-6, 6))
