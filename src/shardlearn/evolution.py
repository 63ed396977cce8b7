"""Selection, elitism and migration, for any genome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

Genome = TypeVar("Genome")


@dataclass(frozen=True)
class Individual(Generic[Genome]):
    genome: Genome
    fitness: float  # zero or above; more is better


Island = list[Individual[Genome]]
"""A sub-population, fittest first."""


def ranked(individuals: Sequence[Individual[Genome]]) -> Island[Genome]:
    return sorted(individuals, key=lambda individual: -individual.fitness)


def select_parents(island: Island[Genome], pairs: int, rng: np.random.Generator) -> list[tuple[Genome, Genome]]:
    """Roulette: each parent is drawn in proportion to its fitness, the second from those that are left."""
    fitness = np.array([individual.fitness for individual in island]) + np.finfo(float).tiny
    # The first two to finish a race of exponential times are two spins without replacement.
    finish = np.log(rng.exponential(size=(pairs, len(island)))) - np.log(fitness)
    return [(island[pair[0]].genome, island[pair[-1]].genome) for pair in finish.argsort(axis=1)[:, :2]]


def survivors(parents: Island[Genome], children: Sequence[Individual[Genome]], elite: int | None) -> Island[Genome]:
    """The next generation: the `elite` best parents take the places of the worst children.

    With `elite=None` all parents compete with the children, and clones rank last so as to keep variety.
    """
    if elite is not None:
        return ranked(parents[:elite] + ranked(children)[: max(len(parents) - elite, 0)])
    everyone = ranked([*parents, *children])
    originals = distinct(everyone)
    clones = [individual for individual in everyone if not any(individual is kept for kept in originals)]
    return ranked((originals + clones)[: len(parents)])


def migrate(islands: list[Island[Genome]]) -> list[Island[Genome]]:
    """Each island's best replaces the worst of its neighbour in a ring."""
    if len(islands) == 1:
        return islands
    return [ranked([*island[:-1], islands[i - 1][0]]) for i, island in enumerate(islands)]


def distinct(individuals: Island[Genome]) -> Island[Genome]:
    """Ranked individuals, less those as fit as the one before to within rounding."""
    kept = individuals[:1]
    for individual in individuals[1:]:
        if not are_clones(individual, kept[-1]):
            kept.append(individual)
    return kept


def are_clones(one: Individual[Genome], other: Individual[Genome]) -> bool:
    return abs(one.fitness - other.fitness) <= 1e-6 * one.fitness
