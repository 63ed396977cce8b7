"""Features as columns of one byte."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shardlearn.engine.block import Block, dense
from shardlearn.forest.columns import MISSING, SPARSE_ZERO, Binned
from shardlearn.forest.levels import Levels
from shardlearn.jit import kernel, read_only
from shardlearn.jit.simd import WIDTH, aligned_zeros, load, splat, store, where


class _Ruler(NamedTuple):
    """The edges in float32, about each column's middle edge and in its own unit, so that no offset costs digits."""

    origins: np.ndarray
    scales: np.ndarray
    edges: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Binning:
    """A column for each feature, and then those that `Levels` add. A value's bin is the number of edges below it."""

    edges: np.ndarray  # (features, 255), filled up with infinity; one row for all, if the features are sparse
    levels: list[Levels]
    features: int
    is_sparse: bool

    @property
    def sources(self) -> np.ndarray:
        """The feature behind each column."""
        added = [levels.feature for levels in self.levels for _ in range(levels.added_columns)]
        return np.array([*range(self.features), *added])

    def apply(self, block: Block, folds: np.ndarray | None = None) -> Binned:
        """Rows of the fit give their `folds`, so that no row's own label shapes its bins."""
        if self.is_sparse:
            X = sparse.csc_array(block.X)
            bins = np.where(np.isnan(X.data), MISSING, np.searchsorted(self.edges[0], X.data)).astype(np.uint8)
            return sparse.csr_array((bins, X.indices, X.indptr), X.shape[::-1])
        X = dense(block.X)
        column = self.features
        binned = np.empty((column + sum(levels.added_columns for levels in self.levels), len(X)), np.uint8)
        tile = aligned_zeros(self.features * WIDTH, np.float32).reshape(-1, WIDTH)
        _bin(read_only(X), self._ruler, tile, np.empty(WIDTH, np.uint8), binned)
        for levels in self.levels:
            bins = levels.apply(X[:, levels.feature], folds)
            binned[levels.feature], binned[column : column + len(bins) - 1] = bins[0], bins[1:]
            column += len(bins) - 1
        return binned

    @cached_property
    def _ruler(self) -> _Ruler:
        counts = np.isfinite(self.edges).sum(axis=1)
        origins = np.where(counts > 0, self.edges[np.arange(len(counts)), counts // 2], 0)
        offsets = self.edges - origins[:, None]
        spans = np.where(np.isfinite(offsets), np.abs(offsets), 0).max(axis=1)
        scales = 1e20 / np.maximum(np.where(spans > 0, spans, np.abs(origins)), 1e-100)
        return _Ruler(origins, scales, (offsets * scales[:, None]).astype(np.float32), counts)

    def is_sound(self) -> bool:
        shape = 1 if self.is_sparse else self.features, MISSING
        are_edges_sound = self.edges.shape == shape and self.edges.dtype == np.float64
        return are_edges_sound and all(levels.is_sound(self.features) for levels in self.levels)


def learn_binning(sample: Block, levels: list[Levels]) -> Binning:
    """Edges at quantiles of a sample in which the classes weigh alike, so that rare rows get fine bins too."""
    features = sample.X.shape[1]
    if sparse.issparse(sample.X):
        return Binning(_sparse_edges(sample.X.data), [], features, True)
    repeats = 1 + (sample.weights * (len(sample) / 2 / sample.weights.sum())).astype(np.intp)
    ordered = np.repeat(np.ascontiguousarray(sample.X.T, np.float64), repeats, axis=1)
    ordered.sort(axis=1)
    edges = np.full((features, MISSING), np.inf)
    _choose_edges(ordered, edges)
    edges[[each.feature for each in levels]] = np.inf
    return Binning(edges, levels, features, False)


def _sparse_edges(values: np.ndarray) -> np.ndarray:
    """Wide sparse features, such as counts of words, share their edges. Zero has a bin to itself."""
    distinct = np.unique(values).astype(np.float64)
    quantiles = np.linspace(0, 1, SPARSE_ZERO - 1)
    negative, positive = (
        np.quantile(side, quantiles, method="lower") if len(side) else np.full(len(quantiles), bound)
        for side, bound in ((distinct[distinct < 0], -np.inf), (distinct[distinct > 0], np.inf))
    )
    return np.concatenate([negative, [-np.finfo(float).smallest_subnormal, 0], positive, [np.inf]])[None]


@kernel
def _choose_edges(ordered: np.ndarray, edges: np.ndarray) -> None:
    """Midway between distinct values: all of them if they fit, else so that bins hold about equally many."""
    for j in range(len(ordered)):
        values, count, gaps = ordered[j], 1, 0
        while count < len(values) and not np.isnan(values[count]):
            gaps += values[count] > values[count - 1]
            count += 1
        room, since = MISSING - 1, 0
        for i in range(1, count):
            if values[i] > values[i - 1]:
                if room > 0 and (gaps <= room or (i - since) * (room + 1) >= count - since):
                    middle = values[i - 1] / 2 + values[i] / 2
                    edges[j, MISSING - 1 - room] = middle if middle < values[i] else values[i - 1]
                    room, since = room - 1, i
                gaps -= 1


@kernel
def _bin(X: np.ndarray, ruler: _Ruler, tile: np.ndarray, spare: np.ndarray, binned: np.ndarray) -> None:
    """Overwrites `binned[:d]`. Passing every edge with a whole tile is four times faster than a binary search."""
    for first in range(0, len(X), WIDTH):
        count = min(WIDTH, len(X) - first)
        for lane in range(count):
            row = X[first + lane]
            for j in range(len(row)):
                tile[j, lane] = (row[j] - ruler.origins[j]) * ruler.scales[j]
        for j in range(len(tile)):
            values, bins, edges = load(tile, j * WIDTH), splat(0, spare), ruler.edges[j]
            for edge in range(ruler.counts[j]):
                bins = where(splat(edges[edge], tile) < values, splat(edge + 1, spare), bins)
            bins = where(values == values, bins, splat(MISSING, spare))
            if count == WIDTH:
                store(binned[j], first, bins)
            else:
                store(spare, 0, bins)
                for lane in range(count):
                    binned[j, first + lane] = spare[lane]
