"""Distances between sets of embeddings, and between paired predictions."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from intempo.tasks.evaluation.results import Z_95, Estimate

Vectors = NDArray[np.floating]  # one clip's embeddings: (windows, dimensions)

_RESAMPLES = 50
_TOO_FEW = "it needs at least two clips on each side"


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
        return Estimate(model=model, missing=_TOO_FEW)
    return _estimate(_resampled_distances(generated, real), len(generated), model, least=0)


def excess_estimates(
    sets: Mapping[str, Sequence[Vectors]], floor: str, reference: Sequence[Vectors], model: str
) -> dict[str, tuple[Estimate, Estimate]]:
    """Return each set's distance from `reference`, and its excess over that of the set named `floor`.

    The sets hold answers to the same prompts, in the same order.
    """
    clips = len(sets[floor])
    if min(clips, len(reference)) < 2:
        return dict.fromkeys(sets, (Estimate(model=model, missing=_TOO_FEW),) * 2)
    distances = {name: _resampled_distances(each, reference) for name, each in sets.items()}
    return {
        name: (_estimate(each, clips, model, least=0), _estimate(each - distances[floor], clips, model))
        for name, each in distances.items()
    }


def _resampled_distances(first: Sequence[Vectors], second: Sequence[Vectors]) -> NDArray[np.float64]:
    """Return the distance, and then that of each resampling. Sets of one size get the same draws."""
    rng, sides = np.random.default_rng(0), (first, second)
    draws = ([[side[i] for i in rng.integers(len(side), size=len(side))] for side in sides] for _ in range(_RESAMPLES))
    return np.array([frechet_distance(*map(np.concatenate, pair)) for pair in chain([sides], draws)])


def _estimate(resampled: NDArray[np.float64], clips: int, model: str, least: float = -np.inf) -> Estimate:
    value, margin = float(resampled[0]), Z_95 * float(resampled[1:].std())
    return Estimate(value, max(least, value - margin), value + margin, clips, model)


def paired_divergence(real: Mapping[str, Vectors], generated: Mapping[str, Vectors], model: str) -> Estimate:
    """Return the mean KL divergence between the logits of clips with the same id."""
    if not generated.keys() <= real.keys():
        return Estimate(model=model, missing="it needs a real clip of the same name for each generated one")
    return mean_estimate([kl_divergence(real[id_], logits) for id_, logits in generated.items()], model)


def mean_estimate(values: Sequence[float], model: str) -> Estimate:
    if len(values) < 2:
        return Estimate(model=model, missing="it needs at least two clips")
    mean, margin = float(np.mean(values)), Z_95 * float(np.std(values, ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, mean - margin, mean + margin, len(values), model)
