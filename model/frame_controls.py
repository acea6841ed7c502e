"""Beat, bar, chord, key and loudness on the latent's own time axis. An unknown control is all zeros."""

import numpy as np
from numpy.typing import NDArray

from intempo.data_contracts.features import Features
from intempo.data_contracts.model_configs import FRAME_RATE
from intempo.data_contracts.plan import Plan

Columns = NDArray[np.floating]

_SUBDIVISIONS = np.array([1, 2, 3, 4])
_ONSET_DELAYS = np.array([-0.04, -0.02, 0.0, 0.02, 0.04, 0.08])  # finer than a frame
_POSITIONS = 4
_RHYTHM = 2 * len(_SUBDIVISIONS) + 2 * len(_ONSET_DELAYS) + 2 * _POSITIONS + 5
_HARMONY = 3 * 12 + 2
_KEY = 2 * 12
CONTROL_CHANNELS = _RHYTHM + _HARMONY + _KEY + 1


def frame_controls(plan: Plan, first: int, count: int) -> NDArray[np.float32]:
    """Return the controls of `count` frames, from frame `first` on, as (count, CONTROL_CHANNELS)."""
    times = (np.arange(first, first + count) + 0.5) / FRAME_RATE
    gain = np.interp(times, *plan.ramp.corners(plan.ramp_floor, plan.duration)) if plan.ramp else np.ones(count)
    features = plan.features
    columns = [_rhythm(features, times), _harmony(features, times), _key(features, count), np.log(gain)[:, None]]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _rhythm(features: Features, times: Columns) -> Columns:
    if len(features.beats) < 2:
        return np.zeros((len(times), _RHYTHM))
    beats, positions = map(np.array, zip(*features.beats, strict=True))
    meter = max(features.meter or 1, positions.max())
    # The pulse runs on for one beat past each end, and is unknown beyond that.
    beats = np.r_[2 * beats[0] - beats[1], beats, 2 * beats[-1] - beats[-2]]
    positions = np.r_[positions[0] - 2, positions - 1, positions[-1]] % meter
    index = np.clip(np.searchsorted(beats, times, side="right") - 1, 0, len(beats) - 2)
    period = np.maximum(beats[index + 1] - beats[index], 1e-3)
    phase = (times - beats[index]) / period
    turns = 2 * np.pi * phase[:, None] * _SUBDIVISIONS
    bar = 2 * np.pi * (positions[index] + phase) / meter
    has_bars = features.meter is not None
    since = [((phase + 0.5 - part) % 1 - 0.5) * period for part in (0, 0.5)]  # the nearest beat and off-beat
    columns = [
        np.sin(turns),
        np.cos(turns),
        *(2 * np.exp(-(((seconds[:, None] - _ONSET_DELAYS) / 0.025) ** 2)) for seconds in since),
        has_bars * np.eye(_POSITIONS)[np.minimum(positions[index], _POSITIONS - 1)],
        has_bars * np.tile(np.eye(_POSITIONS)[min(meter, _POSITIONS) - 1], (len(times), 1)),
        has_bars * np.column_stack([np.sin(bar), np.cos(bar)]),
        np.column_stack([phase, np.log2(0.5 / period), np.ones(len(times))]),
    ]
    return np.hstack(columns) * ((times >= beats[0]) & (times < beats[-1]))[:, None]


def _harmony(features: Features, times: Columns) -> Columns:
    columns = np.zeros((len(times), _HARMONY))
    for start, end, chord in features.chords:
        first, last = np.searchsorted(times, (start, end))
        if first < last:
            rows = columns[first:last]
            rows[:, [*chord.pitch_classes, 12 + chord.root, 24 + chord.lowest, 36]] = 1
            rows[:, 37] = np.exp(-(times[first:last] - start) / 0.3)
    return columns


def _key(features: Features, count: int) -> Columns:
    columns = np.zeros((count, _KEY))
    if features.key:
        columns[:, [*features.key.scale, 12 + features.key.tonic]] = 0.5
    return columns
