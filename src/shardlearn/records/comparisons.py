"""The paper's comparisons of one field of two records. Each is the overlap of two sets of items, from 0 to 1."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from shardlearn.records.items import Items, from_codes, from_lists, from_values, words
from shardlearn.records.names import name_key

_SHINGLE = 3  # words
_SHINGLE_CODES = 2**31 - 1
_PAIRS_AT_ONCE = 2**24


class Comparison(NamedTuple):
    field: str
    edits: int = 0  # by which two items may differ and still match
    by_shingles: bool = False


def field_items(field: str, cells: pa.Array) -> Items:
    """What is compared, in the form in which it is compared."""
    if field == "authors":
        return from_lists(cells).renamed(lambda name: [name_key(name)])
    if field == "keywords":
        return from_lists(cells).renamed(lambda keyword: _phrase(keyword.split("/*")[0]))
    return from_values(cells).renamed(_prefixes if field == "udc" else _phrase)


def compared_items(comparison: Comparison, cells: pa.Array) -> Items:
    """With each item of a record once."""
    items = _shingles(cells) if comparison.by_shingles else field_items(comparison.field, cells)
    matrix = items.matrix.copy()
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return Items(matrix, items.levels)


def overlap(left: Items, right: Items, edits: int) -> np.ndarray:
    """(left, right): the items that match, over the geometric mean of the two counts. NaN where either has none."""
    (ours, our_levels), (theirs, their_levels) = _compact(left), _compact(right)
    if edits:
        matches = _within(edits, left.levels.take(our_levels).to_pylist(), right.levels.take(their_levels).to_pylist())
    else:
        _, rows, columns = np.intersect1d(our_levels, their_levels, assume_unique=True, return_indices=True)
        matches = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (ours.shape[1], theirs.shape[1]))
    shared = (ours @ (matches @ theirs.T).sign()).toarray()
    for counts in (np.diff(ours.indptr)[:, None], np.diff(theirs.indptr)):
        shared /= np.sqrt(np.where(counts > 0, counts, np.nan), dtype=np.float32)
    return np.minimum(shared, 1, out=shared)


def _compact(items: Items) -> tuple[sparse.csr_array, np.ndarray]:
    """With a column only for each level that is there; and those levels."""
    matrix = items.matrix
    levels, codes = np.unique(matrix.indices, return_inverse=True)
    return sparse.csr_array((matrix.data, codes, matrix.indptr), (matrix.shape[0], len(levels))), levels


def _within(edits: int, ours: list[str], theirs: list[str]) -> sparse.csr_array:
    from rapidfuzz.distance import Levenshtein  # slow to import, and only tuned genes need it
    from rapidfuzz.process import cdist

    step = max(_PAIRS_AT_ONCE // max(len(theirs), 1), 1)
    parts = [
        cdist(ours[start : start + step], theirs, scorer=Levenshtein.distance, score_cutoff=edits, dtype=np.uint8)
        for start in range(0, max(len(ours), 1), step)
    ]
    return sparse.vstack([sparse.csr_array(part <= edits, dtype=np.float32) for part in parts], format="csr")


def _shingles(texts: pa.Array) -> Items:
    """Hashes of every run of three words."""
    found = words(texts)
    hashes = pd.util.hash_array(found.levels.to_numpy(False))[found.matrix.indices]
    bounds, runs = found.matrix.indptr, hashes.copy()
    for offset in range(1, _SHINGLE):
        runs[:-offset] = runs[:-offset] * np.uint64(1_000_003) + hashes[offset:]
    counts = np.maximum(np.diff(bounds) - _SHINGLE + 1, 0)
    is_whole = np.arange(len(runs)) < np.repeat(bounds[:-1] + counts, np.diff(bounds))
    codes = (runs[is_whole] % np.uint64(_SHINGLE_CODES)).astype(np.int32)
    matrix = from_codes(np.append(0, counts.cumsum()), codes, range(_SHINGLE_CODES)).matrix
    return Items(matrix, pa.array([], pa.string()))


def _phrase(text: str) -> list[str]:
    phrase = " ".join(re.findall(r"\w+", text.casefold()))
    return [phrase] if phrase else []


def _prefixes(codes: str) -> list[str]:
    """UDC is a hierarchy, in which each further digit narrows the subject."""
    numbers = [code.replace(".", "") for code in re.findall(r"(?<![-(\d.])\d[\d.]*", codes)]
    return [number[:length] for number in numbers for length in range(1, len(number) + 1)]
