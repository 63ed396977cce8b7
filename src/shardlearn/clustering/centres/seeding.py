"""k-means++: points drawn in proportion to their weighted squared distance from those drawn before."""

import numpy as np

from shardlearn.clustering.centres.tiles import WeightedPoints, lesser, squared_distances
from shardlearn.jit import inner, kernel
from shardlearn.jit.random import stream, uniform
from shardlearn.jit.simd import WIDTH, load, store, total


def draw_seeds(points: WeightedPoints, count: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The indices of `count` distinct points, or of all there are, and the cost of using them as centres."""
    chosen = np.empty(count, np.int64)
    tile_costs = points.weights.reshape(-1, WIDTH).sum(axis=1, dtype=np.float64)
    drawn = _draw_seeds(points, np.ones_like(points.weights), tile_costs, stream(rng), chosen)
    return chosen[:drawn], float(tile_costs.sum())


@inner
def draw_by_cost(weights: np.ndarray, squared: np.ndarray, tile_costs: np.ndarray, state: np.ndarray) -> int:
    """A point drawn in proportion to weight times `squared`, or -1 if all are zero.

    `tile_costs` holds the sum of those products over each tile.
    """
    cost = 0.0
    for t in range(len(tile_costs)):
        cost += tile_costs[t]
    left, tile = uniform(state) * cost, 0
    while tile < len(tile_costs) - 1 and left >= tile_costs[tile]:
        left -= tile_costs[tile]
        tile += 1
    drawn = -1
    for i in range(tile * WIDTH, (tile + 1) * WIDTH):
        share = weights[i] * squared[i]
        if share > 0 and left >= 0:
            drawn = i
            left -= share
    return drawn


@kernel
def _draw_seeds(
    points: WeightedPoints, squared: np.ndarray, tile_costs: np.ndarray, state: np.ndarray, chosen: np.ndarray
) -> int:
    """Overwrites `chosen`, and keeps `squared` (n,) and `tile_costs` up to date. Returns how many it drew."""
    for drawn in range(len(chosen)):
        seed = draw_by_cost(points.weights, squared, tile_costs, state)
        if seed < 0:
            return drawn
        chosen[drawn] = seed
        for t in range(len(points.tiles)):
            least = squared_distances(points.tiles[t], points.rows[seed])
            if drawn > 0:
                least = lesser(least, load(squared, t * WIDTH))
            store(squared, t * WIDTH, least)
            tile_costs[t] = total(least * load(points.weights, t * WIDTH))
    return len(chosen)
