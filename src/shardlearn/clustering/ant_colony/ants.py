"""An ant's choices: cluster j scores tau^alpha * eta^beta, where eta is one over the distance to its centre."""

from typing import NamedTuple

import numpy as np

from shardlearn.clustering.ant_colony.pheromone import Marks, smell
from shardlearn.clustering.centres.tiles import squared_distance
from shardlearn.jit import inlined, kernel, read_only
from shardlearn.jit.clock import now


class Instinct(NamedTuple):
    alpha: float
    beta: float
    exploitation: float  # the chance of taking the best cluster, and not drawing one


def tour(
    X: np.ndarray,
    weights: np.ndarray,
    clusters: int,
    marks: Marks,
    instinct: Instinct,
    deadline: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """One ant's labels, or None if time ran out. Its centres start at random objects and follow its choices."""
    centres = X[rng.choice(len(X), clusters, replace=False)].astype(np.float64)
    order, chances = rng.permutation(len(X)), rng.random((len(X), 2))
    labels, scratch = np.empty(len(X), np.int32), np.zeros((3, clusters))
    return labels if _tour(X, weights, centres, order, chances, marks, instinct, deadline, scratch, labels) else None


def choices(squared: np.ndarray, keys: np.ndarray, chances: np.ndarray, marks: Marks, instinct: Instinct) -> np.ndarray:
    """Each row's cluster, from its squared distances to centres that stand still."""
    labels = np.empty(len(squared), np.int32)
    _choices(squared, read_only(keys), chances, marks, instinct, np.empty(squared.shape[1]), labels)
    return labels


@kernel
def _tour(
    X: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    order: np.ndarray,
    chances: np.ndarray,
    marks: Marks,
    instinct: Instinct,
    deadline: np.ndarray,
    scratch: np.ndarray,
    labels: np.ndarray,
) -> bool:
    """Overwrites `labels`, and keeps each of `centres` at the mean of the objects that it has got so far."""
    mass, squared, tau = scratch[0], scratch[1], scratch[2]
    for step in range(len(order)):
        if step % 256 == 255 and now() > deadline[0]:
            return False
        i = order[step]
        for j in range(len(centres)):
            squared[j] = squared_distance(X[i], centres[j])
        smell(marks, i, np.uint64(i), tau)
        chosen = labels[i] = select_cluster(squared, tau, instinct, chances[step])
        mass[chosen] += weights[i]
        for feature in range(X.shape[1]):
            centres[chosen, feature] += weights[i] / mass[chosen] * (X[i, feature] - centres[chosen, feature])
    return True


@kernel
def _choices(
    squared: np.ndarray,
    keys: np.ndarray,
    chances: np.ndarray,
    marks: Marks,
    instinct: Instinct,
    tau: np.ndarray,
    labels: np.ndarray,
) -> None:
    for i in range(len(labels)):
        smell(marks, i, keys[i], tau)
        labels[i] = select_cluster(squared[i], tau, instinct, chances[i])


@inlined
def select_cluster(squared: np.ndarray, scores: np.ndarray, instinct: Instinct, chances: np.ndarray) -> int:
    """`scores` comes in as the pheromone. Distances are taken relative to the least, so that none divides by zero."""
    nearest = 0
    for j in range(len(squared)):
        nearest = j if squared[j] < squared[nearest] else nearest
    least, best, total = squared[nearest], nearest, 0.0
    for j in range(len(squared)):
        closeness = least / squared[j] if squared[j] > least else 1.0
        scores[j] = _power(scores[j], instinct.alpha) * _power(closeness, instinct.beta / 2)
        total += scores[j]
    if chances[0] < instinct.exploitation:
        for j in range(len(squared)):
            best = j if scores[j] > scores[best] else best
        return best
    left = chances[1] * total
    for j in range(len(squared)):
        left -= scores[j]
        if left < 0:
            return j
    return nearest


@inlined
def _power(base: float, exponent: float) -> float:
    return base if exponent == 1 else base**exponent
