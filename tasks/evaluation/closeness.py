"""Listen to a take, and say how close it is to its plan."""

from statistics import fmean

import numpy as np

from intempo.data_contracts.features import Features
from intempo.data_contracts.samples import Audio, Samples
from intempo.tasks.analysis.extract import extract_features
from intempo.tasks.evaluation.control import Scores, control_scores

_PARTS = ("TB", "CK", "beat_F", "chord_accuracy")


def closeness(planned: Features, samples: Samples, rate: int) -> Scores:
    """Return a take's tempo, key, beat and chord scores, and their mean as `score`, each from 0 to 100."""
    heard = extract_features(Audio(np.atleast_2d(samples).mean(axis=0), rate), "default")
    scores = control_scores(planned, heard)
    parts = {name: round(score, 1) for name in _PARTS if (score := scores[name]) is not None}
    return {"score": round(fmean(parts.values()), 1), **parts}
