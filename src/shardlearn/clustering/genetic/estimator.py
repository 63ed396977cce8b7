"""The genetic k-means as a scikit-learn estimator."""

from functools import partial
from typing import Any, Self

import numpy as np

from shardlearn.clustering.centres.estimator import CentresEstimator
from shardlearn.clustering.centres.metrics import METRICS
from shardlearn.clustering.genetic.breeding import Operators
from shardlearn.clustering.genetic.crossover import CROSSOVERS
from shardlearn.clustering.genetic.rounds import cluster
from shardlearn.clustering.genetic.search import Schedule
from shardlearn.jit.clock import time_limit


class GeneticKMeans(CentresEstimator):
    """k-means that searches for the global optimum, by evolving sets of centres.

    Parameters
    ----------
    n_clusters : int, default=8
    max_time : float, optional
        Seconds for all of `fit`, which then uses them to find the best answer that it can.
        Without it the search stops by itself, and one seed gives the same bits on any number of threads.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The cost is the weighted sum of squared distances, or of 1 - cosine.
    population_size : int, optional
        Chromosomes on all islands together. By default, as many as the budget allows.
    n_islands : int, optional
        By default one for every eight chromosomes. Every third generation, each sends its best to the next.
    n_elite : int, optional
        Parents of an island that replace its worst children. By default all parents compete with the children.
    max_generations : int, optional
        Breed exactly this many generations, unless `max_time` ends first.
    init : {"mixed", "ward", "random"}, default="mixed"
        A founder is 2k k-means++ seeds merged to k, or k random rows. "mixed" has some of each.
    crossover : {"regional", "uniform", "one_point"}, default="regional"
        Take the other parent's centres within a random ball, from half of the matched pairs, or after a cut.
    crossover_rate : float, default=0.9
        The chance that a child has two parents.
    mutation : {"breathing", "redraw"}, default="breathing"
        Add centres and merge back for as long as that helps, or let centres jump to random rows.
    mutation_rate : float, default=0.009
        The chance that a centre jumps, with `mutation="redraw"`.
    local_search : {"hartigan", "lloyd"}, default="hartigan"
        Move single points until none gains, or take one k-means step in each generation.
    fitness : {"inertia", "separation"}, default="inertia"
        The inverse of the sum of squares, or the widest gap between centres over the sum of distances.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads. By default, all cores.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    cluster_weights_ : ndarray of shape (n_clusters,)
        The rows in each cluster, or their total weight.
    labels_ : ndarray of shape (n_rows,)
    inertia_ : float
        The cost on all rows.
    history_ : list of dict
        For each generation: `generation`, `seconds`, the `best` sum of squares so far, the population's `mean`,
        and the best of each of the `islands`. These are the search's own figures, before the last passes.

    Examples
    --------
    >>> from shardlearn import GeneticKMeans
    >>> model = GeneticKMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        max_time: float | None = None,
        metric: str = "euclidean",
        population_size: int | None = None,
        n_islands: int | None = None,
        n_elite: int | None = None,
        max_generations: int | None = None,
        init: str = "mixed",
        crossover: str = "regional",
        crossover_rate: float = 0.9,
        mutation: str = "breathing",
        mutation_rate: float = 0.009,
        local_search: str = "hartigan",
        fitness: str = "inertia",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._remember(locals())

    @classmethod
    def as_published(cls, n_clusters: int = 8, **changes: Any) -> Self:
        """The estimator with the operators, fitness and settings of Jia, Guan and Li."""
        published: dict[str, Any] = {
            "population_size": 40,
            "n_islands": 4,
            "n_elite": 1,
            "max_generations": 50,
            "init": "random",
            "crossover": "one_point",
            "mutation": "redraw",
            "local_search": "lloyd",
            "fitness": "separation",
        }
        return cls(n_clusters, **published | changes)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster an array, a data frame, a sparse matrix or a `scan` of files. `y` is ignored."""
        self._check_parameters()
        with time_limit(self.max_time) as deadline, self._fitting(X, sample_weight) as shards:
            self._require_room(shards.census.rows, shards.census.features)
            operators, schedule = self._settings(Operators), self._settings(Schedule)
            clustering, self.history_ = cluster(shards, self._metric, operators, schedule, self._generator(), deadline)
            self.inertia_ = clustering.cost
            self._adopt(shards, clustering.centres, clustering.mass, partial(self._metric.labels, clustering.centres))
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_number("max_time", optional=True)
        self._require_count("population_size", optional=True)
        self._require_count("n_islands", optional=True)
        self._require_count("n_elite", least=0, optional=True)
        self._require_count("max_generations", least=0, optional=True)
        self._require_number("crossover_rate", most=1)
        self._require_number("mutation_rate", most=1)
        self._require_choice("metric", METRICS)
        self._require_choice("init", ("mixed", "ward", "random"))
        self._require_choice("crossover", CROSSOVERS)
        self._require_choice("mutation", ("breathing", "redraw"))
        self._require_choice("local_search", ("hartigan", "lloyd"))
        self._require_choice("fitness", ("inertia", "separation"))
        self._require("n_islands", (self.n_islands or 1) <= (self.population_size or np.inf), "at most population_size")
