"""What the report adds to a command, and what watching adds to a fit."""

import statistics
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import blobs
from benchmarks.measure import duration, heading, row, run_process
from shardlearn import GeneticKMeans
from shardlearn.reporting.live import LivePage, serving

# The command, with a clock round the step that makes and writes the report.
TIMED = """import time
from shardlearn.cli import main
from shardlearn.cli.desk import Desk
publish = Desk.publish
def timed(*arguments):
    started = time.perf_counter()
    publish(*arguments)
    print(time.perf_counter() - started)
Desk.publish = timed
main()"""


def run(data: Path | None) -> Iterator[str]:
    yield from heading("The report", ["command", "adds", "size"])
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "`cluster`, 10,000,000 x 4": ((10_000_000, 4, 8), ["cluster", "-k", 8]),
            "`cluster`, 20,000 x 8, k=500": ((20_000, 8, 8), ["cluster", "-k", 500]),
            "`cluster`, 200 x 100,000": ((200, 100_000, 4), ["cluster", "-k", 4]),
            "`reduce`, 200,000 x 50": ((200_000, 50, 8), ["reduce", "-n", 5, "--penalty", "l1"]),
            "`classify`, 200,000 x 50": ((200_000, 50, 8), ["classify", "--target", "label"]),
        }
        for name, (shape, job) in jobs.items():
            X, labels = blobs(*shape)
            table = pd.DataFrame(X).add_prefix("x").assign(label=np.array(list("abcdefgh"))[labels])
            table.to_parquet(path := Path(folder, "table.parquet"))
            yield _report(name, [*job, path], folder)
        if data:
            yield _report("`records`, 25,443", ["records", data / "records/cs_conferences.jsonl.gz", "-k", 5], folder)

    yield from heading(
        "Watching, with a client that asks twice a second as the page does", ["fit", "alone", "watched", "adds"]
    )
    X = np.random.default_rng(0).random((20_000, 8))
    times = np.array([[_fit(X, is_watched) for is_watched in (False, True)] for _ in range(6)])[1:]
    alone, watched = np.median(times, axis=0)
    yield row(["20,000 x 8, k=100, 4 generations", duration(alone), duration(watched), f"{watched / alone - 1:+.1%}"])


def _report(name: str, job: list[object], folder: str) -> str:
    runs = 1 if "100,000" in name or "10,000,000" in name else 3
    outputs = [run_process([sys.executable, "-c", TIMED, *job, "--out", folder], {})[2] for _ in range(runs)]
    seconds = statistics.median(float(output.splitlines()[-1]) for output in outputs)
    return row([name, duration(seconds), f"{Path(folder, 'report.html').stat().st_size / 1e6:.1f} MB"])


def _fit(X: np.ndarray, is_watched: bool) -> float:
    is_over, opener = threading.Event(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def poll() -> None:
        while not is_over.wait(0.5):
            opener.open(f"{page.address}state").read()

    with serving(LivePage("", is_over.set)) if is_watched else nullcontext() as page:
        client = threading.Thread(target=poll if is_watched else is_over.wait)
        client.start()
        started = time.perf_counter()
        GeneticKMeans(100, population_size=8, max_generations=4, random_state=0).fit(X)
        seconds = time.perf_counter() - started
        is_over.set()
        client.join()
    return seconds
