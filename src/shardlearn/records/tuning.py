"""The genetic algorithm that tunes the similarity. Each new genome is a task for the engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shardlearn.clustering.centres.effort import Logbook
from shardlearn.engine.shards import Shards
from shardlearn.evolution import Individual, Island, distinct, ranked, select_parents, survivors
from shardlearn.records.genes import Alleles, Genome, cross, mutate, redrawn
from shardlearn.records.trial import Trial, judge

_FINALISTS = 4
_SECONDS_A_GENOME = 0.02
_RETRIES = 5


@dataclass(frozen=True)
class Breeding:
    """See `RecordClustering` for each."""

    population_size: int
    n_elite: int | None
    min_fitness: float
    target_fitness: float | None


class Tuner:
    def __init__(
        self,
        shards: Shards,
        trial: Trial,
        alleles: Alleles,
        breeding: Breeding,
        rng: np.random.Generator,
    ) -> None:
        self._shards, self._trial, self._alleles, self._breeding, self._rng = shards, trial, alleles, breeding, rng
        self._judged: dict[tuple[Any, ...], Individual[Genome]] = {}
        self._sizes: dict[tuple[Any, ...], list[int]] = {}

    def finalists(self, default: Genome, log: Logbook) -> list[Genome]:
        """The fittest few of all generations."""
        population = self._individuals(self._founders(default))
        while not self._record(population, log):
            living = [one for one in population if one.fitness >= self._breeding.min_fitness] or population
            pairs = select_parents(living, len(population), self._rng)
            children = mutate([cross(*pair, self._rng) for pair in pairs], self._alleles, self._rng)
            children = children if self._breeding.n_elite is not None else list(map(self._novel, children))
            population = survivors(population, self._individuals(children), self._breeding.n_elite)
        count = _FINALISTS if log.deadline.remaining > 0 else 1
        return [one.genome for one in distinct(self._everyone)[:count] if one.genome.total]

    def _founders(self, default: Genome) -> list[Genome]:
        """At random, as published; but where parents can survive, from the default outwards."""
        size = self._breeding.population_size
        if self._breeding.n_elite == 0:
            return [redrawn(default, self._alleles, 1, self._rng) for _ in range(size)]
        return [
            default,
            *(redrawn(default, self._alleles, share, self._rng) for share in np.geomspace(0.1, 1, size - 1)),
        ]

    def _novel(self, child: Genome) -> Genome:
        """Where parents survive, a child that has been judged already would teach nothing."""
        for _ in range(_RETRIES):
            if child.effect in self._judged:
                child = redrawn(child, self._alleles, 0, self._rng)
        return child

    def _individuals(self, genomes: list[Genome]) -> Island[Genome]:
        new = list({genome.effect: genome for genome in genomes if genome.effect not in self._judged}.values())
        verdicts = self._shards.run(judge, new, self._trial, _SECONDS_A_GENOME) if new else []
        for genome, (fitness, sizes) in zip(new, verdicts, strict=True):
            self._judged[genome.effect], self._sizes[genome.effect] = Individual(genome, fitness), sizes
        return ranked([Individual(genome, self._judged[genome.effect].fitness) for genome in genomes])

    @property
    def _everyone(self) -> Island[Genome]:
        return ranked(list(self._judged.values()))

    def _record(self, population: Island[Genome], log: Logbook) -> bool:
        """Returns whether the search is over."""
        best, target = self._everyone[0], self._breeding.target_fitness

        def details() -> dict[str, Any]:
            genomes = [
                {"fitness": one.fitness} | {n: getattr(one.genome, n) for n in self._alleles} for one in population
            ]
            return {"genomes": genomes, "sizes": self._sizes[best.genome.effect]}

        log.record("generation", details, best=best.fitness, mean=float(np.mean([one.fitness for one in population])))
        return log.is_over(would_stop=False) or (target is not None and best.fitness >= target)
