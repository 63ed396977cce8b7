"""Which columns of a table play which part, and a batch of them as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from shardlearn.tables.cells import as_labels, as_levels, as_numbers, side_by_side
from shardlearn.tables.numbers import BadCellError


class Rows(NamedTuple):
    X: Any
    weights: np.ndarray | None
    y: np.ndarray | None


@dataclass(frozen=True)
class Selection:
    features: Sequence[str]
    texts: Sequence[str] = ()  # the features that are read as codes of levels
    targets: Sequence[str] = ()
    are_labels: bool = False
    weight: str | None = None
    lengths: Mapping[str, int] = field(default_factory=dict)  # numbers in each cell, where that is known
    is_single: bool = False

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.features, *self.targets, *([self.weight] if self.weight else [])]))

    @property
    def numbers(self) -> list[str]:
        """The columns that are read as numbers."""
        others = {*self.texts, *(self.targets if self.are_labels else ())}
        return [name for name in self.columns if name not in others]

    @property
    def text_positions(self) -> list[int]:
        holders = [name for name in self.features for _ in range(self.lengths.get(name, 1))]
        return [j for j, name in enumerate(holders) if name in self.texts]

    def rows(self, cells: Mapping[str, pa.Array], marks: Mapping[str, str]) -> Rows:
        """`marks` has the decimal mark of each column of text that holds numbers."""

        def read(name: str, dtype: type | None) -> Any:
            try:
                if dtype is None:
                    return as_labels(cells[name])
                if name in self.texts:
                    return as_levels(cells[name])
                return as_numbers(cells[name], dtype, marks.get(name, "."), self.lengths.get(name))
            except BadCellError as error:
                error.column = name
                raise

        parts = [read(name, np.float32 if self.is_single else np.float64) for name in self.features]
        is_sparse = any(map(sparse.issparse, parts))
        X = sparse.hstack(list(map(sparse.csr_array, parts)), "csr") if is_sparse else side_by_side(parts)
        targets = [read(name, None if self.are_labels else np.float64) for name in self.targets]
        dense_targets = [part.toarray() if sparse.issparse(part) else part for part in targets]
        y = side_by_side(dense_targets) if targets else None
        return Rows(X, read(self.weight, np.float64)[:, 0] if self.weight else None, y)
