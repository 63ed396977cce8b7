"""What adding or swapping in each candidate would do to the mean F*, kept up to date as the pillars change.

With the virtual rival at r*, F* = 1 - 2 r / (r + r*). So a witness has the *loss* r / (r + r*), below 1, to each
candidate, and the pillars with the least total loss have the highest mean F*. A change of pillar touches only the
witnesses whose two nearest it changes, as in the fast swaps of Resende and Werneck.
"""

from typing import NamedTuple

import numpy as np

from shardlearn.jit import Index, inlined, inner, kernel

_NONE = -1
_LEAST_GAIN = 1e-7  # of the total loss


class Ledger(NamedTuple):
    losses: np.ndarray  # (witnesses, candidates) float32
    weights: np.ndarray  # (witnesses,)
    pillars: np.ndarray  # (most pillars,) candidates
    nearest: np.ndarray  # (witnesses, 2) places among the pillars
    least: np.ndarray  # (witnesses, 2) the losses to those
    gains: np.ndarray  # (candidates,) the loss saved by adding it
    costs: np.ndarray  # (most pillars, candidates) the loss added by then removing that pillar


def open_ledger(losses: np.ndarray, weights: np.ndarray, most_pillars: int) -> Ledger:
    """With no pillar yet."""
    witnesses, candidates = losses.shape
    nearest, least = np.full((witnesses, 2), _NONE), np.ones((witnesses, 2), np.float32)
    pillars, costs = np.full(most_pillars, _NONE), np.zeros((most_pillars, candidates))
    ledger = Ledger(losses, weights, pillars, nearest, least, np.zeros(candidates), costs)
    _open(ledger)
    return ledger


@kernel
def into_losses(table: np.ndarray, virtual_rival: float) -> None:
    """Overwrites distances."""
    for i in range(len(table)):
        for c in range(table.shape[1]):
            table[i, c] = np.float32(1) / (np.float32(1) + np.float32(virtual_rival) / table[i, c])


@kernel
def place(ledger: Ledger, count: Index, slot: Index, candidate: Index) -> None:
    """Make a candidate the pillar at `slot`, of `count` pillars in all."""
    losses, nearest, least = ledger.losses, ledger.nearest, ledger.least
    ledger.pillars[slot] = candidate
    for i in range(len(losses)):
        is_bereft = nearest[i, 0] == slot or nearest[i, 1] == slot
        if is_bereft or losses[i, candidate] < least[i, 1]:
            was_nearest, first, second = nearest[i, 0], least[i, 0], least[i, 1]
            if is_bereft:
                nearest[i, 0] = nearest[i, 1] = _NONE
                least[i, 0] = least[i, 1] = 1
            for other in range(0 if is_bereft else slot, count if is_bereft else slot + 1):
                loss = losses[i, ledger.pillars[other]]
                if loss < least[i, 0]:
                    nearest[i, 1], least[i, 1] = nearest[i, 0], least[i, 0]
                    nearest[i, 0], least[i, 0] = other, loss
                elif loss < least[i, 1]:
                    nearest[i, 1], least[i, 1] = other, loss
            _rebook(ledger, i, was_nearest, first, second)


@kernel
def best_addition(ledger: Ledger, count: Index) -> int:
    """The candidate that raises the mean F* most, and is not one of the `count` pillars."""
    best, most = 0, -np.inf
    for c in range(len(ledger.gains)):
        if ledger.gains[c] > most and not _is_pillar(ledger, count, c):
            best, most = c, ledger.gains[c]
    return best


@kernel
def best_swap(ledger: Ledger, count: Index) -> tuple[int, int]:
    """The slot and the candidate of the swap that raises the mean F* most. The slot is -1 if none does."""
    total = 0.0
    for i in range(len(ledger.weights)):
        total += ledger.weights[i] * ledger.least[i, 0]
    best_slot, best, most = _NONE, 0, _LEAST_GAIN * total + 1e-13
    for slot in range(count):
        costs, has_better = ledger.costs[slot], False
        for c in range(len(costs)):  # unlike the loop below, this vectorises
            has_better |= ledger.gains[c] - costs[c] > most
        for c in range(len(costs) if has_better else 0):
            if ledger.gains[c] - costs[c] > most:
                best_slot, best, most = slot, c, ledger.gains[c] - costs[c]
    return best_slot, best


@kernel
def _open(ledger: Ledger) -> None:
    for i in range(len(ledger.losses)):
        losses, weight = ledger.losses[i], ledger.weights[i]
        for c in range(len(losses)):
            ledger.gains[c] += weight * (1.0 - losses[c])


@inner
def _rebook(ledger: Ledger, i: int, was_nearest: int, was_first: float, was_second: float) -> None:
    """Replace the entries of witness i. In float64 a difference of float32s is exact, so the sums do not drift."""
    losses, weight, first, second = ledger.losses[i], ledger.weights[i], ledger.least[i, 0], ledger.least[i, 1]
    if first != was_first:
        gains, shift = ledger.gains, np.float64(first) - was_first
        for c in range(len(losses)):
            gains[c] += weight * (shift - _clip(losses[c], 0, first) + _clip(losses[c], 0, was_first))
    if was_nearest != _NONE:
        _book_cost(ledger.costs[was_nearest], losses, -weight, was_first, was_second)
    if ledger.nearest[i, 0] != _NONE:
        _book_cost(ledger.costs[ledger.nearest[i, 0]], losses, weight, first, second)


@inlined
def _book_cost(costs: np.ndarray, losses: np.ndarray, weight: float, first: float, second: float) -> None:
    for c in range(len(losses)):
        costs[c] += weight * (_clip(losses[c], first, second) - first)


@inlined
def _clip(value: float, low: float, high: float) -> float:
    raised = value if value > np.float32(low) else np.float32(low)
    return np.float64(raised if raised < high else high)


@inlined
def _is_pillar(ledger: Ledger, count: Index, candidate: int) -> bool:
    is_found = False
    for slot in range(count):
        is_found |= ledger.pillars[slot] == candidate
    return is_found
