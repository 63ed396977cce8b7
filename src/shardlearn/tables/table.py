"""Files with the same columns, as one table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from shardlearn.errors import InputError, counted, listing
from shardlearn.tables.columns import Column, Kind, describe, same_name
from shardlearn.tables.grids import open_grid
from shardlearn.tables.numbers import BadCellError, marks_proven, present
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.parquet import ParquetFile, open_parquet
from shardlearn.tables.paths import PathLike, find_files
from shardlearn.tables.selection import Rows, Selection
from shardlearn.tables.text_table import TextTable

HEAD_ROWS = 2000
MOST_COLUMNS = 1_000_000


class Part:
    """One file, with its columns under the table's names."""

    def __init__(self, path: Path, options: ReadOptions, first: "Part | None") -> None:
        self.file: ParquetFile | TextTable = open_parquet(path) or TextTable(open_grid(path, options), options.header)
        self._decimal = (self.file.grid.decimal if isinstance(self.file, TextTable) else None) or options.decimal
        self._own_names = _matched_names(self.file, first.file if first else self.file)

    def batches(
        self, names: Sequence[str], groups: Sequence[int] | None = None, numbers: Sequence[str] = ()
    ) -> Iterator[pa.RecordBatch]:
        """`groups` are for Parquet, and `numbers` for text."""
        own_names, own_numbers = ([self._own_names[name] for name in listed] for listed in (names, numbers))
        file = self.file
        found = (
            file.batches(own_names, groups) if isinstance(file, ParquetFile) else file.batches(own_names, own_numbers)
        )
        return (batch.rename_columns(list(names)) for batch in found)

    def read(self, selection: Selection, groups: Sequence[int] | None = None) -> Iterator[Callable[[], Rows]]:
        """Each batch still has to be converted, which other threads can do while the next is read."""
        first_row = sum(self.file.group_rows[: groups[0]]) if groups and isinstance(self.file, ParquetFile) else 0
        marks = {name: self.decimal_mark(name) for name in selection.numbers}
        for batch in self.batches(selection.columns, groups, [name for name in marks if marks[name] == "."]):
            yield partial(self._convert, selection, marks, batch, first_row)
            first_row += len(batch)

    def _convert(self, selection: Selection, marks: Mapping[str, str], batch: pa.RecordBatch, first_row: int) -> Rows:
        try:
            return selection.rows(dict(zip(batch.column_names, batch.columns, strict=True)), marks)
        except BadCellError as error:
            place = f"{self.file.place(first_row + error.row)}, column {error.column!r}"
            other = "leave the column out with --ignore" if error.column in selection.features else "remove the row"
            raise InputError(f"{place}: {error.fault}. Mend it, or {other}.") from None

    def decimal_mark(self, name: str) -> str:
        """By the column's own first cells, else by the other columns', else by the separator."""
        if self._decimal or not isinstance(self.file, TextTable):
            return self._decimal or "."
        if self._is_plainly_pointed:
            return "."
        if self._marks[name]:
            return min(self._marks[name])
        if len(proven := set().union(*self._marks.values())) == 1:
            self._marks[name] = proven
            return min(proven)
        cells = self.head[name]
        doubtful = cells.filter(pc.match_substring_regex(cells, r"^\s*[-+]?\d+[.,]\d+\s*$"))
        example = doubtful[0].as_py().strip() if len(doubtful) else ""
        mark, is_semicolon = "," if "," in example else ".", self.file.separator == ";"
        if mark == "," and not is_semicolon:
            raise InputError(
                f"{self.file.place(pc.index(cells, doubtful[0]).as_py())}, column {name!r}: the comma in {example} "
                "may mark decimals or thousands. Give --decimal , for decimals, or --decimal . for thousands."
            )
        if example and is_semicolon:
            self.file.notes.append(f"Read {example} in {name!r} as a decimal. If it is thousands, give --decimal.")
        self._marks[name] = {mark}
        return mark

    def known_mark(self, name: str) -> str | None:
        """As `decimal_mark`, for a column that is only carried along and so may stay ambiguous."""
        return self._decimal or ("." if self._is_plainly_pointed else min(self._marks[name], default=None))

    @cached_property
    def _is_plainly_pointed(self) -> bool:
        """With no comma in any of the first cells and no semicolon between them, nothing speaks for a decimal comma."""
        has_comma = pc.match_substring(pa.chunked_array(self.head.columns), ",").to_numpy().any()
        return not has_comma and getattr(self.file, "separator", None) != ";"

    @cached_property
    def _marks(self) -> dict[str, set[str]]:
        return {name: marks_proven(present(self.head[name])) for name in self.head.column_names}

    @cached_property
    def head(self) -> pa.RecordBatch:
        """The first rows."""
        names = list(self._own_names)
        own_names, file = list(self._own_names.values()), self.file
        first = (
            file.head(own_names, HEAD_ROWS) if isinstance(file, ParquetFile) else next(file.batches(own_names), None)
        )
        if first is None:
            return pa.record_batch([pa.array([], pa.string())] * len(names), names)
        # A slice would hold the whole batch.
        return (first.take(pa.array(range(HEAD_ROWS))) if len(first) > HEAD_ROWS else first).rename_columns(names)


