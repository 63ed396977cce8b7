"""Points stored in tiles of `WIDTH`, one coordinate after another, so that a tile is measured at once.

Distances are sums of squared differences, never expanded into dot products: no offset can cancel them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from shardlearn.jit import inlined, inner, summing
from shardlearn.jit.simd import (
    STRIP,
    WIDTH,
    Lanes,
    aligned_zeros,
    load,
    multiply_add,
    padded,
    splat,
    transpose_strip,
    where,
)


class WeightedPoints(NamedTuple):
    """Points in both layouts. The last tile is filled up with points of weight zero."""

    rows: np.ndarray  # (n, d)
    tiles: np.ndarray  # (padded n / WIDTH, d, WIDTH)
    weights: np.ndarray  # (padded n,)


def weighted_points(rows: np.ndarray, weights: np.ndarray, dtype: DTypeLike) -> WeightedPoints:
    count, features = rows.shape
    filled = np.zeros((padded(count), features), dtype)
    filled[:count] = rows
    tiles = aligned_zeros(filled.size, dtype).reshape(-1, features, WIDTH)
    tiles[:] = filled.reshape(-1, WIDTH, features).transpose(0, 2, 1)
    filled_weights = aligned_zeros(len(filled), dtype)
    filled_weights[:count] = weights
    return WeightedPoints(filled[:count], tiles, filled_weights)


class Frame(NamedTuple):
    """Scratch that holds one tile of any rows at a time."""

    origin: np.ndarray  # (d,)
    tile: np.ndarray  # (d, WIDTH) row - origin
    starts: np.ndarray  # (WIDTH,) where each lane's row begins


def blank_frame(features: int, dtype: DTypeLike) -> Frame:
    tile = aligned_zeros(features * WIDTH, dtype).reshape(features, WIDTH)
    return Frame(np.zeros(features), tile, np.empty(WIDTH, np.int64))


@inner
def fill_frame(frame: Frame, X: np.ndarray, rows: np.ndarray) -> None:
    """With the first `WIDTH` of these rows of a C-ordered X. Lanes beyond them hold nothing of use."""
    features = X.shape[1]
    if features < STRIP:
        for lane in range(min(len(rows), WIDTH)):
            for j in range(features):
                frame.tile[j, lane] = X[rows[lane], j] - frame.origin[j]
        return
    for lane in range(WIDTH):
        frame.starts[lane] = rows[min(lane, len(rows) - 1)] * features
    for column in range(0, features, STRIP):
        transpose_strip(frame.tile, X, frame.starts, frame.origin, min(column, features - STRIP))


@inlined
def lesser(left: Lanes, right: Lanes) -> Lanes:
    """The lane-wise minimum; `right` where `left` is NaN."""
    return where(left < right, left, right)


@summing
def squared_distance(one: np.ndarray, other: np.ndarray) -> float:
    squared = 0.0
    for j in range(len(one)):
        squared += (one[j] - other[j]) * (one[j] - other[j])
    return squared


@inlined
def squared_distances(tile: np.ndarray, point: np.ndarray) -> Lanes:
    """From the points of a (d, WIDTH) tile to one point."""
    squared = splat(0, tile)
    for j in range(len(tile)):
        gap = load(tile, j * WIDTH) - splat(point[j], tile)
        squared = multiply_add(gap, gap, squared)
    return squared


@inlined
def squared_distances_to_four(
    tile: np.ndarray, centres: np.ndarray, first: int, last: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """From a tile to `centres[first : first + 4]`, repeating `centres[last]` past the end.

    Four independent sums share each load and keep the arithmetic units full.
    """
    p, q = centres[first], centres[min(first + 1, last)]
    r, s = centres[min(first + 2, last)], centres[min(first + 3, last)]
    to_p = to_q = to_r = to_s = splat(0, tile)
    for j in range(len(tile)):
        x = load(tile, j * WIDTH)
        gap_p, gap_q = x - splat(p[j], tile), x - splat(q[j], tile)
        gap_r, gap_s = x - splat(r[j], tile), x - splat(s[j], tile)
        to_p, to_q = multiply_add(gap_p, gap_p, to_p), multiply_add(gap_q, gap_q, to_q)
        to_r, to_s = multiply_add(gap_r, gap_r, to_r), multiply_add(gap_s, gap_s, to_s)
    return to_p, to_q, to_r, to_s
