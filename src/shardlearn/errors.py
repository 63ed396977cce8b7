"""The one error that users are meant to see."""

from collections.abc import Sequence


class InputError(ValueError):
    """Something is wrong with the data, a file or a setting. The message names the place and the remedy."""


def listing(names: Sequence[str], most: int = 16) -> str:
    """Names for a message, cut short where there are many."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} ... {names[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
