"""What labelled rows add up to: the sums that a k-means step needs."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from shardlearn.clustering.centres.tiles import squared_distance
from shardlearn.engine.block import Matrix
from shardlearn.jit import kernel, read_only, summing


class Tally(NamedTuple):
    """Weighted sums over each centre's rows. Offsets from the centre lose no digits to a far origin."""

    mass: np.ndarray  # (k,)
    offsets: np.ndarray  # (k, d), the sum of w (x - centre)
    squared: np.ndarray  # (k,), the sum of w |x - centre|^2

    def merge(self, other: "Tally") -> "Tally":
        return Tally(self.mass + other.mass, self.offsets + other.offsets, self.squared + other.squared)

    @property
    def shifts(self) -> np.ndarray:
        """From each centre to the mean of its rows; zero where it has none."""
        return self.offsets / np.where(self.mass > 0, self.mass, 1)[:, None]

    @property
    def scatter(self) -> float:
        """The sum of squares about those means."""
        return max(float(self.squared.sum() - np.vdot(self.shifts, self.offsets)), 0.0)


def tally(X: Matrix, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> Tally:
    count, centres = len(centres), centres.astype(np.float64, copy=False)
    if sparse.issparse(X):
        members = sparse.csr_array((weights, (labels, np.arange(len(weights)))), (count, len(weights)))
        mass, totals = members.sum(axis=1), (members @ X).toarray()
        offsets = totals - mass[:, None] * centres
        squared = members @ squared_lengths(X) - np.einsum("ij,ij->i", centres, totals + offsets)
        return Tally(mass, offsets, np.maximum(squared, 0))
    sums = Tally(np.zeros(count), np.zeros(centres.shape), np.zeros(count))
    _tally(read_only(X), read_only(weights), read_only(centres), labels, sums)
    return sums


def squared_errors(X: Matrix, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's squared distance to its centre."""
    if sparse.issparse(X):
        rows = np.repeat(np.arange(len(labels)), np.diff(X.indptr))
        products = np.bincount(rows, X.data * centres[labels[rows], X.indices].astype(np.float64), len(labels))
        return np.maximum(squared_lengths(X) - 2 * products + squared_lengths(centres)[labels], 0)
    squared = np.empty(len(X))
    _squared_errors(read_only(X), read_only(centres.astype(np.float64, copy=False)), labels, squared)
    return squared


def squared_lengths(X: Matrix) -> np.ndarray:
    if sparse.issparse(X):
        squared = np.empty(X.shape[0])
        _sparse_lengths(read_only(X.data), X.indptr.astype(np.int64), squared)
        return squared
    return np.einsum("ij,ij->i", X, X, dtype=np.float64)


@kernel
def _tally(X: np.ndarray, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray, sums: Tally) -> None:
    """Adds the rows of X (n, d) to `sums`."""
    for i in range(len(X)):
        label, weight = labels[i], weights[i]
        sums.mass[label] += weight
        sums.squared[label] += weight * _add_offset(X[i], centres[label], weight, sums.offsets[label])


@summing
def _add_offset(row: np.ndarray, centre: np.ndarray, weight: float, offsets: np.ndarray) -> float:
    squared = 0.0
    for j in range(len(row)):
        gap = row[j] - centre[j]
        offsets[j] += weight * gap
        squared += gap * gap
    return squared


@kernel
def _sparse_lengths(values: np.ndarray, starts: np.ndarray, squared: np.ndarray) -> None:
    for i in range(len(squared)):
        length = 0.0
        for value in values[starts[i] : starts[i + 1]]:
            length += np.float64(value) ** 2
        squared[i] = length


@kernel
def _squared_errors(X: np.ndarray, centres: np.ndarray, labels: np.ndarray, squared: np.ndarray) -> None:
    for i in range(len(X)):
        squared[i] = squared_distance(X[i], centres[labels[i]])
