"""What users pass as X, y and sample_weight, as the arrays that the engine takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from shardlearn.engine.frames import column_names, frame_matrix
from shardlearn.errors import InputError

_FLOATS = [np.float64, np.float32]


def as_matrix(X: Any, texts: Sequence[int] | None, estimator: Any) -> tuple[Any, list[int]]:
    """Dense or CSR floats, and which columns are codes of levels. See `Needs.texts`."""
    found: list[int] = []
    if (texts is None or texts) and isinstance(X, list | np.ndarray) and not isinstance(X, np.matrix):
        cells = np.asarray(X)
        if cells.ndim == 2 and (texts or cells.dtype.kind in "OUS"):
            X = pd.DataFrame(X)
    if column_names(X) is not None:
        X, found = frame_matrix(X, texts)
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in _FLOATS):
        X = check_array(X, "csr", dtype=_FLOATS, ensure_all_finite=False, estimator=estimator, input_name="X")
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X, found


def as_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight must have one number for each of {rows} rows. Its shape is {weights.shape}.")
    return np.ascontiguousarray(np.broadcast_to(weights, rows))


def as_target(y: Any, rows: int, kind: str, estimator: str) -> np.ndarray:
    """(rows,) labels, or (rows, targets) numbers. See `Needs.target`."""
    if y is None:
        raise InputError(f"{estimator} requires y to be passed, but the target y is None.")
    values = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if values.shape[:1] != (rows,) or values.ndim > 2:
        raise InputError(f"y must have one entry for each of {rows} rows. Its shape is {values.shape}.")
    if values.dtype == object and pd.api.types.infer_dtype(values.ravel()) not in ("string", "mixed", "mixed-integer"):
        values = np.array(pd.DataFrame(values).fillna(np.nan).to_numpy().tolist()).reshape(values.shape)
    is_categorical = str(getattr(y, "dtype", "")).lower().startswith(("categor", "enum"))
    if kind == "labels" or is_categorical or values.dtype.kind not in "biuf":
        return column_or_1d(values, warn=kind == "labels")
    return np.ascontiguousarray(values.reshape(rows, -1), np.float64)
