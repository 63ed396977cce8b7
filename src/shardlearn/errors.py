"""The errors that users are meant to see."""

from collections.abc import Sequence
from importlib.util import find_spec


class InputError(ValueError):
    """Something is wrong with the data, a file or a setting. The message names the place and the remedy."""


class MissingExtraError(InputError, ImportError):
    """An optional part of shardlearn is not installed."""


class MemoryShortageError(InputError, MemoryError):
    """A job is too large for this machine."""


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise MissingExtraError(f'This needs {module}. In a clone of shardlearn, run: pip install ".[{extra}]"')


def listing(names: Sequence[str], most: int = 16, joint: str = ", ") -> str:
    """Names for a message, cut short where there are many."""
    if len(names) <= most:
        return joint.join(names)
    return f"{joint.join(names[: most - 1])} ... {names[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
