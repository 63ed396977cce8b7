"""The tasks that an engine runs: one ant's tour, and an elite ant's descent."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shardlearn.clustering.ant_colony.ants import Instinct, tour
from shardlearn.clustering.ant_colony.moves import move_points
from shardlearn.clustering.ant_colony.pheromone import Marks
from shardlearn.clustering.ant_colony.tilted import Rule, descend
from shardlearn.clustering.centres.breathing import Plan, breathe, ward_start
from shardlearn.clustering.centres.effort import WORK_OF_A_CALL
from shardlearn.clustering.centres.nearest import find_nearest
from shardlearn.clustering.centres.sums import squared_errors, tally
from shardlearn.clustering.centres.tiles import WeightedPoints
from shardlearn.engine.block import Block, numbered_block

_MOST_STEPS = 40


@dataclass(frozen=True)
class Ground:
    """What all ants share."""

    points: WeightedPoints
    clusters: int
    instinct: Instinct
    blur: float  # the mean squared radius of a point's cell

    @cached_property
    def block(self) -> Block:
        return numbered_block(self.points.rows, self.points.weights[: len(self.points.rows)].astype(np.float64), 0)

    @property
    def tour_work(self) -> float:
        rows, width = self.points.rows.shape
        return rows * (self.clusters * (width / 2 + 10) + 50) + WORK_OF_A_CALL


@dataclass(frozen=True)
class Find:
    labels: np.ndarray
    means: np.ndarray
    cost: float
    work: float


@dataclass(frozen=True)
class Errand:
    seed: int
    deadline: np.ndarray
    marks: Marks | None = None  # for a tour
    find: Find | None = None  # for a descent; without one, a scout looks for a start of its own
    relocates: bool = False


def forage(ground: Ground, errand: Errand) -> Find | None:
    assert errand.marks is not None
    if time.time() > errand.deadline[0]:
        return None
    X, weights, rng = ground.block.X, ground.block.weights, np.random.default_rng(errand.seed)
    labels = tour(X, weights, ground.clusters, errand.marks, ground.instinct, errand.deadline, rng)
    return None if labels is None else appraise(ground, labels, ground.tour_work)


def improve(ground: Ground, errand: Errand) -> Find:
    """Down the sum of squares, which is quick and lands nearby; then down J, all at once and point by point."""
    rng, k, block = np.random.default_rng(errand.seed), ground.clusters, ground.block
    if errand.find is None:
        (centres, work), patience = ward_start(ground.points, k, errand.deadline, rng), 10 + k // 3
    else:
        centres, work, patience = (
            _relocated(ground, errand.find, rng) if errand.relocates else errand.find.means,
            0.0,
            0,
        )
    centres, _, more_work = breathe(ground.points, centres, Plan(k, 10_000, patience, 2e8), errand.deadline, rng)
    steps = []

    def may_go_on(step: int) -> bool:
        steps.append(step)
        return step < _MOST_STEPS and time.time() < errand.deadline[0]

    rule, _ = descend(
        Rule(centres, np.zeros_like(centres), ground.blur), lambda rule: rule.measures(block), 2e-5, may_go_on
    )
    found = appraise(ground, rule.labels(block), 0)
    work += more_work + len(steps) * (ground.tour_work / 12 + WORK_OF_A_CALL)
    work += move_points(block.X, block.weights, found.labels, found.means, ground.blur, errand.deadline)
    return appraise(ground, found.labels, work)


def appraise(ground: Ground, labels: np.ndarray, work: float) -> Find:
    """The means and J of a labelling. An empty cluster first takes the costliest point that can be spared."""
    X, weights = ground.block.X, ground.block.weights
    while True:
        means = tally(X, weights, np.zeros((ground.clusters, X.shape[1])), labels).shifts
        costs = weights * np.sqrt(squared_errors(X, means, labels) + ground.blur)
        sizes = np.bincount(labels, minlength=ground.clusters)
        if sizes.all():
            return Find(labels, means, float(costs.sum()), work)
        labels[np.where(sizes[labels] > 1, costs, -1).argmax()] = sizes.argmin()


def _relocated(ground: Ground, find: Find, rng: np.random.Generator) -> np.ndarray:
    """The centres, with one that would be little missed moved to a point drawn by its distance."""
    X, weights, means = ground.block.X, ground.block.weights, find.means.copy()
    costs = weights * np.sqrt(squared_errors(X, means, find.labels) + ground.blur)
    losses = {}
    for c in rng.permutation(len(means))[: min(len(means) - 1, 6)]:
        members, others = find.labels == c, np.delete(means, c, axis=0)
        squared = squared_errors(X[members], others, find_nearest(X[members], others))
        losses[c] = weights[members] @ np.sqrt(squared + ground.blur) - costs[members].sum()
    if losses and costs.any():
        means[min(losses, key=losses.__getitem__)] = X[rng.choice(len(X), p=costs / costs.sum())]
    return means
