"""Where a score's notes are stressed, and the tempo that those stresses suggest."""

import numpy as np

from intempo.data_contracts.midi.instruments import DRUMS
from intempo.data_contracts.midi.score import Floats, Score

_TOGETHER_SECONDS = 0.03
_KICKS_AND_SNARES = (35, 36, 38, 40)
_LOW_PITCHES = np.interp(np.arange(128), [45, 60], [1, 0])
_RATE = 200
_HEARD_SECONDS = 60
_TEMPI = np.geomspace(50, 220, 600)
_OCTAVES_OF_DOUBT = 1.0
_LEAST_NOTES = 8


def accents(score: Score) -> tuple[Floats, Floats]:
    """Return the time and weight of each group of notes struck together. Long, low and many notes weigh most."""
    notes = score.notes
    starts = score.seconds(notes["start"])
    pitched = np.minimum(score.seconds(notes["end"]) - starts, 2) * (1 + 2 * _LOW_PITCHES[notes["pitch"]])
    weights = np.where(notes["instrument"] == DRUMS, 0.1 + np.isin(notes["pitch"], _KICKS_AND_SNARES), 0.05 + pitched)
    is_first = np.diff(starts, prepend=-np.inf) > _TOGETHER_SECONDS
    # A dense run is cut up, so that it does not count as one chord.
    since = (starts - np.maximum.accumulate(np.where(is_first, starts, -np.inf))) // (3 * _TOGETHER_SECONDS)
    groups = (is_first | (np.diff(since, prepend=0) > 0)).cumsum() - 1
    totals = np.bincount(groups, weights).astype(np.float64)
    return np.bincount(groups, weights * starts) / totals, totals**0.7


def bar_line_evidence(score: Score, beats: Floats, times: Floats, weights: Floats) -> Floats:
    """Return how much more than most each of the `beats`, in seconds, sounds like the start of a bar."""
    edges = score.ticks(np.r_[beats, 2 * beats[-1] - beats[-2]])
    chroma = np.pad(score.chroma(edges, 1 + 2 * _LOW_PITCHES), ((2, 1), (0, 0)))
    pairs = np.sqrt(chroma[1:] + chroma[:-1])
    pairs /= np.linalg.norm(pairs, axis=1, keepdims=True) + 1e-9
    change = 1 - (pairs[2:] * pairs[:-2]).sum(axis=1)
    places = np.interp(times, beats, np.arange(len(beats)))
    nearest = places.round().astype(int)
    stress = np.bincount(nearest, weights * (np.abs(places - nearest) < 0.12), len(beats))
    return np.sum([(each - each.mean()) / (each.std() + 0.1 * each.mean() + 1e-9) for each in (change, stress)], axis=0)


def heard_tempo(score: Score, usual: float = 115) -> float | None:
    """Return the BPM whose beats fall on the most accents, favouring `usual`, or None for too few notes."""
    starts, ends = score.seconds(score.notes["start"]), score.seconds(score.notes["end"])
    early = starts < starts.min(initial=np.inf) + _HEARD_SECONDS
    if len(np.unique(starts[early])) < _LEAST_NOTES:
        return None
    notes, places = score.notes[early], np.round((starts[early] - starts[0]) * _RATE).astype(int)
    lengths = np.where(notes["instrument"] == DRUMS, 0.25, np.minimum(ends - starts, 1)[early])
    accents = np.convolve(np.bincount(places, np.sqrt(lengths), 12 * _RATE), np.hanning(13), "same")
    similarity = np.fft.irfft(np.abs(np.fft.rfft(accents, 2 * len(accents))) ** 2)[: len(accents)]
    periods = 60 * _RATE / _TEMPI

    def at(*multiples: float) -> np.ndarray:
        return np.mean([np.interp(periods * each, np.arange(len(similarity)), similarity) for each in multiples], 0)

    # A beat recurs, and is stronger than what lies halfway to the next.
    strength = at(1, 2, 3, 4) + 0.25 * np.maximum(at(0.5, 1.5), at(1 / 3, 2 / 3))
    leaning = np.exp(-0.5 * (np.log2(_TEMPI / usual) / _OCTAVES_OF_DOUBT) ** 2)
    return round(float(_TEMPI[(strength * leaning).argmax()]), 1)
