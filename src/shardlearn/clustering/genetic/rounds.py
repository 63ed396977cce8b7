"""A whole fit: reduce the rows to points, search on those, refine on all rows, and where it pays, again.

With many columns, cells drawn blindly mix rows of different clusters. Cells drawn inside the clusters found so
far do not, and they give those clusters their true cost, so whatever the next search gains is a real gain.
"""

from typing import Any

import numpy as np

from shardlearn.clustering.centres.arena import build_arena, reduce_rows
from shardlearn.clustering.centres.effort import Logbook
from shardlearn.clustering.centres.metrics import Cosine, Euclidean
from shardlearn.clustering.centres.refinement import Clustering, refine
from shardlearn.clustering.genetic.breeding import Operators
from shardlearn.clustering.genetic.search import Schedule, Search
from shardlearn.engine.shards import Shards
from shardlearn.jit.clock import Deadline

_MOST_STEPS = 300
_STEPS_BETWEEN_ROUNDS = 3
_MOST_ROUNDS = 6  # without `max_time`
_COARSE = 0.1  # a summary that hides this share of the cost inside its cells calls for another round
_PRODUCTIVE = 5e-4  # as does a search that gains this share
_PASSES_A_ROUND = 8


def cluster(
    shards: Shards,
    metric: Euclidean,
    operators: Operators,
    schedule: Schedule,
    rng: np.random.Generator,
    deadline: Deadline,
) -> tuple[Clustering, list[dict[str, Any]]]:
    """The best clustering found, and the history of the search."""
    clusters = int(operators.n_clusters)
    log = Logbook(deadline, None if schedule.max_generations is None else schedule.max_generations + 1)
    history = log.entries
    rows, best, rounds = shards.at_hand(), None, 0
    while True:
        incumbent = best.centres if best else None
        reduction = reduce_rows(rows, metric, clusters, rng, deadline, incumbent)
        arena = build_arena(reduction, clusters, rng)
        if arena.perfect is not None:
            return refine(reduction.all_rows, metric, [arena.perfect], _MOST_STEPS, deadline), history

        is_summarised = reduction.summary.scatter > 0 and reduction.basis is None
        may_repeat = is_summarised and clusters > 1 and schedule.max_generations is None
        round_seconds = _PASSES_A_ROUND * reduction.pass_seconds
        reserve = reduction.finishing_seconds(deadline.remaining)
        if may_repeat and deadline.is_set and deadline.remaining > 3 * round_seconds:
            reserve = 0.6 * deadline.remaining
        with deadline.reserving(reserve):
            finalists = Search(shards, arena, operators, schedule, rng, log).finalists(incumbent)

        # The paper's answer is its fittest chromosome as it stands, which more steps would turn into another.
        if operators.fitness == "separation" or (operators.local_search == "lloyd" and reduction.is_exact):
            return refine(reduction.all_rows, metric, finalists[:1], 0, deadline), history
        if reduction.is_exact and not isinstance(metric, Cosine):
            finalists = finalists[:1]

        rounds += 1
        found = history[-1]["best"]
        if best is None:
            is_promising = reduction.summary.scatter > _COARSE * found
        else:
            is_promising = found < best.sum_of_squares * (1 - _PRODUCTIVE)
        has_room = deadline.remaining > 2 * round_seconds if deadline.is_set else rounds < _MOST_ROUNDS
        pauses = may_repeat and is_promising and has_room
        steps = _STEPS_BETWEEN_ROUNDS if pauses else _MOST_STEPS
        refined = refine(reduction.all_rows, metric, finalists, steps, deadline)
        best = refined if best is None or refined.cost <= best.cost else best
        if deadline.is_set:
            if not may_repeat or deadline.remaining < round_seconds:
                return best, history
        elif not pauses or best.is_settled:
            return best, history
