"""Distances between sets of embeddings, and between paired predictions."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from intempo.tasks.evaluation.results import Z_95, Estimate

Vectors = NDArray[np.floating]  # one clip's embeddings: (windows, dimensions)

_RESAMPLES = 50


def frechet_distance(first: Vectors, second: Vectors) -> float:
    """Return the Fréchet distance between Gaussians fitted to two sets of embeddings.

    With covariances A'A and B'B, the trace of the root of their product is the sum of the singular values of AB'.
    That needs no matrix root, so it holds with fewer clips than dimensions, where the usual way goes negative.
    """
    first, second = first.astype(np.float64), second.astype(np.float64)
    a, b = (np.linalg.qr(each - each.mean(axis=0), mode="r") / np.sqrt(len(each) - 1) for each in (first, second))
    total = np.square(first.mean(axis=0) - second.mean(axis=0)).sum() + np.square(a).sum() + np.square(b).sum()
    distance = float(total - 2 * np.linalg.svd(a @ b.T, compute_uv=False).sum())
    return distance if distance > 1e-12 * total else 0.0  # below that lies only rounding


def kl_divergence(real_logits: Vectors, generated_logits: Vectors) -> float:
    """Return KL(real, generated) of the softmax over a classifier's labels."""
    real, generated = (log_softmax(each.astype(np.float64).mean(axis=0)) for each in (real_logits, generated_logits))
    return max(0.0, float((np.exp(real) * (real - generated)).sum()))


def frechet_estimate(generated: Sequence[Vectors], real: Sequence[Vectors], model: str) -> Estimate:
    """Return the Fréchet distance, with an interval from resampling whole clips."""
    if min(len(generated), len(real)) < 2:
        return Estimate(model=model, missing="it needs at least two clips on each side")
    rng = np.random.default_rng(0)

    def distance(pick: Callable[[int], Sequence[int]]) -> float:
        return frechet_distance(*(np.concatenate([side[i] for i in pick(len(side))]) for side in (generated, real)))

    value = distance(range)
    margin = Z_95 * float(np.std([distance(lambda n: rng.integers(n, size=n).tolist()) for _ in range(_RESAMPLES)]))
    return Estimate(value, max(0.0, value - margin), value + margin, len(generated), model)


def mean_estimate(values: Sequence[float], model: str) -> Estimate:
    if len(values) < 2:
        return Estimate(model=model, missing="it needs at least two clips")
    mean, margin = float(np.mean(values)), Z_95 * float(np.std(values, ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - margin, mean + margin, len(values), model)
