"""Every k-means with its default settings, and one judge for them all."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.measure import Measurement, duration, heading, measure, ratio, row
from shardlearn import GeneticKMeans

Fit = Callable[[np.ndarray, int, int], np.ndarray]


def ours(X: np.ndarray, k: int, seed: int, **settings: Any) -> np.ndarray:
    return GeneticKMeans(k, random_state=seed, **settings).fit(X).cluster_centers_


def bkmeans(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=seed).fit(X).cluster_centers_


def scikit_learn(X: np.ndarray, k: int, seed: int, restarts: int = 1) -> np.ndarray:
    return KMeans(k, n_init=restarts, random_state=seed).fit(X).cluster_centers_


def intelex(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    from sklearnex.cluster import KMeans

    return KMeans(k, random_state=seed).fit(X).cluster_centers_


def faiss(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    from faiss import Kmeans

    model = Kmeans(X.shape[1], k, seed=seed, min_points_per_centroid=1)
    model.train(X)
    model.assign(X)  # the others label every row too
    return model.centroids


def flspp(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    from flspp import FLSpp

    return np.array(FLSpp(k, random_state=seed).fit(X).cluster_centers_)


PEERS: dict[str, Fit] = {
    "bkmeans": bkmeans,
    "scikit-learn": scikit_learn,
    "intelex": intelex,
    "faiss": faiss,
    "flspp": flspp,
}


def sum_of_squares(X: np.ndarray, centres: np.ndarray) -> float:
    """In NumPy alone: a process that has used OpenMP cannot fork a contender."""
    centres, cost = centres.astype(float), 0.0
    for chunk in np.array_split(X, len(X) // 10_000 + 1):
        nearest = ((centres**2).sum(axis=1) - 2 * chunk @ centres.T).argmin(axis=1)
        cost += ((chunk - centres[nearest]) ** 2).sum()
    return cost


def measure_fit(fit: Fit, X: np.ndarray, k: int, judge: Any = None, seeds: int = 5) -> Measurement | str:
    def warm_up() -> None:
        few = np.random.default_rng(0).random((30_000 if len(X) > 10_000 else 200, 2)).astype(X.dtype)
        fit.func(few, 2, 0) if isinstance(fit, partial) else fit(few, 2, 0)

    return measure(partial(fit, X, k), judge or partial(sum_of_squares, X), warm_up, seeds)


def comparison_heading(title: str) -> Iterator[str]:
    return heading(title, ["case", "ours, default", "ours, `max_time` a twelfth of bkmeans's", *PEERS])


def compare(name: str, X: np.ndarray, k: int, reference: float | None = None, is_timed: bool = True) -> str:
    """One row. Costs are shown above the `reference`, or else above the least that anyone reached."""
    peers = {peer: measure_fit(fit, X, k) for peer, fit in PEERS.items()}
    default, timed, rival = measure_fit(ours, X, k), "-", peers["bkmeans"]
    if is_timed and isinstance(rival, Measurement):
        timed = measure_fit(partial(ours, max_time=rival.seconds / 12), X, k)
    results = [default, timed, *peers.values()]
    least = reference or min(result.quality for result in results if isinstance(result, Measurement))
    assert isinstance(default, Measurement), default

    def cell(result: Measurement | str) -> str:
        if isinstance(result, str):
            return result
        versus = "" if result is default else f" ({ratio(result.seconds, default.seconds)})"
        return f"{duration(result.seconds)}{versus}, {result.quality / least - 1:+.2%}, {result.megabytes:.0f} MB"

    return row([f"{name}, k={k}", *map(cell, results)])
