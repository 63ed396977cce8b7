"""A block of rows: all that an algorithm ever sees of its data at one time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from shardlearn.errors import InputError

Matrix = Any
"""A C-ordered array or a CSR array, of float32 or float64."""

LARGEST_VALUE = 1e150  # beyond it, a sum of squares overflows
NARROW = 256  # sparse rows with no more columns are as well dense


@dataclass(frozen=True)
class Block:
    """Rows, possibly none. Whatever is random for a row is a function of its key, never of its position."""

    X: Matrix
    weights: np.ndarray  # float64
    keys: np.ndarray  # uint64
    y: Any = None  # (rows,) labels, or (rows, targets) numbers

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: np.ndarray | slice) -> "Block":
        return Block(self.X[rows], self.weights[rows], self.keys[rows], None if self.y is None else self.y[rows])

    def with_features(self, X: Matrix) -> "Block":
        return replace(self, X=X)


def numbered_block(X: Matrix, weights: np.ndarray | None, first_row: int, y: Any = None) -> Block:
    """A block whose keys are row numbers."""
    count = X.shape[0]
    keys = np.arange(first_row, first_row + count, dtype=np.uint64)
    return Block(X, np.ones(count) if weights is None else weights, keys, y)


def concatenate(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    matrices = [block.X for block in blocks]
    return Block(
        sparse.vstack(matrices, format="csr") if sparse.issparse(matrices[0]) else np.concatenate(matrices),
        np.concatenate([block.weights for block in blocks]),
        np.concatenate([block.keys for block in blocks]),
        None if blocks[0].y is None else np.concatenate([block.y for block in blocks]),
    )


def rows_per_block(values_per_row: float) -> int:
    """About a million values. It depends on the data alone, so that sums do not depend on the threads."""
    return int(min(max(2**20 / max(values_per_row, 1), min(4096, 2**23 / max(values_per_row, 1)), 1), 32_768))


def records(**fields: np.ndarray) -> np.ndarray:
    """Named outputs, each with an entry or a row for every row, as one array."""
    rows = len(next(iter(fields.values())))
    joined = np.empty(rows, [(name, values.dtype, values.shape[1:]) for name, values in fields.items()])
    for name, values in fields.items():
        joined[name] = values
    return joined


def listed(block: Block) -> list[Block]:
    return [block]


def without_target(block: Block) -> Block:
    return replace(block, y=None)


def dense(X: Matrix) -> np.ndarray:
    return X.toarray(order="C") if sparse.issparse(X) else X


def densified(block: Block) -> Block:
    return block.with_features(block.X.toarray()) if sparse.issparse(block.X) else block


@dataclass(frozen=True)
class Inspection:
    """Refuses values that would turn a result into NaN."""

    names: Sequence[str] | None = None
    allow_missing: bool = False
    keys_are_rows: bool = True
    weight_name: str | None = None

    def __call__(self, block: Block) -> Block:
        values = block.X.data if sparse.issparse(block.X) else block.X.reshape(-1)
        with np.errstate(over="ignore", invalid="ignore"):
            is_plainly_fine = float(values.dot(values)) < LARGEST_VALUE**2
        if not is_plainly_fine:
            self._inspect_values(block, values)
        if block.y is not None and block.y.ndim == 2 and not (is_fine := np.abs(block.y) < LARGEST_VALUE).all():
            place = self._row(block, int(is_fine.all(axis=1).argmin()))
            raise InputError(
                f"The target is missing (NaN or null) or infinite{place}. Fill it in, or leave out that row."
            )
        if len(block) and not 0 <= block.weights.min() <= block.weights.max() < np.inf:
            row = int(((block.weights >= 0) & np.isfinite(block.weights)).argmin())
            place = f" in column {self.weight_name!r}" if self.weight_name else self._row(block, row)
            raise InputError(f"The weight{place} is {block.weights[row]}. Weights must be finite and not negative.")
        return block

    def _inspect_values(self, block: Block, values: np.ndarray) -> None:
        is_bad = np.abs(values) > np.float64(LARGEST_VALUE)
        if not self.allow_missing:
            is_bad |= np.isnan(values)
        if not is_bad.any():
            return
        first = int(is_bad.argmax())
        if sparse.issparse(block.X):
            row, column = int(np.searchsorted(block.X.indptr, first, "right")) - 1, block.X.indices[first]
        else:
            row, column = divmod(first, block.X.shape[1])
        place = f"Column {self.names[column]!r}" if self.names else f"The column at index {column}"
        if np.isnan(values[first]):
            fault, remedy = "a missing value (NaN or null)", "Fill it in, or leave out that row or column"
        elif np.isinf(values[first]):
            fault, remedy = "infinity", "Replace it, or leave out that row or column"
        else:
            fault, remedy = f"{values[first]:g}, too large to square,", "Rescale that column"
        raise InputError(f"{place} holds {fault}{self._row(block, row)}. {remedy}.")

    def _row(self, block: Block, row: int) -> str:
        return f" in the row at index {block.keys[row]}" if self.keys_are_rows else ""
