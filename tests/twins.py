"""Slow, obvious versions of what the kernels do, and small data to try them on."""

import numpy as np


def squared_distances(X, centres):
    return ((np.asarray(X, float)[:, None] - np.asarray(centres, float)[None]) ** 2).sum(axis=2)


def means(X, labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    return np.array([np.average(X[labels == c], axis=0, weights=weights[labels == c]) for c in np.unique(labels)])


def partition_cost(X, labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    slots = np.unique(labels, return_inverse=True)[1]
    return float(weights @ ((X - means(X, labels, weights)[slots]) ** 2).sum(axis=1))


def best_cost_on_a_line(values, k):
    """The exact optimum: clusters on a line are intervals."""
    values = np.sort(values)
    n = len(values)
    interval = {(i, j): values[i:j].var() * (j - i) for i in range(n) for j in range(i + 1, n + 1)}
    best = {0: 0.0}
    for _ in range(k):
        best = {j: min(best[i] + interval[i, j] for i in best if i < j) for j in range(min(best) + 1, n + 1)}
    return best[n]


def blobs(rows, features, clusters, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % clusters
    return rng.uniform(-30, 30, (clusters, features))[labels] + rng.normal(size=(rows, features)), labels
