"""What every clustering estimator has in common."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from shardlearn.errors import InputError, counted
from shardlearn.estimator import ShardedEstimator
from shardlearn.memory import require_memory


class Clusterer(ClusterMixin, ShardedEstimator):
    _most_clusters = 100_000
    _row_noun = "row"

    n_clusters: Any

    def _check_parameters(self) -> None:
        self._require_count("n_clusters")

    def _require_room(self, rows: int, features: int = 0) -> None:
        if self.n_clusters == "auto":
            return
        if rows < self.n_clusters:
            raise InputError(
                f"Cannot make {self.n_clusters} clusters from {counted(rows, self._row_noun)} (n_samples={rows}). "
                f"Ask for {rows} or fewer."
            )
        self._require("n_clusters", self.n_clusters <= self._most_clusters, f"at most {self._most_clusters:,}")
        job = f"Making {self.n_clusters:,} clusters of {features:,} columns"
        require_memory(16 * self.n_clusters * features, job, "Keep fewer columns, or ask for fewer clusters")

    def _warn_of_empty_clusters(self, mass: np.ndarray) -> None:
        if (filled := np.count_nonzero(mass)) < len(mass):
            rows = f"{self._row_noun}s"
            message = (
                f"Only {filled} of the {len(mass)} clusters have {rows}: the data has too few distinct {rows}. "
                f"Ask for {filled} or fewer."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _are_centres(self, centres: np.ndarray) -> bool:
        is_matrix = centres.dtype in (np.float32, np.float64) and centres.shape[1:] == (self.n_features_in_,)
        return is_matrix and centres.size > 0 and bool(np.isfinite(centres).all())
