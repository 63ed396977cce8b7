"""A text table, read in batches of cells that are still text."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from itertools import islice
from pathlib import Path
from typing import IO, Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from clevercsv import Detector
from pyarrow import csv as arrow_csv

from shardlearn.errors import InputError
from shardlearn.tables.layout import Row, find_layout, ragged_row
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.paths import open_bytes

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1250", "cp1251", "cp1252", "cp1253"]
_ENCODINGS += ["cp1254", "cp1255", "cp1256", "cp1257", "gb18030", "cp932"]
_TOTAL = r"(?i)^\s*((grand )?totals?|sum|summe|gesamt|totale|totaal|итого|合计):?\s*$"
_HEAD_BYTES = 2**18
_HEAD_ROWS = 60
_HEAD_CELLS = 100_000
_BATCH_BYTES = 2**22


class DelimitedFile:
    is_text = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self._content: bytes | None = None
        with self._bytes() as stream:
            head = stream.read(_HEAD_BYTES)
        encoding = options.encoding or chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(f"{path} is neither text nor Parquet. Save the table as CSV or Parquet.")
        self.encoding = encoding = "utf-8" if encoding == "ascii" else encoding  # accents may come further down
        self.separator = options.separator or self._find_separator()
        rows = list(_within(_HEAD_CELLS, (row for row in self._rows() if row.filled), lambda row: len(row.cells)))
        if not rows:
            raise InputError(f"{path} is empty. Name a file that holds a table.")
        layout = find_layout(str(path), rows, options.header)
        self.names, self.notes, self.lines_above = layout.names, layout.notes, layout.lines_above
        self._row_bytes = max(sum(map(len, row.cells)) + len(row.cells) for row in rows)
        self.blank_rows = 0
        if not options.encoding and not encoding.lower().startswith("utf"):
            self.notes.append(f"Read {path} as {encoding}. If its letters look wrong, give --encoding.")

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Rows in which every cell is empty are not data: they are left out, and counted in `blank_rows`."""
        blank_rows, is_checked = 0, False
        last: pa.RecordBatch | None = None
        for batch in self._aligned_batches() if self.separator == " " else self._arrow_batches():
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

    def excerpt(self, content: bytes, path: str) -> "DelimitedFile":
        """Rows of data from a file of the same layout."""
        excerpt = copy(self)
        vars(excerpt).update(path=path, _content=content, lines_above=0, notes=[])
        return excerpt

    def place(self, row: int) -> str:
        """Where a row of the batches is, for a message."""
        return f"{self.path}, line {next(islice(self._data_rows(), row, None)).first_line}"

    def _arrow_batches(self) -> Iterator[pa.RecordBatch]:
        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.replace(self.separator, "").strip() else "skip"

        size = max(_BATCH_BYTES, 64 * self._row_bytes)
        encoding = "utf8" if self.encoding.lower() in ("utf-8", "utf-8-sig") else self.encoding
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=size, skip_rows=self.lines_above, column_names=self.names, encoding=encoding
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        )
        converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()))
        try:
            with self._bytes() as stream:
                yield from arrow_csv.open_csv(stream, reading, parsing, converting)
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check_rows()
            if next(self._data_rows(), None):
                raise InputError(f"Cannot read {self.path}: {error}. Save it again as CSV.") from None

    def _aligned_batches(self) -> Iterator[pa.RecordBatch]:
        """Arrow cannot take a run of spaces as one separator."""
        rows, width = self._data_rows(), len(self.names)
        while chunk := list(islice(rows, max(2**18 // width, 1))):
            cells = pa.array([cell for row in chunk for cell in row.cells], pa.string())
            yield pa.record_batch([cells[column::width] for column in range(width)], self.names)

    def _check_rows(self) -> bool:
        """Raise for the first row that is malformed."""
        return all(True for _ in self._data_rows(strict=True))

    def _data_rows(self, strict: bool = False) -> Iterator[Row]:
        for row in self._rows(strict):
            if row.first_line > self.lines_above and any(map(str.strip, row.cells)):
                if len(row.cells) != len(self.names):
                    raise ragged_row(str(self.path), row, len(self.names))
                yield row

    def _rows(self, strict: bool = False) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), _BATCH_BYTES))
        with self._text() as text:
            is_aligned = self.separator == " "
            lines = (line.strip().replace("\t", " ") + "\n" for line in text) if is_aligned else text
            reader = csv.reader(
                lines, delimiter=self.separator, skipinitialspace=is_aligned, strict=strict or is_aligned
            )
            line = 0
            try:
                for cells in reader:
                    yield Row(line + 1, reader.line_num, cells)
                    line = reader.line_num
            except csv.Error:
                raise InputError(
                    f"{self.path}, line {line + 1}: a quoted cell does not end where it should. "
                    'Close the quote, and write a quote inside a cell as "".'
                ) from None

    def _find_separator(self) -> str:
        with self._text() as text:
            sample = "".join(_within(2**15, (line for line in text if line.strip()), len))
        dialect = Detector().detect(sample.replace("\0", ""), delimiters=[",", ";", "\t", "|", " "]) if sample else None
        if sample and dialect is None:
            raise InputError(f"Cannot tell what separates the columns of {self.path}. Give --separator.")
        return (dialect and dialect.delimiter) or ("\t" if "," in sample else ",")

    def _bytes(self) -> AbstractContextManager[IO[bytes]]:
        return open_bytes(self.path) if self._content is None else io.BytesIO(self._content)

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        try:
            with self._bytes() as stream:
                yield io.TextIOWrapper(stream, self.encoding, newline="")
        except UnicodeError:
            raise InputError(
                f"{self.path} is not all {self.encoding} text. Name its encoding, such as --encoding cp1252."
            ) from None


def _within(budget: int, items: Iterator[Any], size: Any) -> Iterator[Any]:
    """The first few items: at least four, and then until their sizes pass the budget."""
    for count, item in enumerate(islice(items, _HEAD_ROWS), 1):
        yield item
        budget -= size(item)
        if budget < 0 and count >= 4:
            return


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
