"""Crossovers: a child's centres from those of two parents."""

import numpy as np

from shardlearn.clustering.centres.nearest import squared_distance_matrix


def one_point(mother: np.ndarray, father: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The paper's: each centre is paired with the nearest unused one, and the tail after one cut is swapped."""
    distances = squared_distance_matrix(mother, father)
    partners = np.empty(len(mother), np.intp)
    for centre, row in enumerate(distances):
        partners[centre] = row.argmin()
        distances[:, partners[centre]] = np.inf
    cut = rng.integers(1, max(len(mother), 2))
    return np.concatenate([mother[:cut], father[partners[cut:]]])


def uniform(mother: np.ndarray, father: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """HG-means' (Gribel and Vidal): the cheapest matching, and a coin for each pair."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and most fits never need it

    partners = linear_sum_assignment(np.sqrt(squared_distance_matrix(mother, father)))[1]
    return np.where(rng.random((len(mother), 1)) < 0.5, mother, father[partners])


def regional(mother: np.ndarray, father: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The father's centres within a random ball, and the mother's outside it. There may not be k of them."""
    pivot = father[rng.integers(len(father))]
    from_mother, from_father = (((parent - pivot) ** 2).sum(axis=1) for parent in (mother, father))
    radius = np.sort(from_father)[rng.integers(len(father) // 2 + 1)]
    return np.concatenate([mother[from_mother > radius], father[from_father <= radius]])


CROSSOVERS = {"regional": regional, "uniform": uniform, "one_point": one_point}
