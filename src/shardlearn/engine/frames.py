"""pandas, Polars and Arrow tables as one matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shardlearn.errors import InputError, listing
from shardlearn.tables.cells import as_levels, as_numbers, is_numeric, is_text
from shardlearn.tables.numbers import BadCellError


def column_names(X: Any) -> list[Any] | None:
    """None for anything that is not a table."""
    if isinstance(X, pa.Table | pa.RecordBatch):
        return X.column_names
    is_polars = hasattr(X, "to_arrow") and hasattr(X, "columns")
    return list(X.columns) if is_polars or isinstance(X, pd.DataFrame) else None


def select_columns(frame: Any, names: list[str]) -> Any:
    return frame[names] if isinstance(frame, pd.DataFrame) else frame.select(names)


def frame_matrix(frame: Any, texts: Sequence[int] | None) -> tuple[np.ndarray, list[int]]:
    """The matrix, and which of its columns are codes of levels: the `texts`, or if None, those that are not numbers."""
    names, is_pandas = column_names(frame) or [], isinstance(frame, pd.DataFrame)
    if is_pandas:
        kinds = list(frame.dtypes)
        plain = [j for j, kind in enumerate(kinds) if isinstance(kind, np.dtype) and kind.kind in "biuf"]
        plain = [j for j in plain if j not in (texts or ())]
        if len(plain) == len(names):
            return frame.to_numpy(np.float32 if set(kinds) == {np.dtype(np.float32)} else np.float64), []
        columns = {j: _from_pandas(frame.iloc[:, j]) for j in sorted(set(range(len(names))) - set(plain))}
    else:
        table = pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
        plain, columns = [], {j: cells.combine_chunks() for j, cells in enumerate(table.columns)}
    if texts is None:
        texts = [j for j, cells in columns.items() if is_text(cells.type) or pa.types.is_dictionary(cells.type)]
    kinds_left = {j: cells.type for j, cells in columns.items() if j not in texts and cells.type != pa.null()}
    if odd := [str(names[j]) for j, kind in kinds_left.items() if not is_numeric(kind)]:
        raise InputError(f"These columns are not numbers: {listing(odd)}. Leave them out, or encode them.")
    is_single = not plain and not texts and set(kinds_left.values()) == {pa.float32()}
    matrix = np.empty((len(names), len(frame)), np.float32 if is_single else np.float64)
    if plain:
        matrix[plain] = frame.take(plain, axis=1).to_numpy(np.float64).T
    for j, cells in columns.items() if len(frame) else ():
        try:
            matrix[j] = (as_levels(cells) if j in texts else as_numbers(cells, matrix.dtype.type))[:, 0]
        except BadCellError as error:
            raise InputError(f"Column {names[j]!r}, the row at index {error.row}: {error.fault}. Replace it.") from None
    return matrix.T, list(texts)


def _from_pandas(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        cells = pa.array(series.array, from_pandas=True)
    except (pa.ArrowException, TypeError):  # text among numbers
        cells = pa.array(
            [None if missing else str(value) for value, missing in zip(series, series.isna(), strict=True)]
        )
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
