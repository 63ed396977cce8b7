"""From rows to the second moments of all of them and of each fold: everything that the solver needs."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from shardlearn.decomposition.covariance import Covariance, Explicit, Factored, Streamed
from shardlearn.decomposition.moments import Folding, Moments, block_moments, merged
from shardlearn.engine.block import NARROW, Block, concatenate, densified, listed
from shardlearn.engine.local import Gathered
from shardlearn.engine.shards import Shards, merge_each
from shardlearn.errors import InputError

MOST_EXPLICIT = 4096  # columns of a matrix that is held whole
_GATHERED_VALUES = 2**27
_GATHERED_ROWS = 25_000


@dataclass(frozen=True)
class Statistics:
    """Of X in units of `Survey.scale`, and of y. Covariances divide by `divisor`."""

    moments: Moments
    divisor: float
    mean_x: np.ndarray
    xx: Covariance
    xy: np.ndarray
    yy: np.ndarray


class Survey:
    """Makes the one pass. Only wide data goes back to the rows afterwards."""

    def __init__(self, shards: Shards, width: int, folding: Folding, standardize: bool) -> None:
        self._shards, self._rows = shards, None
        if width > NARROW:
            census = shards.census
            folding = replace(folding, is_wide=width > (MOST_EXPLICIT if census.rows > width else NARROW))
            is_small = census.rows <= _GATHERED_ROWS if census.is_sparse else census.rows * width <= _GATHERED_VALUES
            if folding.is_wide and is_small:
                rows = concatenate(shards.aggregate(listed, operator.add))
                is_factored = census.rows <= MOST_EXPLICIT and (not census.is_sparse or width <= MOST_EXPLICIT)
                self._shards, self._rows = Gathered(rows), densified(rows) if is_factored else None
        self._folding, self._folds = folding, self._shards.aggregate(folding.moments, merge_each)
        moments = merged(self._folds)
        if moments.weight == 0:
            shards.census.checked()
        if moments.rows < 2:
            raise InputError("Variance needs at least two rows, and there is only 1 sample.")
        is_uncentred = width > NARROW and shards.census.is_sparse
        squares = moments.xx.diagonal() if moments.xx.ndim == 2 else moments.xx
        # What uncentred sparse sums leave of a constant column is rounding error.
        self._varies = squares > (1e-13 if is_uncentred else 0) * moments.weight * moments.mean_x**2
        deviations = np.sqrt(np.maximum(squares, 0) / _divisor(moments))
        self.scale = np.where(self._varies & standardize, deviations, 1)
        self.whole = self._statistics(moments, np.ones(folding.count, bool))

    def splits(self) -> Iterator[tuple[Statistics, Statistics]]:
        """For each fold, the other folds and that one."""
        for fold, held_out in enumerate(self._folds):
            is_held = np.arange(len(self._folds)) == fold
            kept = merged([moments for moments, held in zip(self._folds, is_held, strict=True) if not held])
            if held_out.rows > 0 and kept.rows > 1:
                labels = self.whole.moments.labels
                yield (
                    self._statistics(kept.with_labels(labels), ~is_held),
                    self._statistics(held_out.with_labels(labels), is_held),
                )

    def _statistics(self, moments: Moments, folds: np.ndarray) -> Statistics:
        divisor = _divisor(moments)
        factors = self._varies / self.scale / np.sqrt(divisor)
        xx: Covariance
        if moments.xx.ndim == 2:
            xx = Explicit(moments.xx * factors * factors[:, None])
        elif self._rows is not None:
            rows = _in_folds(self._folding, folds, self._rows)
            factor = rows.X - moments.mean_x
            factor *= factors
            factor *= np.sqrt(rows.weights)[:, None]
            xx = Factored(factor)
        else:
            shards = self._shards.map(partial(_in_folds, self._folding, folds))
            times, among = partial(_times, shards, moments.mean_x, factors), partial(_among, shards, factors)
            xx = Streamed(moments.xx * factors**2, times, among)
        xy = moments.xy * factors[:, None] / np.sqrt(divisor)
        return Statistics(moments, divisor, moments.mean_x / self.scale, xx, xy, moments.yy / divisor)


def _divisor(moments: Moments) -> float:
    """Weights count as repeats, unless they are too small to."""
    return moments.weight - 1 if moments.weight >= 2 else moments.weight


def _in_folds(folding: Folding, folds: np.ndarray, block: Block) -> Block:
    return block if folds.all() else block.take(np.flatnonzero(folds[folding.fold_of(block)]))


def _times(shards: Shards, mean: np.ndarray, factors: np.ndarray, U: np.ndarray) -> np.ndarray:
    return shards.aggregate(partial(_block_times, mean, U * factors[:, None]), operator.add) * factors[:, None]


def _block_times(mean: np.ndarray, U: np.ndarray, block: Block) -> np.ndarray:
    if not sparse.issparse(block.X):
        centred = block.X - mean
        return centred.T @ (block.weights[:, None] * (centred @ U))
    scores = block.weights[:, None] * (block.X @ U - mean @ U)
    return block.X.T @ scores - np.outer(mean, scores.sum(axis=0))


def _among(shards: Shards, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (
        shards.aggregate(partial(_moments_among, columns), Moments.merge).xx * factors[columns] * factors[columns, None]
    )


def _moments_among(columns: np.ndarray, block: Block) -> Moments:
    return block_moments(replace(block, X=block.X[:, columns], y=None), is_wide=False)
