"""Each record's words, names or codes, as numbers. Text is worked on once for each distinct piece of it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # Thai to Chinese
_PIECES = re.compile(f"([{_UNSPACED}]+)|[^{_UNSPACED}]+")


class Items(NamedTuple):
    matrix: Any  # CSR (records, levels), whose entries keep their order and may repeat
    levels: pa.Array

    def take(self, rows: np.ndarray) -> "Items":
        return Items(self.matrix[rows], self.levels)

    def expanded(self, lists: pa.Array) -> "Items":
        """With each level replaced by the items of its list."""
        inner = from_lists(lists)
        spelled_out = inner.matrix[self.matrix.indices]
        return from_codes(spelled_out.indptr[self.matrix.indptr], spelled_out.indices, inner.levels)

    def renamed(self, rename: Callable[[str], list[str]]) -> "Items":
        return self.expanded(
            pa.array(map(rename, self.levels.to_pylist()), pa.list_(pa.string()), size=len(self.levels))
        )


def from_codes(bounds: np.ndarray, codes: np.ndarray, levels: pa.Array) -> Items:
    shape = len(bounds) - 1, len(levels)
    return Items(sparse.csr_array((np.ones(len(codes), np.float32), codes, bounds), shape), levels)


def from_lists(lists: pa.Array) -> Items:
    encoded = lists.flatten().dictionary_encode()
    bounds = np.append(0, pc.list_value_length(lists).fill_null(0).to_numpy().cumsum()).astype(np.int32)
    return from_codes(bounds, encoded.indices.to_numpy(), encoded.dictionary.cast(pa.string()))


def from_values(values: pa.Array) -> Items:
    """One item, or none where the value is missing."""
    bounds = np.append(0, values.is_valid().to_numpy(False).cumsum())
    return from_lists(pa.LargeListArray.from_arrays(bounds, values.drop_null().cast(pa.large_string())))


def words(texts: pa.Array) -> Items:
    """In lower case. A script without spaces gives every pair of neighbouring letters."""
    chunks = from_lists(pc.ascii_split_whitespace(texts))
    spaced = pc.replace_substring_regex(_folded(chunks.levels), r"[^\pL\pN\pM]+", " ")
    lists = pc.ascii_split_whitespace(spaced)
    is_unspaced = pc.match_substring_regex(spaced, f"[{_UNSPACED}]")
    if is_unspaced.true_count:
        paired = pc.ascii_split_whitespace(pa.array(map(_paired, spaced.filter(is_unspaced).to_pylist()), pa.string()))
        marks = is_unspaced.to_numpy(False)
        lists = pa.concat_arrays([lists, paired]).take(
            np.where(marks, len(marks) + marks.cumsum() - 1, np.arange(len(marks)))
        )
    return chunks.expanded(without(lists, pc.equal(lists.flatten(), "")))


def without(lists: pa.Array, is_dropped: pa.Array) -> pa.Array:
    kept = np.append(0, np.cumsum(~is_dropped.to_numpy(False), dtype=np.int32)).astype(np.int32)
    return pa.ListArray.from_arrays(kept[lists.offsets.to_numpy()], lists.flatten().filter(pc.invert(is_dropped)))


def _folded(texts: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))


def _paired(text: str) -> str:
    return " ".join(
        " ".join(piece[0][i : i + 2] for i in range(max(len(piece[0]) - 1, 1))) if piece[1] else piece[0]
        for piece in _PIECES.finditer(text)
    )
