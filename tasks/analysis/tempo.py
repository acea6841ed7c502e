"""The tempo at each cell of a track: first its course, then whether that is half or double the true one."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.special import softmax

from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.confidence import WEIGHTS
from intempo.tasks.analysis.evidence import Evidence
from intempo.tasks.analysis.track import CELL_SECONDS
from intempo.tasks.analysis.viterbi import Indices, Scores, best_path, split_at

_OCTAVE = 35  # steps of 2%
TEMPI = 50 * 2 ** (np.arange(76) / _OCTAVE)
_STEPS = np.arange(len(TEMPI))
_USUAL_BPM = 110
_LAGS = 370
_SPANS = (1 / 4, 1 / 2, 1, 2, 3, 4, 6)  # in beats
_PLACES = np.multiply.outer(np.outer(_SPANS, 60 * FRAME_RATE / TEMPI), np.linspace(0.988, 1.012, 5))
_SAME_STEPS, _DRIFT_STEPS = 2, 3
_DRIFT_COST, _JUMP_COST = 2, 30
_APART = np.abs(_STEPS - _STEPS[:, None])
_COSTS = np.where(_APART <= _DRIFT_STEPS, _DRIFT_COST * _APART, _JUMP_COST).astype(float)
_SAME_PIECE_CELLS = 600 / CELL_SECONDS
_AGAINST_PACE = {"slow": np.interp(TEMPI, (100, 130), (0, 4)), "fast": np.interp(TEMPI, (85, 110), (4, 0))}


class Pulses(NamedTuple):
    evidence: np.ndarray  # by cell, tempo and feature
    recurrence: np.ndarray  # by cell and tempo: how alike the onsets are a beat, a bar and two bars apart


def hear_pulses(evidence: Evidence) -> Pulses:
    windows = evidence.windows
    pulses = Pulses(np.zeros((len(windows), len(TEMPI), 7), np.float32), np.zeros((len(windows), len(TEMPI))))
    for cell, window in enumerate(windows):
        onsets = uniform_filter1d(evidence.onsets[window].astype(np.float32), 2, axis=0)
        bands = onsets / (onsets.std(axis=0) + 0.05 * onsets.std() + 1e-6)
        network = gaussian_filter1d(evidence.activations[window, 1:].astype(np.float32), 1, axis=0)
        sound, strength = _repetition(bands)
        flux, _ = _repetition(onsets.sum(axis=1, keepdims=True))
        timbre, _ = _repetition(bands - bands.mean(axis=1, keepdims=True))
        downbeats, _ = _repetition(network)
        salience = (sound[1] + np.maximum(sound[2] + sound[4], sound[3] + sound[6])) / 3
        features = [
            np.square(np.log2(TEMPI / _USUAL_BPM)),
            _fundamental(onsets.sum(axis=1)),  # two thirds of the true tempo repeats too, but has no energy
            flux[1],
            flux[1 / 2],
            flux[1 / 4],  # many onsets in a beat suggest half the true tempo
            timbre[1],  # so does one timbre on every beat, as a backbeat alternates
            np.maximum(downbeats[3], downbeats[4]),
        ]
        pulses.evidence[cell], pulses.recurrence[cell] = np.column_stack(features), salience * strength
    return pulses


def follow_tempo(pulses: Pulses, pace: str | None) -> tuple[Scores, Scores]:
    """Return each cell's tempo, and the chance that it is the right one if there is a pulse at all."""
    scores = pulses.evidence @ np.array(WEIGHTS["tempo"])
    path, chances = best_path(scores, _COSTS), np.zeros(len(scores))
    if pace:
        scores -= _AGAINST_PACE[pace]
    shifts = np.arange(-2 * _OCTAVE, 2 * _OCTAVE + 1)
    for cells, steps in _same_pulses(path):
        # Each cell is scored relative to its own place on the path, so that a drifting tempo is not blurred.
        pooled = [scores[cells, (steps + shift).clip(0, _STEPS[-1])].mean() for shift in shifts]
        likelihood = softmax(np.where(np.isin(int(np.median(steps)) + shifts, _STEPS), pooled, -np.inf))
        octaves = {shift: likelihood[np.abs(shifts - shift) <= _SAME_STEPS].sum() for shift in shifts[::_OCTAVE]}
        best = max(octaves, key=octaves.__getitem__)
        path[cells], chances[cells] = steps + best, octaves[best]
    return TEMPI[0] * 2 ** (path / _OCTAVE), chances


def _same_pulses(path: Indices) -> list[tuple[Indices, Indices]]:
    """Group the stretches of one piece whose tempi are equal or octaves apart, as cells and steps in one octave."""
    groups: list[list[tuple[Indices, Indices]]] = []
    for stretch in sorted(split_at(np.abs(np.diff(path)) > _DRIFT_STEPS), key=lambda each: each.start - each.stop):
        cells, steps = np.arange(stretch.start, stretch.stop), path[stretch].copy()
        for group in groups:
            first_cells, first_steps = group[0]
            apart = np.median(steps) - np.median(first_steps)
            octaves = _OCTAVE * round(apart / _OCTAVE)
            gap = max(cells[0] - first_cells[-1], first_cells[0] - cells[-1])
            if abs(apart - octaves) <= _DRIFT_STEPS and gap < _SAME_PIECE_CELLS:
                group.append((cells, steps - octaves))
                break
        else:
            groups.append([(cells, steps)])
    return [(np.concatenate([c for c, _ in group]), np.concatenate([s for _, s in group])) for group in groups]


def _fundamental(flux: np.ndarray) -> Scores:
    """Return the amplitude of the onsets' spectrum at each tempo, as a share of its peak from 30 to 480 BPM."""
    amplitudes, tempi = np.abs(fft.rfft(flux - flux.mean(), 2048)), 60 * fft.rfftfreq(2048, 1 / FRAME_RATE)
    return np.interp(TEMPI, tempi, amplitudes) / (amplitudes[(tempi > 30) & (tempi < 480)].max() + 1e-6)


def _repetition(rows: np.ndarray) -> tuple[dict[float, Scores], float]:
    """Return the autocorrelation by span and tempo, as a share of its peak, and that peak."""
    size = fft.next_fast_len(len(rows) + _LAGS, real=True)
    power = np.square(np.abs(fft.rfft(rows - rows.mean(axis=0), size, axis=0))).sum(axis=1)
    curve = fft.irfft(power, size)[:_LAGS] / np.maximum(len(rows) - np.arange(_LAGS), len(rows) / 3)
    curve /= max(curve[0], 1e-9)
    peak = max(float(curve[12:].max()), 0.1)
    return dict(zip(_SPANS, np.interp(_PLACES, np.arange(_LAGS), curve).max(axis=2) / peak, strict=True)), peak
