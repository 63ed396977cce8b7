"""On an executor: Arrow batches of a frame's columns, as blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from shardlearn.engine.block import NARROW, Block, Inspection, densified
from shardlearn.engine.keys import content_keys
from shardlearn.errors import InputError
from shardlearn.tables.cells import VECTOR_PARTS
from shardlearn.tables.numbers import BadCellError
from shardlearn.tables.selection import Selection


@dataclass(frozen=True)
class Reading:
    selection: Selection
    marks: Mapping[str, str] = field(default_factory=dict)  # decimal marks, for numbers that are held as text
    allow_missing: bool = False
    width: int | None = None  # that a fitted model expects
    vectors: Sequence[str] = ()  # these columns arrive in three parts each

    def block(self, columns: Sequence[pa.Array], is_keyed: bool = True) -> Block:
        features = list(self.selection.features)
        try:
            X, weights, y = self.selection.rows(self._named(columns), self.marks)
        except BadCellError as error:
            raise InputError(f"Column {error.column!r}: {error.fault}. Mend those rows, or filter them out.") from None
        rows, width = X.shape
        if self.width not in (None, width):
            raise InputError(
                f"Column {features[0]!r} gives {width} features, but the model was fitted on {self.width}."
            )
        keys = content_keys(X, y) if is_keyed else np.zeros(rows, np.uint64)
        block = Block(X, np.ones(rows) if weights is None else weights, keys, y)
        names = features if len(features) == width else [" or ".join(features)] * width
        inspect = Inspection(names, self.allow_missing, keys_are_rows=False, weight_name=self.selection.weight)
        return inspect(densified(block) if width <= NARROW else block)

    def _named(self, columns: Sequence[pa.Array]) -> dict[str, pa.Array]:
        unread = iter(columns)
        return {
            name: pa.StructArray.from_arrays([next(unread) for _ in VECTOR_PARTS], VECTOR_PARTS)
            if name in self.vectors
            else next(unread)
            for name in self.selection.columns
        }
