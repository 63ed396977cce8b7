"""Means and centred cross-products, of one block or of many merged."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from shardlearn.engine.block import NARROW, Block, Matrix, dense
from shardlearn.engine.labels import block_classes
from shardlearn.engine.sampling import row_uniforms
from shardlearn.memory import require_memory

_PROBE = 32  # rows looked at to choose an origin
_HARMLESS_OFFSET = 30  # in deviations: uncentred products then lose three digits at most


@dataclass(frozen=True)
class Moments:
    """Sums of weight times products of deviations from the means. Without a target, y has no columns."""

    rows: int
    weight: float
    mean_x: np.ndarray
    mean_y: np.ndarray
    xx: np.ndarray  # (d, d), or for wide data only its diagonal
    xy: np.ndarray
    yy: np.ndarray
    labels: np.ndarray | None  # if y is one-hot, the class of each column
    is_single: bool

    def merge(self, other: "Moments") -> "Moments":
        """Chan's update: what the gap between the two means adds."""
        if self.weight == 0 or other.weight == 0:
            return other if self.weight == 0 else self
        one, two = self, other
        if self.labels is not None and other.labels is not None:
            labels = np.union1d(self.labels, other.labels)
            one, two = self.with_labels(labels), other.with_labels(labels)
        weight = one.weight + two.weight
        share, dx, dy = two.weight / weight, two.mean_x - one.mean_x, two.mean_y - one.mean_y
        pull = one.weight * share
        xx = np.outer(pull * dx, dx) if one.xx.ndim == 2 else pull * dx**2
        xx += one.xx
        xx += two.xx
        xy, yy = one.xy + two.xy + np.outer(pull * dx, dy), one.yy + two.yy + np.outer(pull * dy, dy)
        means = one.mean_x + share * dx, one.mean_y + share * dy
        return Moments(one.rows + two.rows, weight, *means, xx, xy, yy, one.labels, one.is_single)

    def with_labels(self, labels: np.ndarray | None) -> "Moments":
        """With a column of zeros for each class that these rows lack."""
        if labels is None or self.labels is None or len(labels) == len(self.labels):
            return self
        spread = np.eye(len(labels))[np.searchsorted(labels, self.labels)]
        mean_y, xy, yy = self.mean_y @ spread, self.xy @ spread, spread.T @ self.yy @ spread
        return Moments(self.rows, self.weight, self.mean_x, mean_y, self.xx, xy, yy, labels, self.is_single)


@dataclass(frozen=True)
class Folding:
    """The one pass: moments for each fold."""

    count: int
    seed: int
    is_wide: bool = False

    def fold_of(self, block: Block) -> np.ndarray:
        return (row_uniforms(block.keys, self.seed) * self.count).astype(np.intp)

    def moments(self, block: Block | list[Moments]) -> list[Moments]:
        if isinstance(block, list):  # an engine has digested it already
            return block
        if self.count == 1:
            return [block_moments(block, self.is_wide)]
        folds = self.fold_of(block)
        return [block_moments(block.take(np.flatnonzero(folds == fold)), self.is_wide) for fold in range(self.count)]

    def digest(self, block: Block) -> Block | list[Moments]:
        """Narrow rows are needed for nothing else. See `Needs.digest`."""
        return self.moments(block) if block.X.shape[1] <= NARROW else block


def merged(folds: list[Moments]) -> Moments:
    return reduce(Moments.merge, folds)


def block_moments(block: Block, is_wide: bool) -> Moments:
    block = block if block.weights.all() else block.take(np.flatnonzero(block.weights))
    X, weights = block.X, block.weights
    Y, labels = target_matrix(block)
    job = f"Relating {X.shape[1]:,} columns to {Y.shape[1]:,} targets"
    require_memory(32 * Y.shape[1] * (X.shape[1] + Y.shape[1]), job, "Keep fewer targets, or make the wider view X")
    is_single, weight = X.dtype == np.float32, float(weights.sum())
    (X, origin_x), (Y, origin_y) = _near_origin(X.toarray() if _is_narrow_sparse(X) else X), _near_origin(Y)
    mean_x, mean_y = (side.T.dot(weights) / (weight or 1) for side in (X, Y))  # `@` keeps the GIL for a small result
    if (weights != 1).any():
        roots = np.sqrt(weights)[:, None]
        X, Y = sparse.csr_array(X.multiply(roots)) if sparse.issparse(X) else X * roots, Y * roots
    if is_wide:
        squares = X.power(2).sum(axis=0) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
        xx = np.maximum(squares - weight * mean_x**2, 0)
    else:
        xx = dense(X.T.dot(X))
        xx -= np.outer(weight * mean_x, mean_x)
    xy = (X.T @ Y if sparse.issparse(X) else Y.T.dot(X).T) - np.outer(weight * mean_x, mean_y)
    yy = Y.T.dot(Y) - np.outer(weight * mean_y, mean_y)
    return Moments(len(block), weight, origin_x + mean_x, origin_y + mean_y, xx, xy, yy, labels, is_single)


def target_matrix(block: Block) -> tuple[np.ndarray, np.ndarray | None]:
    """The block's targets as numbers; and, if they were labels, the class of each one-hot column."""
    if block.y is None or block.y.ndim == 2:
        return np.empty((len(block), 0)) if block.y is None else block.y, None
    classes = block_classes(block)
    return np.eye(len(classes.labels))[classes.encode(block).y], classes.labels


def _is_narrow_sparse(X: Matrix) -> bool:
    return sparse.issparse(X) and X.shape[1] <= NARROW


def _near_origin(X: Matrix) -> tuple[Matrix, np.ndarray]:
    """In float64, less an origin within the data. Where zero is near enough, that saves a copy."""
    origin = np.zeros(X.shape[1])
    if sparse.issparse(X) or X.size == 0:
        return X.astype(np.float64, copy=False), origin
    probe = np.sort(X[:: max(len(X) // _PROBE, 1)], axis=0)
    middle, spread = probe[len(probe) // 2], probe[len(probe) * 3 // 4] - probe[len(probe) // 4]
    if (np.abs(middle) <= _HARMLESS_OFFSET * spread).all():
        return X.astype(np.float64, copy=False), origin
    return X - (origin := middle.astype(np.float64)), origin  # one of a column's own values, so a constant becomes 0
