import numpy as np
import pytest

from shardlearn.evolution import Individual, migrate, ranked, select_parents, survivors


def island(*fitnesses):
    return ranked([Individual(fitness, fitness) for fitness in fitnesses])


def genomes(individuals):
    return [individual.genome for individual in individuals]


def test_roulette_draws_in_proportion_to_fitness():
    pairs = select_parents(island(6, 3, 1), 5000, np.random.default_rng(0))
    firsts = np.array([first for first, _ in pairs])
    assert [np.mean(firsts == fitness) for fitness in (6, 3, 1)] == pytest.approx([0.6, 0.3, 0.1], abs=0.02)
    assert all(first != second for first, second in pairs)


def test_the_elite_replace_the_worst_children():
    assert genomes(survivors(island(9, 8, 7), island(3, 2, 1), elite=1)) == [9, 3, 2]


def test_clones_give_way_when_all_compete():
    assert genomes(survivors(island(9, 8, 1), island(9, 9, 2), elite=None)) == [9, 8, 2]


def test_each_best_replaces_its_neighbours_worst():
    moved = migrate([island(9, 1), island(8, 2), island(7, 3)])
    assert [genomes(one) for one in moved] == [[9, 7], [9, 8], [8, 7]]
