"""The labels that some records have, and how well clusters agree with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import gammaln

from shardlearn.errors import InputError

UNKNOWN = -1
_COMPARED = 2000
_SHARES = 0.5, 0.8  # of the labels: to tune on, then to choose on, and the rest to report on


def label_codes(y: Any, records: int) -> np.ndarray:
    """`UNKNOWN` for None, NaN and empty text; and for -1 beside other whole numbers, as in scikit-learn."""
    values = list(y)
    if len(values) != records:
        raise InputError(
            f"y must have one entry for each of {records} records, None where unknown. It has {len(values)}."
        )
    texts = [
        "; ".join(map(str, v)) if isinstance(v, list) else "" if pd.isna(v) else str(v).strip().casefold()
        for v in values
    ]
    texts = [text.removesuffix(".0") for text in texts]
    others = set(texts) - {"", "-1"}
    unknown = {"", "na", "n/a", "nan", "?"} | ({"-1"} if len(others) > 1 and all(map(str.isdecimal, others)) else set())
    return pd.factorize(np.array([None if text in unknown else text for text in texts], object))[0]


def are_labels_in(cells: pa.ChunkedArray, codes: np.ndarray) -> bool:
    """Whether a field parts the labelled records exactly as the labels do, and so is the labels by another name."""
    known = np.flatnonzero(codes != UNKNOWN)
    if not 0 < codes.max() < len(known) / 2:
        return False
    own = label_codes(cells.take(known[:_COMPARED]).to_pylist(), len(known[:_COMPARED]))
    return np.array_equal(own, pd.factorize(codes[known[:_COMPARED]])[0])


@dataclass(frozen=True)
class Split:
    """Three sets of labelled rows, each with its share of every class."""

    tuning: np.ndarray
    choosing: np.ndarray
    reporting: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, rng: np.random.Generator) -> "Split":
        rows = rng.permutation(np.flatnonzero(codes != UNKNOWN))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        lots = np.digitize((np.arange(len(rows)) * 0.618034) % 1, _SHARES)  # evenly spread along any run
        return cls(*(rng.permutation(rows[lots == lot]) for lot in range(3)))


def purity(classes: np.ndarray, clusters: np.ndarray) -> float:
    """The share of records that are of their cluster's commonest class."""
    return float(_contingency(classes, clusters).max(axis=0).sum() / len(classes))


def adjusted_mutual_information(classes: np.ndarray, clusters: np.ndarray) -> float:
    """1 for full agreement, and 0 for that of chance, however many the clusters.

    scikit-learn's spends most of its time on checks, with the GIL held, and this is called for every genome.
    """
    table, n = _contingency(classes, clusters), len(classes)
    a, b = table.sum(axis=1), table.sum(axis=0)
    entropy = (_entropy(a) + _entropy(b)) / 2
    expected = sum(_expected_information(size, b[:, None], n) for size in a)
    return (
        (2 * entropy - _entropy(table.ravel()) - expected) / (entropy - expected) if entropy - expected > 1e-9 else 0.0
    )


FITNESSES = {"ami": adjusted_mutual_information, "purity": purity}


def _contingency(classes: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    (rows, i), (columns, j) = (np.unique(codes, return_inverse=True) for codes in (classes, clusters))
    return np.bincount(i * len(columns) + j, minlength=len(rows) * len(columns)).reshape(len(rows), -1)


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))


def _expected_information(a: int, b: np.ndarray, n: int) -> float:
    """Of one class of `a` records with clusters of `b`, whose overlap m is hypergeometric."""
    m = np.arange(1, min(a, b.max()) + 1)
    ways = gammaln(a + 1) + gammaln(b + 1) + gammaln(n - a + 1) + gammaln(n - b + 1) - gammaln(n + 1)
    # At a count that is impossible one of these is infinite, and the chance comes out as zero.
    ways = ways - gammaln(m + 1) - gammaln(a - m + 1) - gammaln(b - m + 1) - gammaln(n - a - b + m + 1)
    return float((m / n * np.log(n * m / (a * b)) * np.exp(ways)).sum())
