"""The genetic k-means on large synthetic arrays."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.datasets import blobs, class_means, embeddings
from benchmarks.kmeans_peers import compare, comparison_heading, sum_of_squares


def run(data: Path | None) -> Iterator[str]:
    yield from comparison_heading("Time, cost above the planted optimum (or the least reached), and peak memory")
    for name, shape, distant, dtype in (
        ("1,000,000 x 32 blobs", (1_000_000, 32, 50), 0, np.float64),
        ("the same, one distant cluster of 20 rows", (1_000_000, 32, 50), 20, np.float64),
        ("100,000 x 768 float32 blobs", (100_000, 768, 256), 0, np.float32),
    ):
        X, labels = blobs(*shape, distant)
        X = X.astype(dtype, copy=False)
        yield compare(name, X, shape[2], sum_of_squares(X, class_means(X, labels)), is_timed=False)
    yield compare("50,000 x 256 float32, overlapping topics", embeddings(50_000, 256, 300), 100)
