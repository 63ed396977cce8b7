"""A table whose cells are text, read in batches."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shardlearn.errors import InputError
from shardlearn.tables.grids import LONGEST_CELL, Grid, Text, first_few
from shardlearn.tables.layout import Layout, Row, find_layout, ragged_row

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
        layout = Layout(rows[0].cells, 0, []) if grid.header else find_layout(str(grid.path), rows, header)
        self.names, self.notes, self.lines_above = layout.names, layout.notes + grid.notes, layout.lines_above
        self._row_bytes = max(sum(map(len, row.cells)) + len(row.cells) for row in rows)
        self.blank_rows = 0

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Rows in which every cell is empty are not data: they are left out, and counted in `blank_rows`."""
        blank_rows, is_checked = 0, False
        last: pa.RecordBatch | None = None
        # Arrow cannot take a run of spaces as one separator.
        is_for_arrow = isinstance(self.grid, Text) and self.separator != " "
        for batch in self._arrow_batches(self.grid) if is_for_arrow else self._gathered_batches():
            if not is_checked and any(map(_has_line_break, batch.columns)):
                # A quote that never closes swallows the rows after it, and Arrow does not mind.
                is_checked = self._check_rows()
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
        labels = next(cells for cells in batch.columns if cells[-1].as_py().strip())
        is_total = pc.match_substring_regex(labels, _TOTAL)
        if not is_total[-1].as_py() or is_total.true_count > 1:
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

    def _arrow_batches(self, text: Any) -> Iterator[pa.RecordBatch]:
        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.replace(self.separator, "").strip() else "skip"

        size = max(LONGEST_CELL, 64 * self._row_bytes)
        encoding = "utf8" if text.encoding.lower() in ("utf-8", "utf-8-sig") else text.encoding
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=size, skip_rows=self.lines_above, column_names=self.names, encoding=encoding
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        )
        converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()))
        try:
            with text.open_bytes() as stream:
                yield from arrow_csv.open_csv(stream, reading, parsing, converting)
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check_rows()
            if next(self._data_rows(), None):
                raise InputError(f"Cannot read {self.path}: {error}. Save it again as CSV.") from None

    def _gathered_batches(self) -> Iterator[pa.RecordBatch]:
        rows, width = self._data_rows(), len(self.names)
        while chunk := list(islice(rows, max(2**18 // width, 1))):
            cells = pa.array([cell for row in chunk for cell in row.cells], pa.string())
            yield pa.record_batch([cells[column::width] for column in range(width)], self.names)

    def _check_rows(self) -> bool:
        """Raise for the first row that is malformed."""
        return all(True for _ in self._data_rows(strict=True))

    def _data_rows(self, strict: bool = False) -> Iterator[Row]:
        for row in self.grid.rows(strict):
            if row.first_line > self.lines_above and any(map(str.strip, row.cells)):
                if len(row.cells) != len(self.names):
                    raise ragged_row(str(self.path), row, len(self.names))
                yield row


def _has_line_break(cells: pa.Array) -> bool:
    characters = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return characters.min(initial=255) <= 13 and bool(((characters == 10) | (characters == 13)).any())


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    is_blank = pa.scalar(True)
    for cells in batch.columns:
        is_blank = pc.and_(is_blank, pc.equal(pc.utf8_trim_whitespace(cells), ""))
        if not is_blank.true_count:
            return batch
    return batch.filter(pc.invert(is_blank))
