"""The bar-pointer decoder (Krebs et al. 2015; Böck et al. 2016) with the settings that BeatNet gives it.

The model is a hidden Markov model whose state is a place in the bar and a tempo. Within a beat the path
has no choice, so Viterbi's search is done over whole beats: each is scored from running sums, and since no
beat is shorter than 14 frames, 14 frames advance in one array operation. The best path is the same.
"""

from typing import NamedTuple

import numpy as np

from intempo.data_contracts.features import Beat
from intempo.data_contracts.samples import Samples
from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.viterbi import Scores

PERIODS = np.arange(round(60 * FRAME_RATE / 215), round(60 * FRAME_RATE / 55) + 1)  # frames in a beat
_SHORTEST, _LONGEST = int(PERIODS[0]), int(PERIODS[-1])
_ONSET_PARTS = 16  # the first sixteenth of a beat is where it sounds
_ONSET_FRAMES = -(-PERIODS // _ONSET_PARTS)
_TEMPO_STIFFNESS = 100
_AUDIBLE = 0.05
_METERS = (2, 3, 4)


def _tempo_changes() -> Scores:
    """Return the log probability of going from each row's period to each column's."""
    odds = np.exp(-_TEMPO_STIFFNESS * np.abs(PERIODS / PERIODS[:, None] - 1))
    odds[odds <= np.spacing(1)] = 0
    with np.errstate(divide="ignore"):
        return np.log(odds / odds.sum(axis=1, keepdims=True))


_TEMPO_CHANGES = _tempo_changes()


class _Path(NamedTuple):
    score: float
    beats: list[tuple[int, int, int]]  # first frame, frames of its onset, position from 0


def decode_beats(activations: Samples) -> tuple[Beat, ...]:
    """Return the likeliest beats in bars of two, three or four, or none if nothing sounds like a beat."""
    audible = np.flatnonzero((activations >= _AUDIBLE).any(axis=1))
    if not audible.any():
        return ()
    first = int(audible[0])
    activations = activations[first : audible[-1] + 1]
    scores = _beat_scores(activations)
    best = max((_best_path(scores, meter) for meter in _METERS), key=lambda path: path.score / len(activations))
    beats = []
    for start, onset_frames, position in best.beats:
        frames = np.arange(max(start, 0), min(start + onset_frames, len(activations)))
        if len(frames):
            peak = frames[activations[frames].max(axis=1).argmax()]
            beats.append(Beat(int(first + peak) / FRAME_RATE, position + 1))
    return tuple(beats)


def _beat_scores(activations: Samples) -> Scores:
    """Return the log likelihood by start frame, downbeat or not, and period. Row 0 starts _LONGEST frames early."""
    between = (1 - activations.sum(axis=1)) / (_ONSET_PARTS - 1)
    logs = np.log(np.maximum(np.column_stack([activations[:, ::-1], between]), 1e-30)).astype(np.float64)
    sums = np.pad(logs, ((_LONGEST + 1, _LONGEST), (0, 0))).cumsum(axis=0)
    starts = np.arange(_LONGEST + len(activations))[:, None]
    onsets = sums[starts + _ONSET_FRAMES, :2] - sums[starts, :2]
    rests = sums[starts + PERIODS, 2] - sums[starts + _ONSET_FRAMES, 2]
    return (onsets + rests[..., None]).transpose(0, 2, 1)


def _best_path(scores: Scores, meter: int) -> _Path:
    end = len(scores)
    periods = np.arange(len(PERIODS))
    # totals[start, position, period]: the best path whose latest beat is that one.
    totals = scores[:, [0] + [1] * (meter - 1)]
    totals[:_LONGEST] -= np.log(meter * PERIODS.sum())  # every state is equally likely before frame 0
    for block in range(_LONGEST, end, _SHORTEST):
        starts = np.arange(block, min(block + _SHORTEST, end))
        previous = totals[starts[:, None] - PERIODS, :, periods]  # start, period, position
        best = (previous[..., None] + _TEMPO_CHANGES[:, None]).max(axis=1)
        totals[starts] += np.roll(best, 1, axis=1)

    starts = np.arange(end - _LONGEST, end)
    last = np.where((starts[:, None] + PERIODS >= end)[:, None], totals[starts], -np.inf)
    row, position, period = map(int, np.unravel_index(last.argmax(), last.shape))
    start = int(starts[row])
    beats = [(start - _LONGEST, int(_ONSET_FRAMES[period]), position)]
    while start > _LONGEST:
        position = (position - 1) % meter
        period = int((totals[start - PERIODS, position, periods] + _TEMPO_CHANGES[:, period]).argmax())
        start -= int(PERIODS[period])
        beats.append((start - _LONGEST, int(_ONSET_FRAMES[period]), position))
    return _Path(float(last.max()), beats[::-1])
