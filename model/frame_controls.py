"""Beat, bar, chord, key and loudness on the latent's own time axis. An unknown control is all zeros."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from intempo.data_contracts.features import Features
from intempo.data_contracts.keys import Key
from intempo.data_contracts.model_configs import FRAME_RATE
from intempo.data_contracts.plan import Plan

Columns = NDArray[np.floating]

_SUBDIVISIONS = np.array([1, 2, 3, 4])
_TRIPLE_SUBDIVISIONS = np.array([1, 3, 3, 6])  # in their place, these lead a model to play triplets
_ONSET_DELAYS = np.array([-0.04, -0.02, 0.0, 0.02, 0.04, 0.08])  # finer than a frame
_POSITIONS = 4
_RHYTHM = 2 * len(_SUBDIVISIONS) + 2 * len(_ONSET_DELAYS) + 2 * _POSITIONS + 5
_HARMONY = 3 * 12 + 2
_KEY = 2 * 12
CONTROL_CHANNELS = _RHYTHM + _HARMONY + _KEY + 1
_ADDED_NOTES = (9, 10, 11)  # semitones above the root
_ADDED_NOTE_STRESS = 1.3  # a small network plays sixths and sevenths too faintly
_SLOW_BEAT_STRESS, _SLOWEST_OCTAVES = 3.4, 0.7  # for each octave below 120 BPM, as far as this many


class Stress(NamedTuple):
    """How much the chord and the key are scaled up when generating. Home is where the chord's root is the tonic."""

    chord: float
    key: float
    chord_at_home: float
    key_at_home: float


# The key blurs any other chord than its own, so it is pressed only if it was asked for, and most at home.
ON_KEY, ON_CHORDS = Stress(1, 1.6, 1.8, 3), Stress(1.2, 1, 1.2, 1)


def frame_controls(plan: Plan, first: int, count: int) -> NDArray[np.float32]:
    """Return the controls of `count` frames, from frame `first` on, as (count, CONTROL_CHANNELS)."""
    times = (np.arange(first, first + count) + 0.5) / FRAME_RATE
    within = times % plan.duration if plan.is_loop else times  # a loop's beats and chords come already repeated
    loudness = sum((np.log(np.interp(within, *curve)) for curve in plan.gain_curves()), np.zeros(count))
    features, marked = plan.features, np.searchsorted([marking.time for marking in plan.markings[1:]], within)
    compounds = [each.signature.is_compound for each in plan.markings]
    is_compound = np.array(compounds or [bool(plan.signature and plan.signature.is_compound)])[marked]
    keys = np.array([_key(features.key and each.key) for each in plan.markings] or [_key(features.key)])[marked]
    columns = [_rhythm(features, times, is_compound), _harmony(features, times), keys, loudness[:, None]]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def stressed(controls: NDArray[np.float32], stress: Stress) -> NDArray[np.float32]:
    """Return controls that insist on their chords and key, and on a slow beat."""
    rhythm, chords, changes, keys, loudness = np.hsplit(controls, np.cumsum([_RHYTHM, 3 * 12, 2, _KEY]))
    roots = chords[:, 12:24]
    is_home = (roots * keys[:, 12:]).any(axis=1, keepdims=True)
    chords = chords * np.where(is_home, stress.chord_at_home, stress.chord)
    chords[:, :12] *= _ADDED_NOTE_STRESS ** sum(np.roll(roots, interval, axis=1) for interval in _ADDED_NOTES)
    keys = keys * np.where(is_home, stress.key_at_home, stress.key)
    return np.concatenate([_with_slow_beats_stressed(rhythm), chords, changes, keys, loudness], 1, dtype=np.float32)


def _with_slow_beats_stressed(rhythm: Columns) -> Columns:
    """Lift slow beats above the notes between them, which would otherwise be heard as a tempo twice as fast."""
    lift = _SLOW_BEAT_STRESS * (-rhythm[:, -2:-1]).clip(0, _SLOWEST_OCTAVES)
    shares, waves = np.zeros(_RHYTHM), 2 * len(_SUBDIVISIONS)
    shares[[0, len(_SUBDIVISIONS)]] = 1  # the sine and cosine of the beat itself
    shares[waves : waves + len(_ONSET_DELAYS)] = 0.5
    return rhythm * (1 + lift * shares)


def _rhythm(features: Features, times: Columns, is_compound: NDArray[np.bool_]) -> Columns:
    if len(features.beats) < 2:
        return np.zeros((len(times), _RHYTHM))
    beats, positions = map(np.array, zip(*features.beats, strict=True))
    meters = _meters(positions, features.meter or 1)
    meters = np.r_[meters[0], meters, meters[-1]]
    # The pulse runs on for one beat past each end, and is unknown beyond that.
    beats = np.r_[2 * beats[0] - beats[1], beats, 2 * beats[-1] - beats[-2]]
    positions = np.r_[positions[0] - 2, positions - 1, positions[-1]] % meters
    index = np.clip(np.searchsorted(beats, times, side="right") - 1, 0, len(beats) - 2)
    period = np.maximum(beats[index + 1] - beats[index], 1e-3)
    phase = (times - beats[index]) / period
    turns = 2 * np.pi * phase[:, None] * np.where(is_compound[:, None], _TRIPLE_SUBDIVISIONS, _SUBDIVISIONS)
    bar = 2 * np.pi * (positions[index] + phase) / meters[index]
    has_bars = features.meter is not None
    off_beat = np.where(is_compound, np.where(phase < 0.5, 1 / 3, 2 / 3), 0.5)
    since = [((phase + 0.5 - part) % 1 - 0.5) * period for part in (0, off_beat)]  # the nearest beat and off-beat
    columns = [
        np.sin(turns),
        np.cos(turns),
        *(2 * np.exp(-(((seconds[:, None] - _ONSET_DELAYS) / 0.025) ** 2)) for seconds in since),
        has_bars * np.eye(_POSITIONS)[np.minimum(positions[index], _POSITIONS - 1)],
        has_bars * np.eye(_POSITIONS)[np.minimum(meters[index], _POSITIONS) - 1],
        has_bars * np.column_stack([np.sin(bar), np.cos(bar)]),
        np.column_stack([phase, np.log2(0.5 / period), np.ones(len(times))]),
    ]
    return np.hstack(columns) * ((times >= beats[0]) & (times < beats[-1]))[:, None]


def _meters(positions: NDArray[np.int64], usual: int) -> NDArray[np.int64]:
    """Return the length of each beat's bar. The last bar may be cut short, so it is no shorter than the one before."""
    firsts = np.flatnonzero(np.diff(positions, prepend=positions[0]) <= 0)
    lengths = np.maximum.reduceat(positions, firsts).clip(min=1)
    lengths[-1] = max(lengths[-1], lengths[-2] if len(lengths) > 1 else usual)
    return np.repeat(lengths, np.diff(firsts, append=len(positions)))


def _harmony(features: Features, times: Columns) -> Columns:
    columns = np.zeros((len(times), _HARMONY))
    for start, end, chord in features.chords:
        first, last = np.searchsorted(times, (start, end))
        if first < last:
            rows = columns[first:last]
            rows[:, [*chord.pitch_classes, 12 + chord.root, 24 + chord.lowest, 36]] = 1
            rows[:, 37] = np.exp(-(times[first:last] - start) / 0.3)
    return columns


def _key(key: Key | None) -> Columns:
    row = np.zeros(_KEY)
    if key:
        row[[*key.scale, 12 + key.tonic]] = 0.5
    return row
