"""Table files as shards, however large they are."""

import operator
import pickle
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from shardlearn.engine.block import Block, Inspection, concatenate, numbered_block, rows_per_block
from shardlearn.engine.local import LocalShards, Piece, held
from shardlearn.engine.shards import Census, Needs, Shards, Source
from shardlearn.engine.threads import Threads, open_threads, read_ahead
from shardlearn.errors import InputError
from shardlearn.tables.columns import choose_features, resolve
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.parquet import ParquetFile
from shardlearn.tables.paths import PathLike
from shardlearn.tables.selection import Rows, Selection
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
        What a supervised estimator is to predict. They are never features.
    weight : name of a column, optional
    separator, header, encoding, decimal : optional
        For a text file that is ambiguous. By default they are found from the file.
    """
    table = Table(path_or_glob, ReadOptions(separator, header, encoding, decimal))

    def named(references: str | Sequence[str] | None) -> list[str]:
        return resolve([references] if isinstance(references, str) else list(map(str, references or ())), table.names)

    return Scan(table, None if features is None else named(features), named(target), weight and named(weight)[0])


@dataclass(frozen=True)
class Scan(Source):
    table: Table
    features: Sequence[str] | None = None
    targets: Sequence[str] = ()
    weight: str | None = None

    @contextmanager
    def open(self, needs: Needs) -> Iterator[Shards]:
        selection = self._selection(needs)
        names = [feature for name in selection.features for feature in self.table.columns[name].features]
        if needs.features and self.features is None and len(needs.features) == len(names):
            names = list(needs.features)  # the file may spell them in another case
        reader, size = _Reader(selection, Inspection(names, needs.allow_missing)), rows_per_block(len(names))
        rows = sum(sum(part.file.group_rows) for part in self.table.parts if isinstance(part.file, ParquetFile))
        is_large_parquet = rows * len(names) * (4 if selection.is_single else 8) > MEMORY_BYTES
        with ExitStack() as stack:
            threads = stack.enter_context(open_threads(needs.n_jobs))
            if is_large_parquet:
                pieces = _row_groups(self.table, reader, size)
            else:
                pieces = _parsed_once(_recut(reader.all_blocks(self.table, threads), size), stack)
            shards = LocalShards(pieces, threads, names, are_portable=is_large_parquet)
            if is_large_parquet and not self.weight:  # its footer tells what a pass would
                dtype = np.dtype(np.float32 if selection.is_single else np.float64)
                shards.census = Census(rows, float(rows), len(names), dtype, is_sparse=False)
            shards.text_features = selection.text_positions
            yield shards

    def _selection(self, needs: Needs) -> Selection:
        if needs.target and (not self.targets or (needs.target == "labels" and len(self.targets) > 1)):
            raise InputError("This estimator needs a target. Name its one column: scan(..., target=NAME).")
        if self.features is None and needs.features:
            used = [column.name for column in self.table.columns_for(needs.features)]
        else:
            excluded = dict.fromkeys(self.targets, "the target") | ({self.weight: "the weight"} if self.weight else {})
            choice = choose_features(list(self.table.columns.values()), self.features, excluded, needs.texts is None)
            if self.features is None and len(choice.left_out) > len(excluded):
                warnings.warn(" ".join([*choice.reasons, "To choose, give scan(..., features=NAMES)."]), stacklevel=2)
            used = choice.used
        targets = self.targets if needs.target else ()
        return self.table.select(used, needs.texts, targets, needs.target == "labels", self.weight)


@dataclass(frozen=True)
class _Reader:
    selection: Selection
    inspect: Inspection

    def blocks(self, part: Part, groups: Sequence[int], first_row: int) -> Iterator[Block]:
        return self._numbered(map(operator.call, part.read(self.selection, groups)), first_row)

    def all_blocks(self, table: Table, threads: Threads) -> Iterator[Block]:
        batches = (batch for part in table.parts for batch in part.read(self.selection))
        ahead = 16 if len(table.names) <= 1000 else 1  # a batch is a few megabytes, unless the table is very wide
        return self._numbered(threads.map(operator.call, read_ahead(batches, ahead)), 0)

    def _numbered(self, batches: Iterable[Rows], first_row: int) -> Iterator[Block]:
        for X, weights, y in batches:
            yield self.inspect(numbered_block(X, weights, first_row, y))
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
            pickle.dump(block, file, protocol=5)  # the folder is this user's alone
        pieces.append(partial(_spilled, path))
    return pieces


def _spilled(path: Path) -> list[Block]:
    with path.open("rb") as file:
        return [pickle.load(file)]


def _recut(blocks: Iterable[Block], size: int) -> Iterator[Block]:
    """As an array of the same rows would be cut, so that both give the same bits."""
    waiting: list[Block] = []
    room = size
    for block in blocks:
        while len(block) >= room:
            yield concatenate([*waiting, block.take(slice(room))])
            waiting, block, room = [], block.take(slice(room, None)), size
        waiting.append(block)
        room -= len(block)
    if room < size:
        yield concatenate(waiting)
