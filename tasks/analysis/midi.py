"""Features from a MIDI file: its beats and metre, and the chords and key that its notes make."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from intempo.data_contracts.chords import Chord
from intempo.data_contracts.features import Beat, ChordSpan, Features
from intempo.data_contracts.midi.score import Score
from intempo.model.planning.defaults import key_of
from intempo.tasks.scores.beat_finding import on_its_beat

_QUALITIES = ("", "m", "7", "maj7", "m7", "dim", "m7b5", "aug")
_CHORDS = [Chord(root, quality) for quality in _QUALITIES for root in range(12)]
_TEMPLATES = np.array([np.bincount(chord.pitch_classes, minlength=12) for chord in _CHORDS], float)
_TEMPLATES /= np.linalg.norm(_TEMPLATES, axis=1, keepdims=True)
_ROOTS = np.array([chord.root for chord in _CHORDS])
_STATABLE_METERS = range(2, 8)
_TUNE_WEIGHTS = np.where(np.arange(128) > 72, 0.3, 1)
_BASS_WEIGHTS = 2 ** ((40 - np.arange(128).clip(28)) / 3)
_ROOT_IN_BASS = 0.12
_CHANGE_COST = 0.12  # halved on a downbeat


def written_rhythm(score: Score, end: float, start: float = 0.0) -> Features:
    """Return a score's written rhythm from `start` to `end`, timed from `start`."""
    beats = tuple(Beat(round(time - start, 4), position) for time, position in score.beats(end) if time >= start)
    if len(beats) < 2:
        return Features()
    lengths = [before.position for before, beat in pairwise(beats) if beat.position == 1]
    meter = max(set(lengths), key=lengths.count, default=None)
    intervals = np.sort(np.diff([beat.time for beat in beats]))
    typical = intervals[np.abs(intervals - intervals[len(intervals) // 2]) < 1e-3].mean()
    return Features(
        bpm=round(60 / float(typical), 2) if typical else None,
        meter=meter if meter in _STATABLE_METERS else None,
        beats=beats,
    )


def midi_features(score: Score, end: float, start: float = 0.0) -> Features:
    """Return a score's features from `start` to `end`, timed from `start`, on the beat that is played in it."""
    score, end = on_its_beat(score), min(end, score.duration)
    rhythm = written_rhythm(score, end, start)
    chords = _chords(score, rhythm.beats, start, end)
    return replace(rhythm, key=key_of([span.chord for span in chords]) if chords else None, chords=chords).transposed(0)


def _chords(score: Score, beats: tuple[Beat, ...], start: float, end: float) -> tuple[ChordSpan, ...]:
    """Return the best sequence of one chord for each beat, where a change has a cost."""
    edges = np.array([*(beat.time for beat in beats), end - start])
    chroma, bass = (score.chroma(score.ticks(edges + start), weights) for weights in (_TUNE_WEIGHTS, _BASS_WEIGHTS))
    if not chroma.any():
        return ()
    chroma = np.sqrt(chroma / np.maximum(chroma.sum(axis=1, keepdims=True), 1e-9))
    bass /= np.maximum(bass.sum(axis=1, keepdims=True), 1e-9)
    totals, choices = np.zeros(len(_CHORDS)), []
    for beat, fits in zip(beats, chroma @ _TEMPLATES.T + _ROOT_IN_BASS * bass[:, _ROOTS], strict=True):
        changed = totals.max() - _CHANGE_COST * (0.5 if beat.position == 1 else 2)
        choices.append(np.where(totals >= changed, np.arange(len(_CHORDS)), totals.argmax()))
        totals = np.maximum(totals, changed) + fits
    path = [int(totals.argmax())]
    for choice in choices[:0:-1]:
        path.append(int(choice[path[-1]]))
    runs = [(index, list(run)) for index, run in groupby(range(len(beats)), path[::-1].__getitem__)]
    return tuple(ChordSpan(float(edges[run[0]]), float(edges[run[-1] + 1]), _CHORDS[index]) for index, run in runs)
