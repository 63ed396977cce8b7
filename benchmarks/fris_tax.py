"""FRiS-Tax beside FasterPAM; the number of clusters that it finds; and classes of any shape."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from benchmarks.datasets import blobs, clustering_set, true_labels
from benchmarks.measure import duration, heading, measure, ratio, row
from shardlearn import FrisTax

SEEDS = range(5)


def run(data: Path | None) -> Iterator[str]:
    rng = np.random.default_rng(0)
    matrices = {
        "blobs of 16 columns, k=20": (make_blobs(10_000, 16, centers=20, cluster_std=4, random_state=0)[0], 20),
        "uniform in 2 columns, k=10": (rng.random((10_000, 2)), 10),
        "uniform in 8 columns, k=100": (rng.random((10_000, 8)), 100),
    }
    columns = ["case", "ours", "`kmedoids.fasterpam`", "ratio"]
    yield from heading("A precomputed 10,000 x 10,000 matrix: time and mean FRiS value", columns)
    for name, (X, k) in matrices.items():
        matrix = cdist(X, X)
        ours, theirs = (
            measure(partial(fit, matrix, k), partial(_mean_fris, matrix), partial(fit, cdist(X[:99], X[:99]), 2, 0))
            for fit in (_ours, _fasterpam)
        )
        cells = (f"{duration(own.seconds)}, {own.quality:.4f}" for own in (ours, theirs))
        yield row([name, *cells, ratio(theirs.seconds, ours.seconds)])

    yield from heading("Blobs of 16 columns, k=50", ["rows", "time", "memory", "least adjusted Rand index"])
    for rows in (100_000, 1_000_000):
        X, labels = blobs(rows, 16, 50)
        fit = lambda seed, X=X: FrisTax(50, random_state=seed).fit(X).labels_  # noqa: E731
        found = measure(fit, partial(adjusted_rand_score, labels), partial(FrisTax(2).fit, X[:99]))
        yield row([f"{rows:,}", duration(found.seconds), f"{found.megabytes:.0f} MB", f"{min(found.qualities):.3f}"])

    yield from heading('The k that `"auto"` finds on five seeds', ["set", "true", "default", "as published"])
    for name in ("s1", "s2", "a1", "r15", "unbalance") if data else ():
        X = clustering_set(data, name)
        found = (
            {make(random_state=seed).fit(X).n_clusters_ for seed in SEEDS} for make in (FrisTax, FrisTax.as_published)
        )
        yield row([name, len(set(true_labels(data, name))), *(", ".join(map(str, sorted(own))) for own in found)])

    shapes = {f"moons, noise {noise}": partial(make_moons, noise=noise) for noise in (0.05, 0.1)}
    shapes |= {f"rings, noise {noise}": partial(make_circles, noise=noise, factor=0.5) for noise in (0.03, 0.05, 0.07)}
    title = "`merge=True` on 2,000 rows: median and least adjusted Rand index of five samples"
    yield from heading(title, ["shape", "default", "as published"])
    for name, make_shape in shapes.items():
        samples = [make_shape(2000, random_state=seed) for seed in SEEDS]
        scores = (
            [adjusted_rand_score(y, make(merge=True, random_state=0).fit_predict(X)) for X, y in samples]
            for make in (FrisTax, FrisTax.as_published)
        )
        yield row([name, *(f"{np.median(own):.2f}, {min(own):.2f}" for own in scores)])


def _ours(matrix: np.ndarray, k: int, seed: int) -> np.ndarray:
    return FrisTax(k, metric="precomputed", random_state=seed).fit(matrix).pillar_indices_


def _fasterpam(matrix: np.ndarray, k: int, seed: int) -> np.ndarray:
    from kmedoids import fasterpam

    return fasterpam(matrix, k, random_state=seed).medoids


def _mean_fris(matrix: np.ndarray, pillars: np.ndarray) -> float:
    own, rival = np.sort(matrix[:, pillars], axis=1).T[:2]
    return float(np.mean((rival - own) / (rival + own)))
