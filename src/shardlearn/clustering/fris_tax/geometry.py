"""How far rows are from each other: all that FRiS-Tax knows of them."""

from dataclasses import dataclass

import numpy as np

from shardlearn.clustering.centres.metrics import METRICS
from shardlearn.clustering.centres.nearest import squared_distance_matrix
from shardlearn.engine.block import Block
from shardlearn.jit import kernel, read_only


class Geometry:
    def distances(self, rows: Block, others: Block) -> np.ndarray:
        """A new, C-ordered (rows, others) array."""
        raise NotImplementedError

    def virtual_rival(self, distances: np.ndarray) -> float:
        """r*, from some of the distances: beyond most of them, so that F* tells them apart, but not at an outlier's."""
        positive = distances[distances > 0]
        return float(np.quantile(positive, 0.9)) if positive.size else 1.0


class Euclidean(Geometry):
    def distances(self, rows: Block, others: Block) -> np.ndarray:
        squared = squared_distance_matrix(rows.X, others.X)
        return np.sqrt(squared, out=squared)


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


def keys_only(block: Block) -> Block:
    return block.with_features(np.empty((len(block), 0)))


@kernel
def _gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, gathered: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            gathered[i, j] = matrix[rows[i], columns[j]]
