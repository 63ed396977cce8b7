"""Keys for rows that have no number: hashes of their content, the same for a dense row and a sparse one."""

import numpy as np
import pandas as pd
from scipy import sparse

from shardlearn.engine.block import Matrix
from shardlearn.jit import inlined, kernel, read_only
from shardlearn.jit.random import scramble


def content_keys(X: Matrix, y: np.ndarray | None) -> np.ndarray:
    """Equal rows are numbered, so that they are not all drawn together. It cannot matter which gets which number."""
    keys = np.empty(X.shape[0], np.uint64)
    if sparse.issparse(X):
        _sparse_keys(_bits(X.data), X.indices.astype(np.int64), X.indptr.astype(np.int64), keys)
    else:
        _dense_keys(_bits(X), keys)
    if y is not None:
        keys += pd.util.hash_array(y if y.ndim == 1 else y.sum(axis=1))
    ordered = np.sort(keys)
    if (ordered[1:] == ordered[:-1]).any():
        keys[np.argsort(keys, kind="stable")] += (np.arange(len(keys)) - np.searchsorted(ordered, ordered)).astype(
            np.uint64
        )
    return keys


def _bits(values: np.ndarray) -> np.ndarray:
    return read_only(values.astype(np.float64, copy=False)).view(np.uint64)


@inlined
def _term(bits: np.uint64, column: int) -> np.uint64:
    """Zero for a zero, so that an unstored entry adds the same."""
    return scramble(scramble(bits) + np.uint64(column + 1)) if bits else np.uint64(0)


@kernel
def _dense_keys(bits: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        key = np.uint64(0)
        for j in range(bits.shape[1]):
            key += _term(bits[i, j], j)
        keys[i] = key


@kernel
def _sparse_keys(bits: np.ndarray, columns: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> None:
    for i in range(len(keys)):
        key = np.uint64(0)
        for entry in range(starts[i], starts[i + 1]):
            key += _term(bits[entry], columns[entry])
        keys[i] = key
