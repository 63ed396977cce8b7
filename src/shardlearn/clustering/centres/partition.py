"""A partition of weighted points whose clusters' means follow every move."""

from typing import NamedTuple

import numpy as np

from shardlearn.clustering.centres.nearest import find_nearest
from shardlearn.clustering.centres.tiles import WeightedPoints, lesser, squared_distances
from shardlearn.jit import inlined, inner, kernel
from shardlearn.jit.simd import (
    WIDTH,
    aligned_zeros,
    bits,
    load,
    lowest_bit,
    padded,
    smallest,
    splat,
    where,
)


class Partition(NamedTuple):
    """Clusters live in slots, some of them empty. Every array is a view of `memory`, so a copy is one loop."""

    memory: np.ndarray
    labels: np.ndarray  # (n,) each point's slot
    squared: np.ndarray  # (n,) its squared distance to its own mean
    own_mass: np.ndarray  # (n,) the weight of its own cluster
    rival: np.ndarray  # (n,) a lower bound on the cost, per unit of weight, of joining any other
    tile_costs: np.ndarray  # (n / WIDTH,) the sum of weight times `squared` over each tile
    sizes: np.ndarray  # (slots,) points in each cluster
    mass: np.ndarray  # (slots,) their weight, in float64
    means: np.ndarray  # (slots, d), in float64
    tiled_mass: np.ndarray  # (slots,) in the points' precision; NaN in an empty slot, so it never compares
    tiled_means: np.ndarray  # (slots / WIDTH, d, WIDTH) in the points' precision
    changed: np.ndarray  # (slots,) whether the points have yet to be measured against this mean


def blank_partition(points: WeightedPoints, slots: int) -> Partition:
    count, features, real = len(points.weights), points.rows.shape[1], points.rows.dtype
    slots = padded(slots)
    layout = [
        (count, np.dtype(np.int32)),
        (count, real),
        (count, real),
        (count, real),
        (padded(count // WIDTH), np.dtype(np.float64)),
        (slots, np.dtype(np.int32)),
        (slots, np.dtype(np.float64)),
        (slots * features, np.dtype(np.float64)),
        (slots, real),
        (slots * features, real),
        (slots, np.dtype(np.int32)),
    ]
    memory = aligned_zeros(sum(size * dtype.itemsize for size, dtype in layout) // 8, np.int64)
    views, start = [], 0
    for size, dtype in layout:
        views.append(np.ndarray(size, dtype, memory, start))
        start += size * dtype.itemsize
    flat = Partition(memory, *views)
    return flat._replace(
        tile_costs=flat.tile_costs[: count // WIDTH],
        means=flat.means.reshape(slots, features),
        tiled_means=flat.tiled_means.reshape(-1, features, WIDTH),
    )


def partition_around(points: WeightedPoints, centres: np.ndarray, slots: int) -> Partition:
    """Each point with its nearest centre, and each centre moved to the mean of its points."""
    partition = blank_partition(points, slots)
    _populate(points, find_nearest(points.rows, centres), partition)
    return partition


@kernel
def _populate(points: WeightedPoints, labels: np.ndarray, partition: Partition) -> None:
    """Fills a blank partition from the points' labels."""
    for i in range(len(labels)):
        label, weight = labels[i], np.float64(points.weights[i])
        partition.labels[i] = label
        partition.rival[i] = np.inf
        partition.sizes[label] += 1
        partition.mass[label] += weight
        row, mean = points.rows[i], partition.means[label]
        for j in range(len(row)):
            mean[j] += weight * row[j]
    for slot in range(len(partition.sizes)):
        if partition.sizes[slot] > 0:
            for j in range(points.rows.shape[1]):
                partition.means[slot, j] /= partition.mass[slot]
        absorb(partition, slot, points.rows[0], 0.0, 0)


@inlined
def absorb(partition: Partition, slot: int, point: np.ndarray, weight: float, size: int) -> None:
    """Add `size` points with this total weight and mean to a cluster, or with both negative, remove them."""
    partition.sizes[slot] += size
    occupied = partition.sizes[slot] > 0
    mass = partition.mass[slot] + weight if occupied else 0.0
    partition.mass[slot] = mass
    partition.tiled_mass[slot] = mass if occupied else np.nan
    partition.changed[slot] = occupied
    share = weight / mass if occupied else 0.0
    mean, tile, lane = partition.means[slot], partition.tiled_means[slot // WIDTH], slot % WIDTH
    for j in range(len(mean)):
        mean[j] += share * (point[j] - mean[j])
    for j in range(len(mean)):
        tile[j, lane] = mean[j]


@inlined
def move(points: WeightedPoints, partition: Partition, i: int, slot: int) -> None:
    weight = np.float64(points.weights[i])
    absorb(partition, partition.labels[i], points.rows[i], -weight, -1)
    absorb(partition, slot, points.rows[i], weight, 1)
    partition.labels[i] = slot


@inlined
def cheapest_join(partition: Partition, point: np.ndarray, weight: float, own: int) -> tuple[int, float, float]:
    """The other cluster that a weighted point joins most cheaply, that cost, and the next cheapest.

    Joining a cluster of mass W at squared distance D adds w D W / (W + w) to the sum of squares.
    Costs are per unit of w, and infinite where there is no such cluster.
    """
    mass = partition.tiled_mass
    own_mass, mass[own] = mass[own], np.nan
    nothing = splat(np.inf, mass)
    cheapest, least, runners_up, previous = own, smallest(nothing), nothing, nothing
    for t in range(len(partition.tiled_means)):
        masses = load(mass, t * WIDTH)
        costs = squared_distances(partition.tiled_means[t], point) * (masses / (masses + splat(weight, mass)))
        costs = lesser(costs, nothing)
        if bits(costs < splat(least, mass)):
            least = smallest(costs)
            cheapest = t * WIDTH + lowest_bit(bits(costs == splat(least, mass)))
            costs, previous = previous, costs
        runners_up = lesser(costs, runners_up)
    mass[own] = own_mass
    winners = previous == splat(least, mass)
    tied = bits(winners) & (bits(winners) - 1)
    return cheapest, least, least if tied else smallest(lesser(where(winners, nothing, previous), runners_up))


@inner
def copy_partition(source: Partition, target: Partition) -> None:
    for i in range(len(source.memory)):
        target.memory[i] = source.memory[i]
