"""How much a search may spend, and the record of what it found.

Effort is counted in vector operations and not in seconds, so that a search that stops by itself repeats exactly.
"""

from dataclasses import dataclass, field
from typing import Any

from shardlearn.clustering.centres.tiles import WeightedPoints
from shardlearn.jit.clock import Deadline
from shardlearn.progress import Details, Progress, emit

WORK_PER_SECOND = 1.5e9  # roughly, on one core; only ever used to plan
WORK_OF_A_CALL = 1e5  # what the Python around a kernel costs
DEFAULT_WORK = 8e8  # the most that a search spends when it is given no limit


def sweep_work(points: WeightedPoints, clusters: int) -> float:
    """The work of measuring every point against every centre."""
    return len(points.tiles) * (clusters + 3.0) * (points.rows.shape[1] + 4)


@dataclass
class Logbook:
    deadline: Deadline
    most_entries: int | None
    entries: list[dict[str, Any]] = field(default_factory=list)
    work: float = 0.0

    @property
    def stops_by_itself(self) -> bool:
        return not self.deadline.is_set and self.most_entries is None

    def record(self, step: str, details: Details = dict, **figures: Any) -> None:
        number, elapsed = len(self.entries), self.deadline.elapsed
        self.entries.append({step: number, "seconds": elapsed, **figures})
        by_time = elapsed / (elapsed + max(self.deadline.remaining, 1e-9))
        by_count = self.work / DEFAULT_WORK if self.most_entries is None else (number + 1) / self.most_entries
        done = by_time if self.deadline.is_set and self.most_entries is None else max(by_time, by_count)
        emit(Progress(f"{step} {number}", min(done, 1), self.entries[-1], details))

    def is_over(self, would_stop: bool) -> bool:
        """A limit of time or of steps overrules what the search would do by itself."""
        if self.stops_by_itself and would_stop:
            return True
        return self.deadline.remaining <= 0 or (
            self.most_entries is not None and len(self.entries) >= self.most_entries
        )
