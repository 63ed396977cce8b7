"""Refusing at once what plainly cannot fit, before the system ends the process for trying."""

from contextlib import suppress
from pathlib import Path

from shardlearn.errors import MemoryShortageError

_TRIFLE = 2**27  # bytes, for which it is not worth asking
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def require_memory(size: float, job: str, remedy: str) -> None:
    """`size` is in bytes."""
    if size > _TRIFLE and size > (room := _room()):
        raise MemoryShortageError(
            f"{job} needs about {size / 1e9:.1f} GB of memory, and {max(room, 0) / 1e9:.1f} GB is free. {remedy}."
        )


def _room() -> int:
    import psutil

    process = psutil.Process()
    held, rooms = process.memory_info(), [psutil.virtual_memory().available + psutil.swap_memory().free]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        rooms.append(cap - held.vms)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            rooms.append(int(Path(path).read_text()) - held.rss)
    return min(rooms)
