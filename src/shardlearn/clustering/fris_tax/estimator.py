"""FRiS-Tax as a scikit-learn estimator."""

import operator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from shardlearn.arrays import as_matrix
from shardlearn.clustering.estimator import Clusterer
from shardlearn.clustering.fris_tax.fitting import MOST_PILLARS, Plan, Taxonomy, counts_to_try, find_pillars
from shardlearn.clustering.fris_tax.geometry import GEOMETRIES, Geometry, Lookup, keys_only
from shardlearn.clustering.fris_tax.merging import MERGE_RULES
from shardlearn.clustering.fris_tax.rivals import Pillars
from shardlearn.engine.block import Block, densified, numbered_block
from shardlearn.engine.shards import Shards, Source
from shardlearn.engine.threads import open_threads
from shardlearn.errors import InputError

_ROWS_FOR_A_DENSITY = 15


class PillarClusterer(Clusterer):
    """What the two estimators that choose pillars have in common."""

    _most_clusters = MOST_PILLARS

    def _counts(self, rows: int, rows_a_pillar: int = 3) -> range:
        self._require_room(rows, getattr(self, "n_features_in_", 0))
        return counts_to_try(self.n_clusters, self.max_clusters, rows, rows_a_pillar)

    def _adopt(self, shards: Shards, taxonomy: Taxonomy) -> None:
        pillars = taxonomy.pillars
        self.n_clusters_, self.virtual_rival_ = len(pillars.rows), pillars.virtual_rival
        self.quality_, self.quality_by_k_ = taxonomy.quality, taxonomy.qualities
        self.cluster_weights_ = np.bincount(pillars.classes, taxonomy.mass)
        if shards.keys_are_rows:
            self.pillar_indices_ = pillars.rows.keys.astype(np.int64)
        scored = shards.transform(pillars)
        self.labels_, self.fris_values_ = scored["prediction"], scored["fris"]
        self._warn_of_empty_clusters(taxonomy.mass)

    def _check_parameters(self) -> None:
        if not (isinstance(self.n_clusters, str) and self.n_clusters == "auto"):
            self._require("n_clusters", not isinstance(self.n_clusters, str), '"auto" or a whole number')
            super()._check_parameters()
        self._require_count("max_clusters")
        self._require_number("max_clusters", least=1, most=MOST_PILLARS)


