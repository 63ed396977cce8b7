"""What the estimators whose model is k centres have in common."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from shardlearn.clustering.centres.metrics import METRICS, Euclidean, tally_all_rows
from shardlearn.engine.block import Block
from shardlearn.engine.shards import Shards
from shardlearn.errors import InputError, counted
from shardlearn.estimator import ShardedEstimator


class CentresEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, ShardedEstimator):
    n_clusters: int
    metric: str
    cluster_centers_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """The number of each row's nearest centre."""
        with self._applying(X) as shards:
            return shards.transform(partial(self._metric.labels, self.cluster_centers_))

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to every centre."""
        with self._applying(X) as shards:
            return shards.transform(partial(self._metric.distances, self.cluster_centers_))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The cost of X under these centres, negated so that more is better."""
        with self._applying(X, sample_weight) as shards:
            return -self._metric.cost(tally_all_rows(shards, self._metric, [self.cluster_centers_])[0])

    def _scorer(self) -> Callable[[Block], np.ndarray]:
        return partial(self._metric.predictions, self.cluster_centers_)

    @property
    def _metric(self) -> Euclidean:
        return METRICS[self.metric]

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _require_enough_rows(self, shards: Shards) -> None:
        rows = shards.census.rows
        if rows < self.n_clusters:
            raise InputError(
                f"Cannot make {self.n_clusters} clusters from {counted(rows, 'row')} (n_samples={rows}). "
                f"Ask for {rows} or fewer."
            )

    def _adopt(
        self, shards: Shards, centres: np.ndarray, mass: np.ndarray, labels_of: Callable[[Block], np.ndarray]
    ) -> None:
        self.cluster_centers_, self.cluster_weights_, self.labels_ = centres, mass, shards.transform(labels_of)
        if (filled := np.count_nonzero(mass)) < self.n_clusters:
            message = (
                f"Only {filled} of the {self.n_clusters} clusters have rows: the data has too few distinct rows. "
                f"Ask for {filled} or fewer."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _fits_together(self) -> bool:
        centres = self.cluster_centers_
        return (
            super()._fits_together()
            and centres.dtype in (np.float32, np.float64)
            and centres.shape[1:] == (self.n_features_in_,)
            and centres.size > 0
            and bool(np.isfinite(centres).all())
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
