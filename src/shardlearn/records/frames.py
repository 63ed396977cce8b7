"""What users pass as records: a frame of any library, dictionaries, or titles."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from shardlearn.errors import InputError, listing
from shardlearn.records.fields import FIELDS, field_table, sources_of
from shardlearn.records.measure import Records

MOST_RECORDS = 5_000_000
_WANTED = "Give a frame with a title column, such as read_records(path) returns."


def as_frame(X: Any) -> pd.DataFrame:
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame | dict):
        if isinstance(X, str) or not hasattr(X, "__len__"):
            raise InputError(f"The records are a {type(X).__name__}. {_WANTED}")
        X = [{"title": item} if isinstance(item, str) else item for item in X]
    frame = pd.DataFrame(X)
    if not 0 < len(frame) <= MOST_RECORDS:
        raise InputError(f"There are {len(frame):,} records. Give from 1 to {MOST_RECORDS:,}.")
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    return frame


def as_records(frame: pd.DataFrame, fields: Collection[str], embedding: str | None) -> Records:
    """Only these `fields` are read. A column under a field's own name is the whole of that field."""
    columns = list(frame.columns)
    sources = {name: [name] if name in columns else sources_of(name, columns) for name in FIELDS if name in fields}
    if not any(sources.values()) and embedding not in columns:
        raise InputError(
            f"None of these columns is a field to cluster on: {listing(list(map(str, columns)))}. {_WANTED}"
        )
    vectors = _vectors(frame[embedding]) if embedding in columns else np.empty((len(frame), 0), np.float32)
    return Records(field_table(frame, sources), vectors)


def _vectors(cells: pd.Series) -> np.ndarray:
    """Zeros where there is none. A CSV file holds each as the text of a list."""
    vectors = np.empty((len(cells), 0), np.float32)
    for row, cell in enumerate(cells.tolist()):
        try:
            value = json.loads(cell or "[]") if isinstance(cell, str) else cell
            if (np.ndim(value) == 0 and pd.isna(value)) or len(value) == 0:
                continue
            vectors = vectors if vectors.size else np.zeros((len(cells), len(value)), np.float32)
            vectors[row] = np.asarray_chkfinite(value, np.float32).reshape(vectors.shape[1])
        except (ValueError, TypeError):
            raise InputError(
                f"Column {cells.name!r}, the record at index {row}: an embedding must be a list of finite numbers, "
                "as long as the others. Mend it, or leave it empty."
            ) from None
    return vectors
