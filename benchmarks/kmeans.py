"""The genetic k-means on the public instances."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from benchmarks.datasets import SIPU, best_known, class_means, clustering_set, true_labels
from benchmarks.kmeans_peers import compare, comparison_heading, measure_fit, ours, scikit_learn
from benchmarks.measure import Measurement, duration, heading, row

CASES = {
    "german": 10,
    "iris": 10,
    "heart": 25,
    "liver": 20,
    "ionosphere": 25,
    "breast": 25,
    "tsplib1060": 50,
    "image": 50,
    "pendigit": 50,
    "eeg_eye_state": 25,
    "d15112": 25,
    "letter": 26,
    "birch1": 100,
    "Skin_NonSkin": 25,
}


def run(data: Path | None) -> Iterator[str]:
    yield from comparison_heading("Time, cost above the least reached, and peak memory")
    for rows, k in ((1000, 50), (5000, 500)):
        yield compare(f"{rows:,} x 2 uniform", np.random.default_rng(0).random((rows, 2)), k)
    if data is None:
        yield "\nThe public sets were skipped: give `--data`."
        return
    for name, k in CASES.items():
        yield compare(name, clustering_set(data, name), k)
    yield from _against_best_known(data)
    yield from _true_clusters(data)


def _against_best_known(data: Path) -> Iterator[str]:
    columns = ["instance", "values of k", "worst median", "worst single seed", "best median", "slowest"]
    yield from heading("Default settings, above the best known cost", columns)
    known = best_known(data)
    for name in dict.fromkeys(name for name, _ in known):
        results = {k: measure_fit(ours, clustering_set(data, name), k) for other, k in known if other == name}
        excess = np.array([np.array(result.qualities) / known[name, k] - 1 for k, result in results.items()])
        medians = np.median(excess, axis=1)
        figures = [f"{value:+.3%}" for value in (medians.max(), excess.max(), medians.min())]
        yield row([name, len(results), *figures, duration(max(result.seconds for result in results.values()))])


def _true_clusters(data: Path) -> Iterator[str]:
    yield from heading("Seeds out of 20 on which every true cluster is found", ["set", "ours", "scikit-learn"])
    for name in SIPU:
        X = clustering_set(data, name)
        truth = class_means(X, true_labels(data, name))
        results = [measure_fit(fit, X, len(truth), partial(_finds_all, truth), 20) for fit in (ours, scikit_learn)]
        cells = [f"{sum(r.qualities)}, {duration(r.seconds)}" if isinstance(r, Measurement) else r for r in results]
        yield row([name, *cells])


def _finds_all(truth: np.ndarray, centres: np.ndarray) -> bool:
    """A centroid index of zero: the nearest-centre map is one to one, both ways."""
    maps = pairwise_distances_argmin(truth, centres), pairwise_distances_argmin(centres, truth)
    return all(len(set(nearest)) == len(truth) for nearest in maps)
