"""The threads of one fit."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_A_THREAD = 5e-4  # seconds; shorter tasks spend their time waiting for the GIL


class Threads:
    """A pool that starts when it is first needed, and does not wait for its threads when it closes."""

    def __init__(self, n_jobs: int | None) -> None:
        n_jobs = -1 if n_jobs is None else n_jobs
        self.count = n_jobs if n_jobs > 0 else max(_usable_cores() + 1 + n_jobs, 1)
        self._pool: ThreadPoolExecutor | None = None

    def map(self, fn: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order. Only a few items are in flight, so memory does not grow with their number."""
        if self.count == 1:
            yield from map(fn, items)
            return
        self._pool = self._pool or ThreadPoolExecutor(self.count, "shardlearn")
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(fn, item))
            if len(pending) > 2 * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run(self, fn: Callable[[Item], Result], tasks: Sequence[Item], seconds: float) -> list[Result]:
        """As `map`, but on the calling thread where a task takes too few `seconds` to repay another."""
        return list(map(fn, tasks) if len(tasks) == 1 or seconds < _WORTH_A_THREAD else self.map(fn, tasks))

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def open_threads(n_jobs: int | None) -> Iterator[Threads]:
    threads = Threads(n_jobs)
    try:
        with serial_blas:
            yield threads
    finally:
        threads.close()


def read_ahead(items: Iterator[Item], count: int) -> Iterator[Item]:
    """The same items, none of which is None, made on another thread while the caller works on the earlier ones."""
    with ThreadPoolExecutor(1, "shardlearn") as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item


class _SerialBlas:
    """Holds BLAS to one thread. The setting is the whole process's, so overlapping fits share one hold."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._hold = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._hold.enter_context(_blas_libraries().limit(limits=1))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._hold.close()


serial_blas = _SerialBlas()


@cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # it knows about affinity and container quotas

    return cpu_count()
