"""The pheromone, kept as the deposits that made it: no matrix of objects by clusters is ever held."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shardlearn.jit import inlined
from shardlearn.jit.random import keyed_uniform, scramble

_START = 0.1  # the most that a pair starts with, where the first elite ant lays about one
_FORGOTTEN = 1e-3  # of the largest deposit


class Marks(NamedTuple):
    """tau(i, j) = start * u(key_i, j) + the sum of `amounts[h]` over the h with `labels[h, i] == j`."""

    labels: np.ndarray  # (deposits, objects) int32
    amounts: np.ndarray
    start: float
    seed: np.uint64


@dataclass(frozen=True)
class Pheromone:
    """Each trail is an elite ant's labels or, where rows choose for themselves, its centres."""

    seed: int
    start: float = _START
    trails: tuple[np.ndarray, ...] = ()
    amounts: tuple[float, ...] = ()
    unit: float = 0.0  # the first cost seen: dividing by it frees the deposit 1 / J from the data's unit

    def deposit(self, trail: np.ndarray, cost: float) -> "Pheromone":
        unit = self.unit or cost
        amount = unit / cost if cost > 0 else 1.0
        return replace(self, trails=(*self.trails, trail), amounts=(*self.amounts, amount), unit=unit)

    def evaporate(self, rate: float, memory: int) -> "Pheromone":
        """At most `memory` trails are kept."""
        kept = [h for h, amount in enumerate(self.amounts) if amount >= _FORGOTTEN * max(self.amounts)][-memory:]
        trails, amounts = tuple(self.trails[h] for h in kept), tuple(self.amounts[h] * (1 - rate) for h in kept)
        return replace(self, start=self.start * (1 - rate), trails=trails, amounts=amounts)

    def marks(self, labels: list[np.ndarray], objects: int) -> Marks:
        """From each trail's labels of some objects."""
        stacked = np.array(labels, np.int32).reshape(len(labels), objects)
        return Marks(stacked, np.array(self.amounts, np.float64), float(self.start), np.uint64(self.seed))


@inlined
def smell(marks: Marks, i: int, key: np.uint64, tau: np.ndarray) -> None:
    """Overwrites `tau` with the pheromone between object i and each cluster."""
    own = scramble(marks.seed + key)
    for j in range(len(tau)):
        tau[j] = marks.start * keyed_uniform(own, np.uint64(j))
    for h in range(len(marks.amounts)):
        tau[marks.labels[h, i]] += marks.amounts[h]
