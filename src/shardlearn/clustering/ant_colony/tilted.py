"""The batch descent on J, the sum of distances to the clusters' means.

A row that joins a cluster also draws its mean, and so changes every other member's distance. To first order the row
costs |x - c| + tilt . (x - c), where the tilt is the gradient of the cluster's J at c, per unit of its weight.
Labelling by that, and not by distance alone, is what sets this descent apart from Lloyd's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shardlearn.clustering.centres.nearest import squared_distance_matrix
from shardlearn.clustering.centres.sums import Tally, squared_errors, tally
from shardlearn.clustering.centres.tiles import Frame, blank_frame, fill_frame
from shardlearn.engine.block import Block, Matrix
from shardlearn.jit import kernel, read_only
from shardlearn.jit.simd import WIDTH, load, multiply_add, splat, square_root, store, where


class Measures(NamedTuple):
    sums: Tally
    pulls: np.ndarray  # (k, d) the sum of w (x - c) / |x - c|, which is minus the gradient
    cost: float  # the sum of distances to the centres as they are

    def merge(self, other: "Measures") -> "Measures":
        return Measures(self.sums.merge(other.sums), self.pulls + other.pulls, self.cost + other.cost)

    @property
    def cost_at_means(self) -> float:
        """To first order."""
        return self.cost - float(np.vdot(self.pulls, self.sums.shifts))


def measure(X: Matrix, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray, blur: float = 0.0) -> Measures:
    """`blur` is the squared radius of a point that stands for a cell of rows."""
    distances = np.sqrt(squared_errors(X, centres, labels) + blur)
    pulls = tally(X, weights / np.where(distances > 0, distances, np.inf), centres, labels).offsets
    return Measures(tally(X, weights, centres, labels), pulls, float(weights @ distances))


@dataclass(frozen=True)
class Rule:
    """A labelling of any rows."""

    centres: np.ndarray
    tilts: np.ndarray
    blur: float = 0.0

    def labels(self, block: Block) -> np.ndarray:
        X = block.X
        if sparse.issparse(X):
            leaning = X @ self.tilts.T - np.einsum("ij,ij->i", self.tilts, self.centres)
            return (np.sqrt(squared_distance_matrix(X, self.centres)) + leaning).argmin(axis=1).astype(np.int32)
        labels, frame = np.arange(len(X) + WIDTH, dtype=np.int32), blank_frame(X.shape[1], np.float64)
        _label(read_only(X), read_only(self.centres), read_only(self.tilts), self.blur, frame, labels)
        return labels[: len(X)]

    def measures(self, block: Block) -> Measures:
        return measure(block.X, block.weights, self.centres, self.labels(block), self.blur)

    def improved(self, measures: Measures) -> "Rule":
        mass = np.where(measures.sums.mass > 0, measures.sums.mass, np.inf)[:, None]
        # A damped tilt, since every row moves at once and each counts on the others staying.
        return Rule(self.centres + measures.sums.shifts, (self.tilts - measures.pulls / mass) / 2, self.blur)


def descend(
    rule: Rule, measures_of: Callable[[Rule], Measures], tolerance: float, may_go_on: Callable[[int], bool]
) -> tuple[Rule, Measures]:
    """The best rule met that leaves no more clusters empty than the first. It ends after two steps without a gain."""
    measures = measures_of(rule)
    best, steps, idle = (rule, measures), 1, 0
    while idle < 2 and may_go_on(steps):
        rule = rule.improved(measures)
        previous, measures, steps = measures, measures_of(rule), steps + 1
        gain = best[1].cost_at_means - measures.cost_at_means
        is_whole = np.count_nonzero(measures.sums.mass) >= np.count_nonzero(best[1].sums.mass)
        idle = 0 if gain > tolerance * measures.cost and is_whole else idle + 1
        if is_whole and (gain > 0 or steps == 2):
            best = rule, measures
        if np.array_equal(previous.sums.mass, measures.sums.mass) and abs(gain) < tolerance * measures.cost:
            break
    return best


@kernel
def _label(
    X: np.ndarray, centres: np.ndarray, tilts: np.ndarray, blur: float, frame: Frame, labels: np.ndarray
) -> None:
    """Turns `labels`, which numbers the rows to a whole last tile, into the c of least |x - c| + tilt . (x - c)."""
    tile = frame.tile
    for start in range(0, len(X), WIDTH):
        fill_frame(frame, X, labels[start : len(X)])
        least, label = splat(np.inf, tile), splat(0, labels)
        for c in range(len(centres)):
            squared, leaning = splat(blur, tile), splat(0, tile)
            for j in range(len(tile)):
                gap = load(tile, j * WIDTH) - splat(centres[c, j], tile)
                squared, leaning = multiply_add(gap, gap, squared), multiply_add(gap, splat(tilts[c, j], tile), leaning)
            cost = square_root(squared) + leaning
            label, least = where(cost < least, splat(c, label), label), where(cost < least, cost, least)
        store(labels, start, label)
