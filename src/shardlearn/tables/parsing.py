"""Delimited text as Arrow batches of cells that are still text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from shardlearn.tables.grids import LONGEST_CELL, Text

_BLOCKS_AT_ONCE = 8


@dataclass(frozen=True)
class Parser:
    text: Text
    names: Sequence[str]
    lines_above: int
    row_bytes: int  # a guess

    def batches(self) -> Iterator[pa.RecordBatch]:
        """On all threads for as long as each line is one whole row, and from there on in turn."""
        done = 0
        if self._encoding == "utf8":
            with suppress(pa.ArrowInvalid):
                for batch in self._in_parallel():
                    yield batch
                    done += len(batch)
                return
        for batch in self._in_turn():
            yield batch.slice(min(done, len(batch)))
            done -= min(done, len(batch))

    def _in_parallel(self) -> Iterator[pa.RecordBatch]:
        block = max(2**21, 256 * self.row_bytes)
        size, above, rest = block, self.lines_above, b""
        with self.text.open_bytes() as stream:
            while chunk := rest + (fresh := stream.read(size)):
                end = chunk.rfind(b"\n") + 1 if len(fresh) == size else len(chunk)
                reading = csv.ReadOptions(block_size=min(block, 2**30), skip_rows=above, column_names=self.names)
                parsing = csv.ParseOptions(delimiter=self.text.separator)
                batches = csv.read_csv(_owned(memoryview(chunk)[:end]), reading, parsing, self._as_text).to_batches()
                if b'"' in chunk and any(map(has_line_break, batches)):
                    raise pa.ArrowInvalid("a cell spans lines, so a cut may have gone through one")
                yield from batches
                size, above, rest = max(min(2 * size, _BLOCKS_AT_ONCE * 2**21), block), 0, chunk[end:]

    def _in_turn(self) -> Iterator[pa.RecordBatch]:
        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.replace(self.text.separator, "").strip() else "skip"

        reading = csv.ReadOptions(
            use_threads=False,
            block_size=max(LONGEST_CELL, 64 * self.row_bytes),
            skip_rows=self.lines_above,
            column_names=self.names,
            encoding=self._encoding,
        )
        parsing = csv.ParseOptions(
            delimiter=self.text.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        )
        with self.text.open_bytes() as stream:
            yield from csv.open_csv(stream, reading, parsing, self._as_text)

    @property
    def _encoding(self) -> str:
        return "utf8" if self.text.encoding.lower() in ("utf-8", "utf-8-sig") else self.text.encoding

    @property
    def _as_text(self) -> csv.ConvertOptions:
        return csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()))


def _owned(content: memoryview) -> pa.Buffer:
    """A copy. One of Arrow's threads that lets go of Python's bytes while Python exits would abort the process."""
    sink = pa.BufferOutputStream()
    sink.write(content)
    return sink.getvalue()


def has_line_break(batch: pa.RecordBatch) -> bool:
    columns = (np.frombuffer(cells.buffers()[2] or b"", np.uint8) for cells in batch.columns)
    return any(text.min(initial=255) <= 13 and ((text == 10) | (text == 13)).any() for text in columns)
