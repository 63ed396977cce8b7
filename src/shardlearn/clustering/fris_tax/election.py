"""Re-election among all rows: witnesses nominate typical members of their cluster, and a larger sample votes."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from shardlearn.clustering.centres.nearest import grouped
from shardlearn.clustering.fris_tax.rivals import Pillars, least_of_rows, rival_similarity, tabulate
from shardlearn.engine.block import Block, concatenate
from shardlearn.engine.shards import Shards
from shardlearn.engine.threads import Threads
from shardlearn.jit import kernel

_JURY = 96  # voters of a cluster
_MOST_NOMINEES = 24
_NOMINATED_SHARE = 0.2  # of a cluster, so that only its more typical rows can be elected
_BALLOT_CELLS = 2**25
_ROUNDS = 3


@dataclass(frozen=True)
class _Nominees:
    rows: Block
    clusters: np.ndarray
    support: np.ndarray


def elect(shards: Shards, pillars: Pillars, voters: Block, threads: Threads) -> Pillars:
    """In one pass."""
    order, distances = pillars.nearest(voters)
    members = _members(order[:, 0], len(pillars.rows))
    juries = [(voters.take(own[:_JURY]), distances[own[:_JURY], 1]) for own in members]
    rows = np.array(list(map(len, members))) * max(shards.census.rows / len(voters), 1)
    most = np.clip(_BALLOT_CELLS // (len(voters) * len(members)), 1, _MOST_NOMINEES)
    seats = np.clip(rows * _NOMINATED_SHARE, 1, most).astype(int)
    nominees = shards.aggregate(partial(_nominate, pillars, juries, seats), partial(_shortlist, seats))
    if len(members) == 1:
        return replace(pillars, rows=nominees.rows.take(slice(1)))

    clusters = np.append(np.arange(len(members)), nominees.clusters)
    places, bounds = grouped(clusters, len(members))
    standing = concatenate([pillars.rows, nominees.rows]).take(places)
    ballots = tabulate(pillars.geometry, voters, standing, pillars.virtual_rival, threads)
    return replace(pillars, rows=standing.take(_vote(ballots, voters.weights, bounds)))


def _nominate(pillars: Pillars, juries: list[tuple[Block, np.ndarray]], seats: np.ndarray, block: Block) -> _Nominees:
    clusters, support = pillars.labels(block), np.full(len(block), -np.inf)
    for (jury, rivals), members in zip(juries, _members(clusters, len(juries)), strict=True):
        if len(members) and len(jury):
            distances = pillars.geometry.distances(jury, block.take(members))
            support[members] = jury.weights @ rival_similarity(distances, rivals[:, None].astype(distances.dtype))
    return _shortlist(seats, _Nominees(block, clusters, np.where(block.weights > 0, support, -np.inf)))


def _shortlist(seats: np.ndarray, *parts: _Nominees) -> _Nominees:
    """Each cluster's best supported."""
    rows = concatenate([part.rows for part in parts])
    clusters, support = np.concatenate([p.clusters for p in parts]), np.concatenate([p.support for p in parts])
    best = [
        members[np.lexsort((rows.keys[members], -support[members]))[:count]]
        for count, members in zip(seats, _members(clusters, len(seats)), strict=True)
    ]
    kept = np.concatenate(best)
    kept = kept[support[kept] > -np.inf]
    return _Nominees(rows.take(kept), clusters[kept], support[kept])


def _vote(ballots: np.ndarray, weights: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Cluster by cluster, elect whoever gives the highest mean F. Its slate of columns begins with its pillar."""
    elected = bounds[:-1].copy()
    order, least = least_of_rows(ballots[:, elected], 3)
    for _ in range(_ROUNDS):
        before = elected.copy()
        for cluster, (start, end) in enumerate(pairwise(bounds)):
            votes = np.zeros(end - start)
            _count_votes(ballots, weights, order, least, cluster, start, votes)
            if votes.max() > votes[elected[cluster] - start]:
                elected[cluster] = start + votes.argmax()
                moved = np.flatnonzero((order == cluster).any(axis=1) | (ballots[:, elected[cluster]] < least[:, 2]))
                order[moved], least[moved] = least_of_rows(ballots[np.ix_(moved, elected)], 3)
        if (elected == before).all():
            break
    return elected


@kernel
def _count_votes(
    ballots: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    least: np.ndarray,
    cluster: int,
    start: int,
    votes: np.ndarray,
) -> None:
    """Adds the weighted F that each of the slate would give, as the cluster's pillar beside the others."""
    for i in range(len(ballots)):
        nearest = least[i, 1] if order[i, 0] == cluster else least[i, 0]
        rival = least[i, 2] if order[i, 0] == cluster or order[i, 1] == cluster else least[i, 1]
        slate = ballots[i, start : start + len(votes)]
        for c in range(len(votes)):
            other = slate[c] if slate[c] < rival else rival
            votes[c] += weights[i] * (abs(other - nearest) / (other + nearest + np.float32(1e-30)))


def _members(labels: np.ndarray, count: int) -> list[np.ndarray]:
    order, bounds = grouped(labels, count)
    return np.split(order, bounds[1:-1])
