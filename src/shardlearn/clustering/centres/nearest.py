"""The nearest centre of each row."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from shardlearn.clustering.centres.sums import squared_lengths
from shardlearn.clustering.centres.tiles import (
    Frame,
    WeightedPoints,
    blank_frame,
    fill_frame,
    lesser,
    squared_distance,
    squared_distances,
    weighted_points,
)
from shardlearn.engine.block import Matrix, dense
from shardlearn.jit import inlined, inner, kernel, read_only
from shardlearn.jit.simd import WIDTH, bits, load, multiply_add, splat, square_root, store, where

_FEW_COLUMNS = 40


def find_nearest(X: Matrix, centres: np.ndarray) -> np.ndarray:
    """The labels, as int32. Ties go to the first centre."""
    if sparse.issparse(X):
        count, labels = len(centres), np.empty(X.shape[0], np.int32)
        by_column = np.zeros(centres.size + WIDTH)
        by_column[:-WIDTH].reshape(-1, count)[:] = centres.T
        halves = np.append(squared_lengths(centres) / 2, np.zeros(WIDTH))
        values, columns, starts = map(read_only, (X.data, X.indices, X.indptr))
        _find_nearest_sparse(values, columns, starts, by_column, halves, np.empty(WIDTH), labels)
        return labels
    rows = np.arange(len(X))
    return find_nearest_in_groups(X, rows, np.array([0, len(X)]), centres, np.array([0, len(centres)]))


def find_nearest_in_groups(
    X: np.ndarray, rows: np.ndarray, row_bounds: np.ndarray, centres: np.ndarray, centre_bounds: np.ndarray
) -> np.ndarray:
    """Rows `rows[row_bounds[g] : row_bounds[g + 1]]` choose among the centres of the same group g."""
    labels = np.empty(len(X), np.int32)
    screen = _Screen(
        blank_frame(X.shape[1], np.float32),
        np.empty(centres.shape, np.float32),
        np.empty(len(centres), np.float32),
        np.empty(WIDTH, np.int32),
    )
    centres = read_only(centres.astype(np.float64, copy=False))
    _find_nearest(read_only(X), rows, row_bounds, centres, centre_bounds, screen, labels)
    return labels


def grouped(labels: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their labels, and where each label's rows begin."""
    order = np.argsort(labels.astype(np.min_scalar_type(groups)), kind="stable")  # up to 16 bits get NumPy's radix sort
    return order, np.concatenate([[0], np.cumsum(np.bincount(labels, minlength=groups))])


def distance_matrix(X: Matrix, centres: Matrix) -> np.ndarray:
    """(n, k), in float64. With few columns, differences are both quicker than products and exact."""
    if sparse.issparse(X) or sparse.issparse(centres) or X.shape[1] > _FEW_COLUMNS:
        squared = squared_distance_matrix(X, centres)
        return np.sqrt(squared, out=squared)
    distances = np.empty(len(X) * len(centres) + WIDTH)
    _distance_matrix(read_only(X), weighted_points(centres, np.ones(len(centres)), np.float64), distances)
    return distances[:-WIDTH].reshape(len(X), len(centres))


def squared_distance_matrix(X: Matrix, centres: Matrix) -> np.ndarray:
    """(n, k), in float64."""
    centres = centres.astype(np.float64, copy=False)
    if sparse.issparse(X) or sparse.issparse(centres):
        X = X.astype(np.float64, copy=False)
    else:
        origin = np.median(centres[:31], axis=0)
        X, centres = X - origin, centres - origin
    squared = dense(X @ (-2 * centres.T))
    squared += squared_lengths(centres)
    squared += squared_lengths(X)[:, None]
    return np.maximum(squared, 0, out=squared)


class _Screen(NamedTuple):
    """Scratch for a first look in float32, about the middle of the centres."""

    frame: Frame
    negated: np.ndarray  # (k, d) origin - centre
    halves: np.ndarray  # (k,) |centre - origin|^2 / 2
    labels: np.ndarray  # (WIDTH,)


@kernel
def _find_nearest(
    X: np.ndarray,
    rows: np.ndarray,
    row_bounds: np.ndarray,
    centres: np.ndarray,
    centre_bounds: np.ndarray,
    screen: _Screen,
    labels: np.ndarray,
) -> None:
    """Overwrites `labels` at `rows`.

    Dot products in float32 settle nearly every row, at four times the speed of differences in float64.
    A row that rounding could have misplaced is measured again, exactly.
    """
    for group in range(len(row_bounds) - 1):
        first, end = centre_bounds[group], centre_bounds[group + 1]
        _aim(screen, centres, first, end)
        for start in range(row_bounds[group], row_bounds[group + 1], WIDTH):
            count = min(WIDTH, row_bounds[group + 1] - start)
            fill_frame(screen.frame, X, rows[start : start + count])
            sure = _screen_tile(screen, first, end - 1)
            for lane in range(count):
                i = rows[start + lane]
                labels[i] = screen.labels[lane] if (sure >> lane) & 1 else _exactly(X[i], centres, first, end)


