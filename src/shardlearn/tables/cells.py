"""A column of Arrow cells as numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardlearn.tables.numbers import BadCellError, parse_numbers


def is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_boolean(kind)


def is_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and is_numeric(kind.value_type)


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_numbers(cells: pa.Array, dtype: type, mark: str = ".", length: int | None = None) -> np.ndarray:
    """(rows, 1), or (rows, length) for vectors; NaN where missing. Text is read with this decimal mark."""
    values = cells
    if is_vector(cells.type):
        lengths = pc.list_value_length(cells)
        length = length or lengths[0].as_py() or 1
        is_right = pc.equal(lengths, length).fill_null(False)
        if is_right.false_count:
            row = pc.index(is_right, False).as_py()
            raise BadCellError(row, wrong_length(lengths[row].as_py(), length))
        values = cells.flatten()
    elif is_text(cells.type):
        values = parse_numbers(cells.cast(pa.string()), mark)
    elif not is_numeric(cells.type) and cells.type != pa.null():
        raise BadCellError(0, f"its type is {cells.type}, not a number")
    numbers = values.cast(pa.from_numpy_dtype(dtype), safe=False).to_numpy(zero_copy_only=False)
    if (is_infinite := np.isinf(numbers)).any():
        raise BadCellError(int(is_infinite.argmax()) // (length or 1), "the value is infinite")
    return numbers.reshape(len(cells), -1)


def wrong_length(found: int | None, expected: int) -> str:
    return "a vector is null" if found is None else f"a vector has {found} numbers, and others have {expected}"


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """C-ordered. Stacking as rows and transposing once is faster than writing each column with a stride."""
    return np.ascontiguousarray(columns[0] if len(columns) == 1 else np.vstack([part.T for part in columns]).T)
