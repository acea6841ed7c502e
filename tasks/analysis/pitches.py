"""Which pitch classes sound, and how much of the sound lies on a scale of semitones, whatever its tuning."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from intempo.data_contracts.samples import Samples
from intempo.tasks.analysis.spectrum import BLOCK, SAMPLE_RATE, spectra

PITCH_RATE = 5  # rows a second
_STEP = SAMPLE_RATE // PITCH_RATE
_HERTZ = np.arange(1, 2000) * SAMPLE_RATE / BLOCK
_PITCHES = 69 + 12 * np.log2(_HERTZ / 440)
_TURNS = np.exp(2j * np.pi * _PITCHES) * ((_HERTZ > 200) & (_HERTZ < 2000))
_REGISTERS = [(lowest < _PITCHES) & (lowest + 24 > _PITCHES) for lowest in (51.5, 75.5)]  # above the bass
_FLOOR_BINS = 41
_QUARTER_TONE_MARGIN = 0.08  # semitones
_TONALITY_ROWS = 10 * PITCH_RATE


def magnitudes(samples: Samples) -> Samples:
    """Return a long-window spectrum centred on each fifth of a second."""
    centred = np.pad(samples, ((BLOCK - _STEP) // 2, 0))
    rows = np.concatenate([np.abs(block[:, 1 : 1 + len(_HERTZ)]) for block in spectra(centred, _STEP)])
    return rows[: -(-len(samples) // _STEP)]


def chroma(rows: Samples) -> Samples:
    """Return each pitch class's share of the spectral peaks in each row, at the nearest tuning.

    The shares fade out for music a quarter tone from standard pitch, whose notes have two equally good names.
    """
    peaks = _above_floor(rows)
    tuning = float(np.angle(peaks.sum(axis=0) @ _TURNS)) / (2 * np.pi)
    tuned, clarity = _PITCHES - tuning, min((0.5 - abs(tuning)) / _QUARTER_TONE_MARGIN, 1)
    classes = np.eye(12)[np.round(tuned).astype(int) % 12] * np.square(np.cos(np.pi * tuned))[:, None]
    sums = np.array([peaks[:, register] @ classes[register] for register in _REGISTERS], np.float32)
    return (clarity * (sums / (sums.sum(axis=2, keepdims=True) + 1e-9)).mean(axis=0)).astype(np.float32)


def tonality(rows: Samples) -> Samples:
    """Return for each row the share of about ten seconds' spectrum that is peaks whole semitones apart.

    Speech glides and noise has no peaks, so it is near zero for both.
    """
    parts = np.array_split(rows, max(1, round(len(rows) / _TONALITY_ROWS)))
    levels = np.array([part.sum(axis=0) for part in parts])
    shares = np.abs(_above_floor(levels) @ _TURNS) / np.maximum(levels @ np.abs(_TURNS), 1e-9)
    return np.repeat(shares, [len(part) for part in parts]).astype(np.float32)


def _above_floor(rows: Samples) -> Samples:
    return np.maximum(rows - uniform_filter1d(rows, _FLOOR_BINS), 0)
