"""Breathing: add a few centres where the cost is high, let them settle, and merge back."""

from typing import NamedTuple

import numpy as np

from shardlearn.clustering.centres.descent import Workspace, can_leave, descend, workspace_for
from shardlearn.clustering.centres.effort import sweep_work
from shardlearn.clustering.centres.partition import (
    Partition,
    absorb,
    blank_partition,
    cheapest_join,
    copy_partition,
    move,
    partition_around,
)
from shardlearn.clustering.centres.seeding import draw_by_cost, draw_seeds
from shardlearn.clustering.centres.tiles import WeightedPoints
from shardlearn.jit import inner, kernel
from shardlearn.jit.clock import now
from shardlearn.jit.random import stream, uniform

_DEEPEST = 4  # centres that one breath may add
_SETTLING = 3  # sweeps between adding and merging
_NOISE = 1.5  # Ward costs are scaled by up to exp(this), or the new centre would mostly be the one to go
_NOTABLE = 1e-3  # a breath that gains less than this share of a cluster's cost does not renew the patience


class Plan(NamedTuple):
    clusters: int
    sweeps: int  # the most in one descent
    patience: int  # failed breaths in a row that end the mutation
    work: float  # as does this much work


class Mergers(NamedTuple):
    """Scratch for Ward's merging, one entry for each slot."""

    partner: np.ndarray  # the cluster that this one joins most cheaply; -1 where that must be found again
    cost: np.ndarray
    successor: np.ndarray  # the slot that holds this one's points now


def ward_start(
    points: WeightedPoints, clusters: int, deadline: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Twice as many k-means++ seeds, merged by Ward's cost; and the work of that."""
    seeds = points.rows[draw_seeds(points, 2 * clusters, rng)[0]]
    centres, _, work = breathe(points, seeds, Plan(clusters, 0, 0, 0.0), deadline, rng)
    return centres, work + 4 * sweep_work(points, clusters)


def breathe(
    points: WeightedPoints, centres: np.ndarray, plan: Plan, deadline: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float, float]:
    """Bring the centres to `plan.clusters`, descend, and breathe. Returns the centres, the cost and the work."""
    best = partition_around(points, centres, max(len(centres), plan.clusters + _DEEPEST))
    slots = len(best.sizes)
    trial = blank_partition(points, slots) if plan.patience else best
    space = workspace_for(best, deadline)
    mergers = Mergers(np.empty(slots, np.int32), np.empty(slots), np.empty(slots, np.int32))
    cost = _breathe(points, best, trial, space, mergers, stream(rng), plan)
    found = best.means[best.sizes > 0]
    return np.resize(found, (plan.clusters, found.shape[1])), cost, float(space.work[0])


@kernel
def _breathe(
    points: WeightedPoints,
    best: Partition,
    trial: Partition,
    space: Workspace,
    mergers: Mergers,
    state: np.ndarray,
    plan: Plan,
) -> float:
    """Improves `best` in place, keeping each breath that lowers the cost. `trial` is scratch."""
    clusters = plan.clusters
    settling, no_sweeps, noiseless = np.int64(_SETTLING), np.int64(0), np.float64(0)
    descend(points, best, space, settling if _occupied(best) > clusters else no_sweeps, np.inf)
    for _ in range(clusters - _occupied(best)):
        _inhale(points, best, state)
        descend(points, best, space, no_sweeps, np.inf)
    _exhale(best, space, mergers, state, clusters, noiseless)
    cost = descend(points, best, space, plan.sweeps, np.inf)
    failures = 0
    while failures < plan.patience and space.work[0] < plan.work and now() < space.deadline[0]:
        copy_partition(best, trial)
        for _ in range(1 + int(uniform(state) * _DEEPEST)):
            _inhale(points, trial, state)
        descend(points, trial, space, settling, np.inf)
        _exhale(trial, space, mergers, state, clusters, _NOISE * uniform(state))
        to_beat = cost * (1 - 1e-6)
        trial_cost = descend(points, trial, space, plan.sweeps, to_beat)
        failures = 0 if trial_cost < cost * (1 - _NOTABLE / clusters) else failures + 1
        if trial_cost < to_beat:
            copy_partition(trial, best)
            cost = trial_cost
    return cost


@inner
def _occupied(partition: Partition) -> int:
    count = 0
    for slot in range(len(partition.sizes)):
        count += partition.sizes[slot] > 0
    return count


@inner
def _inhale(points: WeightedPoints, partition: Partition, state: np.ndarray) -> None:
    """Start a cluster at a point drawn by its cost."""
    i = draw_by_cost(points.weights, partition.squared, partition.tile_costs, state)
    if i >= 0 and can_leave(points, partition, i):
        slot = 0
        while partition.sizes[slot] > 0:
            slot += 1
        move(points, partition, i, slot)


@inner
def _exhale(
    partition: Partition, space: Workspace, mergers: Mergers, state: np.ndarray, clusters: int, noise: float
) -> None:
    """Merge down to so many clusters, each time the pair whose union adds least to the cost (Ward).

    Each cost is first scaled by a random factor between 1 and exp(noise).
    """
    slots, features = partition.means.shape
    for slot in range(slots):
        mergers.partner[slot], mergers.successor[slot] = -1, slot
    for _ in range(_occupied(partition) - clusters):
        gone = -1
        for slot in range(slots):
            if partition.sizes[slot] > 0:
                if mergers.partner[slot] < 0:
                    mass = partition.mass[slot]
                    mergers.partner[slot], cost, _ = cheapest_join(partition, partition.means[slot], mass, slot)
                    mergers.cost[slot] = mass * cost * np.exp(noise * uniform(state))
                    space.work[0] += len(partition.tiled_means) * (features + 4) * 2 + 40
                if gone < 0 or mergers.cost[slot] < mergers.cost[gone]:
                    gone = slot
        kept = mergers.partner[gone]
        mean, mass, size = partition.means[gone], partition.mass[gone], partition.sizes[gone]
        absorb(partition, kept, mean, mass, size)
        absorb(partition, gone, mean, -mass, -size)
        for slot in range(slots):
            if slot == kept or mergers.partner[slot] == kept or mergers.partner[slot] == gone:
                mergers.partner[slot] = -1
            if mergers.successor[slot] == gone:
                mergers.successor[slot] = kept
    for i in range(len(partition.labels)):
        partition.labels[i] = mergers.successor[partition.labels[i]]
