"""The key at each cell of a track, from its pitch classes and its chords."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from intempo.data_contracts.keys import KEYS
from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.confidence import WEIGHTS
from intempo.tasks.analysis.evidence import Evidence
from intempo.tasks.analysis.pitches import PITCH_RATE
from intempo.tasks.analysis.viterbi import Scores, steady_stretches

_SCALES = np.array([np.bincount(key.scale, minlength=12) for key in KEYS])
_TRIADS = np.array([np.bincount(key.scale[:5:2], minlength=12) for key in KEYS])
_TONICS = np.array([key.tonic for key in KEYS])
_IS_MINOR = np.array([key.mode == "minor" for key in KEYS])
_KEY_CHANGE_COST = 20
_HALF_TRUSTED_CELLS = 1


class HeardKey(NamedTuple):
    key: int | None  # its place in KEYS
    strength: float | None
    chance: float


def key_evidence(evidence: Evidence) -> Scores:
    """Return the evidence by cell, key and feature.

    The features are the shares of the sound in the key's scale and in its triad, the time that chords spend
    on its tonic and on its dominant, and its mode.
    """
    chroma = evidence.by_cell(evidence.chroma, PITCH_RATE)
    chords = np.zeros((len(evidence.chroma), 2, 12), bool)  # by major or minor, and root
    for start, end, chord in evidence.chords:
        rows = slice(*(max(round(time * PITCH_RATE), 0) for time in (start, end)))
        chords[rows, int((chord.root + 3) % 12 in chord.pitch_classes), chord.root] = True
    shares = evidence.by_cell(chords, PITCH_RATE)
    tonics, dominants = shares.sum(axis=1)[:, _TONICS], shares[:, 0, (_TONICS + 7) % 12]
    features = np.broadcast_arrays(chroma @ _SCALES.T, chroma @ _TRIADS.T, tonics, dominants, _IS_MINOR)
    return np.stack(features, axis=2) * evidence.by_cell(evidence.sounding, FRAME_RATE)[:, None, None]


def pooled(by_cell: Scores, sounding: Scores) -> Scores:
    """Average some cells' evidence for each key, trusting a few cells less than many."""
    return by_cell.sum(axis=0) / (sounding.sum() + _HALF_TRUSTED_CELLS)


def find_keys(evidence: Evidence) -> list[HeardKey]:
    by_cell, weights = key_evidence(evidence), np.array(WEIGHTS["key"])
    chroma, sounding = evidence.by_cell(evidence.chroma, PITCH_RATE), evidence.by_cell(evidence.sounding, FRAME_RATE)
    keys = []
    for stretch in steady_stretches(by_cell @ weights, _KEY_CHANGE_COST):
        likelihood, total = softmax(pooled(by_cell[stretch], sounding[stretch]) @ weights), chroma[stretch].sum(axis=0)
        best, heard = int(likelihood.argmax()), HeardKey(None, None, 0.0)
        if np.ptp(total):
            strength = np.corrcoef(total, _SCALES[best] + _TRIADS[best])[0, 1]
            heard = HeardKey(best, round(float(strength), 4), float(likelihood[best]))
        keys += [heard] * len(by_cell[stretch])
    return keys
