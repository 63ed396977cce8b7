"""Ant colony clustering as a scikit-learn estimator."""

import operator
from functools import partial
from typing import Any, Self

from shardlearn.clustering.ant_colony.colony import Habits
from shardlearn.clustering.ant_colony.fitting import cluster
from shardlearn.clustering.centres.estimator import CentresEstimator
from shardlearn.clustering.centres.metrics import summed_distances
from shardlearn.jit.clock import time_limit


class AntColonyClustering(CentresEstimator):
    """Clustering by the least sum of unsquared distances to the clusters' means.

    Far-out rows pull less on the partition than they do in k-means.

    Parameters
    ----------
    n_clusters : int, default=8
    max_time : float, optional
        Seconds for all of `fit`. Without it the search stops by itself, and one seed gives the same bits.
    n_ants : int, default=10
    n_elite : int, default=2
        The best ants of an iteration, which descend and lay pheromone.
    max_iter : int, optional
        Run exactly this many iterations, unless `max_time` ends first. Without `descent`, by default 200.
    evaporation : float, default=0.1
    alpha, beta : float, default=1 and 2
        The powers of the pheromone, and of one over the distance, in a cluster's score.
    exploitation : float, default=0.0001
        The chance that an ant takes the best cluster, and does not draw one by score.
    descent : bool, default=True
        Let the elite descend on the objective, and start the pheromone again when the colony stagnates.
    parallel : {"ants", "rows"}, default="ants"
        Ants are tasks, on a summary of large data; or each shard chooses for its own rows, one pass an iteration.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads. By default, all cores.
    verbose : bool, default=False

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The means of `labels_`.
    cluster_weights_ : ndarray of shape (n_clusters,)
    labels_ : ndarray of shape (n_rows,)
        Near a border they can differ from `predict`, which takes the nearest centre.
    objective_ : float
        That of `labels_`, on all rows.
    history_ : list of dict
        For each iteration: `iteration`, `seconds`, the `best` cost so far and the ants' `mean`.

    Examples
    --------
    >>> from shardlearn import AntColonyClustering
    >>> round(AntColonyClustering(2, random_state=0).fit([[0.0], [1.0], [10.0], [12.0]]).objective_, 9)
    3.0
    """

    metric = "euclidean"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        max_time: float | None = None,
        n_ants: int = 10,
        n_elite: int = 2,
        max_iter: int | None = None,
        evaporation: float = 0.1,
        alpha: float = 1.0,
        beta: float = 2.0,
        exploitation: float = 0.0001,
        descent: bool = True,
        parallel: str = "ants",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._remember(locals())

    @classmethod
    def as_published(cls, n_clusters: int = 8, **changes: Any) -> Self:
        """The loop of Kao and Cheng alone."""
        published: dict[str, Any] = {"n_elite": 1, "descent": False}
        return cls(n_clusters, **published | changes)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster an array, a data frame, a sparse matrix or a `scan` of files. `y` is ignored."""
        self._check_parameters()
        with time_limit(self.max_time) as deadline, self._fitting(X, sample_weight) as shards:
            self._require_room(shards.census.rows, shards.census.features)
            found, log = cluster(shards, self._settings(Habits), self._generator(), deadline)
            self.objective_, self.history_, self.n_iter_ = found.cost, log.entries, max(len(log.entries), 1)
            self._adopt(shards, found.means.astype(shards.census.dtype), found.mass, found.labels_of)
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The sum of distances to the nearest centres, negated so that more is better."""
        with self._applying(X, sample_weight) as shards:
            return -shards.aggregate(partial(summed_distances, self.cluster_centers_), operator.add)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_number("max_time", optional=True)
        self._require_count("n_ants")
        self._require_count("n_elite")
        self._require("n_elite", self.n_elite <= self.n_ants, "at most n_ants")
        self._require_count("max_iter", optional=True)
        self._require_number("evaporation", most=1)
        self._require_number("alpha", most=50)
        self._require_number("beta", most=50)
        self._require_number("exploitation", most=1)
        self._require_choice("parallel", ("ants", "rows"))
