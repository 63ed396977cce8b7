"""One birth: the task that an engine runs. Crossover, mutation, the k-means step and the fitness."""

import time
from dataclasses import dataclass

import numpy as np

from shardlearn.clustering.centres.breathing import Plan, breathe, ward_start
from shardlearn.clustering.centres.effort import WORK_OF_A_CALL, sweep_work
from shardlearn.clustering.centres.nearest import find_nearest, squared_distance_matrix
from shardlearn.clustering.centres.sums import squared_errors, tally
from shardlearn.clustering.centres.tiles import WeightedPoints
from shardlearn.clustering.genetic.crossover import CROSSOVERS
from shardlearn.evolution import Individual

_MOST_SWEEPS = 10_000


@dataclass(frozen=True)
class Operators:
    """See `GeneticKMeans` for each."""

    n_clusters: int
    init: str
    crossover: str
    crossover_rate: float
    mutation: str
    mutation_rate: float
    local_search: str
    fitness: str


@dataclass(frozen=True)
class Habitat:
    """What all births share."""

    points: WeightedPoints
    scatter: float
    operators: Operators
    most_work: float  # for the mutation of one chromosome

    @property
    def weights(self) -> np.ndarray:
        return self.points.weights[: len(self.points.rows)].astype(np.float64)


@dataclass(frozen=True)
class Chromosome:
    centres: np.ndarray
    cost: float  # the sum of squares
    work: float  # that went into it


@dataclass(frozen=True)
class Birth:
    number: int  # number 0 takes place even after the deadline, so that there is an answer
    parents: tuple[Chromosome, Chromosome] | None  # a founder has none
    seed: int
    deadline: np.ndarray


def bear(habitat: Habitat, birth: Birth) -> Individual[Chromosome] | None:
    if time.time() > birth.deadline[0] and birth.number > 0:
        return None
    rng = np.random.default_rng(birth.seed)
    operators, k = habitat.operators, int(habitat.operators.n_clusters)
    if birth.parents is None:
        centres, work = found(habitat, birth, rng)
    else:
        centres, work = cross(operators, *birth.parents, rng), 0.0
        if operators.mutation == "redraw":
            centres = redraw(habitat, centres, rng)

    breathes, descends = operators.mutation == "breathing", operators.local_search == "hartigan"
    cost = np.nan
    if breathes or descends or len(centres) != k:
        patience = (10 + k // 8 if birth.parents else 10 + k // 3) if breathes else 0
        plan = Plan(k, _MOST_SWEEPS if descends or breathes else 0, patience, habitat.most_work)
        centres, cost, breathing_work = breathe(habitat.points, centres, plan, birth.deadline, rng)
        work += breathing_work
    if not descends:
        centres = k_means_step(habitat, centres)
    work += 3 * sweep_work(habitat.points, k) + WORK_OF_A_CALL

    if descends and operators.fitness == "inertia":
        return Individual(Chromosome(centres, cost + habitat.scatter, work), 1 / (cost + habitat.scatter or 1e-300))
    squared = squared_errors(habitat.points.rows, centres, find_nearest(habitat.points.rows, centres))
    cost = float(habitat.weights @ squared) + habitat.scatter
    fitness = separation(habitat, centres, squared) if operators.fitness == "separation" else 1 / (cost or 1e-300)
    return Individual(Chromosome(centres, cost, work), fitness)


def found(habitat: Habitat, birth: Birth, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """A founder's centres and the work of finding them: 2k seeds merged to k, or k random rows."""
    points, k = habitat.points, int(habitat.operators.n_clusters)
    # Ward's start is the better one, but on some data it nearly always leads to the same second-best optimum.
    is_for_variety = habitat.operators.init == "mixed" and birth.number > 1 and birth.number % 2 == 1
    if habitat.operators.init == "random" or is_for_variety:
        return _random_rows(habitat, k, rng), 0.0
    return ward_start(points, k, birth.deadline, rng)


def cross(operators: Operators, mother: Chromosome, father: Chromosome, rng: np.random.Generator) -> np.ndarray:
    if mother is father or rng.random() >= operators.crossover_rate:
        return mother.centres
    return CROSSOVERS[operators.crossover](mother.centres, father.centres, rng)


def redraw(habitat: Habitat, centres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The paper's mutation: each centre, with a small chance, jumps to a random row."""
    jumps = rng.random(len(centres)) < habitat.operators.mutation_rate
    if jumps.any():
        centres = centres.copy()
        centres[jumps] = _random_rows(habitat, int(jumps.sum()), rng)
    return centres


def k_means_step(habitat: Habitat, centres: np.ndarray) -> np.ndarray:
    rows = habitat.points.rows
    return centres + tally(rows, habitat.weights, centres, find_nearest(rows, centres)).shifts


def separation(habitat: Habitat, centres: np.ndarray, squared: np.ndarray) -> float:
    """The paper's fitness: the largest distance between centres over the sum of distances to them."""
    widest = np.sqrt(squared_distance_matrix(centres, centres).max())
    return float(widest / (habitat.weights @ np.sqrt(squared) or 1e-300))


def _random_rows(habitat: Habitat, count: int, rng: np.random.Generator) -> np.ndarray:
    rows, chances = habitat.points.rows, habitat.weights / habitat.weights.sum()
    return rows[rng.choice(len(rows), count, replace=count > len(rows), p=chances)].astype(np.float64)
