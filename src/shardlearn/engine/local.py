"""Shards that this process reads: arrays in memory, and files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce

import numpy as np
from scipy import sparse

from shardlearn.engine.block import Block, Inspection, Matrix, numbered_block, rows_per_block
from shardlearn.engine.shards import Result, Shards, Shared, Task, after_steps
from shardlearn.engine.threads import Threads

Piece = Callable[[], Iterable[Block]]
"""Reads one or more blocks, each time that it is called."""

_WORTH_A_THREAD = 5e-4  # seconds; shorter tasks spend their time waiting for the GIL


class LocalShards(Shards):
    def __init__(self, pieces: Sequence[Piece], threads: Threads, feature_names: list[str] | None = None) -> None:
        self.feature_names = feature_names
        self._pieces = pieces
        self._threads = threads

    @property
    def workers(self) -> int:
        return self._threads.count

    def aggregate(self, fn: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
        return reduce(merge, self._each_piece(partial(_fold, partial(after_steps, self._steps, fn), merge)))

    def transform(self, fn: Callable[[Block], np.ndarray]) -> np.ndarray:
        outputs = self._each_piece(partial(_collect, partial(after_steps, self._steps, fn)))
        return np.concatenate([output for piece in outputs for output in piece])

    def run(
        self, fn: Callable[[Shared, Task], Result], tasks: Sequence[Task], shared: Shared, seconds: float
    ) -> list[Result]:
        if len(tasks) == 1 or seconds < _WORTH_A_THREAD:
            return [fn(shared, task) for task in tasks]
        return list(self._threads.map(partial(fn, shared), tasks))

    def _each_piece(self, fn: Callable[[Piece], Result]) -> Iterator[Result]:
        return map(fn, self._pieces) if len(self._pieces) == 1 else self._threads.map(fn, self._pieces)


def held(*blocks: Block) -> Piece:
    """Blocks in memory, as a piece."""
    return partial(iter, blocks)


class Gathered(LocalShards):
    """Rows that have been gathered, for further passes that need no trip to where they came from."""

    def __init__(self, block: Block) -> None:
        super().__init__([held(block)], Threads(1))


def array_shards(X: Matrix, weights: np.ndarray | None, inspect: Inspection, threads: Threads) -> LocalShards:
    """Blocks are views of X where it is C-ordered, and otherwise copies made on all threads."""
    rows = X.shape[0]
    size = rows_per_block(X.size / max(rows, 1))

    def piece(start: int) -> Piece:
        part = slice(start, start + size)
        matrix = sparse.csr_array(X[part]) if sparse.issparse(X) else np.ascontiguousarray(X[part])
        return held(inspect(numbered_block(matrix, None if weights is None else weights[part], start)))

    pieces = [piece(0)] if rows <= size else list(threads.map(piece, range(0, rows, size)))
    return LocalShards(pieces, threads, list(inspect.names) if inspect.names else None)


def _fold(fn: Callable[[Block], Result], merge: Callable[[Result, Result], Result], piece: Piece) -> Result:
    return reduce(merge, map(fn, piece()))


def _collect(fn: Callable[[Block], np.ndarray], piece: Piece) -> list[np.ndarray]:
    return [fn(block) for block in piece()]
