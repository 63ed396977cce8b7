"""The best split of a node, from histograms of a sample of each class."""

from typing import NamedTuple

import numpy as np

from shardlearn.forest.columns import MISSING
from shardlearn.jit import Index, inlined, inner
from shardlearn.jit.random import uniform
from shardlearn.jit.simd import WIDTH, bits, load, lowest_bit, splat, store

SAMPLE = 512  # rows of each class that a node's histograms are built from
_BINS = 256
_THIN = 100  # rows of a class, on average, below which most cells of a histogram are empty


class Sample(NamedTuple):
    """Scratch for a node. Classes are numbered among those that are present in it."""

    rows: np.ndarray  # class by class
    weights: np.ndarray  # whole numbers, whose sums do not wait for a floating-point unit
    bounds: np.ndarray  # (classes + 1,)
    scales: np.ndarray  # (classes,) from sampled weight to the node's weight, class weight included
    totals: np.ndarray  # (classes,) the node's weight
    left: np.ndarray  # (classes,)
    missing: np.ndarray  # (classes,)
    histogram: np.ndarray  # (classes, 256), all zero between uses
    occupied: np.ndarray  # (256,), all zero between uses
    slots: np.ndarray  # each row's class
    chains: np.ndarray  # each bin's last row, and then each row's predecessor in its bin; -1 for none


def blank_sample(classes: int, rows: int) -> Sample:
    size = min(classes * SAMPLE, rows)
    scales, totals, left, missing = np.empty((4, classes))
    histogram, occupied = np.zeros((classes, _BINS), np.int64), np.zeros(_BINS, np.uint8)
    return Sample(
        np.empty(size, np.uint32),
        np.empty(size, np.int64),
        np.zeros(classes + 1, np.int64),
        scales,
        totals,
        left,
        missing,
        histogram,
        occupied,
        np.empty(size, np.int32),
        np.full(_BINS + size, -1, np.int32),
    )


@inner
def draw_class(
    sample: Sample, slot: int, rows: np.ndarray, weights: np.ndarray, class_scale: float, state: np.ndarray
) -> None:
    """Add evenly spaced rows of one class to the sample, from a random start."""
    start, count = sample.bounds[slot], min(len(rows), SAMPLE)
    step = len(rows) / count
    position, total = uniform(state) * step * 0.999, 0
    drawn, drawn_weights = sample.rows[start:], sample.weights[start:]
    for i in range(count):
        drawn[i] = rows[np.uint64(position + i * step)]
        drawn_weights[i] = weights[drawn[i]]
        total += drawn_weights[i]
        sample.slots[start + i] = slot
    sample.bounds[slot + 1] = start + count
    sample.scales[slot] = class_scale * step
    sample.totals[slot] = total * sample.scales[slot]


@inner
def best_threshold(sample: Sample, classes: int, bins: np.ndarray, is_entropy: bool) -> tuple[float, int, int]:
    """The purity, threshold and shift of a column's best split. The purity is -inf if the column is constant."""
    is_thin = classes > 2 and sample.bounds[classes] < _THIN * classes
    if is_thin and not is_entropy and _chain(sample, classes, bins):
        return _best_along_chains(sample, classes)
    highest = _fill_histogram(sample, classes, bins)
    has_missing = sample.occupied[MISSING] != 0
    sample.occupied[MISSING] = 0
    for c in range(classes):
        sample.left[c], sample.missing[c] = 0, sample.histogram[c, MISSING] * sample.scales[c]
        sample.histogram[c, MISSING] = 0
    best, threshold, shift, previous = -np.inf, 0, 0, -1
    nothing = splat(0, sample.occupied)
    for first in range(0, highest + 1, WIDTH):
        occupied = bits(nothing < load(sample.occupied, first))
        store(sample.occupied, first, nothing)
        while occupied:
            current = first + lowest_bit(occupied)
            occupied &= occupied - 1
            for missing_left in range(0 if previous < 0 else 1 + has_missing):
                found = purity(sample, classes, missing_left, is_entropy)
                if found > best:
                    best, threshold, shift = found, (previous + current - 1) // 2 + missing_left, missing_left
            for c in range(classes):
                sample.left[c] += sample.histogram[c, current] * sample.scales[c]
                sample.histogram[c, current] = 0
            previous = current
    if has_missing and previous >= 0:
        found = purity(sample, classes, np.int64(0), is_entropy)
        if found > best:
            best, threshold, shift = found, MISSING - 1, 0
    return best, threshold, shift


