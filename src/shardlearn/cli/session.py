"""What surrounds every command: progress, the notice of compiling, and errors without a traceback."""

import sys
import threading
import warnings
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from numba.core import event

from shardlearn.cli.console import Console, write
from shardlearn.cli.desk import Desk
from shardlearn.cli.settings import Settings
from shardlearn.cli.stopping import ctrl_c_stopping
from shardlearn.engine.executor import use_executor
from shardlearn.errors import InputError, require_extra
from shardlearn.jit.clock import Stop, stoppable


def perform(command: str, settings: Settings, arguments: dict[str, Any]) -> int:
    """Run the `run` of the command's module, and return the exit code."""
    console = Console(settings.json)
    try:
        with ExitStack() as stack:
            if settings.engine == "mpi" and not _becomes_mpi_master(stack):
                return 0
            stack.enter_context(event.install_listener("numba:compile", _CompilingNotice()))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always", UserWarning)
            warnings.simplefilter("ignore", FutureWarning)  # of libraries, to their callers
            warnings.showwarning = lambda message, *_, **__: console.note(f"Warning: {message}")
            desk, stop = _desk(settings, console, stack), stack.enter_context(stoppable())
            stack.enter_context(ctrl_c_stopping(stop, settings))
            if settings.watch:
                _watch(desk, stop, command, stack)
            import_module(f"shardlearn.cli.{command}").run(desk, **arguments)
    except InputError as error:
        return console.fail(str(error))
    except OSError as error:
        place = error.filename or settings.out
        return console.fail(f"{place}: {error.strerror or error}. Check the path, its permissions and the free space.")
    except MemoryError:
        return console.fail("There is not enough memory. Use fewer columns, or fewer threads with --jobs.")
    except KeyboardInterrupt:
        write("Interrupted." if "written" in console.summary else "Interrupted. Nothing was written.", sys.stderr)
        return 130
    if stop.is_pressed:
        console.note("The search was stopped early, and this is the best that it had found.")
    console.finish()
    return 130 if stop.is_pressed and not settings.watch else 0


def _becomes_mpi_master(stack: ExitStack) -> bool:
    """Rank 0 alone goes on, to print and to write. The other ranks serve it here until it is done."""
    require_extra("mpi4py", "mpi")
    from mpi4py.futures import MPICommExecutor

    executor = stack.enter_context(MPICommExecutor())
    if executor is not None:
        stack.enter_context(use_executor(executor))
    return executor is not None


def _desk(settings: Settings, console: Console, stack: ExitStack) -> Desk:
    if settings.engine != "spark":
        return Desk(settings, console)
    require_extra("pyspark", "spark")
    return import_module("shardlearn.cli.spark_workplace").SparkDesk(settings, console, stack)


def _watch(desk: Desk, stop: Stop, command: str, stack: ExitStack) -> None:
    from shardlearn.reporting.live import LivePage, serving

    page = stack.enter_context(serving(LivePage(f"shardlearn {command}", stop.press)))
    desk.show = page.finish
    write(f"Watch at {page.address}", sys.stderr)


class _CompilingNotice(event.Listener):
    def __init__(self) -> None:
        self._unsaid = threading.Lock()

    def on_start(self, _: event.Event) -> None:
        if self._unsaid.acquire(blocking=False):
            write("Compiling for this machine. This takes some seconds, and is kept for next time.", sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass
