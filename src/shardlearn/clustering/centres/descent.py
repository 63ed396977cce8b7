"""Hartigan's descent: move single points for as long as that lowers the sum of squares.

Its optima are a subset of Lloyd's. A sweep measures the points only against the means that changed,
and looks closely only at those whose bound says that they might gain by moving.
"""

from typing import NamedTuple

import numpy as np

from shardlearn.clustering.centres.partition import Partition, cheapest_join, move
from shardlearn.clustering.centres.tiles import WeightedPoints, lesser, squared_distance, squared_distances_to_four
from shardlearn.jit import Index, inner
from shardlearn.jit.clock import now
from shardlearn.jit.simd import WIDTH, bits, load, lowest_bit, splat, store, total, where

# A move must gain more than rounding could, or a point might swing between two clusters for ever.
_SURELY = 1 + 1e-5
_HOPE = 6


class Workspace(NamedTuple):
    """What a descent needs besides the partition."""

    slots: np.ndarray  # (slots,) scratch for the clusters that changed
    means: np.ndarray  # (slots, d) scratch for their means
    deadline: np.ndarray  # (1,) see Deadline.at
    work: np.ndarray  # (1,) vector operations so far: a measure of effort that does not vary as time does


def workspace_for(partition: Partition, deadline: np.ndarray) -> Workspace:
    means = np.empty(partition.means.shape, partition.squared.dtype)
    return Workspace(np.empty(len(means), np.int32), means, deadline, np.zeros(1))


@inner
def descend(points: WeightedPoints, partition: Partition, space: Workspace, sweeps: Index, to_beat: float) -> float:
    """Descend for at most so many sweeps, and return the cost.

    Gives up when a few more sweeps like the last would still leave the cost above `to_beat`.
    """
    cost = measure(points, partition, space)
    for _ in range(sweeps):
        if now() > space.deadline[0] or not move_gainers(points, partition, space):
            break
        previous, cost = cost, measure(points, partition, space)
        if cost >= previous or cost - _HOPE * (previous - cost) > to_beat:
            break
    return cost


@inner
def measure(points: WeightedPoints, partition: Partition, space: Workspace) -> float:
    """Bring each point's distance and bound up to date with the changed means, and return the cost."""
    count = 0
    for slot in range(len(partition.changed)):
        if partition.changed[slot]:
            partition.changed[slot] = False
            space.slots[count] = slot
            for j in range(space.means.shape[1]):
                space.means[count, j] = partition.means[slot, j]
            count += 1
    cost = 0.0
    for t in range(len(points.tiles)):
        start = t * WIDTH
        labels, weights = load(partition.labels, start), load(points.weights, start)
        squared, own_mass = load(partition.squared, start), load(partition.own_mass, start)
        rival = load(partition.rival, start)
        for first in range(0, count, 4):
            four = squared_distances_to_four(points.tiles[t], space.means, first, count - 1)
            for offset in range(4):
                slot = space.slots[min(first + offset, count - 1)]
                mass = splat(partition.tiled_mass[slot], weights)
                own = labels == splat(slot, labels)
                squared, own_mass = where(own, four[offset], squared), where(own, mass, own_mass)
                rival = where(own, rival, lesser(four[offset] * (mass / (mass + weights)), rival))
        store(partition.squared, start, squared)
        store(partition.own_mass, start, own_mass)
        store(partition.rival, start, rival)
        partition.tile_costs[t] = total(squared * weights)
        cost += partition.tile_costs[t]
    space.work[0] += len(points.tiles) * (count + 3) * (space.means.shape[1] + 4)
    return cost


@inner
def move_gainers(points: WeightedPoints, partition: Partition, space: Workspace) -> bool:
    """Move each point that costs less elsewhere, and say whether any did.

    Leaving a cluster of mass W at squared distance D saves w D W / (W - w).
    """
    moved, examined = False, 0
    for start in range(0, len(points.weights), WIDTH):
        mass, weights = load(partition.own_mass, start), load(points.weights, start)
        saving = load(partition.squared, start) * (mass / (mass - weights))
        candidates = bits(load(partition.rival, start) * splat(_SURELY, saving) < saving)
        while candidates:
            i = start + lowest_bit(candidates)
            candidates &= candidates - 1
            if i < len(points.rows):
                examined += 1
                moved |= _move_if_gaining(points, partition, i)
    features = points.rows.shape[1]
    space.work[0] += examined * (len(partition.tiled_means) * (features + 4) * 2 + 2 * features + 60)
    return moved


@inner
def can_leave(points: WeightedPoints, partition: Partition, i: int) -> bool:
    """Whether the point's cluster would keep a mean that is more than rounding error."""
    own = partition.labels[i]
    return partition.sizes[own] > 1 and points.weights[i] < partition.mass[own] * (1 - 1e-9)


@inner
def _move_if_gaining(points: WeightedPoints, partition: Partition, i: int) -> bool:
    if not can_leave(points, partition, i):
        return False
    own, weight, row = partition.labels[i], points.weights[i], points.rows[i]
    cheapest, cost, next_cost = cheapest_join(partition, row, weight, own)
    squared = squared_distance(row, partition.means[own])
    gains = cost * _SURELY < squared * partition.mass[own] / (partition.mass[own] - weight)
    if gains:
        move(points, partition, i, cheapest)
    partition.rival[i] = next_cost if gains else cost
    return gains
