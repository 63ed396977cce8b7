"""On an executor: lines of text tables in and out, read and written as they are without Spark."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from shardlearn.errors import InputError
from shardlearn.tables.text_table import TextTable
from shardlearn.tables.writing import csv_lines

Batches = Iterator[pa.RecordBatch]


def split_lines(layout: TextTable, heading: list[bytes], batches: Batches) -> Batches:
    """(line, file, start of its split) as (cells..., file, start). Every file must begin with the `heading`."""
    split, above = None, heading
    for batch in batches:
        runs = (pc.run_end_encode(batch[name]).run_ends.to_pylist() for name in ("file", "start"))
        for first, end in pairwise(sorted({0}.union(*runs))):
            file, start = batch["file"][first].as_py(), batch["start"][first].as_py()
            if split != (file, start):
                split, above = (file, start), heading if start == 0 else []
            lines = batch["line"][first:end].to_pylist()
            if lines[: len(above)] != above[: len(lines)]:
                raise InputError(f"{file} does not begin as the first file does. Give files with the same header.")
            lines, above = lines[len(above) :], above[len(lines) :]
            for cells in _parse(layout.excerpt(b"\n".join(lines), file)):
                origin = [pa.repeat(value, len(cells)) for value in (file, start)]
                yield pa.record_batch([*cells.columns, *origin], [f"c{i}" for i in range(cells.num_columns + 2)])


def join_cells(names: list[str], marks: Mapping[str, str | None], batches: Batches) -> Batches:
    return (pa.record_batch([csv_lines(batch.rename_columns(names), marks)], ["value"]) for batch in batches)


def _parse(excerpt: TextTable) -> list[pa.RecordBatch]:
    try:
        batches = list(excerpt.batches(excerpt.names))
    except InputError as error:  # its line number counts from the excerpt
        raise InputError(re.sub(r", line \d+", "", str(error))) from None
    if excerpt.notes:
        raise InputError(f"{excerpt.path} has a row that is labelled as a total. Remove it.")
    return batches
