"""What the population adds, and the experiment of Jia, Guan and Li."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.datasets import clustering_set
from benchmarks.kmeans_peers import measure_fit, ours
from benchmarks.measure import Measurement, duration, heading, measure, row
from shardlearn import GeneticKMeans


def run(data: Path | None) -> Iterator[str]:
    yield from _population(data)
    yield from _paper()


def _population(data: Path | None) -> Iterator[str]:
    settings: dict[str, dict[str, Any]] = {
        "population": {},
        "population of one (one thread)": {"population_size": 1},
        "two, never crossed": {"population_size": 2, "crossover_rate": 0},
    }
    yield from heading("Ten seconds: cost above the least reached, mean of two seeds", ["case", *settings])
    rng = np.random.default_rng(0)
    cases = {"5,000 x 2 uniform": (rng.random((5000, 2)), 500), "3,000 x 8 uniform": (rng.random((3000, 8)), 100)}
    if data:
        cases["image"] = clustering_set(data, "image"), 100
    for name, (X, k) in cases.items():
        results = [measure_fit(partial(ours, max_time=10, **own), X, k, seeds=2) for own in settings.values()]
        least = min(min(result.qualities) for result in results)
        yield row([f"{name}, k={k}", *(f"{result.quality / least - 1:+.3%}" for result in results)])


def _paper() -> Iterator[str]:
    contenders = {
        "k-means, random start": partial(KMeans, init="random", n_init=1),
        "as published, serial": partial(GeneticKMeans.as_published, n_islands=1, n_jobs=1),
        "as published, 4 islands, 1 thread": partial(GeneticKMeans.as_published, n_jobs=1),
        "as published, 4 islands": GeneticKMeans.as_published,
        "default": GeneticKMeans,
    }
    title = "The paper's three sets: mean adjusted Rand index over 20 seeds, and time"
    yield from heading(title, ["rows, clusters", *contenders, "speed-up on two threads (efficiency)"])
    for rows, k in ((100, 3), (1000, 5), (5000, 10)):
        grid = 8.0 * np.array([divmod(i, 4) for i in range(k)])
        X, truth = make_blobs(rows, centers=grid, random_state=0)
        results: list[Measurement] = []
        for make in contenders.values():
            job = partial(_labels, make, X, k)
            results.append(measure(job, partial(adjusted_rand_score, truth), partial(job, 0), seeds=20))
        speed_up = results[2].seconds / results[3].seconds
        cells = [f"{statistics.mean(result.qualities):.3f}, {duration(result.seconds)}" for result in results]
        yield row([f"{rows:,}, {k}", *cells, f"{speed_up:.2f} ({speed_up / 2:.0%})"])


def _labels(make: Any, X: np.ndarray, k: int, seed: int) -> np.ndarray:
    return make(k, random_state=seed).fit(X).labels_
