"""A table whose cells are text, read in batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import islice, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardlearn.errors import InputError
from shardlearn.tables.cells import as_numbers
from shardlearn.tables.grids import Grid, Text, first_few
from shardlearn.tables.layout import Layout, Row, find_layout, ragged_row
from shardlearn.tables.numbers import BadCellError
from shardlearn.tables.parsing import Parser

_TOTAL = r"(?i)^\s*((grand )?totals?|sum|summe|gesamt|totale|totaal|итого|合计):?\s*$"
_HEAD_CELLS = 100_000


class TextTable:
    is_text = True

    def __init__(self, grid: Grid, header: bool | None) -> None:
        self.grid, self.path = grid, grid.path
        self.separator = grid.separator if isinstance(grid, Text) else None
        rows = list(first_few(_HEAD_CELLS, (row for row in grid.rows() if row.filled), lambda row: len(row.cells)))
        if not rows:
            raise InputError(f"{grid.path} is empty. Name a file that holds a table.")
        if header is None and _states_the_shape(rows[0], grid):
            grid.notes.append(f"Skipped the first row of {grid.path}, which counts the rows and columns below it.")
            rows = rows[1:]
        layout = Layout(rows[0].cells, 0, []) if grid.header else find_layout(str(grid.path), rows, header)
        self.names, self.notes, self.lines_above = layout.names, layout.notes + grid.notes, layout.lines_above
        self._row_bytes = max(sum(map(len, row.cells)) + len(row.cells) for row in rows)
        self.blank_rows = 0

    def batches(self, names: Sequence[str], numbers: Collection[str] = ()) -> Iterator[pa.RecordBatch]:
        """Rows in which every cell is empty are not data: they are left out, and counted in `blank_rows`.

        The columns of `numbers`, whose decimal mark is a point, may come as floats.
        """
        blank_rows = 0
        last: pa.RecordBatch | None = None
        # Arrow cannot take a run of spaces as one separator.
        text = self.grid if isinstance(self.grid, Text) and self.separator != " " else None
        for batch in self._parsed_batches(text, numbers) if text else self._gathered_batches():
            filled = _without_blank_rows(batch)
            blank_rows += len(batch) - len(filled)
            if len(filled):
                if last is not None:
                    yield last.select(names)
                last = filled
        self.blank_rows = blank_rows
        if last is not None and len(last := self._without_total(last)):
            yield last.select(names)

    def _without_total(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """A last row that alone is labelled as a total would otherwise get a cluster to itself."""
        labels = next(cells for cells in batch.columns if _are_empty(cells[-1:]).false_count).cast(pa.string())
        is_total = pc.match_substring_regex(labels, _TOTAL)
        if not is_total[-1].as_py() or is_total.true_count > 1 or not _may_end_in_sums(batch):
            return batch
        if (note := f"Skipped the last row of {self.path}, {labels[-1].as_py()!r}, as a total.") not in self.notes:
            self.notes.append(note)
        return batch.slice(0, len(batch) - 1)

    def excerpt(self, content: bytes, path: str) -> "TextTable":
        """Rows of data from a file of the same layout."""
        excerpt = copy(self)
        vars(excerpt).update(path=path, grid=copy(self.grid), lines_above=0, notes=[])
        vars(excerpt.grid).update(path=path, content=content)
        return excerpt

    def place(self, row: int) -> str:
        """Where a row of the batches is, for a message."""
        return f"{self.path}, {self.grid.line_noun} {next(islice(self._data_rows(), row, None)).first_line}"

    def _parsed_batches(self, text: Text, numbers: Collection[str]) -> Iterator[pa.RecordBatch]:
        # A quote that never closes swallows the rows after it, and Arrow does not mind.
        checked_rows = partial(self._data_rows, strict=True)
        try:
            yield from Parser(text, self.names, self.lines_above, self._row_bytes, checked_rows).batches(numbers)
        except pa.ArrowInvalid as error:
            if next(self._data_rows(), None):
                raise InputError(f"Cannot read {self.path}: {error}. Save it again as CSV.") from None

    def _gathered_batches(self) -> Iterator[pa.RecordBatch]:
        rows, width = self._data_rows(), len(self.names)
        while chunk := list(islice(rows, max(2**18 // width, 1))):
            cells = pa.array([cell for row in chunk for cell in row.cells], pa.string())
            yield pa.record_batch([cells[column::width] for column in range(width)], self.names)

    def _data_rows(self, strict: bool = False) -> Iterator[Row]:
        for row in self.grid.rows(strict):
            if row.first_line > self.lines_above and any(map(str.strip, row.cells)):
                if len(row.cells) != len(self.names):
                    raise ragged_row(str(self.path), row, len(self.names))
                yield row


def _states_the_shape(first: Row, grid: Grid) -> bool:
    """As in many benchmark files. Only above two columns could such a row pass for data."""
    if len(first.cells) != 2 or first.cells[1] != "2" or not first.cells[0].isdecimal() or len(first.cells[0]) > 8:
        return False
    rows = int(first.cells[0])
    return rows >= 20 and sum(1 for _ in islice((row for row in grid.rows() if row.filled), rows + 2)) == rows + 1


def _may_end_in_sums(batch: pa.RecordBatch) -> bool:
    """Not if the last row falls short of the rows above it in every column: Total is also a company."""
    reaches = []
    for cells, mark in product(batch.columns, ".,"):
        with suppress(BadCellError):
            values = as_numbers(cells, np.float64, mark)[:, 0]
            if above := np.nansum(values[:-1]) * np.isfinite(values[-1]):
                reaches.append(abs(values[-1]) >= 0.98 * abs(above))
    return any(reaches) or not reaches


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    is_blank = pa.scalar(True)
    for cells in batch.columns:
        is_blank = pc.and_(is_blank, _are_empty(cells))
        if not is_blank.true_count:
            return batch
    return batch.filter(pc.invert(is_blank))


def _are_empty(cells: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(cells), "") if cells.type == pa.string() else cells.is_null()
