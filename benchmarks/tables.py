"""Reading a clean CSV file, beside DuckDB."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.measure import duration, heading, measure, row
from shardlearn import scan
from shardlearn.engine.shards import Needs


def run(data: Path | None) -> Iterator[str]:
    rng = np.random.default_rng(0)
    tables = {
        "20,000 x 10": lambda: pd.DataFrame(rng.normal(size=(20_000, 10))),
        "1,000,000 x 20": lambda: pd.DataFrame(rng.normal(size=(1_000_000, 20)).round(6)),
        "5,000,000 x 20": lambda: pd.DataFrame(rng.normal(size=(5_000_000, 20)).round(6)),
        "2,000,000 x 10 whole numbers, and text": lambda: pd.DataFrame(rng.integers(100, size=(2_000_000, 10))).assign(
            text=rng.choice(["north", "south"], 2_000_000)
        ),
        "2,000 x 2,000": lambda: pd.DataFrame(rng.normal(size=(2000, 2000))),
    }
    yield from heading("Time and peak memory", ["table", "file", "ours", "DuckDB", "our time over its"])
    with tempfile.TemporaryDirectory() as folder:
        (few := Path(folder, "few.csv")).write_text("a,b\n1.5,2\n3,4\n")
        for name, make in tables.items():
            csv.write_csv(pa.table(make().add_prefix("x")), path := Path(folder, "table.csv"))
            os.sync()  # or whoever goes first shares the disk with this write
            ours, theirs = (
                measure(partial(read, path), int, partial(read, few, 0), patience=8) for read in (_ours, _duckdb)
            )
            cells = (f"{duration(own.seconds)}, {own.megabytes:.0f} MB" for own in (ours, theirs))
            yield row([name, f"{path.stat().st_size / 1e6:.0f} MB", *cells, f"{ours.seconds / theirs.seconds:.2f}"])


def _ours(path: Path, seed: int) -> int:
    with warnings.catch_warnings(action="ignore"), scan(path).open(Needs()) as shards:
        return shards.census.rows


def _duckdb(path: Path, seed: int) -> int:
    import duckdb

    return len(duckdb.connect().read_csv(str(path)).to_arrow_table())
