"""Work sent to the user's `concurrent.futures.Executor`: processes, MPI ranks or Dask."""

import pickle
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from shardlearn.engine.threads import serial_blas
from shardlearn.errors import InputError


class Crew(Protocol):
    """Workers elsewhere, for data that is in this process."""

    count: int

    def map(self, fn: Callable[[Any, Any], Any], tasks: Sequence[Any], shared: Any) -> Iterator[Any]: ...


_hire: ContextVar[Callable[[int], Crew] | None] = ContextVar("hire", default=None)

_KEPT = 2  # shared values on each worker
_kept: dict[str, Any] = {}


@contextmanager
def use_executor(executor: Executor, workers: int | None = None) -> Iterator[Executor]:
    """Within the block, fits send their tasks, and their passes over large Parquet, to `executor`.

    The result is the same as without it. `workers` is how many tasks it runs at once. That is known for the
    standard library's and mpi4py's executors, and is otherwise taken to be the estimator's `n_jobs`.
    """
    if not callable(getattr(executor, "submit", None)):
        raise InputError(
            f"use_executor needs a concurrent.futures.Executor, and this is {executor!r}. "
            "MPICommExecutor gives one only on rank 0: fit there alone."
        )
    count = workers or getattr(executor, "num_workers", getattr(executor, "_max_workers", None))
    with using_crew(lambda threads: Delegate(executor, count or threads)):
        yield executor


@contextmanager
def using_crew(hire: Callable[[int], Crew]) -> Iterator[None]:
    """`hire` is given a fit's number of threads."""
    token = _hire.set(hire)
    try:
        yield
    finally:
        _hire.reset(token)


def crew_in_use(threads: int) -> Crew | None:
    return hire(threads) if (hire := _hire.get()) else None


class Delegate:
    """An executor has no broadcast. So workers keep what is shared, and one that lacks it says so and is sent it."""

    def __init__(self, executor: Executor, count: int) -> None:
        self.count = count
        self._executor = executor
        self._shared: Any = self
        self._name, self._parcel = "", b""

    def map(self, fn: Callable[[Any, Any], Any], tasks: Sequence[Any], shared: Any) -> Iterator[Any]:
        """`fn(shared, task)` in order. With one task in flight for each worker, one sent again finds the idle one."""
        parcels = 0
        if shared is not self._shared:
            self._shared, self._name, self._parcel = shared, secrets.token_hex(), pickle.dumps(shared, protocol=5)
            parcels = self.count
        running: dict[Future[list[Any]], int] = {}
        results: dict[int, Any] = {}

        def send(number: int, parcel: bytes | None) -> None:
            running[self._executor.submit(_perform, fn, tasks[number], self._name, parcel)] = number

        sent = 0
        try:
            for wanted in range(len(tasks)):
                while wanted not in results:
                    while len(running) < self.count and sent < min(len(tasks), wanted + 4 * self.count):
                        send(sent, self._parcel if sent < parcels else None)
                        sent += 1
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        number = running.pop(future)
                        if outcome := future.result():
                            results[number] = outcome[0]
                        else:
                            send(number, self._parcel)
                yield results.pop(wanted)
        finally:
            for future in running:
                future.cancel()


def _perform(fn: Callable[[Any, Any], Any], task: Any, name: str, parcel: bytes | None) -> list[Any]:
    """On a worker: the result, in a list that is empty if the shared value is not here."""
    shared = _kept.get(name, _kept)
    if shared is _kept:
        if parcel is None:
            return []
        shared = _kept[name] = pickle.loads(parcel)
        for oldest in list(_kept)[:-_KEPT]:
            _kept.pop(oldest, None)
    with serial_blas:
        return [fn(shared, task)]
