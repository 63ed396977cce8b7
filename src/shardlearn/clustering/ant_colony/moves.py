"""The exact descent on J: move single points, each time measuring both clusters again."""

from typing import NamedTuple

import numpy as np

from shardlearn.clustering.centres.tiles import squared_distance
from shardlearn.jit import Index, inner, kernel, summing
from shardlearn.jit.clock import now

_MOST_SWEEPS = 30


class _Clusters(NamedTuple):
    """The last two of each are scratch for the two clusters of a move that is being tried."""

    means: np.ndarray  # (k + 2, d)
    pulls: np.ndarray  # (k + 2, d) see `Measures`
    mass: np.ndarray
    costs: np.ndarray
    heads: np.ndarray  # (k,) the first member of each, or -1
    following: np.ndarray  # (n,) the next member of a point's cluster, or -1


def move_points(
    X: np.ndarray, weights: np.ndarray, labels: np.ndarray, means: np.ndarray, blur: float, deadline: np.ndarray
) -> float:
    """Improves `labels` in place, starting from their `means`, and returns the work done."""
    count, width = means.shape
    means = np.vstack([means, np.zeros((2, width))])
    mass = np.append(np.bincount(labels, weights, count), [0, 0])
    links = np.full(count, -1, np.int32), np.empty(len(X), np.int32)
    clusters = _Clusters(means, np.zeros_like(means), mass, np.zeros(count + 2), *links)
    return _move_points(X, weights, labels, clusters, float(blur), deadline) * (width / 2 + 8)


@kernel
def _move_points(
    X: np.ndarray, weights: np.ndarray, labels: np.ndarray, clusters: _Clusters, blur: float, deadline: np.ndarray
) -> float:
    """A move is tried only where the first-order estimate, which is hopeful, promises a gain."""
    count, measured, nobody = len(clusters.heads), 0.0, np.int64(-1)
    for i in range(len(X)):
        clusters.following[i], clusters.heads[labels[i]] = clusters.heads[labels[i]], i
    for c in range(count):
        _measure(X, weights, clusters, blur, c, c, nobody, nobody)
    for _ in range(_MOST_SWEEPS):
        has_moved = False
        for i in range(len(X)):
            if i % 64 == 0 and now() > deadline[0]:
                return measured
            own, weight = np.int64(labels[i]), weights[i]
            if weight > clusters.mass[own] * (1 - 1e-9):
                continue
            saving = _estimate(X[i], clusters.means[own], clusters.pulls[own], clusters.mass[own], -weight, blur)
            target, least = nobody, saving
            for c in range(count):
                cost = _estimate(X[i], clusters.means[c], clusters.pulls[c], clusters.mass[c], weight, blur)
                if cost < least and c != own:
                    target, least = np.int64(c), cost
            measured += count
            if target >= 0:
                measured += 2 * len(X) / count
                has_moved |= _move_if_gaining(X, weights, labels, clusters, blur, i, target)
        if not has_moved:
            break
    return measured


@summing
def _estimate(row: np.ndarray, mean: np.ndarray, pull: np.ndarray, mass: float, weight: float, blur: float) -> float:
    """Per unit of weight, what joining adds or, with a negative weight, what leaving saves."""
    squared = leaning = 0.0
    for j in range(len(row)):
        squared += (row[j] - mean[j]) * (row[j] - mean[j])
        leaning += (row[j] - mean[j]) * pull[j]
    kept = mass / (mass + weight) if weight > 0 else 1.0
    return np.sqrt(squared * kept * kept + blur) - leaning / (mass + weight)


@inner
def _move_if_gaining(
    X: np.ndarray, weights: np.ndarray, labels: np.ndarray, clusters: _Clusters, blur: float, i: int, target: Index
) -> bool:
    own, spare, nobody = np.int64(labels[i]), len(clusters.heads), np.int64(-1)
    for slot, cluster, weight in ((spare, own, -weights[i]), (spare + 1, target, weights[i])):
        clusters.mass[slot] = clusters.mass[cluster] + weight
        for j in range(X.shape[1]):
            mean = clusters.means[cluster, j]
            clusters.means[slot, j] = mean + weight / clusters.mass[slot] * (X[i, j] - mean)
    _measure(X, weights, clusters, blur, spare, own, i, nobody)
    _measure(X, weights, clusters, blur, spare + 1, target, nobody, i)
    before = clusters.costs[own] + clusters.costs[target]
    if clusters.costs[spare] + clusters.costs[spare + 1] >= before * (1 - 1e-9):
        return False
    for slot, cluster in ((spare, own), (spare + 1, target)):
        clusters.mass[cluster], clusters.costs[cluster] = clusters.mass[slot], clusters.costs[slot]
        for j in range(X.shape[1]):
            clusters.means[cluster, j], clusters.pulls[cluster, j] = clusters.means[slot, j], clusters.pulls[slot, j]
    member = clusters.heads[own]
    if member == i:
        clusters.heads[own] = clusters.following[i]
    else:
        while clusters.following[member] != i:
            member = clusters.following[member]
        clusters.following[member] = clusters.following[i]
    clusters.following[i], clusters.heads[target], labels[i] = clusters.heads[target], i, target
    return True


@inner
def _measure(
    X: np.ndarray,
    weights: np.ndarray,
    clusters: _Clusters,
    blur: float,
    slot: int,
    cluster: Index,
    without: Index,
    extra: Index,
) -> None:
    """Into `slot`, about its mean: the cost and pull of a cluster's members, less one and with one more."""
    mean, pull, cost = clusters.means[slot], clusters.pulls[slot], 0.0
    for j in range(len(pull)):
        pull[j] = 0
    i = extra if extra >= 0 else np.int64(clusters.heads[cluster])
    while i >= 0:
        distance = np.sqrt(squared_distance(X[i], mean) + blur)
        if i != without and distance > 0:
            cost += weights[i] * distance
            for j in range(len(pull)):
                pull[j] += weights[i] / distance * (X[i, j] - mean[j])
        i = np.int64(clusters.heads[cluster] if i == extra else clusters.following[i])
    clusters.costs[slot] = cost