@inlined
def _chain(sample: Sample, classes: int, bins: np.ndarray) -> bool:
    """Link the rows of each bin; or, if any is missing, leave all as it was and return False."""
    lasts, earlier, count = sample.chains, sample.chains[_BINS:], sample.bounds[classes]
    for i in range(count):
        current = bins[sample.rows[i]]
        earlier[i], lasts[current], sample.occupied[current] = lasts[current], i, 1
    if lasts[MISSING] < 0:
        return True
    for current in range(_BINS):
        lasts[current], sample.occupied[current] = -1, 0
    return False


@inlined
def _best_along_chains(sample: Sample, classes: int) -> tuple[float, int, int]:
    """By Gini. Moving one row at a time takes a few steps a row, where a histogram takes one a class in every bin."""
    lasts, earlier = sample.chains, sample.chains[_BINS:]
    left = right = left_squares = right_squares = 0.0
    for c in range(classes):
        sample.left[c] = 0
        right, right_squares = right + sample.totals[c], right_squares + sample.totals[c] ** 2
    best, threshold, previous, whole = -np.inf, 0, -1, right
    nothing = splat(0, sample.occupied)
    for first in range(0, _BINS, WIDTH):
        occupied = bits(nothing < load(sample.occupied, first))
        store(sample.occupied, first, nothing)
        while occupied:
            current = first + lowest_bit(occupied)
            occupied &= occupied - 1
            if previous >= 0:
                right = max(whole - left, 1e-300)
                # A sum of squares is at most the square of the sum, whatever rounding has left of a light side.
                found = left_squares / (left + 1e-300) + min(right_squares / right, right)
                if found > best:
                    best, threshold = found, (previous + current - 1) // 2
            i, lasts[current], previous = lasts[current], -1, current
            while i >= 0:
                c = sample.slots[i]
                weight, before = sample.weights[i] * sample.scales[c], sample.left[c]
                left_squares += weight * (2 * before + weight)
                right_squares -= weight * (2 * (sample.totals[c] - before) - weight)
                sample.left[c], left, i = before + weight, left + weight, earlier[i]
    return best, threshold, 0


@inlined
def _fill_histogram(sample: Sample, classes: int, bins: np.ndarray) -> int:
    """Returns the highest bin that is not missing."""
    highest = np.uint8(0)
    for c in range(classes):
        counts, start, end = sample.histogram[c], sample.bounds[c], sample.bounds[c + 1]
        rows, weights = sample.rows[start:end], sample.weights[start:end]
        for i in range(len(rows)):
            current = bins[rows[i]]
            counts[current] += weights[i]
            sample.occupied[current] = 1
            highest = max(highest, np.uint8(current + 1))
    return int(highest) - 1


@inlined
def purity(sample: Sample, classes: int, missing_left: Index, is_entropy: bool) -> float:
    """Of `sample.left` and the rest: the sum over both sides of sum(w^2) / W for Gini, or of -W H for entropy."""
    left = right = left_terms = right_terms = 0.0
    for c in range(classes):
        on_left = sample.left[c] + missing_left * sample.missing[c]
        on_right = max(sample.totals[c] - on_left, 0.0)
        left, right = left + on_left, right + on_right
        left_terms += _x_log_x(on_left) if is_entropy else on_left * on_left
        right_terms += _x_log_x(on_right) if is_entropy else on_right * on_right
    if is_entropy:
        return left_terms - _x_log_x(left) + right_terms - _x_log_x(right)
    return left_terms / (left + 1e-300) + right_terms / (right + 1e-300)


@inlined
def _x_log_x(weight: float) -> float:
    return weight * np.log(weight) if weight > 0 else 0.0