@kernel
def _find_nearest_sparse(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    by_column: np.ndarray,
    halves: np.ndarray,
    spare: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Overwrites `labels` with the c of least |c|^2 / 2 - x.c. `by_column` (d k) and `halves` (k) have a tile more."""
    count = len(halves) - WIDTH
    for i in range(len(labels)):
        label, least = 0, np.inf
        for first in range(0, count, WIDTH):
            scores = load(halves, first)
            for entry in range(starts[i], starts[i + 1]):
                coordinates = load(by_column, columns[entry] * count + first)
                scores = multiply_add(splat(-values[entry], halves), coordinates, scores)
            store(spare, 0, scores)
            for lane in range(min(WIDTH, count - first)):
                if spare[lane] < least:
                    label, least = first + lane, spare[lane]
        labels[i] = label


@kernel
def _distance_matrix(X: np.ndarray, centres: WeightedPoints, distances: np.ndarray) -> None:
    """Overwrites the flat `distances`. A row's last tile runs over into the next row, which is written later."""
    for i in range(len(X)):
        for tile in range(len(centres.tiles)):
            squared = squared_distances(centres.tiles[tile], X[i])
            store(distances, i * len(centres.rows) + tile * WIDTH, square_root(squared))


@inner
def _exactly(row: np.ndarray, centres: np.ndarray, first: int, end: int) -> int:
    label, least = first, np.inf
    for c in range(first, end):
        squared = squared_distance(row, centres[c])
        if squared < least:
            label, least = c, squared
    return label


@inner
def _aim(screen: _Screen, centres: np.ndarray, first: int, end: int) -> None:
    """Prepare the screen for `centres[first:end]`."""
    origin = screen.frame.origin
    for j in range(len(origin)):
        origin[j] = 0
    for c in range(first, end):
        for j in range(len(origin)):
            origin[j] += centres[c, j] * (1 / (end - first))
    for c in range(first, end):
        screen.halves[c] = squared_distance(centres[c], origin) / 2
        for j in range(len(origin)):
            screen.negated[c, j] = origin[j] - centres[c, j]


@inlined
def _screen_tile(screen: _Screen, first: int, last: int) -> int:
    """Label the tile by the least |c|^2 / 2 - x.c, and return a bit for each lane that is beyond doubt."""
    tile, negated, halves = screen.frame.tile, screen.negated, screen.halves
    least = second = splat(np.inf, tile)
    label = splat(first, screen.labels)
    for c in range(first, last + 1, 4):
        p, q, r, s = c, min(c + 1, last), min(c + 2, last), min(c + 3, last)
        to_p, to_q = splat(halves[p], tile), splat(halves[q] if q > p else np.inf, tile)
        to_r, to_s = splat(halves[r] if r > q else np.inf, tile), splat(halves[s] if s > r else np.inf, tile)
        for j in range(len(tile)):
            x = load(tile, j * WIDTH)
            to_p = multiply_add(x, splat(negated[p, j], tile), to_p)
            to_q = multiply_add(x, splat(negated[q, j], tile), to_q)
            to_r = multiply_add(x, splat(negated[r, j], tile), to_r)
            to_s = multiply_add(x, splat(negated[s, j], tile), to_s)
        four = to_p, to_q, to_r, to_s
        for offset in range(4):
            nearer = four[offset] < least
            second = where(nearer, least, lesser(four[offset], second))
            least = where(nearer, four[offset], least)
            label = where(nearer, splat(c + offset, label), label)
    store(screen.labels, 0, label)
    length = splat(0, tile)
    for j in range(len(tile)):
        length = multiply_add(load(tile, j * WIDTH), load(tile, j * WIDTH), length)
    # The error of two scores is within a few roundings of |x|^2 plus the squared distance, 2 (|x|^2 + least).
    doubt = multiply_add(length + least, splat(6e-7 * (4 + np.sqrt(len(tile))), tile), splat(1e-30, tile))
    return bits(doubt < second - least) & bits(splat(-1e30, tile) < least) & bits(length < splat(1e30, tile))
