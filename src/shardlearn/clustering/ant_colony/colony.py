"""The first parallel model: ants are tasks, on the rows or on their summary."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from shardlearn.clustering.ant_colony.ants import Instinct
from shardlearn.clustering.ant_colony.foraging import Errand, Find, Ground, appraise, forage, improve
from shardlearn.clustering.ant_colony.pheromone import Pheromone
from shardlearn.clustering.centres.arena import Arena
from shardlearn.clustering.centres.effort import DEFAULT_WORK, WORK_PER_SECOND, Logbook
from shardlearn.clustering.centres.nearest import find_nearest
from shardlearn.engine.shards import Shards

_MEMORY = 200  # trails
_STAGNATION = 4  # iterations without a gain, after which the pheromone starts again
_FRUITLESS_RESTARTS = 3
_LEAST_WORK = 1e8  # below it, more restarts are cheap insurance
PUBLISHED_ITERATIONS = 200


@dataclass(frozen=True)
class Habits:
    """See `AntColonyClustering` for each."""

    n_clusters: int
    n_ants: int
    n_elite: int
    max_iter: int | None
    evaporation: float
    alpha: float
    beta: float
    exploitation: float
    descent: bool
    parallel: str

    @property
    def instinct(self) -> Instinct:
        return Instinct(float(self.alpha), float(self.beta), float(self.exploitation))


@dataclass
class Colony:
    shards: Shards
    arena: Arena
    habits: Habits
    rng: np.random.Generator
    log: Logbook
    ground: Ground = field(init=False)

    def __post_init__(self) -> None:
        points = self.arena.points
        blur = self.arena.scatter / float(points.weights.sum(dtype=np.float64))
        self.ground = Ground(points, int(self.habits.n_clusters), self.habits.instinct, blur)

    def search(self) -> Find:
        habits, unit = self.habits, self.arena.cost_unit / self.arena.scale
        best: Find | None = None
        leader: Find | None = None  # the best since the pheromone started
        idle = fruitless = 0
        while True:
            if leader is None:
                pheromone = Pheromone(int(self.rng.integers(2**63)))
            ants, elite = self._iterate(pheromone, is_fresh=leader is None)
            # Scouts that start afresh and all end at the best so far leave little to look for.
            is_confirmed = leader is None and best is not None and _all_cost(elite, best.cost)
            # Descents number their clusters each in its own way, so only the best can lay a trail that agrees.
            for find in elite[:1] if habits.descent else elite:
                pheromone = pheromone.deposit(find.labels, find.cost)
            pheromone = pheromone.evaporate(habits.evaporation, _MEMORY)
            if elite:
                idle = 0 if leader is None or elite[0].cost < leader.cost * (1 - 1e-5) else idle + 1
                fruitless = 0 if best is None or elite[0].cost < best.cost * (1 - 1e-5) else fruitless
                leader, best = _cheapest([leader, elite[0]]), _cheapest([best, elite[0]])
            best = best or self._any_answer()
            mean = np.mean([find.cost for find in ants or elite or [best]])
            self.log.record("iteration", partial(self._details, best), best=best.cost * unit, mean=float(mean) * unit)
            if habits.descent and idle >= _STAGNATION:
                leader, idle, fruitless = None, 0, fruitless + 1
            is_spent = self.log.work > (_LEAST_WORK if fruitless >= _FRUITLESS_RESTARTS else DEFAULT_WORK)
            if self.log.is_over(is_confirmed or is_spent) or habits.n_clusters == 1:
                return best

    def _details(self, best: Find) -> dict[str, Any]:
        return {"sizes": self.arena.sizes(best.labels, self.ground.clusters)}

    def _iterate(self, pheromone: Pheromone, is_fresh: bool) -> tuple[list[Find], list[Find]]:
        """The ants' finds and the elite's, best first. With no pheromone to follow, scouts take the ants' place."""
        habits, ground = self.habits, self.ground
        if habits.descent and is_fresh:
            return [], self._run(improve, [{}] * habits.n_elite)
        marks = pheromone.marks(list(pheromone.trails), len(ground.block))
        ants = self._run(forage, [{"marks": marks}] * habits.n_ants)
        elite = ants[: habits.n_elite]
        if habits.descent:
            elite = self._run(improve, [{"find": find, "relocates": self.rng.random() < 0.5} for find in elite])
        return ants, elite

    def _run(self, task: Any, details: list[dict[str, Any]]) -> list[Find]:
        deadline = self.log.deadline
        errands = [Errand(int(self.rng.integers(2**63)), deadline.at, **own) for own in details]
        seconds = min(self.ground.tour_work * (8 if task is improve else 1) / WORK_PER_SECOND, deadline.remaining / 6)
        finds = [find for find in self.shards.run(task, errands, self.ground, seconds) if find]
        self.log.work += sum(find.work for find in finds)
        return sorted(finds, key=lambda find: find.cost)

    def _any_answer(self) -> Find:
        """For when time ran out before any ant came home."""
        X = self.ground.block.X
        return appraise(
            self.ground, find_nearest(X, X[self.rng.choice(len(X), self.ground.clusters, replace=False)]), 0
        )


def _all_cost(finds: list[Find], cost: float) -> bool:
    return all(abs(find.cost - cost) <= 1e-5 * cost for find in finds)


def _cheapest(finds: list[Find | None]) -> Find:
    return min((find for find in finds if find), key=lambda find: find.cost)
