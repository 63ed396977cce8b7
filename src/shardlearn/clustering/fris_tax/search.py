"""Pillars for a hearing: a table of losses from witnesses, who judge, to candidates, who may become pillars."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shardlearn.clustering.fris_tax.ledger import Ledger, best_addition, best_swap, open_ledger, place
from shardlearn.clustering.fris_tax.rivals import rival_similarity

_MOST_SWAPS = 20  # for each pillar


@dataclass(frozen=True)
class Hearing:
    losses: np.ndarray  # (witnesses, candidates); the candidates are the first witnesses
    weights: np.ndarray  # of the witnesses; they add up to one


class Finding(NamedTuple):
    pillars: np.ndarray  # candidates
    labels: np.ndarray  # of the witnesses
    loss: float
    quality: float  # the mean F


def add_pillars(hearing: Hearing, counts: Sequence[int], swaps: bool, first: Sequence[int] = ()) -> Iterator[Finding]:
    """One by one, after the `first`; with what was found at each of the rising `counts`."""
    ledger = open_ledger(hearing.losses, hearing.weights, counts[-1])
    for count in range(1, counts[-1] + 1):
        place(ledger, count, count - 1, first[count - 1] if count <= len(first) else best_addition(ledger, count - 1))
        if not swaps:
            reelect(ledger, count)
        if count in counts:
            if swaps:
                swap(ledger, count)
            yield _finding(ledger, count)


def swap(ledger: Ledger, count: int) -> None:
    """Exchange pillars for other candidates while that raises the mean F*."""
    for _ in range(_MOST_SWAPS * count):
        slot, candidate = best_swap(ledger, count)
        if slot < 0:
            return
        place(ledger, count, slot, candidate)


def reelect(ledger: Ledger, count: int) -> None:
    """Make each cluster's pillar the member that maximises the cluster's F, with the virtual rival as a rival too."""
    labels, rivals = ledger.nearest[:, 0].copy(), np.minimum(_distances(ledger.least[:, 1]), 1)
    for slot in range(count):
        members = np.flatnonzero(labels == slot)
        if len(standing := members[members < len(ledger.gains)]):
            distances = _distances(ledger.losses[np.ix_(members, standing)])
            support = ledger.weights[members] @ rival_similarity(distances, rivals[members, None])
            place(ledger, count, slot, standing[support.argmax()])


def _finding(ledger: Ledger, count: int) -> Finding:
    pillars, values = ledger.pillars[:count].copy(), rival_similarity(*_distances(ledger.least).T)
    values[pillars] = 0  # a pillar's F of 1 for itself would favour ever more pillars
    labels = np.maximum(ledger.nearest[:, 0], 0)
    return Finding(pillars, labels, float(ledger.weights @ ledger.least[:, 0]), float(ledger.weights @ values))


def _distances(losses: np.ndarray) -> np.ndarray:
    """In units of r*."""
    return losses / np.maximum(1 - losses, 1e-7)
