"""A Parquet file, read in batches of bounded size."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from shardlearn.errors import InputError
from shardlearn.tables.cells import is_text
from shardlearn.tables.paths import open_bytes

MAGIC = b"PAR1"
_BATCH_BYTES = 2**23


class ParquetFile:
    is_text = False
    blank_rows = 0

    def __init__(self, path: Path, is_wrapped: bool) -> None:
        """A file that `is_wrapped` in gzip or the like cannot be read in parts, and is unpacked into memory."""
        self.path, self._is_wrapped = path, is_wrapped
        self.notes: list[str] = []
        with self._open() as file:
            self.schema = file.schema_arrow
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        self.names: list[str] = self.schema.names
        self.group_rows: list[int] = [group.num_rows for group in groups]
        stored = sum(group.total_byte_size for group in groups) // max(sum(self.group_rows), 1)
        self._batch_rows = min(max(_BATCH_BYTES // max(stored, 8 * len(self.names), 1), 256), 65_536)
        if len(set(self.names)) < len(self.names):
            raise InputError(f"{path} has two columns of one name. Rename one of them.")

    def batches(self, names: Sequence[str], groups: Sequence[int] | None = None) -> Iterator[pa.RecordBatch]:
        """A worker reads its own `groups` on one thread; a whole file is read on all."""
        # Text that is only coded or counted need not be spelled out row by row.
        texts = [name for name in names if groups is not None and is_text(self.schema.field(name).type)]
        with self._open(texts) as file:
            yield from file.iter_batches(self._batch_rows, groups, list(names), use_threads=groups is None)

    def head(self, names: Sequence[str], rows: int) -> pa.RecordBatch | None:
        with self._open() as file:
            return next(file.iter_batches(rows, columns=list(names), use_threads=False), None)

    def place(self, row: int) -> str:
        return f"{self.path}, row {row + 1}"

    @contextmanager
    def _open(self, as_dictionaries: Sequence[str] = ()) -> Iterator[parquet.ParquetFile]:
        source = self.path
        if self._is_wrapped:
            with open_bytes(self.path) as stream:
                shutil.copyfileobj(stream, unpacked := pa.BufferOutputStream())
            source = pa.BufferReader(unpacked.getvalue())  # in Arrow's memory: `parsing` says why
        try:
            # Unbuffered, Arrow reads a whole row group at once, however large.
            with parquet.ParquetFile(
                source, buffer_size=2**16, pre_buffer=False, read_dictionary=as_dictionaries
            ) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot read {self.path} as Parquet: {error} Check that the file is whole.") from None


def open_parquet(path: Path) -> ParquetFile | None:
    """None for a file of any other format."""
    with open_bytes(path) as stream, path.open("rb") as raw:
        return ParquetFile(path, is_wrapped=raw.read(4) != MAGIC) if stream.read(4) == MAGIC else None
