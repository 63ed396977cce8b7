"""How far rows are from each other: all that FRiS-Tax knows of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shardlearn.clustering.centres.metrics import METRICS
from shardlearn.clustering.centres.nearest import distance_matrix, find_nearest
from shardlearn.engine.block import Block, dense
from shardlearn.jit import kernel, read_only

_CELLS = 2**18  # of distances at a time, which then stay in the cache


class Geometry:
    def distances(self, rows: Block, others: Block) -> np.ndarray:
        """A new, C-ordered (rows, others) array."""
        raise NotImplementedError

    def nearest(self, rows: Block, others: Block) -> np.ndarray:
        """For each row, the place of the nearest of the others."""
        return np.concatenate(
            [self.distances(rows.take(part), others).argmin(axis=1) for part in slices(len(rows), len(others))]
        )

    def virtual_rival(self, distances: np.ndarray) -> float:
        """r*, from some of the distances: beyond most of them, so that F* tells them apart, but not at an outlier's."""
        positive = distances[distances > 0]
        return float(np.quantile(positive, 0.9)) if positive.size else 1.0


class Euclidean(Geometry):
    def distances(self, rows: Block, others: Block) -> np.ndarray:
        return distance_matrix(rows.X, others.X)

    def nearest(self, rows: Block, others: Block) -> np.ndarray:
        return find_nearest(rows.X, dense(others.X))


class Cosine(Geometry):
    """1 - cosine."""

    def distances(self, rows: Block, others: Block) -> np.ndarray:
        return METRICS["cosine"].distances(METRICS["cosine"].embed(others).X, rows)


class Columns(Geometry):
    """A row holds its distance to every row of the fit, and those are known by their keys."""

    def distances(self, rows: Block, others: Block) -> np.ndarray:
        return np.take(rows.X, others.keys.astype(np.intp), axis=1)


@dataclass(frozen=True)
class Lookup(Geometry):
    """Both sides are known by their keys, so that a sample copies no row of the matrix."""

    matrix: np.ndarray

    def distances(self, rows: Block, others: Block) -> np.ndarray:
        distances = np.empty((len(rows), len(others)), self.matrix.dtype)
        _gather(read_only(self.matrix), read_only(rows.keys), read_only(others.keys), distances)
        return distances


GEOMETRIES = {"euclidean": Euclidean(), "cosine": Cosine(), "precomputed": Columns()}


def slices(rows: int, columns: int) -> Iterator[slice]:
    """Of the rows of a table that is too large to hold at once. There is always one."""
    step = max(_CELLS // max(columns, 1), 64)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def keys_only(block: Block) -> Block:
    return block.with_features(np.empty((len(block), 0)))


@kernel
def _gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, gathered: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            gathered[i, j] = matrix[rows[i], columns[j]]
