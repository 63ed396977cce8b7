"""What the estimators whose model is k centres have in common."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from shardlearn.clustering.centres.metrics import METRICS, Euclidean, tally_all_rows
from shardlearn.clustering.estimator import Clusterer
from shardlearn.engine.block import Block
from shardlearn.engine.shards import Shards


class CentresEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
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

    def _adopt(
        self, shards: Shards, centres: np.ndarray, mass: np.ndarray, labels_of: Callable[[Block], np.ndarray]
    ) -> None:
        self.cluster_centers_, self.cluster_weights_, self.labels_ = centres, mass, shards.transform(labels_of)
        self._warn_of_empty_clusters(mass)

    def _fits_together(self) -> bool:
        return super()._fits_together() and self._are_centres(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
