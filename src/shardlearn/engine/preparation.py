"""Filling empty cells and standardising: the column handling that a model from the command line carries."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from shardlearn.engine.block import Block
from shardlearn.engine.sampling import sample
from shardlearn.engine.shards import Shards

_MEDIAN_VALUES = 2**24
_MEDIAN_VALUES_FOR_LATER = 2**21  # where only rows yet to come can need them
_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"


@dataclass(frozen=True)
class Preparation:
    """Turns x into (x - offset) / scale, with `fill` for a missing x. Each has one entry for a column."""

    fill: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    def __call__(self, block: Block) -> Block:
        X, is_missing = block.X, np.isnan(block.X)
        if is_missing.any():
            X = np.where(is_missing, self.fill.astype(X.dtype), X)
        if self.offset.any() or (self.scale != 1).any():
            X = ((X - self.offset) / self.scale).astype(X.dtype, copy=False)
        return block.with_features(X)


@dataclass(frozen=True)
class Gaps:
    """Empty cells."""

    rows: int
    by_column: np.ndarray

    @classmethod
    def of(cls, block: Block) -> "Gaps":
        is_missing = np.isnan(block.X)
        return cls(int(is_missing.any(axis=1).sum()), is_missing.sum(axis=0))

    def merge(self, other: "Gaps") -> "Gaps":
        return Gaps(self.rows + other.rows, self.by_column + other.by_column)


def learn_preparation(shards: Shards, gaps: Gaps, standardize: bool) -> tuple[Preparation, Block]:
    """Medians, and with `standardize` the means and deviations of the filled columns; and a sample of the rows.

    Every column must have a value. On large data, medians are those of a sample.
    """
    census = shards.census
    size = max((_MEDIAN_VALUES if gaps.rows else _MEDIAN_VALUES_FOR_LATER) // census.features, 1000)
    # Each column's own rows are sampled where it is mostly empty, or a sample of all rows might hold none.
    medians = _medians(rows := sample(shards, size, seed=0))
    for column in np.flatnonzero(gaps.by_column > census.rows / 2).tolist() if census.rows > size else ():
        medians[column] = _medians(sample(shards.map(partial(_present, column)), size, seed=0))[0]
    filling = Preparation(medians, np.zeros_like(medians), np.ones_like(medians))
    if not standardize:
        return filling, rows
    sums = shards.map(filling, census).aggregate(partial(_power_sums, medians), operator.add)
    mean, mean_square = sums / census.rows
    deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))
    return replace(filling, offset=medians + mean, scale=np.where(deviation > 0, deviation, 1)), rows


def _medians(rows: Block) -> np.ndarray:
    """By weight, since one sampled row can stand for several equal ones."""
    medians = np.zeros(rows.X.shape[1])
    for j, column in enumerate(rows.X.T):
        is_present = ~np.isnan(column)
        values, weights = column[is_present].astype(np.float64), rows.weights[is_present]
        if len(values) and weights.min() == weights.max():
            medians[j] = np.median(values)
        elif len(values):
            order = values.argsort()
            below = weights[order].cumsum()
            medians[j] = values[order[[below.searchsorted(below[-1] / 2, side) for side in _SIDES]]].mean()
    return medians


def _present(column: int, block: Block) -> Block:
    return block.with_features(block.X[:, [column]]).take(np.flatnonzero(~np.isnan(block.X[:, column])))


def _power_sums(origin: np.ndarray, block: Block) -> np.ndarray:
    """About the median, which lies within one deviation of the mean, so that nothing cancels."""
    centred = block.X - origin
    return np.array([centred.sum(axis=0), np.einsum("ij,ij->j", centred, centred)])