class FrisTax(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PillarClusterer):
    """Clusters around pillars: rows to which their members are much nearer than to any rival pillar.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        How many pillars. "auto" keeps the count with the highest mean FRiS value, or with `merge` takes a large one.
    metric : {"euclidean", "cosine", "precomputed"}, default="euclidean"
        With "precomputed", X is a square array of distances, and later each row's distances to the rows of the fit.
    merge : bool, default=False
        Join neighbouring clusters into classes of any shape.
    max_clusters : int, default=40
        The most that "auto" tries.
    virtual_rival : float, optional
        The distance r* in the reduced function F*. By default, one that nine in ten distances are below.
    swaps : bool, default=True
        Improve the pillars by swaps, and re-elect them among all rows. Otherwise re-elect after each new pillar.
    n_init : int, default=4
        Searches, of which the best is kept. The first adds pillars greedily, and the others start at random.
    merge_rule : {"density", "closest_pair"}, default="density"
    merge_tolerance : float, default=1.7
        How much farther apart than their own rows two clusters may be, and still merge.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads. By default, all cores.
    verbose : bool, default=False

    Attributes
    ----------
    labels_, fris_values_ : ndarray of shape (n_rows,)
        Each row's cluster, or with `merge` its class; and its FRiS value, 1 at its pillar and 0 at a border.
    quality_ : float
        The mean FRiS value of all rows.
    n_clusters_ : int
        The pillars.
    pillar_indices_, pillar_classes_ : ndarray of shape (n_clusters_,)
        Each pillar's row, which Spark does not know, and its label.
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        The pillars' rows, unless the metric is "precomputed".
    cluster_weights_ : ndarray
        The rows of each label, or their total weight.
    quality_by_k_ : dict
        With "auto", the mean FRiS value of a sample for each count.
    virtual_rival_ : float

    Examples
    --------
    >>> from shardlearn import FrisTax
    >>> model = FrisTax(random_state=0).fit([[0.0], [1.0], [2.0], [10.0], [11.0], [12.0]])
    >>> sorted(model.pillar_indices_.tolist())
    [1, 4]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        metric: str = "euclidean",
        merge: bool = False,
        max_clusters: int = 40,
        virtual_rival: float | None = None,
        swaps: bool = True,
        n_init: int = 4,
        merge_rule: str = "density",
        merge_tolerance: float = 1.7,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._remember(locals())

    @classmethod
    def as_published(cls, n_clusters: int | str = "auto", **changes: Any) -> Self:
        """The steps of Zagoruiko and Borisova: add, re-elect, and with `merge`, join by the closest pair."""
        published: dict[str, Any] = {"swaps": False, "n_init": 1, "merge_rule": "closest_pair", "merge_tolerance": 1.5}
        return cls(n_clusters, **published | changes)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster an array, a data frame, a sparse matrix or a `scan` of files. `y` is ignored."""
        self._check_parameters()
        geometry = GEOMETRIES[self.metric]
        if self.metric == "precomputed":
            X, geometry = self._distance_matrix(X)
        with self._fitting(X, sample_weight) as shards, open_threads(self.n_jobs) as threads:
            if self.metric == "precomputed":
                if not shards.aggregate(_are_distances, operator.and_):
                    raise InputError(
                        'With metric="precomputed", X must hold distances: none negative, and zeros on the diagonal. '
                        "For similarities up to 1, give 1 - X."
                    )
                shards = shards.map(keys_only, shards.census)
            rows = shards.census.rows
            counts = self._counts(rows, _ROWS_FOR_A_DENSITY)[-1:] if self.merge else self._counts(rows)
            plan = Plan(counts, self.swaps, self.n_init, self.virtual_rival)
            taxonomy = find_pillars(shards, geometry, plan, self._generator(), threads)
            if self.merge and len(taxonomy.witnesses) > 1:
                classes = MERGE_RULES[self.merge_rule](taxonomy.pillars, taxonomy.witnesses, self.merge_tolerance)
                taxonomy = replace(taxonomy, pillars=replace(taxonomy.pillars, classes=classes))
            self.pillar_classes_ = taxonomy.pillars.classes
            if self.metric != "precomputed":
                self.cluster_centers_ = densified(taxonomy.pillars.rows).X
            self._adopt(shards, taxonomy)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row's nearest pillar."""
        with self._applying(X) as shards:
            return shards.transform(self._scorer().labels)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's FRiS value."""
        with self._applying(X) as shards:
            return shards.transform(self._scorer())["fris"]

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to every pillar."""
        with self._applying(X) as shards:
            return shards.transform(self._scorer().distances)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean FRiS value."""
        with self._applying(X, sample_weight) as shards:
            mass, values = shards.aggregate(self._scorer().totals, operator.add)
        return float(values.sum() / mass.sum())

    def _scorer(self) -> Pillars:
        if self.metric == "precomputed":
            rows = Block(np.empty((self.n_clusters_, 0)), np.ones(self.n_clusters_), self.pillar_indices_)
        else:
            rows = numbered_block(self.cluster_centers_, None, 0)
        return Pillars(GEOMETRIES[self.metric], rows, self.virtual_rival_, self.pillar_classes_)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def _distance_matrix(self, X: Any) -> tuple[Any, Geometry]:
        if isinstance(X, Source) or sparse.issparse(X):
            raise InputError('With metric="precomputed", X must be a dense array of distances in memory.')
        matrix = np.ascontiguousarray(as_matrix(X, (), self)[0])
        if matrix.shape[0] != matrix.shape[1]:
            raise InputError(
                f'With metric="precomputed", X must be a square matrix of distances. Its shape is {matrix.shape}. '
                'For rows of features, give metric="euclidean".'
            )
        return matrix, Lookup(matrix)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_choice("metric", GEOMETRIES)
        self._require_choice("merge_rule", MERGE_RULES)
        self._require_count("n_init")
        self._require_number("merge_tolerance")
        self._require_number("virtual_rival", optional=True)

    def _fits_together(self) -> bool:
        rows = self._scorer().rows
        if self.metric == "precomputed":
            are_sound = rows.keys.dtype == np.int64 and bool(np.isin(rows.keys, range(self.n_features_in_)).all())
        else:
            are_sound = self._are_centres(rows.X)
        shapes = {rows.keys.shape, self.pillar_classes_.shape, (self.n_clusters_,)}
        return super()._fits_together() and are_sound and len(shapes) == 1 and self.n_clusters_ > 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


def _are_distances(block: Block) -> bool:
    rounding = 1e-3 * np.abs(block.X[0]).max()
    return bool(block.X.min() >= -rounding and block.X[np.arange(len(block)), block.keys].max() <= rounding)
