"""Prediction, files and the command line."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from sklearn.cluster import KMeans

from benchmarks.datasets import blobs
from benchmarks.measure import duration, heading, measure, row, run_process
from shardlearn import GeneticKMeans

WINE = Path(__file__).parent.parent / "examples" / "wine.csv"
FIT_A_SCAN = "import sys, shardlearn as s; print(s.GeneticKMeans(50, random_state=0).fit(s.scan(sys.argv[1])).inertia_)"
PANDAS_AND_SCIKIT_LEARN = """import sys, pandas, sklearn.cluster
frame = pandas.read_csv(sys.argv[1], engine="pyarrow")
frame["cluster"] = sklearn.cluster.KMeans(50, random_state=0).fit_predict(frame)
frame.to_csv(sys.argv[2], index=False)"""


def run(data: Path | None) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _commands(Path(folder))
    yield from _prediction()


def _commands(folder: Path) -> Iterator[str]:
    yield from heading("Whole processes, start-up included", ["command", "time", "peak memory", "result"])
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
    shardlearn = ["-m", "shardlearn"]
    small = [*shardlearn, "cluster", WINE, "-k", "3", "--standardize", "--out", folder / "out"]
    yield _process("`shardlearn --help`", [*shardlearn, "--help"], cache, 5)
    yield _process("the first job ever, 178 rows", small, cache, 1)
    yield _process("the same from the disk cache", small, cache, 5)

    text = folder / "blobs.csv"
    _write_blobs(csv.CSVWriter, text, 1)
    large = [*shardlearn, "cluster", text, "-k", "50", "--out", folder / "out"]
    _process("", large, cache, 1)  # compiles what only large data needs
    size = f"{text.stat().st_size / 1e6:.0f} MB"
    yield _process(f"`cluster`, 1,000,000 x 32 from {size} of CSV, result written", large, cache, 3)
    yield _process("the same by pandas and scikit-learn", ["-c", PANDAS_AND_SCIKIT_LEARN, text, folder / "r"], {}, 1)

    for millions in (2, 20):
        path = folder / "blobs.parquet"
        planted = _write_blobs(parquet.ParquetWriter, path, millions)
        name = f"`fit(scan(...))`, {millions},000,000 x 32 from {path.stat().st_size / 1e9:.1f} GB of Parquet"
        yield _process(name, ["-c", FIT_A_SCAN, path], cache, 1, planted)


def _write_blobs(writer_type: Any, path: Path, millions: int) -> float:
    """Returns the cost of the centres that made them."""
    rng = np.random.default_rng(0)
    centres, names, cost = rng.uniform(-10, 10, (32, 50)), [f"x{j}" for j in range(32)], 0.0
    with writer_type(path, pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
        for _ in range(millions):
            noise = rng.normal(size=(32, 1_000_000))
            cost += float(np.vdot(noise, noise))
            noise += centres[:, rng.integers(50, size=1_000_000)]
            writer.write_table(pa.table(list(noise if path.suffix == ".parquet" else noise.round(5)), names))
    return cost


def _process(name: str, arguments: list[Any], variables: dict[str, str], runs: int, planted: float = 0) -> str:
    done = [run_process([sys.executable, *arguments], variables) for _ in range(runs)]
    seconds, (_, megabytes, output) = statistics.median(each[0] for each in done), done[-1]
    result = f"{float(output) / planted - 1:+.3%} above the planted centres" if planted else ""
    return row([name, duration(seconds), f"{megabytes:.0f} MB", result])


def _prediction() -> Iterator[str]:
    yield from heading("`predict`, 32 columns and k=50", ["input", "ours", "scikit-learn", "ratio"])
    X, _ = blobs(1_000_000, 32, 50)
    inputs = {"1 row": X[:1], "1,000 rows": X[:1000], "1,000,000 rows": X, "the same in pandas": pd.DataFrame(X)}
    for name, rows in inputs.items():
        seconds = []
        for model in (GeneticKMeans(50), KMeans(50)):
            predict = partial(_predict, model, rows)
            seconds.append(measure(predict, len, partial(model.fit, X[:5000]), seeds=21).seconds)
        yield row([name, *map(duration, seconds), f"{seconds[1] / seconds[0]:.1f}x"])


def _predict(model: Any, rows: Any, seed: int) -> np.ndarray:
    return model.predict(rows)