class Table:
    def __init__(self, patterns: PathLike | Sequence[PathLike], options: ReadOptions) -> None:
        self.paths = find_files(patterns)
        first = Part(self.paths[0], options, None)
        self.parts = [first, *(Part(path, options, first) for path in self.paths[1:])]
        self.names: list[str] = first.file.names
        if len(self.names) > MOST_COLUMNS:
            raise InputError(
                f"{self.paths[0]} has {len(self.names):,} columns, and a table may have {MOST_COLUMNS:,}. "
                "Check the separator, or give the data to Python as a sparse matrix."
            )
        self.is_text: bool = first.file.is_text

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Each is judged by its first values, however far down they are."""
        columns: dict[str, Column] = {}
        undecided, has_rows = self.names, False
        for batch in chain([self.parts[0].head], *(part.batches(self.names) for part in self.parts)):
            has_rows |= len(batch) > 0
            for start in range(0, len(batch), HEAD_ROWS):
                columns |= {n: describe(n, batch[n].slice(start, HEAD_ROWS), self.is_text) for n in undecided}
                undecided = [name for name in undecided if columns[name].kind == Kind.EMPTY]
            if not undecided:
                break
        if not has_rows:
            raise InputError(f"There are no rows in {listing(list(map(str, self.paths)))}. At least one is needed.")
        return columns

    @property
    def notes(self) -> list[str]:
        """What was assumed or skipped, so far."""
        notes = [note for part in self.parts for note in part.file.notes]
        notes = notes if len(notes) <= 8 else [*notes[:7], f"There are {len(notes) - 7} more such notes."]
        blank_rows = sum(part.file.blank_rows for part in self.parts)
        return notes + [f"Skipped {counted(blank_rows, 'row')} with nothing in any cell."] * (blank_rows > 0)

    def select(
        self,
        used: Sequence[str],
        texts: Sequence[int] | None,
        targets: Sequence[str],
        are_labels: bool,
        weight: str | None,
    ) -> Selection:
        """`texts` are positions among the features. If None, they are the columns that do not hold numbers."""
        columns = [self.columns[name] for name in used]
        holders = [column.name for column in columns for _ in column.features]
        found = [c.name for c in columns if c.kind == Kind.TEXT or c.is_category]
        are_labels = are_labels or (len(targets) == 1 and self.columns[targets[0]].kind == Kind.TEXT)
        lengths = {name: self.columns[name].length or 1 for name in [*used, *targets]}
        text_names = found if texts is None else [holders[j] for j in texts if j < len(holders)]
        is_single = all(column.is_single for column in columns) and not text_names
        return Selection(used, text_names, targets, are_labels, weight, lengths, is_single)

    def columns_for(self, features: Sequence[str]) -> list[Column]:
        """The columns that hold a model's features."""
        holders = {feature: column for column in self.columns.values() for feature in column.features}
        found = {name: holders.get(name) or holders.get(same_name(name, list(holders)) or "") for name in features}
        if absent := [name for name, column in found.items() if column is None]:
            raise InputError(
                f"{self.paths[0]} lacks columns that the model was fitted on: {listing(absent)}. "
                f"Add or rename them. It has: {listing(self.names)}."
            )
        return list(dict.fromkeys(column for column in found.values() if column))


def _matched_names(file: TextTable | ParquetFile, first: TextTable | ParquetFile) -> dict[str, str]:
    """A file's own name for each of the first file's columns."""
    if file.is_text != first.is_text:
        raise InputError(f"{first.path} and {file.path} are of different formats. Give only text, or only Parquet.")
    own = set(file.names)
    matched = {name: name if name in own else same_name(name, file.names) or "" for name in first.names}
    odd = [name for name in matched if not matched[name]] + sorted(own - set(matched.values()))
    if odd:
        raise InputError(
            f"{first.path} and {file.path} have different columns; only one of them has: {listing(odd)}. "
            "Give files with the same columns."
        )
    return matched
