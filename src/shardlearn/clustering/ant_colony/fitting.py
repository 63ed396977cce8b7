"""A whole fit: the colony's search, the descent on all rows, and the exact cost of the labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shardlearn.clustering.ant_colony.by_rows import search_by_rows
from shardlearn.clustering.ant_colony.colony import PUBLISHED_ITERATIONS, Colony, Habits
from shardlearn.clustering.ant_colony.tilted import Measures, Rule, descend, measure
from shardlearn.clustering.centres.arena import Arena, build_arena, reduce_rows
from shardlearn.clustering.centres.effort import Logbook
from shardlearn.clustering.centres.metrics import Euclidean
from shardlearn.clustering.centres.nearest import find_nearest
from shardlearn.engine.block import Block
from shardlearn.engine.sampling import sample
from shardlearn.engine.shards import Shards
from shardlearn.jit.clock import Deadline
from shardlearn.progress import Progress, emit

_MOST_PASSES = 30

Labeller = Callable[[Block], np.ndarray]


@dataclass(frozen=True)
class Labelling:
    labels_of: Labeller
    means: np.ndarray
    mass: np.ndarray
    cost: float


def cluster(shards: Shards, habits: Habits, rng: np.random.Generator, deadline: Deadline) -> tuple[Labelling, Logbook]:
    k = int(habits.n_clusters)
    most = habits.max_iter or (None if habits.descent or deadline.is_set else PUBLISHED_ITERATIONS)
    log, reduction = Logbook(deadline, most), reduce_rows(shards.at_hand(), Euclidean(), k, rng, deadline)
    arena, rows = build_arena(reduction, k, rng), reduction.all_rows
    if arena.perfect is not None:
        return _measured(rows, partial(Euclidean().labels, arena.perfect), arena.perfect), log

    with deadline.reserving(reduction.finishing_seconds(deadline.remaining) + 3 * reduction.pass_seconds):
        if habits.parallel == "rows":
            centres = search_by_rows(shards, _starts(shards, arena, habits, rng, deadline), habits, rng, log)
        else:
            find = Colony(shards, arena, habits, rng, log).search()
            centres = arena.restore(find.means)
    if habits.parallel == "ants" and reduction.is_exact:
        keys = sample(rows, rows.census.rows, seed=0).keys
        return _measured(rows, partial(_as_found, keys, find.labels, centres), centres), log

    def may_go_on(passes: int) -> bool:
        emit(Progress(f"pass {passes} over all rows"))
        return habits.descent and passes < _MOST_PASSES and deadline.remaining > 6 * reduction.pass_seconds

    start = Rule(centres, np.zeros_like(centres))
    rule, measures = descend(start, lambda rule: rows.aggregate(rule.measures, Measures.merge), 2e-5, may_go_on)
    return _measured(rows, rule.labels, rule.centres, measures), log


def _starts(
    shards: Shards, arena: Arena, habits: Habits, rng: np.random.Generator, deadline: Deadline
) -> list[np.ndarray]:
    """Each ant's first centres: those that the scouts find on the summary or, as published, random objects."""
    if habits.descent:
        scouted = Colony(shards, arena, habits, rng, Logbook(deadline, 1)).search()
        return [arena.restore(scouted.means)] * habits.n_ants
    points = arena.points.rows
    return [
        arena.restore(points[rng.choice(len(points), habits.n_clusters, replace=False)]) for _ in range(habits.n_ants)
    ]


def _measured(rows: Shards, labels_of: Labeller, near: np.ndarray, known: Measures | None = None) -> Labelling:
    """The means need one pass, from centres `near` them, and the distances to those means another."""
    if known is None:
        known = rows.aggregate(partial(_measure, labels_of, near), Measures.merge)
    means, mass = near + known.sums.shifts, known.sums.mass
    # The first-order estimate is off by less than the squared shifts over the distances.
    if known.sums.squared.sum() - known.sums.scatter < 1e-11 * known.sums.scatter:
        return Labelling(labels_of, means, mass, known.cost_at_means)
    return Labelling(labels_of, means, mass, rows.aggregate(partial(_measure, labels_of, means), Measures.merge).cost)


def _measure(labels_of: Labeller, centres: np.ndarray, block: Block) -> Measures:
    return measure(block.X, block.weights, centres, labels_of(block))


def _as_found(keys: np.ndarray, labels: np.ndarray, centres: np.ndarray, block: Block) -> np.ndarray:
    """A row of weight zero took no part, and gets its nearest centre."""
    places = np.minimum(np.searchsorted(keys, block.keys), len(keys) - 1)
    found, is_absent = labels[places], keys[places] != block.keys
    if is_absent.any():
        found[is_absent] = find_nearest(block.X[is_absent], centres)
    return found
