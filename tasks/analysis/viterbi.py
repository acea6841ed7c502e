"""The best path through a sequence of choices, where changing one's choice has a cost."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Indices = NDArray[np.intp]


def best_path(scores: Scores, costs: Scores) -> Indices:
    """Return a state for each row of `scores`. `costs[a, b]` is paid for going from state a to state b."""
    sources = np.zeros(scores.shape, np.int16)
    totals = scores[0]
    for step in range(1, len(scores)):
        arrivals = totals[:, None] - costs
        sources[step] = arrivals.argmax(axis=0)
        totals = arrivals.max(axis=0) + scores[step]
    path = np.full(len(scores), totals.argmax())
    for step in range(len(scores) - 1, 0, -1):
        path[step - 1] = sources[step, path[step]]
    return path


def steady_stretches(scores: Scores, cost: float) -> list[slice]:
    """Split the rows of `scores` wherever another state is better for long enough to pay `cost`."""
    return split_at(np.diff(best_path(scores, cost * (1 - np.eye(scores.shape[1])))) != 0)


def split_at(breaks: NDArray[np.bool_]) -> list[slice]:
    """Return the stretches of a sequence, given whether there is a break after each item but the last."""
    return [slice(*ends) for ends in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1])]
