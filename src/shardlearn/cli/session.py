"""What surrounds every command: progress, the notice of compiling, and errors without a traceback."""

import sys
import threading
import warnings
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from numba.core import event

from shardlearn.cli.console import Console, write
from shardlearn.cli.settings import Settings
from shardlearn.errors import InputError


def perform(command: str, settings: Settings, arguments: dict[str, Any]) -> int:
    """Run the `run` of the command's module, and return the exit code."""
    console = Console(settings.json)
    try:
        with ExitStack() as stack:
            stack.enter_context(event.install_listener("numba:compile", _CompilingNotice()))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: console.note(f"Warning: {message}")
            import_module(f"shardlearn.cli.{command}").run(settings, console, **arguments)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        place = error.filename or settings.out
        return _fail(f"{place}: {error.strerror or error}. Check the path, its permissions and the free space.")
    except MemoryError:
        return _fail("There is not enough memory. Use fewer columns, or fewer threads with --jobs.")
    except KeyboardInterrupt:
        write("Interrupted. Nothing was written.", sys.stderr)
        return 130
    console.finish()
    return 0


def _fail(message: str) -> int:
    write(f"Error: {message}", sys.stderr)
    return 1


class _CompilingNotice(event.Listener):
    def __init__(self) -> None:
        self._unsaid = threading.Lock()

    def on_start(self, _: event.Event) -> None:
        if self._unsaid.acquire(blocking=False):
            write("Compiling for this machine. This takes some seconds, and is kept for next time.", sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass
