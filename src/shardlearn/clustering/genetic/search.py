"""The generations of a genetic k-means, and when they end."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any

import numpy as np

from shardlearn.clustering.centres.arena import Arena
from shardlearn.clustering.centres.effort import DEFAULT_WORK, WORK_PER_SECOND, Logbook, sweep_work
from shardlearn.clustering.centres.nearest import find_nearest
from shardlearn.clustering.genetic.breeding import Birth, Chromosome, Habitat, Operators, bear
from shardlearn.engine.shards import Shards
from shardlearn.evolution import Individual, Island, are_clones, distinct, migrate, ranked, select_parents, survivors
from shardlearn.progress import Progress, emit

_LEAST_WORK = 1.5e7  # below it, more founders are cheap insurance against all falling into one trap
_FOUNDERS_SHARE = 1 / 4  # of the budget
_LARGEST_POPULATION = 16
_LARGEST_TIMED_POPULATION = 96
_ISLAND_SIZE = 8
_STALL = 3  # generations without a better chromosome
_MIGRATION_INTERVAL = 3
_FINALISTS = 3
_SHOWN_GENES = 3  # centres, and coordinates of each

Population = list[Individual[Chromosome]]


@dataclass(frozen=True)
class Schedule:
    """See `GeneticKMeans` for each."""

    population_size: int | None
    n_islands: int | None
    n_elite: int | None
    max_generations: int | None


class Search:
    """Selection and migration happen here; each generation's births are the engine's tasks."""

    def __init__(
        self,
        shards: Shards,
        arena: Arena,
        operators: Operators,
        schedule: Schedule,
        rng: np.random.Generator,
        log: Logbook,
    ) -> None:
        self._shards, self._arena, self._schedule = shards, arena, schedule
        self._rng, self._log, self._deadline = rng, log, log.deadline
        sweep = sweep_work(arena.points, operators.n_clusters)
        most_work = math.inf if log.deadline.is_set else max(DEFAULT_WORK / 2, 60 * sweep)
        self._habitat = Habitat(arena.points, arena.scatter, operators, most_work)
        self._work_per_birth = 100 * sweep + 2e5
        log.work = 0.0

    def finalists(self, incumbent: np.ndarray | None) -> list[np.ndarray]:
        """Evolve, and return the centres of the best few chromosomes, fittest first."""
        heirs = []
        if incumbent is not None:
            ancestor = Chromosome(self._arena.admit(incumbent), math.nan, 0.0)
            heirs = self._bear([(ancestor, ancestor)] * 2, 0)
        islands, has_converged = self._settle(heirs)
        champion, stalled = self._record(islands, None), 0
        while not self._is_over(has_converged, sum(map(len, islands))):
            if has_converged and self._deadline.is_set and self._schedule.max_generations is None:
                islands, has_converged, stalled = self._settle([champion])[0], False, 0
            else:
                islands, children = self._evolve(islands)
                has_improved = any(child.fitness > champion.fitness * (1 + 1e-5) for child in children)
                stalled = 0 if has_improved else stalled + 1
                is_unanimous = len(children) >= 4 and all(are_clones(champion, child) for child in children)
                has_converged = stalled >= _STALL or is_unanimous
            champion = self._record(islands, champion)
        best_few = distinct(ranked([champion, *chain(*islands)]))[:_FINALISTS]
        return [self._arena.restore(individual.genome.centres) for individual in best_few]

    def _settle(self, population: Population) -> tuple[list[Island[Chromosome]], bool]:
        """Found a population, and say whether its founders all agree.

        They come in waves: the first shows what one costs, and so how many the budget allows.
        """
        schedule = self._schedule
        size = schedule.population_size or max(self._shards.workers if self._deadline.is_set else 2, 2)
        size = max(size, schedule.n_islands or 1)
        wave = max(size - len(population), 0)
        while True:
            population = population + self._bear([None] * wave, len(population))
            best = float(ranked(population)[0].genome.cost * self._arena.cost_unit) if population else math.inf
            emit(Progress(f"founding {len(population)}", figures={"best": best}))
            is_unanimous = len(population) >= 4 and len(distinct(ranked(population))) == 1
            size = schedule.population_size or max(self._affordable_population(), schedule.n_islands or 1)
            wave = min(size - len(population), max(len(population), 2))
            is_settled = is_unanimous and self._log.stops_by_itself and self._log.work > _LEAST_WORK
            if wave <= 0 or self._deadline.remaining <= 0 or is_settled:
                break
        count = min(schedule.n_islands or max(len(population) // _ISLAND_SIZE, 1), len(population))
        return [ranked(population[first::count]) for first in range(count)], is_unanimous

    def _affordable_population(self) -> int:
        budget, largest = DEFAULT_WORK, _LARGEST_POPULATION
        if self._deadline.is_set:
            budget = self._deadline.remaining * self._shards.workers * WORK_PER_SECOND / 2
            largest = max(_LARGEST_TIMED_POPULATION, self._shards.workers)
        return 2 * int(min(max(budget * _FOUNDERS_SHARE / self._work_per_birth, 2), largest) / 2)

    def _evolve(self, islands: list[Island[Chromosome]]) -> tuple[list[Island[Chromosome]], Population]:
        """One generation on every island. Also returns the children."""
        children = self._bear([pair for island in islands for pair in select_parents(island, len(island), self._rng)])
        unplaced = iter(children)
        islands = [self._renew(island, list(islice(unplaced, len(island)))) for island in islands]
        return migrate(islands) if len(self._log.entries) % _MIGRATION_INTERVAL == 0 else islands, children

    def _renew(self, island: Island[Chromosome], children: Population) -> Island[Chromosome]:
        is_whole = len(children) == len(island)  # the deadline can cut a generation short
        return survivors(island, children, self._schedule.n_elite if is_whole else None)

    def _bear(self, pairs: list[Any], first_number: int = 1) -> Population:
        seeds = self._rng.integers(2**63, size=len(pairs)).tolist()
        births = [Birth(first_number + i, pair, seeds[i], self._deadline.at) for i, pair in enumerate(pairs)]
        seconds = min(self._work_per_birth / WORK_PER_SECOND, self._deadline.remaining / 6)
        born = [child for child in self._shards.run(bear, births, self._habitat, seconds) if child]
        if born:
            work = sum(child.genome.work for child in born)
            self._log.work += work
            self._work_per_birth = work / len(born)
        return born

    def _is_over(self, has_converged: bool, population: int) -> bool:
        is_spent = self._log.work + population * self._work_per_birth / 2 > DEFAULT_WORK
        would_stop = has_converged or (is_spent and self._schedule.population_size is None)
        return self._log.is_over(would_stop) or self._habitat.operators.n_clusters == 1

    def _record(
        self, islands: list[Island[Chromosome]], champion: Individual[Chromosome] | None
    ) -> Individual[Chromosome]:
        """Add this generation to the history, and return the fittest chromosome so far."""
        population = list(chain(*islands))
        champion = ranked([champion, *population] if champion else population)[0]
        unit = self._arena.cost_unit
        self._log.record(
            "generation",
            partial(self._details, islands, champion.genome),
            best=champion.genome.cost * unit,
            mean=sum(individual.genome.cost for individual in population) / len(population) * unit,
            islands=[island[0].genome.cost * unit for island in islands],
        )
        return champion

    def _details(self, islands: list[Island[Chromosome]], champion: Chromosome) -> dict[str, Any]:
        arena = self._arena

        def genes(chromosome: Chromosome) -> str:
            centres = arena.restore(chromosome.centres[:_SHOWN_GENES])[:, :_SHOWN_GENES]
            return "  ".join(f"({', '.join(f'{value:.3g}' for value in centre)})" for centre in centres)

        genomes = [
            {"island": number, "cost": float(one.genome.cost * arena.cost_unit), "first_centres": genes(one.genome)}
            for number, island in enumerate(islands, 1)
            for one in island
        ]
        sizes = arena.sizes(find_nearest(arena.points.rows, champion.centres), len(champion.centres))
        return {"genomes": sorted(genomes, key=itemgetter("cost")), "sizes": sizes}
