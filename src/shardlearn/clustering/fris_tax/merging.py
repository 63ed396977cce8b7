"""Clusters joined into classes of any shape."""

from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from shardlearn.clustering.fris_tax.rivals import Pillars, least_of_rows, nearest_others, rival_similarity
from shardlearn.engine.block import Block

_NEIGHBOURS = 10
_ZONE = 0.3  # rows of a higher F are too sure of their cluster to be at its border


def merge_by_density(pillars: Pillars, witnesses: Block, tolerance: float) -> np.ndarray:
    """Join two classes if the rows at their densest crossing are nearly as close as those inside the sparser one.

    Spacing is the distance to the tenth neighbour, which no stray row can set. Crossings are taken from the
    densest, and a class has the spacing of its densest cluster, so a cluster of noise joins one class and bridges none.
    """
    clusters, labels = len(pillars.rows), pillars.nearest(witnesses)[0][:, 0]
    count = min(_NEIGHBOURS, max(len(witnesses) // 12, 2), len(witnesses) - 1)
    neighbours, distances = nearest_others(pillars.geometry, witnesses, witnesses, count + 1)
    spacing = distances[:, -1]
    inside = [np.median(own) if len(own := spacing[labels == c]) else np.inf for c in range(clusters)]
    rows, columns = np.nonzero(labels[:, None] != labels[neighbours])
    others = neighbours[rows, columns]
    crossings = np.maximum(spacing[rows], spacing[others])
    classes = DisjointSet(range(clusters))
    for crossing in np.argsort(crossings, kind="stable"):
        one, other = classes[labels[rows[crossing]]], classes[labels[others[crossing]]]
        if one != other and crossings[crossing] <= tolerance * max(inside[one], inside[other]):
            classes.merge(one, other)
            inside[one] = inside[other] = min(inside[one], inside[other])
    return _numbered(classes)


def merge_by_closest_pair(pillars: Pillars, witnesses: Block, tolerance: float) -> np.ndarray:
    """As published: by the closest pair across the zone of two clusters, and each one's nearest in its own."""
    order, distances = pillars.nearest(witnesses)
    apart, between = pillars.distances(pillars.rows), pillars.geometry.distances
    is_in_zone = (rival_similarity(*distances.T) < _ZONE) & (distances[:, 0] < apart[order[:, 0], order[:, 1]])

    def zone(own: int, rival: int) -> Block:
        return witnesses.take(np.flatnonzero(is_in_zone & (order[:, 0] == own) & (order[:, 1] == rival)))

    def spacing(row: Block, cluster: int) -> float:
        return least_of_rows(between(row, witnesses.take(np.flatnonzero(order[:, 0] == cluster))), 2)[1][0, 1]

    classes, rivalries = DisjointSet(range(len(apart))), set(map(tuple, order[is_in_zone].tolist()))
    for i, j in combinations(range(len(apart)), 2):
        if {(i, j), (j, i)} <= rivalries:
            gaps = between(ours := zone(i, j), theirs := zone(j, i))
            a, b = divmod(int(gaps.argmin()), len(theirs))
            near, far = sorted([spacing(ours.take(slice(a, a + 1)), i), spacing(theirs.take(slice(b, b + 1)), j)])
            if far < tolerance * near and gaps[a, b] < tolerance * (near + far) / 2:
                classes.merge(i, j)
    return _numbered(classes)


MERGE_RULES = {"density": merge_by_density, "closest_pair": merge_by_closest_pair}


def _numbered(classes: DisjointSet) -> np.ndarray:
    return np.unique([min(classes.subset(cluster)) for cluster in classes], return_inverse=True)[1].astype(np.int32)
