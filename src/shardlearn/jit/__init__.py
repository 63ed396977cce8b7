"""The decorators through which every kernel is compiled.

Kernels are serial, release the GIL and allocate nothing: the engine owns the threads, and Python
owns the memory. With no allocation there is no reference counting, whose atomic operations would
otherwise dominate small inner functions and make threads fight over shared arrays.
"""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Index = int | np.int64
"""Kernels pass a constant as `np.int64`, or Numba would compile the callee again for that very value."""

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on the first call from Python, and keep the machine code on disk where that is allowed."""
    # Numba names cache files after the function, and does not notice a callee changing in another file.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable cache folder
        return numba.njit(**_OPTIONS)(function)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a short function that must melt into the loop of the kernel that calls it."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def summing(function: Function) -> Function:
    """As `inlined`, but sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning."""
    options = {"fastmath": {"reassoc", "contract"}, "no_cpython_wrapper": True, "forceinline": True}
    return numba.njit(**options, **_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous view that cannot be written, so that users' arrays all share one compiled signature."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@cache
def _fingerprint(module_name: str) -> int:
    """A checksum of a module's source and of the sources of ours that it imports from."""
    module = sys.modules[module_name]
    origins = {str(getattr(value, "__module__", "")) for value in vars(module).values()}
    ours = sorted(name for name in origins - {module_name} if name.startswith("shardlearn."))
    source = module.__spec__.loader.get_data(module.__file__)  # type: ignore[union-attr]
    return zlib.crc32(source + repr([_fingerprint(name) for name in ours]).encode())
