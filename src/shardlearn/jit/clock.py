"""A deadline that kernels can read while they run, without the GIL."""

import ctypes
import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

# The clock behind time.time(): it needs no GIL, and means the same in every process of a cluster.
_RETURNS_TIME = sys.version_info < (3, 13)
_CLOCK = ctypes.pythonapi["_PyTime_GetSystemClock" if _RETURNS_TIME else "PyTime_TimeRaw"]
binding.add_symbol("shardlearn_clock", ctypes.cast(_CLOCK, ctypes.c_void_p).value)


@intrinsic
def now(_: Any) -> Any:
    """`time.time()`, inside a kernel."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int64 = ir.IntType(64)
        outputs = [] if _RETURNS_TIME else [cgutils.alloca_once(builder, int64)]
        prototype = ir.FunctionType(int64 if _RETURNS_TIME else ir.IntType(32), [o.type for o in outputs])
        clock = cgutils.get_or_insert_function(builder.module, prototype, "shardlearn_clock")
        returned = builder.call(clock, outputs)
        nanoseconds = returned if _RETURNS_TIME else builder.load(outputs[0])
        return builder.fmul(builder.sitofp(nanoseconds, ir.DoubleType()), ir.DoubleType()(1e-9))

    return types.float64(), emit


class Deadline:
    """When work must end. Kernels compare `now()` with `at[0]`, so moving it reaches them at once."""

    def __init__(self, seconds: float | None = None) -> None:
        self.is_set = seconds is not None
        self.start = time.time()
        self.at = np.array([math.inf if seconds is None else self.start + seconds])

    @property
    def elapsed(self) -> float:
        return time.time() - self.start

    @property
    def remaining(self) -> float:
        return float(self.at[0]) - time.time()

    def expire(self) -> None:
        self.at[0] = -math.inf

    @contextmanager
    def reserving(self, seconds: float) -> Iterator[None]:
        """Hold back time for what comes after the block."""
        self.at[0] -= seconds
        try:
            yield
        finally:
            self.at[0] += seconds


class Stop:
    """Ends the searches under it early, from any thread. Each then finishes with the best that it has."""

    def __init__(self) -> None:
        self.is_pressed = False
        self.deadlines: list[Deadline] = []

    def press(self) -> None:
        self.is_pressed = True
        for deadline in self.deadlines:
            deadline.expire()


_stop: ContextVar[Stop | None] = ContextVar("stop", default=None)


@contextmanager
def stoppable() -> Iterator[Stop]:
    token = _stop.set(stop := Stop())
    try:
        yield stop
    finally:
        _stop.reset(token)


def is_stopped() -> bool:
    return (stop := _stop.get()) is not None and stop.is_pressed


@contextmanager
def time_limit(seconds: float | None) -> Iterator[Deadline]:
    """A deadline that expires when the block is left, so that Ctrl-C stops the kernels on other threads."""
    deadline = Deadline(seconds)
    if stop := _stop.get():
        stop.deadlines.append(deadline)
        if stop.is_pressed:
            deadline.expire()
    try:
        if seconds is None:
            yield deadline
        else:
            with event.install_listener("numba:compiler_lock", _CompilerGrace(deadline, seconds / 2)):
                yield deadline
    finally:
        deadline.expire()


class _CompilerGrace(event.Listener):
    """Charges compiling to a deadline only up to `allowance`, so that a first fit still searches."""

    def __init__(self, deadline: Deadline, allowance: float) -> None:
        self._deadline = deadline
        self._allowance = allowance
        self._lock = threading.Lock()
        self._depth = 0
        self._since = 0.0

    def on_start(self, _: event.Event) -> None:
        with self._lock:
            if self._depth == 0:
                self._since = time.time()
            self._depth += 1

    def on_end(self, _: event.Event) -> None:
        with self._lock:
            if self._depth == 1:
                spent = time.time() - self._since
                charged = min(spent, self._allowance)
                self._allowance -= charged
                self._deadline.at[0] += spent - charged
                self._deadline.start += spent - charged
            self._depth = max(self._depth - 1, 0)
