"""Delimited text as Arrow batches.

A thread of Arrow's that holds a Python stream, codec, callback or bytes as Python exits aborts or hangs the process.
So the text is cut into pieces here, which lie in Arrow's memory, and the one callback runs on the caller's thread.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from shardlearn.tables.grids import Text
from shardlearn.tables.layout import Row

_BLOCK_BYTES = 2**21
_BLOCKS_AT_ONCE = 8


@dataclass(frozen=True)
class Parser:
    text: Text
    names: Sequence[str]
    lines_above: int
    row_bytes: int  # a guess
    checked_rows: Callable[[], Iterator[Row]]  # slow, but knows where a row ends, and raises for a malformed one

    def batches(self, numbers: Collection[str]) -> Iterator[pa.RecordBatch]:
        """Cut at any line's end for as long as each line is one whole row, and from there on between checked rows.

        Cells are text. The columns of `numbers` come as floats, which is quicker, until one has any other cell.
        """
        done = 0
        is_utf8 = self.text.encoding.lower() in ("utf-8", "utf-8-sig")
        with suppress(pa.ArrowInvalid):
            for batch in self._parsed(self._whole_lines() if is_utf8 else self._recoded_lines(), numbers, False):
                yield batch
                done += len(batch)
            return
        for batch in self._parsed(self._whole_rows(), numbers, True):
            yield batch.slice(min(done, len(batch)))
            done -= min(done, len(batch))

    def _parsed(self, pieces: Iterator[pa.Buffer], numbers: Collection[str], spans: bool) -> Iterator[pa.RecordBatch]:
        """With `spans`, a cell may span lines."""
        above, conversion = self.lines_above, self._conversion(numbers)
        for piece in pieces:
            reading = csv.ReadOptions(block_size=self._block, skip_rows=above, column_names=self.names)
            parsing = csv.ParseOptions(delimiter=self.text.separator, newlines_in_values=spans)
            try:
                table = csv.read_csv(piece, reading, parsing, conversion)
            except pa.ArrowInvalid:
                reading.use_threads, reading.block_size = False, len(piece) + 1
                parsing.invalid_row_handler = self._skip_if_blank
                table = csv.read_csv(piece, reading, parsing, conversion := self._conversion(()))
            if not spans and any(map(_has_line_break, table.to_batches())):
                raise pa.ArrowInvalid("a cell spans lines, so a cut may have gone through one")
            yield from table.to_batches()
            above = 0

    def _whole_lines(self) -> Iterator[pa.Buffer]:
        size, rest = self._block, b""
        with self.text.open_bytes() as stream:
            while True:
                view = memoryview(buffer := pa.allocate_buffer(len(rest) + size)).cast("B")
                view[: len(rest)] = rest
                end = len(rest) + stream.readinto(view[len(rest) :])  # type: ignore[attr-defined]
                if end < len(view):
                    yield from [buffer[:end]] * (end > 0)
                    return
                tail = bytes(view[-max(2**16, 8 * self.row_bytes) :])
                cut = max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1
                rest = tail[cut:] if cut else bytes(view)
                if cut:
                    yield buffer[: end - len(rest)]
                size = max(min(2 * size, _BLOCKS_AT_ONCE * _BLOCK_BYTES), self._block)

    def _recoded_lines(self) -> Iterator[pa.Buffer]:
        with self.text.open_text() as text:
            while lines := text.read(2 * self._block) + text.readline():
                yield _in_arrow(lines)

    def _whole_rows(self) -> Iterator[pa.Buffer]:
        step, done = max(self._block // self.row_bytes, 1), 0
        with self.text.open_text() as text:
            for row in islice(self.checked_rows(), step, None, step):
                yield _in_arrow("".join(islice(text, row.last_line - done)))
                done = row.last_line
            if lines := text.read():
                yield _in_arrow(lines)

    @property
    def _block(self) -> int:
        return min(max(_BLOCK_BYTES, 256 * self.row_bytes), 2**28)

    def _conversion(self, numbers: Collection[str]) -> csv.ConvertOptions:
        kinds = dict.fromkeys(self.names, pa.string()) | dict.fromkeys(numbers, pa.float64())
        return csv.ConvertOptions(column_types=kinds, null_values=[""])

    def _skip_if_blank(self, row: Any) -> str:
        return "error" if row.text.replace(self.text.separator, "").strip() else "skip"


def _in_arrow(text: str) -> pa.Buffer:
    return pa.scalar(text).as_buffer()


def _has_line_break(batch: pa.RecordBatch) -> bool:
    texts = (batch[j] for j, kind in enumerate(batch.schema.types) if kind == pa.string())
    columns = (np.frombuffer(cells.buffers()[2] or b"", np.uint8) for cells in texts)
    return any(text.min(initial=255) <= 13 and ((text == 10) | (text == 13)).any() for text in columns)
