"""How a fit tells whoever is watching where it has got to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

Details = Callable[[], dict[str, Any]]
"""The current `genomes` and cluster `sizes`, worked out only for a watcher that asks, perhaps on another thread."""


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float | None = None  # the share of the stage's budget that is spent, where that is known
    figures: dict[str, Any] = field(default_factory=dict)
    details: Details = dict


Watcher = Callable[[Progress], None]

_watchers: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


def emit(progress: Progress) -> None:
    for watcher in _watchers.get():
        watcher(progress)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Call `watcher` with the progress of every fit inside the block."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


@contextmanager
def progress_bar(title: str) -> Iterator[None]:
    """Show the progress of the block on standard error."""
    from rich import progress as bars
    from rich.console import Console

    text = bars.TextColumn("{task.description}", markup=False)
    columns = bars.BarColumn(), bars.TimeElapsedColumn(), text
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)

        def show(progress: Progress) -> None:
            best = f", best {progress.figures['best']:.7g}" if "best" in progress.figures else ""
            done = progress.done and min(progress.done, 0.99)
            bar.update(task, description=f"{title}: {progress.stage}{best}", completed=done)

        with watching(show):
            yield
        bar.update(task, completed=1)
