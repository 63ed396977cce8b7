"""A column of Arrow cells as numbers, as codes of levels, or as labels."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from shardlearn.tables.numbers import BadCellError, parse_numbers

VECTOR_PARTS = ["size", "indices", "values"]  # of one of MLlib's vectors
_NO_LABEL = ("", "?", "na", "n/a", "#n/a", "nan", "null")  # "none" and "-" are common names of classes


def is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_boolean(kind)


def is_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and is_numeric(kind.value_type)


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_numbers(cells: pa.Array, dtype: type, mark: str = ".", length: int | None = None) -> Any:
    """(rows, 1), or (rows, length) for vectors; NaN where missing. Text is read with this decimal mark."""
    if pa.types.is_struct(cells.type) and cells.type.names == VECTOR_PARTS:
        return _mllib_vectors(cells)
    values = cells
    if is_vector(cells.type):
        lengths = pc.list_value_length(cells)
        length = length or lengths[0].as_py() or 1
        is_right = pc.equal(lengths, length).fill_null(False)
        if is_right.false_count:
            row = pc.index(is_right, False).as_py()
            raise BadCellError(row, wrong_length(lengths[row].as_py(), length))
        values = cells.flatten()
    elif (length or 1) > 1:
        raise BadCellError(0, wrong_length(1, length or 1))
    elif is_text(cells.type):
        values = parse_numbers(cells.cast(pa.string()), mark)
    elif not is_numeric(cells.type) and cells.type != pa.null():
        raise BadCellError(0, f"its type is {cells.type}, not a number")
    if pa.types.is_integer(values.type) and not values.null_count:
        return values.to_numpy().astype(dtype).reshape(len(cells), -1)
    numbers = values.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy(zero_copy_only=False)
    if (is_infinite := np.isinf(numbers)).any():
        raise BadCellError(int(is_infinite.argmax()) // (length or 1), "the value is infinite")
    return numbers.reshape(len(cells), -1)


def as_levels(cells: pa.Array) -> np.ndarray:
    """(rows, 1) codes of the cells' text, NaN where empty. A code is a hash, so no worker needs a dictionary."""
    codes, levels = _distinct_texts(cells)
    hashes = [int.from_bytes(blake2b(level.encode(), digest_size=6).digest()) if level else np.nan for level in levels]
    return np.array(hashes, np.float64)[codes, None]


def as_labels(cells: pa.Array) -> np.ndarray:
    """(rows,) text or numbers."""
    if pa.types.is_dictionary(cells.type) and not is_text(cells.type):
        cells = cells.dictionary_decode()
    if is_numeric(cells.type):
        labels = (cells.cast(pa.float64()) if pa.types.is_decimal(cells.type) else cells).to_numpy(False)
        is_missing = cells.is_null(nan_is_null=True).to_numpy(False)
    else:
        codes, levels = _distinct_texts(cells)
        labels = np.array(levels, object)[codes]
        is_missing = np.array([level.lower() in _NO_LABEL for level in levels])[codes]
    if is_missing.any():
        raise BadCellError(int(is_missing.argmax()), "the label is missing")
    return labels


def _distinct_texts(cells: pa.Array) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among the texts, of which the last is empty."""
    try:
        encoded = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
        levels = [(level or "").strip() for level in encoded.dictionary.cast(pa.string()).to_pylist()]
    except pa.ArrowException:
        raise BadCellError(0, f"its type is {cells.type}, not text") from None
    return encoded.indices.cast(pa.int32()).fill_null(len(levels)).to_numpy(), [*levels, ""]


def wrong_length(found: int | None, expected: int) -> str:
    return "a vector is null" if found is None else f"a vector has {found} numbers, and others have {expected}"


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """C-ordered. It is filled a few rows at a time, so that those stay in the cache."""
    if len(columns) == 1:
        return np.ascontiguousarray(columns[0])
    width, dtype = sum(part.shape[1] for part in columns), np.result_type(*{part.dtype for part in columns})
    joined, step = np.empty((len(columns[0]), width), dtype), max(2**15 // width, 1024)
    for start in range(0, len(joined), step):
        np.concatenate([part[start : start + step] for part in columns], axis=1, out=joined[start : start + step])
    return joined


def _mllib_vectors(cells: pa.StructArray) -> Any:
    """MLlib's vectors, unwrapped: dense and sparse rows in any mixture. An unstored entry is zero."""
    sizes, indices, values = cells.flatten()
    if values.null_count:
        raise BadCellError(0, wrong_length(None, 0))
    is_dense = sizes.is_null().to_numpy(zero_copy_only=False)
    if is_dense.all():
        return as_numbers(values, np.float64)
    counts = pc.list_value_length(values).to_numpy()
    lengths = np.where(is_dense, counts, sizes.fill_null(0).to_numpy())
    if (is_odd := lengths != lengths[0]).any():
        raise BadCellError(0, wrong_length(lengths[is_odd][0], lengths[0]))
    width, of_dense = int(lengths[0]), np.repeat(is_dense, counts)
    columns = np.empty(len(of_dense), np.int32)
    columns[of_dense] = np.tile(np.arange(width), is_dense.sum())
    columns[~of_dense] = indices.flatten().to_numpy()
    return sparse.csr_array((values.flatten().to_numpy(), columns, np.append(0, counts.cumsum())), (len(cells), width))
