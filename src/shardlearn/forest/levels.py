"""Categorical features as columns that a threshold can split.

A level's first column is its rank by frequency, which knows nothing of the labels. Where there are too many levels
for a tree to tell apart that way, further columns say how the level leans between the classes. A row of the fit gets
those from the other folds' rows, or a forest would learn its own labels back from a column of noise.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shardlearn.forest.columns import MISSING

FOLDS = 5
MOST_LEVELS = 2**17  # beyond them, the rarest count as unseen

_FEW = 16
_DIRECTIONS = 3
_PRIOR_ROWS = 10.0
_LEANING_BINS = 32


@dataclass(frozen=True)
class Levels:
    feature: int
    values: np.ndarray  # (levels,) sorted
    bins: np.ndarray  # (columns, FOLDS + 1, levels + 2): the last fold is for new rows; then come unseen and missing

    @property
    def added_columns(self) -> int:
        return len(self.bins) - 1

    def apply(self, values: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
        """(columns, rows)"""
        codes, distinct = pd.factorize(values.astype(np.float64))
        found = np.searchsorted(self.values, distinct)
        is_seen = np.append(self.values, np.nan)[found] == distinct
        places = np.append(np.where(is_seen, found, len(self.values)), len(self.values) + 1)[codes]
        return self.bins[:, FOLDS if folds is None else folds, places]

    def is_sound(self, features: int) -> bool:
        is_shaped = self.bins.shape[1:] == (FOLDS + 1, len(self.values) + 2) and len(self.bins) > 0
        return is_shaped and self.bins.dtype == np.uint8 and 0 <= self.feature < features


@dataclass(frozen=True)
class LevelCounts:
    """The weight of each combination of level, fold and class that occurs."""

    table: pd.Series

    @classmethod
    def of(cls, values: np.ndarray, folds: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "LevelCounts":
        codes, levels = pd.factorize(values.astype(np.float64), use_na_sentinel=False)
        shape = max(len(levels), 1), FOLDS, int(labels.max(initial=0)) + 1
        cells, combinations = pd.factorize(np.ravel_multi_index((codes, folds, labels), shape))
        level, fold, label = np.unravel_index(combinations, shape)
        return cls(pd.Series(np.bincount(cells, weights)).groupby([levels[level], fold, label], sort=False).sum())

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        table = pd.concat([self.table, other.table]).groupby(level=[0, 1, 2], sort=False).sum()
        if len(table) > 8 * MOST_LEVELS:
            table = _commonest(table)
        return LevelCounts(table)


def learn_levels(feature: int, counts: LevelCounts, class_mass: np.ndarray) -> Levels:
    table = _commonest(counts.table)
    level_values, folds, labels = (table.index.get_level_values(i).to_numpy() for i in range(3))
    values, places = np.unique(level_values, return_inverse=True)
    frequency = np.bincount(places, table.to_numpy(), len(values))
    ranks = np.empty(len(values) + 2, np.intp)
    ranks[np.argsort(-frequency, kind="stable")] = np.minimum(np.arange(len(values)), MISSING - 1)
    ranks[-2:] = MISSING  # a tree sends an unseen level where it sends a missing one
    columns = [np.tile(ranks, (FOLDS + 1, 1))]
    if len(values) > _FEW:
        mass = np.zeros((FOLDS + 1, len(values) + 2, len(class_mass)), np.float32)
        mass[folds, places, labels] = table.to_numpy()
        columns += _leanings(mass.sum(axis=0) - mass, class_mass / class_mass.sum())
    return Levels(feature, values, np.array(columns, np.uint8))


def _leanings(mass: np.ndarray, prior: np.ndarray) -> list[np.ndarray]:
    """Bins of the leading directions of the levels' class profiles, which are shrunk towards the prior."""
    rows = mass.sum(axis=2, keepdims=True)
    profiles = (mass + _PRIOR_ROWS * prior) / prior
    profiles = profiles / profiles.sum(axis=2, keepdims=True) - 1 / len(prior)
    weighted = profiles[FOLDS] * np.sqrt(rows[FOLDS])
    directions = np.linalg.eigh(weighted.T @ weighted)[1][:, ::-1][:, : min(len(prior) - 1, _DIRECTIONS)]
    columns = []
    for leaning in np.moveaxis(profiles @ directions, 2, 0):
        bins = np.searchsorted(np.linspace(leaning.min(), leaning.max(), _LEANING_BINS), leaning)
        bins[:, -1] = MISSING
        columns.append(bins)
    return columns


def _commonest(table: pd.Series) -> pd.Series:
    totals = table.groupby(level=0).sum()
    if len(totals) <= MOST_LEVELS:
        return table
    return table[table.index.get_level_values(0).isin(totals.nlargest(MOST_LEVELS).index)]
