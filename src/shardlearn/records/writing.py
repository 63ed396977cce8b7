"""A frame of records as a table."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from shardlearn.tables.writing import write_csv

_BATCH = 10_000  # records


def write_records(frame: pd.DataFrame, as_csv: bool, path: Path) -> None:
    table = pa.table({name: _cells(frame[name], as_csv) for name in frame.columns})
    if as_csv:
        write_csv(path, table.column_names, ((batch, {}) for batch in table.to_batches(_BATCH)))
    else:
        parquet.write_table(table, path)


def _cells(values: pd.Series, as_csv: bool) -> pa.Array:
    try:
        cells = pa.array(values, from_pandas=True)
        if not (as_csv and pa.types.is_nested(cells.type)):
            return cells
    except (pa.ArrowException, OverflowError):
        pass  # of mixed kinds, or beyond 64 bits
    return pa.array(map(_text, values.tolist()), pa.large_string(), size=len(values))


def _text(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if pd.isna(value) else str(value)
