"""Timing one contender, in a process of its own so that no other's threads or memory touch it."""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

PATIENCE = 20  # seconds after which no further seed is started
LIMIT = 180  # seconds after which a contender is stopped

_MEGABYTES = 1e-6 if sys.platform == "darwin" else 1024e-6  # in a unit of ru_maxrss
# A child starts with its parent's peak of memory, so a small process stands between.
_LAUNCHER = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, sep="\\n")"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    qualities: list[Any]  # one for each seed
    megabytes: float  # the peak, above what the process held before the first timed run

    @property
    def quality(self) -> float:
        return statistics.median(self.qualities)


def measure(
    job: Callable[[int], Any],
    judge: Callable[[Any], Any],
    warm_up: Callable[[], Any],
    seeds: int = 5,
    patience: float = PATIENCE,
    limit: float = LIMIT,
) -> Measurement | str:
    """The median time of `job(seed)`, or the reason that there is none. Judging is not timed."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(job, judge, warm_up, seeds, patience, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(limit) else f"over {limit} s"
    except EOFError:
        return "failed"
    finally:
        process.kill()
        process.join()


def _run(
    job: Callable[[int], Any],
    judge: Callable[[Any], Any],
    warm_up: Callable[[], Any],
    seeds: int,
    patience: float,
    sender: Connection,
) -> None:
    warnings.simplefilter("ignore")
    try:
        warm_up()
    except ImportError:
        sender.send("not installed")
        return
    except (TypeError, ValueError):
        sender.send("refuses this input")
        return
    before, times, results = peak_megabytes(), [], []
    while len(times) < seeds and sum(times) < patience:
        started = time.perf_counter()
        results.append(job(len(times)))
        times.append(time.perf_counter() - started)
    megabytes = peak_megabytes() - before
    sender.send(Measurement(statistics.median(times), list(map(judge, results)), megabytes))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MEGABYTES


def run_process(command: Sequence[object], variables: dict[str, str]) -> tuple[float, float, str]:
    """Its seconds, peak megabytes and standard output."""
    launcher = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launcher, env=os.environ | variables, capture_output=True, text=True, check=True)
    *output, seconds, peak = done.stdout.splitlines()
    return float(seconds), int(peak) * _MEGABYTES, "\n".join(output)


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def ratio(theirs: float, ours: float) -> str:
    return f"{float(f'{theirs / ours:.2g}'):g}x"


def heading(title: str, columns: Sequence[str]) -> Iterator[str]:
    yield from ("", f"**{title}**", "", row(columns), row(["---"] * len(columns)))


def row(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
