"""Judging a number of clusters by the mean silhouette."""

from functools import cached_property

import numpy as np
from scipy import sparse

from shardlearn.clustering.centres.metrics import METRICS
from shardlearn.clustering.centres.nearest import squared_distance_matrix
from shardlearn.engine.sampling import sample
from shardlearn.engine.shards import Shards

_SAMPLE = 4000


class Silhouette:
    """On all rows up to 4,000, and beyond that on one sample that every clustering shares."""

    def __init__(self, shards: Shards, metric: str, seed: int) -> None:
        self.rows = sample(shards.thinned(_SAMPLE), _SAMPLE, seed)
        self._metric = metric
        self._thinning = max(shards.census.rows / _SAMPLE, 1)

    def of(self, labels: np.ndarray) -> float | None:
        """For labels of `rows`. Undefined with one cluster; a row alone in its cluster counts as zero."""
        _, labels = np.unique(labels, return_inverse=True)
        if labels.max() == 0:
            return None
        weights, everyone = self.rows.weights / self._thinning, np.arange(len(labels))
        members = sparse.csr_array((weights, (labels, everyone)))
        mass, sums = members.sum(axis=1), members @ self._distances
        others = mass[labels] - 1
        own = sums[labels, everyone] / np.where(others > 0.5, others, 1)
        sums[labels, everyone] = np.inf
        nearest = (sums / mass[:, None]).min(axis=0)
        widest = np.maximum(own, nearest)
        scores = np.where((others > 0.5) & (widest > 0), nearest - own, 0) / np.where(widest > 0, widest, 1)
        return float(np.average(scores, weights=weights))

    @cached_property
    def _distances(self) -> np.ndarray:
        X = METRICS[self._metric].embed(self.rows).X
        squared = squared_distance_matrix(X, X)
        np.fill_diagonal(squared, 0)
        return squared if self._metric == "cosine" else np.sqrt(squared, out=squared)
