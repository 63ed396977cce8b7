"""The small, well-scaled set of points on which a search for centres runs, and the way back from it."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shardlearn.clustering.centres.metrics import Euclidean
from shardlearn.clustering.centres.projection import leading_subspace, project
from shardlearn.clustering.centres.seeding import draw_seeds
from shardlearn.clustering.centres.summary import Summary, summarise
from shardlearn.clustering.centres.tiles import WeightedPoints, weighted_points
from shardlearn.engine.block import NARROW, densified
from shardlearn.engine.local import Gathered
from shardlearn.engine.sampling import sample
from shardlearn.engine.shards import Shards
from shardlearn.jit.clock import Deadline
from shardlearn.progress import Progress, emit

_SEARCH_VALUES = 2**22  # about what stays in the processor's cache
_DENSE_VALUES = 2**18  # sparse data no larger than this is searched as it is
_SMALL_ROWS = 25_000
_SECONDS_A_TERM = 1e-11  # of a distance; only ever used to plan against the clock
_FLOAT32_ENOUGH = 1e-7  # the least ratio of the cost to the total variance that float32 resolves


@dataclass(frozen=True)
class Reduction:
    """The rows as few, dense, weighted points."""

    summary: Summary
    basis: np.ndarray | None  # of the subspace, if the rows were projected
    all_rows: Shards  # for the last passes
    is_exact: bool  # whether the points are the rows themselves
    pass_seconds: float  # a guess at one pass over all rows

    def lift(self, centres: np.ndarray) -> np.ndarray:
        return centres if self.basis is None else centres @ self.basis.T

    def finishing_seconds(self, remaining: float) -> float:
        """What a search must leave of the remaining time, for the last passes and the labels."""
        if self.is_exact:
            return 3 * self.pass_seconds + 3e-4
        return max(min(20 * self.pass_seconds, remaining / 4), 2 * self.pass_seconds)


@dataclass(frozen=True)
class Arena:
    """A reduction's points and weights, centred and scaled to about one."""

    reduction: Reduction
    points: WeightedPoints
    origin: np.ndarray
    scale: float
    cost_unit: float  # the cost on the rows of a cost of one on the points
    perfect: np.ndarray | None  # centres of cost zero, if there are no more distinct points than clusters

    @property
    def scatter(self) -> float:
        return self.reduction.summary.scatter / self.cost_unit

    def sizes(self, labels: np.ndarray, clusters: int) -> np.ndarray:
        """The rows in each cluster, for labels of the points."""
        return np.bincount(labels, self.reduction.summary.weights, clusters)

    def admit(self, centres: np.ndarray) -> np.ndarray:
        """Centres among the rows, as centres among the points."""
        basis = self.reduction.basis
        return ((centres if basis is None else centres @ basis) - self.origin) / self.scale

    def restore(self, centres: np.ndarray) -> np.ndarray:
        """Centres among the points, as centres among the rows."""
        return self.reduction.lift(centres.astype(np.float64) * self.scale + self.origin)


def reduce_rows(
    shards: Shards,
    metric: Euclidean,
    clusters: int,
    rng: np.random.Generator,
    deadline: Deadline,
    around: np.ndarray | None = None,
) -> Reduction:
    """With `around`, no cell of a summary spans two of those centres' clusters."""
    census = shards.census
    if census.is_sparse and (census.features <= NARROW or census.rows * census.features <= _DENSE_VALUES):
        census = replace(census, is_sparse=False)
        shards = shards.map(densified, census)
    searched, basis = shards.map(metric.embed, census), None
    if census.is_sparse:
        basis = leading_subspace(searched, min(max(2 * clusters, 32), NARROW, census.rows), rng)
        census = replace(census, features=basis.shape[1], dtype=basis.dtype, is_sparse=False)
        searched = searched.map(partial(project, basis), census)

    cells = max(min(max(100 * clusters, 2048), _SEARCH_VALUES // census.features), 20 * clusters)
    pass_seconds = census.rows * (census.features + 4) * (clusters + 60) * _SECONDS_A_TERM / shards.workers
    is_small = census.rows <= max(4 * cells, min(_SMALL_ROWS, _SEARCH_VALUES // census.features))
    is_hurried = deadline.remaining < 6 * pass_seconds
    if is_small and basis is None:
        rows = sample(shards, census.rows, seed=0)
        return Reduction(Summary(metric.embed(rows).X, rows.weights), None, Gathered(rows), True, pass_seconds)
    size = census.rows if is_small else cells if is_hurried else 3 * cells
    rows = sample(searched.thinned(size), size, int(rng.integers(2**63)))
    if is_small or is_hurried:
        return Reduction(Summary(rows.X, rows.weights), basis, shards, False, pass_seconds)
    emit(Progress("summarising"))
    started = time.time()
    summary = summarise(searched, rows, cells, around if basis is None else None, rng)
    return Reduction(summary, basis, shards, False, (time.time() - started) / 3)


def build_arena(reduction: Reduction, clusters: int, rng: np.random.Generator) -> Arena:
    """The search runs in float32, at twice the speed, unless clusters are too tight for its digits."""
    summary = reduction.summary
    weight_unit = float(summary.weights.max())
    weights = np.maximum(summary.weights / weight_unit, 1e-30)
    origin = weights @ summary.points / weights.sum()
    centred = summary.points - origin
    scale = float(max(centred.max(), -centred.min())) or 1.0
    centred /= scale
    variance = weights @ np.einsum("ij,ij->i", centred, centred)
    for dtype in (np.float32, np.float64):
        points = weighted_points(centred, weights, dtype)
        seeds, cost = draw_seeds(points, clusters, rng)
        if cost > _FLOAT32_ENOUGH * variance:
            break
    perfect = reduction.lift(summary.points[np.resize(seeds, clusters)]) if cost == 0 else None
    return Arena(reduction, points, origin, scale, weight_unit * scale**2, perfect)
