"""Write a tune. Each section has a motif that bends to the chords, so a phrase returns whenever its chords do."""

from collections.abc import Iterator
from itertools import accumulate

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.keys import Key
from intempo.data_contracts.modes import melody_scale, mode_scale
from intempo.data_contracts.seeding import rng_for
from intempo.tasks.arranging.chart import Chart
from intempo.tasks.arranging.form import Phrase
from intempo.tasks.arranging.notes import (
    BROAD_CELLS,
    BUSY_CELLS,
    CALM_CELLS,
    TRIPLET_CELLS,
    Motif,
    Note,
    draw_motif,
    nearest_pitch,
    next_pitch,
    scale_over,
    swung,
)

_LIFT = {"intro": 0, "verse": 0, "chorus": 4, "bridge": -2}  # semitones
_REACH = 7  # semitones from the centre, beyond which the tune turns back
_BUSY_BELOW_BPM = 112
_LONGEST_PASSING_SECONDS = 0.6


def melody(chart: Chart, phrases: list[Phrase], centre: int, swings: bool, seed: int) -> Iterator[Note]:
    stop = chart.ending or chart.end
    pitch = centre
    for phrase in phrases:
        motif = _phrase_motif(chart, phrase, swings, seed)
        for note in _sung(chart, phrase, motif, centre + _LIFT[phrase.manner], swings or phrase.bars[0].is_compound):
            if chart.start <= note.start < stop:
                pitch = note.pitch
                yield note._replace(length=min(note.length, stop - note.start))
    if chart.ending and phrases:
        last = chart.chords[-1]
        restful = _cadence(last.chord.tones, chart.key_at(stop).key.tonic, closes=True)
        yield Note(stop, last.end - stop, nearest_pitch(restful, pitch), 88)


def _phrase_motif(chart: Chart, phrase: Phrase, swings: bool, seed: int) -> Motif:
    """Return two bars of motif, then its opening again, turned over if the phrase closes, and a long last note."""
    cells = BUSY_CELLS if chart.bpm < _BUSY_BELOW_BPM and not swings else CALM_CELLS
    cells = TRIPLET_CELLS if phrase.bars[0].is_compound else BROAD_CELLS if phrase.bars[0].is_quick else cells
    beats = [bar.beats for bar in phrase.bars]
    motif = draw_motif(max(sum(beats[:2]), 2), cells, rng_for(seed, phrase.theme, "motif"))
    room = phrase.end - phrase.start - sum(abs(length) for length, _ in motif)
    before_cadence = room - min(beats[-1], 3)
    ends = accumulate(abs(length) for length, _ in motif)
    answer = [
        (length, -move if phrase.closes and index else move)
        for index, ((length, move), end) in enumerate(zip(motif, ends, strict=True))
        if end <= before_cadence
    ]
    room -= sum(abs(length) for length, _ in answer)
    return [*motif, *answer, *([(room - 0.5, -1)] if room >= 1 else [])]


def _sung(chart: Chart, phrase: Phrase, motif: Motif, centre: int, swings: bool) -> Iterator[Note]:
    place, pitch, must_resolve = float(phrase.start), centre, True
    for index, (length, move) in enumerate(motif):
        start, end = (swung(beat) if swings else beat for beat in (place, place + abs(length)))
        place += abs(length)
        if length < 0:
            continue
        span = chart.span_at(start)
        _, key, mode = chart.key_at(start)
        scale, restful = _notes_over(span.chord if span else None, key, mode)
        direction = 1 if move > 0 else -1
        if direction * (pitch + 2 * move - centre) > _REACH:
            direction = -direction
        may_pass = abs(move) == 1 and length * 60 / chart.bpm <= _LONGEST_PASSING_SECONDS and not must_resolve
        if index == len(motif) - 1:
            pitch = nearest_pitch(_cadence(restful, key.tonic, phrase.closes), (pitch + centre) / 2)
        elif may_pass and start not in chart.strong_beats and not (span and span.start == start):
            pitch = next_pitch(pitch, direction, scale)
        elif move and not must_resolve:
            pitch = next_pitch(pitch + direction * (abs(move) - 1), direction, restful)
        else:
            pitch = nearest_pitch(restful, pitch + 0.6 * direction)
        must_resolve = pitch % 12 not in restful
        while span and span.end < end:  # held through a change only if the next chord has the note too
            following = chart.span_at(span.end)
            if following and pitch % 12 not in following.chord.tones:
                end = span.end
            span = following
        yield Note(start, (end - start) * 0.96, pitch, (90 if start % 1 == 0 else 80) + pitch - centre)


def _notes_over(chord: Chord | None, key: Key, mode: str | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the notes that the tune may pass through, and those that it may rest on."""
    full, own = mode_scale(key, mode), melody_scale(key, mode)
    if not chord:
        return own, full[0:5:2]
    if own == full:
        return scale_over(chord, full), chord.tones
    restful = tuple(note for note in chord.tones if note in own) or chord.tones  # a pentatonic tune keeps to its five
    return (*restful, *own), restful


def _cadence(restful: tuple[int, ...], tonic: int, closes: bool) -> tuple[int, ...]:
    """Return where a phrase may end: on the tonic or the root if it closes, and anywhere else if it asks."""
    if closes:
        return (tonic,) if tonic in restful else restful[:1]
    return tuple(each for each in restful if each != tonic) or restful
