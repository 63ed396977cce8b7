"""Binned rows, one byte a cell and column by column, and the split of a list of rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from shardlearn.jit import inlined, inner

MISSING = 255  # the bin of a missing value
SPARSE_ZERO = 127  # the bin of an unstored entry

Binned = Any
"""A (columns, rows) array of uint8, dense or CSR."""


class Columns(NamedTuple):
    """Sparse columns are spread, one at a time, over the single row of `dense`. So threads must not share one."""

    dense: np.ndarray
    starts: np.ndarray  # empty if the columns are dense
    rows: np.ndarray
    bins: np.ndarray


def columns_of(binned: Binned) -> Columns:
    if sparse.issparse(binned):
        spread = np.full((1, binned.shape[1]), SPARSE_ZERO, np.uint8)
        indptr, indices = (array.astype(np.int32, copy=False) for array in (binned.indptr, binned.indices))
        return Columns(spread, indptr, indices, binned.data)
    return Columns(binned, np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.uint8))


@inlined
def borrow(columns: Columns, column: int) -> int:
    """The row of `dense` that holds this column. It must be given back before another is borrowed."""
    if len(columns.starts) == 0:
        return column
    for entry in range(columns.starts[column], columns.starts[column + 1]):
        columns.dense[0, columns.rows[entry]] = columns.bins[entry]
    return 0


@inlined
def give_back(columns: Columns, column: int) -> None:
    if len(columns.starts):
        for entry in range(columns.starts[column], columns.starts[column + 1]):
            columns.dense[0, columns.rows[entry]] = SPARSE_ZERO


@inner
def partition(rows: np.ndarray, bins: np.ndarray, threshold: np.uint8, shift: np.uint8, spare: np.ndarray) -> int:
    """Move the rows that go left to the front, keeping both sides in order, and return how many they are.

    A row goes left if (bin + shift) mod 256 <= threshold: a shift of one wraps missing values round to the left.
    Each row is written to both sides, so there is no branch to mispredict.
    """
    left = right = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        goes_left = np.uint64(np.uint8(bins[row] + shift) <= threshold)
        rows[left], spare[right] = row, row
        left += goes_left
        right += np.uint64(1) - goes_left
    tail = rows[left:]
    for i in range(len(tail)):
        tail[i] = spare[i]
    return len(rows) - len(tail)
