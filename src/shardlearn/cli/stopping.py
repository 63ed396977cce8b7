"""Ctrl-C during a search: the first finishes with the best so far, and the second quits."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shardlearn.cli.console import write
from shardlearn.cli.settings import MODEL_NAME, Settings
from shardlearn.jit.clock import Stop
from shardlearn.progress import Progress, watching


@contextmanager
def ctrl_c_stopping(stop: Stop, settings: Settings) -> Iterator[None]:
    """Without `--watch`, it quits at once if there is no answer yet, or if finishing would replace an earlier model."""
    is_replacing = settings.out is not None and Path(settings.out, MODEL_NAME).exists()
    may_finish = settings.watch

    def note(progress: Progress) -> None:
        nonlocal may_finish
        may_finish |= "best" in progress.figures and not is_replacing

    def interrupt(*_: object) -> None:
        if stop.is_pressed or not may_finish:
            raise KeyboardInterrupt
        stop.press()
        write("Stopping with the best so far. To quit without it, press Ctrl-C again.", sys.stderr)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGINT, interrupt)
    try:
        with watching(note):
            yield
    finally:
        signal.signal(signal.SIGINT, earlier)
