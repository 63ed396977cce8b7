"""The two geometries. Cosine k-means is Euclidean k-means on the unit sphere, with unit centres."""

from functools import partial

import numpy as np
from scipy import sparse

from shardlearn.clustering.centres.nearest import distance_matrix, find_nearest
from shardlearn.clustering.centres.sums import Tally, squared_errors, squared_lengths, tally
from shardlearn.engine.block import Block, Matrix, dense, records
from shardlearn.engine.shards import Shards, merge_each


class Euclidean:
    """The cost is the weighted sum of squared distances. Each method takes a block as it comes from the user."""

    def embed(self, block: Block) -> Block:
        """The rows in the space where distances are Euclidean."""
        return block

    def constrain(self, centres: np.ndarray) -> np.ndarray:
        """The best centres allowed, for clusters with these means."""
        return centres

    def cost(self, sums: Tally) -> float:
        return float(sums.squared.sum())

    def labels(self, centres: np.ndarray, block: Block) -> np.ndarray:
        return find_nearest(self.embed(block).X, centres)

    def predictions(self, centres: np.ndarray, block: Block) -> np.ndarray:
        return records(prediction=self.labels(centres, block))

    def distances(self, centres: np.ndarray, block: Block) -> np.ndarray:
        return distance_matrix(block.X, centres).astype(block.X.dtype, copy=False)

    def tallies(self, candidates: list[np.ndarray], block: Block) -> list[Tally]:
        X = self.embed(block).X
        return [self._tally(X, block.weights, centres) for centres in candidates]

    def _tally(self, X: Matrix, weights: np.ndarray, centres: np.ndarray) -> Tally:
        return tally(X, weights, centres, find_nearest(X, centres))


class Cosine(Euclidean):
    """The cost is the weighted sum of 1 - cosine. A row of zeros is at distance 1 from every centre."""

    def embed(self, block: Block) -> Block:
        return block.with_features(_unit_rows(block.X))

    def constrain(self, centres: np.ndarray) -> np.ndarray:
        unit = _unit_rows(centres)
        # A mean of zero has no direction, and would draw every row that is far from the other centres.
        unit[~unit.any(axis=1), 0] = 1
        return unit

    def cost(self, sums: Tally) -> float:
        return float(sums.squared.sum()) / 2

    def distances(self, centres: np.ndarray, block: Block) -> np.ndarray:
        return np.clip(1 - dense(_unit_rows(block.X) @ centres.T), 0, 2).astype(block.X.dtype, copy=False)

    def _tally(self, X: Matrix, weights: np.ndarray, centres: np.ndarray) -> Tally:
        labels, is_zero = find_nearest(X, centres), squared_lengths(X) == 0
        sums = tally(X, weights, centres, labels)
        return sums._replace(squared=sums.squared + np.bincount(labels[is_zero], weights[is_zero], len(centres)))


METRICS = {"euclidean": Euclidean(), "cosine": Cosine()}


def tally_all_rows(shards: Shards, metric: Euclidean, candidates: list[np.ndarray]) -> list[Tally]:
    """One pass, for any number of sets of centres."""
    return shards.aggregate(partial(metric.tallies, candidates), merge_each)


def summed_distances(centres: np.ndarray, block: Block) -> float:
    """Unsquared, to the nearest centres."""
    return float(block.weights @ np.sqrt(squared_errors(block.X, centres, find_nearest(block.X, centres))))


def _unit_rows(X: Matrix) -> Matrix:
    lengths = np.sqrt(squared_lengths(X))
    factors = (1 / np.where(lengths > 0, lengths, 1)).astype(X.dtype)
    return sparse.diags_array(factors) @ X if sparse.issparse(X) else X * factors[:, None]
