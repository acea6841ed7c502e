"""Beats that fit both the network's output and a tempo, by dynamic programming (Ellis 2007)."""

import numpy as np

from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.evidence import CELL_FRAMES, Evidence
from intempo.tasks.analysis.viterbi import Indices, Scores, split_at

_STIFFNESS = 50
_FLOOR = 0.03
_EARLY_FRAMES = 3


def track_beats(evidence: Evidence, tempi: Scores) -> Indices:
    """Return the frames of the beats, given each cell's tempo. Each stretch between silences starts afresh."""
    gains = np.log1p(evidence.activations.sum(axis=1, dtype=np.float32) / _FLOOR)
    bass = evidence.onsets[:, 0].astype(np.float32)
    gains += np.log1p(bass / (bass.std() + 1e-6))
    periods = 60 * FRAME_RATE / tempi
    sounds = [each for each in split_at(np.diff(evidence.sounding)) if evidence.sounding[each.start]]
    return np.array([frame for sound in sounds for frame in _track(gains, periods, sound)], np.intp)


def _track(gains: np.ndarray, periods: Scores, sound: slice) -> list[int]:
    gains = gains[sound] - gains[sound].mean()
    totals, earlier = np.zeros(len(gains)), np.zeros(len(gains), np.int32)
    start = 0
    while start < len(gains):
        period = periods[(sound.start + start) // CELL_FRAMES]
        gaps = np.arange(round(0.75 * period), round(1.33 * period) + 1)
        costs = _STIFFNESS * np.maximum(np.abs(gaps - period) - 0.5, 0) / period
        frames = np.arange(start, min(start + gaps[0], len(gains)))  # none of these can follow another
        sources = frames[:, None] - gaps
        options = np.where(sources < 0, 0, totals[sources.clip(0)]) - costs
        totals[frames] = options.max(axis=1) + gains[frames]
        earlier[frames] = frames - gaps[options.argmax(axis=1)]
        start += len(frames)
    last = max(len(gains) - round(period), 0)
    path = [last + int(totals[last:].argmax())]
    while path[-1] >= 0:
        path.append(int(earlier[path[-1]]))
    path.pop()
    # The network is deaf to a beat on the very first frames.
    if (missed := round(path[-1] - periods[sound.start // CELL_FRAMES])) >= -_EARLY_FRAMES:
        path.append(max(missed, 0))
    return [sound.start + frame for frame in reversed(path)]


def beat_fit(evidence: Evidence, frames: Indices) -> tuple[Scores, Scores]:
    """Return by cell how strongly the network hears the beats around it, and the share of the bass that is on them."""
    windows = evidence.windows
    strengths, bass_shares = np.zeros((2, len(windows)))
    for cell, window in enumerate(windows):
        own = frames[slice(*np.searchsorted(frames, (window.start, window.stop)))] - window.start
        if len(own) >= 2:
            heard = evidence.activations[window].sum(axis=1, dtype=float)
            bass = np.convolve(evidence.onsets[window, 0].astype(float), np.ones(5), "same") + 1e-3
            on, between = bass[own].mean(), bass[(own[1:] + own[:-1]) // 2].mean()
            strengths[cell], bass_shares[cell] = heard[own].mean() - heard.mean(), on / (on + between)
    return strengths, bass_shares
