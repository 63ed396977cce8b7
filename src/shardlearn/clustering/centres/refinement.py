"""Lloyd's steps on all rows, for several candidates in each pass."""

import time
from dataclasses import dataclass

import numpy as np

from shardlearn.clustering.centres.metrics import Euclidean, tally_all_rows
from shardlearn.clustering.centres.sums import Tally
from shardlearn.engine.local import Gathered
from shardlearn.engine.shards import Shards
from shardlearn.jit.clock import Deadline
from shardlearn.progress import Progress, emit

_SETTLED = 1e-10  # a step that would gain less than this share of the cost is not worth taking
_NEARLY_SETTLED = 2e-6  # and one that gains less than this is the last
_HOPE = 10  # a candidate stays while so many steps like its last would put it first


@dataclass(frozen=True)
class Clustering:
    """Centres, with their figures on all rows."""

    centres: np.ndarray
    cost: float
    mass: np.ndarray
    gain: float  # what one more step would save
    sum_of_squares: float  # about the clusters' means: the search's measure, whatever the metric

    @property
    def is_settled(self) -> bool:
        return self.gain <= _SETTLED * self.cost


@dataclass(frozen=True)
class _Step:
    """A clustering, and what moving its centres to their means would do."""

    start: Clustering
    shifts: np.ndarray

    @property
    def gain(self) -> float:
        return self.start.gain


def refine(
    shards: Shards, metric: Euclidean, candidates: list[np.ndarray], most_steps: int, deadline: Deadline
) -> Clustering:
    """The best that any candidate reaches. Makes one pass even when the time is up, to know the cost."""
    dtype, is_gathered = shards.census.dtype, isinstance(shards, Gathered)
    gains = [np.inf] * len(candidates)
    steps_left, passes = most_steps, 0
    while True:
        started = time.time()
        candidates = [metric.constrain(centres).astype(dtype) for centres in candidates]
        tallies = tally_all_rows(shards, metric, candidates)
        steps = [_step(metric, *pair) for pair in zip(candidates, tallies, strict=True)]
        best = min(steps, key=lambda step: step.start.cost - step.gain)
        passes += 1
        emit(Progress(f"pass {passes} over all rows", figures={"best": best.start.cost}))
        # Each pass must leave time for another and for the labels.
        passes_left = deadline.remaining / (max(time.time() - started, 1e-6) / len(candidates)) - 1
        target = best.start.cost - best.gain
        hopeful = [i for i, s in enumerate(steps) if s is best or s.start.cost - _HOPE * s.gain < target]
        # Where a pass is nearly free, one step is always taken, to make the centres means to the last digit.
        is_settled = all(steps[i].start.is_settled for i in hopeful) and (passes > 1 or not is_gathered)
        if steps_left == 0 or passes_left < 1 or is_settled:
            return min((step.start for step in steps), key=lambda clustering: clustering.cost)
        is_last = steps_left == 1 or passes_left < 2 or all(steps[i].gain < _NEARLY_SETTLED * target for i in hopeful)
        if is_last or passes_left < 4 * len(hopeful):
            hopeful = [i for i in hopeful if steps[i] is best]
        steps_left = 0 if is_last else steps_left - 1
        candidates = [_advance(steps[i], np.inf if is_last else gains[i]) for i in hopeful]
        gains = [steps[i].gain for i in hopeful]


def _step(metric: Euclidean, centres: np.ndarray, sums: Tally) -> _Step:
    means = centres + sums.shifts
    shifts = metric.constrain(means) - centres
    savings = 2 * np.einsum("ij,ij->i", shifts, sums.offsets) - sums.mass * np.einsum("ij,ij->i", shifts, shifts)
    gain = max(metric.cost(sums._replace(squared=savings)), 0.0)
    return _Step(Clustering(centres, metric.cost(sums), sums.mass, gain, sums.scatter), shifts)


def _advance(step: _Step, previous_gain: float) -> np.ndarray:
    """Overshoot the means where the descent is creeping: any factor under 2 still lowers the cost."""
    return step.start.centres + (1 + min(step.gain / (previous_gain or np.inf) * 2, 0.8)) * step.shifts
