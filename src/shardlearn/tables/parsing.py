"""Delimited text as Arrow batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from shardlearn.tables.grids import LONGEST_CELL, Text

_BLOCK_BYTES = 2**21
_BLOCKS_AT_ONCE = 8


@dataclass(frozen=True)
class Parser:
    text: Text
    names: Sequence[str]
    lines_above: int
    row_bytes: int  # a guess

    def batches(self, numbers: Collection[str]) -> Iterator[pa.RecordBatch]:
        """On all threads for as long as each line is one whole row, and from there on in turn.

        Cells are text. The columns of `numbers` come as floats, which is quicker, until one has any other cell.
        """
        done = 0
        if self._encoding == "utf8":
            with suppress(pa.ArrowInvalid):
                for batch in self._in_parallel(numbers):
                    yield batch
                    done += len(batch)
                return
        for batch in self._in_turn():
            yield batch.slice(min(done, len(batch)))
            done -= min(done, len(batch))

    def _in_parallel(self, numbers: Collection[str]) -> Iterator[pa.RecordBatch]:
        block, above = min(max(_BLOCK_BYTES, 256 * self.row_bytes), 2**30), self.lines_above
        parsing, conversion = csv.ParseOptions(delimiter=self.text.separator), self._conversion(numbers)
        for lines in self._whole_lines(block):
            reading = csv.ReadOptions(block_size=block, skip_rows=above, column_names=self.names)
            try:
                table = csv.read_csv(lines, reading, parsing, conversion)
            except pa.ArrowInvalid:
                table = csv.read_csv(lines, reading, parsing, conversion := self._conversion(()))
            if any(map(has_line_break, batches := table.to_batches())):
                raise pa.ArrowInvalid("a cell spans lines, so a cut may have gone through one")
            yield from batches
            above = 0

    def _whole_lines(self, block: int) -> Iterator[pa.Buffer]:
        """In Arrow's memory: one of its threads that lets go of Python's bytes as Python exits aborts the process."""
        size, rest = block, b""
        with self.text.open_bytes() as stream:
            while True:
                view = memoryview(buffer := pa.allocate_buffer(len(rest) + size)).cast("B")
                view[: len(rest)] = rest
                end = len(rest) + stream.readinto(view[len(rest) :])  # type: ignore[attr-defined]
                if end < len(view):
                    yield from [buffer[:end]] * (end > 0)
                    return
                _, line_end, rest = bytes(view[-max(2**16, 8 * self.row_bytes) :]).rpartition(b"\n")
                if not line_end:
                    raise pa.ArrowInvalid("a line is far longer than the first")
                yield buffer[: end - len(rest)]
                size = max(min(2 * size, _BLOCKS_AT_ONCE * _BLOCK_BYTES), block)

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
            yield from csv.open_csv(stream, reading, parsing, self._conversion(()))

    @property
    def _encoding(self) -> str:
        return "utf8" if self.text.encoding.lower() in ("utf-8", "utf-8-sig") else self.text.encoding

    def _conversion(self, numbers: Collection[str]) -> csv.ConvertOptions:
        kinds = dict.fromkeys(self.names, pa.string()) | dict.fromkeys(numbers, pa.float64())
        return csv.ConvertOptions(column_types=kinds, null_values=[""])


def has_line_break(batch: pa.RecordBatch) -> bool:
    texts = (batch[j] for j, kind in enumerate(batch.schema.types) if kind == pa.string())
    columns = (np.frombuffer(cells.buffers()[2] or b"", np.uint8) for cells in texts)
    return any(text.min(initial=255) <= 13 and ((text == 10) | (text == 13)).any() for text in columns)
