"""On an executor: Arrow batches of a frame's columns, as blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from shardlearn.engine.block import NARROW, Block, Inspection, Matrix
from shardlearn.engine.keys import content_keys
from shardlearn.errors import InputError
from shardlearn.tables.cells import as_numbers, side_by_side, wrong_length
from shardlearn.tables.numbers import BadCellError


@dataclass(frozen=True)
class Reading:
    """Which columns make a block, and how."""

    features: Sequence[str]
    weight: str | None = None
    marks: Mapping[str, str] = field(default_factory=dict)  # decimal marks, for columns of text
    allow_missing: bool = False
    width: int | None = None  # that a fitted model expects

    @property
    def columns(self) -> list[str]:
        return [*self.features, *([self.weight] if self.weight else [])]

    def block(self, columns: Sequence[pa.Array], is_keyed: bool = True) -> Block:
        features = columns[: len(self.features)]
        is_single = all(getattr(cells.type, "value_type", cells.type) == pa.float32() for cells in features)
        dtype = np.float32 if is_single else np.float64
        parts = [self._numbers(name, cells, dtype) for name, cells in zip(self.features, features, strict=True)]
        is_sparse = any(map(sparse.issparse, parts))
        X = sparse.hstack(list(map(sparse.csr_array, parts)), "csr") if is_sparse else side_by_side(parts)
        if self.width not in (None, X.shape[1]):
            raise InputError(
                f"Column {self.features[0]!r} gives {X.shape[1]} features, but the model was fitted on {self.width}."
            )
        rows = X.shape[0]
        weights = self._numbers(self.weight, columns[-1], np.float64)[:, 0] if self.weight else np.ones(rows)
        names = [name for name, part in zip(self.features, parts, strict=True) for _ in range(part.shape[1])]
        block = Block(X, weights, content_keys(X) if is_keyed else np.zeros(rows, np.uint64))
        return Inspection(names, self.allow_missing, keys_are_rows=False, weight_name=self.weight)(block)

    def _numbers(self, name: str, cells: pa.Array, dtype: type) -> Matrix:
        try:
            if pa.types.is_struct(cells.type):
                return _vectors(cells)
            return as_numbers(cells, dtype, self.marks.get(name, "."))
        except BadCellError as error:
            raise InputError(f"Column {name!r}: {error.fault}. Mend those rows, or filter them out.") from None


def _vectors(cells: pa.StructArray) -> Matrix:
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
    X = sparse.csr_array((values.flatten().to_numpy(), columns, np.append(0, counts.cumsum())), (len(cells), width))
    return X.toarray() if width <= NARROW else X
