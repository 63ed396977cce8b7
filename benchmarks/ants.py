"""Ant colony clustering beside k-means, on its own objective; and the comparisons of Ortiz Martin's thesis."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine

from benchmarks.datasets import blobs, class_means, clustering_set
from benchmarks.kmeans import CASES
from benchmarks.measure import Measurement, duration, heading, measure, row
from shardlearn import AntColonyClustering


def run(data: Path | None) -> Iterator[str]:
    cases = {"wine": (load_wine().data, 3), "iris": (load_iris().data, 3)}
    if data:
        wanted = {"libras": 15, "gestures": 5} | {name: k for name, k in CASES.items() if name != "iris"}
        cases |= {name: (clustering_set(data, name), k) for name, k in wanted.items()}
    yield from heading("Sum of distances to the means, and time", ["case", "ours", "k-means, ten restarts", "ours is"])
    for name, (X, k) in cases.items():
        yield _versus(f"{name}, k={k}", X, k, partial(KMeans, n_init=10))
    yield _versus("1,000,000 x 32 blobs, k=50, against one run", blobs(1_000_000, 32, 50)[0], 50, KMeans)

    variants = {
        "default": {},
        "no pheromone (`alpha=0`)": {"alpha": 0},
        "one greedy ant": {"n_ants": 2, "exploitation": 1},
    }
    yield from heading("What the pheromone adds in 0.3 s: objective above the least", ["case", *variants])
    for name in [name for name in ("libras", "ionosphere", "tsplib1060", "image") if name in cases]:
        X, k = cases[name]
        costs = [_measure(partial(AntColonyClustering, max_time=0.3, **own), X, k).quality for own in variants.values()]
        yield row([f"{name}, k={k}", *(f"{cost / min(costs) - 1:+.3%}" for cost in costs)])

    published = partial(AntColonyClustering.as_published, max_iter=10)
    models = {
        "ants as tasks, one thread": partial(published, n_jobs=1),
        "ants as tasks": published,
        "by rows, one thread": partial(published, parallel="rows", n_jobs=1),
        "by rows": partial(published, parallel="rows"),
    }
    yield from heading("The two parallel models as published, 10 iterations, 8 columns, k=5", ["rows", *models])
    for rows in (2000, 20_000, 200_000):
        X = blobs(rows, 8, 5)[0]
        yield row([f"{rows:,}", *(_cell(_measure(make, X, 5, seeds=3)) for make in models.values())])


def objective(X: np.ndarray, labels: np.ndarray) -> float:
    return float(np.linalg.norm(X - class_means(X, labels)[np.unique(labels, return_inverse=True)[1]], axis=1).sum())


def _versus(name: str, X: np.ndarray, k: int, peer: Any) -> str:
    ours, theirs = (_measure(make, X, k) for make in (AntColonyClustering, peer))
    return row([name, _cell(ours), _cell(theirs), f"{ours.quality / theirs.quality - 1:+.2%}"])


def _measure(make: Any, X: np.ndarray, k: int, seeds: int = 5) -> Measurement:
    job = lambda seed: make(k, random_state=seed).fit(X).labels_  # noqa: E731
    return measure(job, partial(objective, X), lambda: make(2).fit(X[:30_000]), seeds, patience=6)


def _cell(result: Measurement) -> str:
    return f"{result.quality:.7g}, {duration(result.seconds)}"
