"""Shards that this process reads: arrays in memory, and files."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from shardlearn.engine.block import Block, Inspection, Matrix, numbered_block, rows_per_block
from shardlearn.engine.executor import crew_in_use
from shardlearn.engine.shards import Regrouping, Result, Shards, Shared, Task, after_steps
from shardlearn.engine.threads import Threads
from shardlearn.memory import require_memory

Piece = Callable[[], Iterable[Block]]
"""Reads one or more blocks, each time that it is called."""

_GATHERED_BYTES = 2**29


class LocalShards(Shards):
    """Tasks go to the executor in use, if any. So do passes, where any process can read the pieces.

    Rows that are in this process's memory stay there: sending them would take longer than the pass.
    """

    def __init__(
        self, pieces: Sequence[Piece], threads: Threads, feature_names: list[str] | None, are_portable: bool = False
    ) -> None:
        self.feature_names = feature_names
        self._pieces, self._are_portable = pieces, are_portable
        self._threads, self._crew = threads, crew_in_use(threads.count)

    @property
    def workers(self) -> int:
        return (self._crew or self._threads).count

    def aggregate(self, fn: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
        return reduce(merge, self._each_piece(partial(_fold, partial(after_steps, self._steps, fn), merge)))

    def transform(self, fn: Callable[[Block], np.ndarray]) -> np.ndarray:
        pieces = self._each_piece(partial(_collect, partial(after_steps, self._steps, fn)))
        outputs = next(pieces)
        size = 2 * sum(output.nbytes for output in outputs) * (len(self._pieces) - 1)  # in parts, and then joined
        require_memory(size, "The result", "Take the rows in parts, or run on Spark")
        return np.concatenate(outputs + [output for piece in pieces for output in piece])

    def run(
        self, fn: Callable[[Shared, Task], Result], tasks: Sequence[Task], shared: Shared, seconds: float
    ) -> list[Result]:
        if self._crew:
            return list(self._crew.map(fn, tasks, shared))
        return self._threads.run(partial(fn, shared), tasks, seconds)

    def regroup(
        self, regrouping: Regrouping, fn: Callable[[Any, Task], Result], tasks: Sequence[Sequence[Task]]
    ) -> list[Result]:
        """Each pass gathers as many parts as memory allows."""
        results: list[Result] = []
        size = max(_GATHERED_BYTES // max(regrouping.part_bytes, 1), 1)
        for first in range(0, len(tasks), size):
            parts = list(range(len(tasks))[first : first + size])
            by_block = self.aggregate(partial(_listed, partial(regrouping.split, parts)), operator.add)
            for number in parts:
                part = regrouping.join([pieces.pop(0) for pieces in by_block])
                results += self.run(fn, tasks[number], part, seconds=regrouping.part_bytes * 1e-8)
        return results

    def _each_piece(self, fn: Callable[[Piece], Result]) -> Iterator[Result]:
        if self._crew and self._are_portable:
            return self._crew.map(operator.call, self._pieces, fn)
        return map(fn, self._pieces) if len(self._pieces) == 1 else self._threads.map(fn, self._pieces)


def held(*blocks: Block) -> Piece:
    """Blocks in memory, as a piece."""
    return partial(iter, blocks)


class Gathered(LocalShards):
    """Rows that have been gathered, for further passes that need no trip to where they came from."""

    def __init__(self, block: Block) -> None:
        super().__init__([held(block)], Threads(1), None)


def array_shards(
    X: Matrix, weights: np.ndarray | None, inspect: Inspection, threads: Threads, y: Any = None
) -> LocalShards:
    """Blocks are views of X where it is C-ordered, and otherwise copies.

    The first pass makes and inspects each, so that its own work finds the rows in the processor's cache.
    """
    size = rows_per_block(X.size / max(X.shape[0], 1))

    def read(part: slice) -> list[Block]:
        own_weights, own_y = (None if column is None else column[part] for column in (weights, y))
        return [inspect(numbered_block(_rows_of(X, part), own_weights, part.start, own_y))]

    pieces = [cache(partial(read, slice(start, start + size))) for start in range(0, max(X.shape[0], 1), size)]
    return LocalShards(pieces, threads, list(inspect.names) if inspect.names else None)


def _rows_of(X: Matrix, part: slice) -> Matrix:
    if not sparse.issparse(X):
        return np.ascontiguousarray(X[part])
    starts = X.indptr[part.start : part.stop + 1]
    entries = slice(starts[0], starts[-1])  # SciPy's own slicing goes entry by entry
    return sparse.csr_array((X.data[entries], X.indices[entries], starts - starts[0]), (len(starts) - 1, X.shape[1]))


def _listed(fn: Callable[[Block], Result], block: Block) -> list[Result]:
    return [fn(block)]


def _fold(fn: Callable[[Block], Result], merge: Callable[[Result, Result], Result], piece: Piece) -> Result:
    return reduce(merge, map(fn, piece()))


def _collect(fn: Callable[[Block], np.ndarray], piece: Piece) -> list[np.ndarray]:
    return [fn(block) for block in piece()]
