"""Table files as shards, however large they are."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from shardlearn.engine.block import Block, Inspection, numbered_block, rows_per_block
from shardlearn.engine.local import LocalShards, Piece, held
from shardlearn.engine.shards import Needs, Shards, Source
from shardlearn.engine.threads import open_threads
from shardlearn.tables.columns import Column, choose_features, resolve
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.parquet import ParquetFile
from shardlearn.tables.paths import PathLike
from shardlearn.tables.table import Part, Table

MEMORY_BYTES = 2**28  # numbers up to this size are read once and kept


def scan(
    path_or_glob: PathLike | Sequence[PathLike],
    features: str | Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
    weight: str | None = None,
    *,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> "Scan":
    """Parquet or text files, to give to `fit` or `predict` in place of an array. They need not fit in memory.

    Parameters
    ----------
    path_or_glob : path, glob, folder, or a list of them
    features : names of columns, optional
        By default, for a fit every column of numbers, with a warning that lists the others;
        for a fitted model, the columns that it was fitted on. A Parquet column may hold vectors.
    target : names of columns, optional
        They are never features.
    weight : name of a column, optional
    separator, header, encoding, decimal : optional
        For a text file that is ambiguous. By default they are found from the file.
    """
    table = Table(path_or_glob, ReadOptions(separator, header, encoding, decimal))

    def named(references: str | Sequence[str] | None) -> list[str]:
        return resolve([references] if isinstance(references, str) else list(map(str, references or ())), table.names)

    return Scan(table, None if features is None else named(features), named(target), named(weight)[:1])


@dataclass(frozen=True)
class Scan(Source):
    table: Table
    features: Sequence[str] | None = None
    targets: Sequence[str] = ()
    weight: Sequence[str] = ()  # one name, or none

    @contextmanager
    def open(self, needs: Needs) -> Iterator[Shards]:
        columns = self._feature_columns(needs)
        names = [feature for column in columns for feature in column.features]
        if needs.features and self.features is None and len(needs.features) == len(names):
            names = list(needs.features)  # the file may spell them in another case
        reader = _Reader(
            columns, [self.table.columns[name] for name in self.weight], Inspection(names, needs.allow_missing)
        )
        files = [part.file for part in self.table.parts]
        rows = sum(sum(file.group_rows) for file in files if isinstance(file, ParquetFile))
        with ExitStack() as stack:
            threads = stack.enter_context(open_threads(needs.n_jobs))
            is_large_parquet = rows * len(names) * (4 if reader.is_single else 8) > MEMORY_BYTES
            if is_large_parquet:
                pieces = _row_groups(self.table, reader, rows_per_block(len(names)))
            else:
                pieces = _parsed_once(reader.even_blocks(self.table, rows_per_block(len(names))), stack)
            yield LocalShards(pieces, threads, names, are_portable=is_large_parquet)

    def _feature_columns(self, needs: Needs) -> list[Column]:
        if self.features is None and needs.features:
            return self.table.columns_for(needs.features)
        excluded = dict.fromkeys(self.targets, "the target") | dict.fromkeys(self.weight, "the weight")
        choice = choose_features(list(self.table.columns.values()), self.features, excluded)
        if self.features is None and len(choice.left_out) > len(excluded):
            warnings.warn(" ".join([*choice.reasons, "To choose, give scan(..., features=NAMES)."]), stacklevel=2)
        return [self.table.columns[name] for name in choice.used]


@dataclass(frozen=True)
class _Reader:
    features: list[Column]
    weight: list[Column]
    inspect: Inspection

    @property
    def is_single(self) -> bool:
        return all(column.is_single for column in self.features)

    def blocks(self, part: Part, groups: Sequence[int], first_row: int) -> Iterator[Block]:
        return self._numbered(part.matrices(self.features + self.weight, groups), first_row)

    def even_blocks(self, table: Table, size: int) -> Iterator[Block]:
        """Cut as an array of the same rows would be, so that both give the same bits."""
        matrices = (matrix for part in table.parts for matrix in part.matrices(self.features + self.weight))
        return self._numbered(_recut(matrices, size), 0)

    def _numbered(self, matrices: Iterable[np.ndarray], first_row: int) -> Iterator[Block]:
        for X in matrices:
            weights = None
            if self.weight:
                weights = X[:, -1].astype(np.float64)
                X = np.ascontiguousarray(X[:, :-1], np.float32 if self.is_single else np.float64)
            yield self.inspect(numbered_block(X, weights, first_row))
            first_row += len(X)


def _row_groups(table: Table, reader: _Reader, least_rows: int) -> list[Piece]:
    """Parquet is cheap to decode, so each pass reads it again."""
    pieces: list[Piece] = []
    first_row = 0
    for part in table.parts:
        assert isinstance(part.file, ParquetFile)
        groups: list[int] = []
        rows = 0
        for group, count in enumerate(part.file.group_rows):
            groups, rows = [*groups, group], rows + count
            if rows >= 4 * least_rows or (rows and group == len(part.file.group_rows) - 1):
                pieces.append(partial(reader.blocks, part, groups, first_row))
                groups, rows, first_row = [], 0, first_row + rows
    return pieces


def _parsed_once(blocks: Iterable[Block], stack: ExitStack) -> list[Piece]:
    """Text is slow to parse, so its numbers are kept: in memory at first, and then in a temporary folder."""
    pieces: list[Piece] = []
    size, folder = 0, None
    for block in blocks:
        size += block.X.nbytes + block.weights.nbytes + block.keys.nbytes
        if size <= MEMORY_BYTES:
            pieces.append(held(block))
            continue
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shardlearn-")))
        path = folder / str(len(pieces))
        with path.open("wb") as file:
            for array in vars(block).values():
                np.save(file, array)
        pieces.append(partial(_spilled, path, len(vars(block))))
    return pieces


def _spilled(path: Path, arrays: int) -> list[Block]:
    with path.open("rb") as file:
        return [Block(*(np.load(file) for _ in range(arrays)))]


def _recut(matrices: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    room = size
    for matrix in matrices:
        while len(matrix) >= room:
            yield np.concatenate([*waiting, matrix[:room]])
            waiting, matrix, room = [], matrix[room:], size
        waiting.append(matrix)
        room -= len(matrix)
    if room < size:
        yield np.concatenate(waiting)
