"""k-means over texts, and the search for k."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.midi import ClusterSettings

_SIZES = (2, 4, 8, 16, 32, 64, 128, 256, 512)
_LEAST_MEAN_SIZE = 12
_MOST_FITTED, _MOST_COMPARED = 20_000, 3_000


@dataclass(frozen=True)
class Trial:
    k: int
    silhouette: float
    mean_size: float
    size_deviation: float
    largest_share: float

    @property
    def is_balanced(self) -> bool:
        """Return whether no cluster dominates. The silhouette alone rewards one huge cluster with a few outliers."""
        return self.largest_share <= 0.2


def find_clusters(vectors: Tensor, settings: ClusterSettings) -> tuple[Tensor, list[Trial]]:
    """Return the centres of the balanced trial with the best silhouette, and every trial."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    seed = settings.seed % 2**32
    points = np.random.default_rng(seed).permutation(vectors.numpy())[:_MOST_FITTED]
    distinct = len(np.unique(points.round(5), axis=0))
    if settings.clusters and settings.clusters >= max(distinct, 2):
        raise InputError(f"{settings.clusters} clusters are too many for {distinct} different texts")
    sizes = [settings.clusters] if settings.clusters else [k for k in _SIZES if k * _LEAST_MEAN_SIZE <= distinct]
    centres, trials = {}, []
    for k in filter((1).__lt__, sizes):
        fitted = KMeans(k, n_init=3, random_state=seed).fit(points)
        centres[k] = torch.from_numpy(fitted.cluster_centers_)
        counts = np.bincount(nearest(vectors, centres[k]).numpy(), minlength=k)
        silhouette = silhouette_score(points[:_MOST_COMPARED], fitted.labels_[:_MOST_COMPARED])
        trials.append(Trial(k, *map(float, (silhouette, counts.mean(), counts.std(), counts.max() / counts.sum()))))
    if not trials:
        return vectors.mean(dim=0, keepdim=True), []
    best = max(trials, key=lambda trial: (trial.is_balanced, trial.silhouette if trial.is_balanced else trial.k))
    return centres[best.k], trials


def nearest(vectors: Tensor, centres: Tensor) -> Tensor:
    return torch.cdist(vectors, centres).argmin(dim=1)
