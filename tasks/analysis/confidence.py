"""From evidence to the chance that an estimate is right. `python -m benchmarks.calibrate` fits the weights."""

from dataclasses import replace

import numpy as np

from intempo.data_contracts.features import Analysis, Features

WEIGHTS: dict[str, tuple[float, ...]] = {
    # Of softmaxes, which choose among tempi, metres, places in the bar and keys.
    "tempo": (-2.84, 5.71, 7.13, 2.21, -2.63, -1.18, 3.65),
    "bars": (3.57, 2.96, 1.72, 1.89, 2.73, 2.42, -3.12),
    "downbeat": (1.25, 0.83, 1.55),
    "key": (15.3, 21.16, 4.36, 3.66, 1.06),
    # Of logistic regressions, with the constant last.
    "bpm": (1.57, 4.81),  # that there is a pulse, at this tempo or a multiple
    "beats": (1.05, 4.43, 0.34),
    "meter": (0.47, 0.82, 0.34, -1.46),
    "chords": (1.5, 3.25),
}
# Beats are listed for any music. They are taught only along with a tempo.
THRESHOLDS = {"bpm": 0.7, "beats": 0.0, "meter": 0.75, "key": 0.54, "chords": 0.12}
_CLEAR_BEATS = 0.8  # speech has faint ones


def judged(estimates: Features, confidence: dict[str, float]) -> Analysis:
    """State the estimates that are sure enough. A confidence of 1 marks a given label, which is always stated."""
    confidence = {name: round(value, 3) for name, value in confidence.items()}
    doubtful = {name for name in THRESHOLDS if confidence[name] < THRESHOLDS[name]}
    if "chords" in doubtful:  # nothing is pitched, so there is no key; with no clear beats either, it is not music
        doubtful |= set(THRESHOLDS) if "bpm" in doubtful or confidence["beats"] < _CLEAR_BEATS else {"key"}
    stated = replace(estimates, **{name: getattr(Features(), name) for name in doubtful if confidence[name] < 1})
    return Analysis(stated if stated.key else replace(stated, key_strength=None), estimates, confidence)


def chances(name: str, evidence: np.ndarray) -> np.ndarray:
    """Return the chance of being right for each row of evidence."""
    *weights, constant = WEIGHTS[name]
    return 0.5 + 0.5 * np.tanh((evidence @ weights + constant) / 2)


def log_odds(chance: np.ndarray) -> np.ndarray:
    chance = chance.clip(0.001, 0.999)
    return np.log(chance / (1 - chance))
