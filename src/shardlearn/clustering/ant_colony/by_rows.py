"""The second parallel model: each shard chooses clusters for its own rows, for all ants in one pass.

A shard rebuilds its rows of the pheromone from the last few elite ants' centres. Evaporation makes that nearly enough.
"""

from functools import partial

import numpy as np

from shardlearn.clustering.ant_colony.ants import Instinct, choices
from shardlearn.clustering.ant_colony.colony import Habits
from shardlearn.clustering.ant_colony.pheromone import Pheromone
from shardlearn.clustering.ant_colony.tilted import Measures, measure
from shardlearn.clustering.centres.effort import Logbook
from shardlearn.clustering.centres.nearest import find_nearest, squared_distance_matrix
from shardlearn.engine.block import Block
from shardlearn.engine.sampling import row_uniforms
from shardlearn.engine.shards import Shards, merge_each

_MEMORY = 8  # trails, each of which costs a labelling of the rows in every pass
_STAGNATION = 4


def search_by_rows(
    shards: Shards, starts: list[np.ndarray], habits: Habits, rng: np.random.Generator, log: Logbook
) -> np.ndarray:
    """The best ant's means. Each ant's centres stand still during a pass, and move to their means after it."""
    pheromone, ants = Pheromone(int(rng.integers(2**63))), starts
    best, best_cost, idle = starts[0], np.inf, 0
    while True:
        choose = partial(_choose, ants, pheromone, habits.instinct, int(rng.integers(2**62)))
        measured = shards.aggregate(choose, merge_each)
        ants = [centres + own.sums.shifts for centres, own in zip(ants, measured, strict=True)]
        costs = np.array([own.cost for own in measured])
        for ant in np.argsort(costs, kind="stable")[: habits.n_elite]:
            pheromone = pheromone.deposit(ants[ant], costs[ant])
        pheromone = pheromone.evaporate(habits.evaporation, _MEMORY)
        idle = 0 if costs.min() < best_cost * (1 - 1e-3) else idle + 1
        if costs.min() < best_cost:
            best, best_cost = ants[costs.argmin()], float(costs.min())
        log.record("iteration", best=best_cost, mean=float(costs.mean()))
        if log.is_over(idle >= _STAGNATION):
            return best


def _choose(
    ants: list[np.ndarray], pheromone: Pheromone, instinct: Instinct, seed: int, block: Block
) -> list[Measures]:
    marks = pheromone.marks([find_nearest(block.X, centres) for centres in pheromone.trails], len(block))
    measured = []
    for ant, centres in enumerate(ants):
        chances = np.column_stack([row_uniforms(block.keys, seed + 2 * ant + draw) for draw in range(2)])
        labels = choices(
            np.ascontiguousarray(squared_distance_matrix(block.X, centres)), block.keys, chances, marks, instinct
        )
        measured.append(measure(block.X, block.weights, centres, labels))
    return measured
