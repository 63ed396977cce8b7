"""The imbalanced public sets. Text is numbered by level, so that every contender gets the same matrix."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

Task = tuple[np.ndarray, np.ndarray]


@cache
def kdd_frame(data: Path) -> pd.DataFrame:
    """With its text, and the five categories as `label`."""
    folder = data / "imbalanced"
    frame = pd.read_csv(folder / "kddcup.data_10_percent.gz", header=None).rename(columns="x{}".format)
    categories = dict(line.split() for line in (folder / "training_attack_types.txt").read_text().splitlines() if line)
    return frame.assign(label=frame.pop("x41").str.rstrip(".").map(categories).fillna("normal"))


def kdd(data: Path, *categories: str) -> Task:
    """The given categories, numbered in that order; by default all five."""
    X, _ = _numbered(kdd_frame(data))
    codes = pd.Index(categories or kdd_frame(data).label.unique()).get_indexer(kdd_frame(data).label)
    return X[codes >= 0], codes[codes >= 0]


def kdd_tasks(data: Path) -> dict[str, Task]:
    pairs = ("normal", "u2r"), ("normal", "r2l"), ("dos", "u2r")
    return {f"{common} v {rare}": kdd(data, common, rare) for common, rare in pairs}


def other_tasks(data: Path) -> dict[str, Task]:
    folder = data / "imbalanced"
    thyroid = pd.read_csv(folder / "thyroid0387.data.gz", sep="\t", header=None, na_values="?")
    shuttle = pd.concat([pd.read_csv(folder / f"shuttle.{part}.gz", sep=" ", header=None) for part in ("trn", "tst")])
    return {
        "mammography": _numbered(pd.read_csv(folder / "mammography.csv.gz", header=None)),
        "bank": _numbered(pd.read_csv(folder / "bank-additional-full.csv.gz", sep=";").drop(columns="duration")),
        "shuttle": _numbered(shuttle),
        "thyroid, classes of 10 rows or more": _numbered(thyroid[thyroid.groupby(29)[29].transform("size") >= 10]),
        "KDD, five classes": kdd(data),
    }


def _numbered(frame: pd.DataFrame) -> Task:
    """The last column is the class. Missing values become -1, since not every peer takes them."""
    columns = [c if pd.api.types.is_numeric_dtype(c) else c.factorize(sort=True)[0] for _, c in frame.items()]
    return np.nan_to_num(np.column_stack(columns[:-1]).astype(float), nan=-1), pd.factorize(columns[-1], sort=True)[0]
