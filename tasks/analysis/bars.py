"""The metre and the downbeats, from how the sound of one beat compares with that of later ones."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import softmax

from intempo.tasks.analysis.beatnet import FRAME_RATE
from intempo.tasks.analysis.confidence import WEIGHTS
from intempo.tasks.analysis.evidence import Evidence
from intempo.tasks.analysis.pitches import PITCH_RATE
from intempo.tasks.analysis.viterbi import Indices, Scores, best_path, steady_stretches

HEARD_METERS = np.array([3, 4, 5, 7])
ODD_METER_PRIOR = np.array([0, 0, -1.5, -2.5])  # beside three's; set by hand, as the labelled music has too few
_CONTEXT_BEATS = 33
_HALF_TRUSTED_BEATS = 8
_METER_CHANGE_COST = 150
_ODD_BAR_COST = 15
_BAND_GROUPS = [0, 1, 3, 5, 8, 11, 14]


class Accents(NamedTuple):
    meter: Scores  # evidence by beat, metre and feature
    downbeat: Scores  # evidence by beat and feature


def hear_accents(evidence: Evidence, frames: Indices) -> Accents:
    """Describe two or more beats by their onsets, their harmony and the network's opinion of them."""
    edges = np.append(frames, 2 * frames[-1] - frames[-2])
    quarters = np.interp(np.arange(4 * len(frames) + 1) / 4, np.arange(len(edges)), edges - 2)  # with the attack
    figures = np.add.reduceat(_sums(evidence.onsets, quarters), _BAND_GROUPS, axis=1).reshape(len(frames), 4, -1)
    harmony = _sums(evidence.chroma, edges * PITCH_RATE / FRAME_RATE)
    harmony /= np.linalg.norm(harmony, axis=1, keepdims=True) + 1e-9
    novelty = 1 - (harmony * np.vstack([harmony[:1], harmony[:-1]])).sum(axis=1)
    heard = np.log(maximum_filter1d(evidence.activations.astype(np.float32), 5, axis=0)[frames] + 0.02)
    starts = [span.start * FRAME_RATE for span in evidence.chords[1:]]
    nearest = np.interp(starts, frames, np.arange(len(frames))).round().astype(int)
    changes = np.bincount(nearest, minlength=len(frames)).clip(0, 1)
    accents = np.column_stack(
        [_standardised(each[:, None]) for each in (heard[:, 1] - heard[:, 0], novelty, changes, figures[:, 0, 0])]
    )
    likenesses = [_likeness(_standardised(each)) for each in (figures.reshape(len(frames), -1), figures[:, 0])]
    likenesses += [_likeness(each[:, None]) for each in accents.T]
    is_uneven = np.broadcast_to(HEARD_METERS != 4, likenesses[0].shape)
    return Accents(np.stack([*likenesses, is_uneven], axis=2), accents[:, :3])


def pooled(meter_evidence: Scores) -> Scores:
    """Average some beats' evidence for each metre, trusting a few beats less than many."""
    mean = meter_evidence.mean(axis=0)
    mean[:, :-1] *= len(meter_evidence) / (len(meter_evidence) + _HALF_TRUSTED_BEATS)
    return mean


def find_meters(accents: Accents) -> tuple[Indices, Scores]:
    """Return each beat's metre, and the chance that it is right if the beats are."""
    weights = np.array(WEIGHTS["bars"])
    meters, chances = np.zeros(len(accents.meter), np.intp), np.zeros(len(accents.meter))
    for stretch in steady_stretches(accents.meter @ weights + ODD_METER_PRIOR, _METER_CHANGE_COST):
        likelihood = softmax(pooled(accents.meter[stretch]) @ weights + ODD_METER_PRIOR)
        meters[stretch], chances[stretch] = HEARD_METERS[likelihood.argmax()], likelihood.max()
    return meters, chances


def count_bars(downbeat_evidence: Scores, meter: int) -> Indices:
    """Return each beat's place in its bar, from 1. A bar may be cut short where the evidence insists."""
    scores = np.outer(downbeat_evidence @ np.array(WEIGHTS["downbeat"]), np.arange(meter) == 0)
    costs = np.full((meter, meter), np.inf)
    costs[:, 0] = _ODD_BAR_COST
    costs[np.arange(meter), np.roll(np.arange(meter), -1)] = 0
    return best_path(scores, costs) + 1


def _sums(rows: np.ndarray, edges: np.ndarray) -> Scores:
    """Sum the rows between each pair of fractional edges."""
    places = np.arange(len(rows) + 1)
    return np.column_stack(
        [np.diff(np.interp(edges, places, np.append(0, column.cumsum(dtype=float)))) for column in rows.T]
    )


def _standardised(by_beat: np.ndarray) -> Scores:
    """Centre and scale each beat's row by those around it."""
    centred = by_beat - uniform_filter1d(by_beat.astype(float), _CONTEXT_BEATS, axis=0)
    power = uniform_filter1d(np.square(centred).sum(axis=1), _CONTEXT_BEATS)
    return centred / np.sqrt(power.clip(0) + 1e-6)[:, None]


def _likeness(by_beat: Scores) -> Scores:
    """Return, by beat and metre, how like the beats one and two bars later it is."""
    likeness = np.zeros((len(by_beat), len(HEARD_METERS)))
    for column, meter in enumerate(HEARD_METERS):
        for apart in (meter, 2 * meter):
            products = (by_beat[apart:] * by_beat[:-apart]).sum(axis=1)
            likeness[apart // 2 :][: len(products), column] += products * min(len(by_beat) / max(len(products), 1), 2)
    return likeness / 2
