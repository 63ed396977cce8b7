"""A result: the rows of the input as they were, with columns added."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from shardlearn.errors import InputError
from shardlearn.tables.cells import is_numeric
from shardlearn.tables.columns import Kind
from shardlearn.tables.numbers import canonical, is_number, plain_numbers, spelled_with
from shardlearn.tables.parquet import ParquetFile
from shardlearn.tables.table import Part, Table


def result_name(table: Table) -> str:
    return "result.csv" if table.is_text else "result.parquet"


def write_result(table: Table, added: Mapping[str, np.ndarray], used: Sequence[str], path: Path) -> None:
    """`used` names the columns that were read as numbers."""
    (_write_csv if table.is_text else _write_parquet)(table, added, set(used), path)


def _extended(table: Table, added: Mapping[str, np.ndarray]) -> Iterator[tuple[Part, pa.RecordBatch]]:
    start, rows = 0, len(next(iter(added.values())))
    for part in table.parts:
        for batch in part.batches(table.names):
            end = start + len(batch)
            if end <= rows:
                new = [pa.array(values[start:end]) for values in added.values()]
                yield part, pa.record_batch([*batch.columns, *new], [*table.names, *added])
            start = end
    if start != rows:
        raise InputError("The input changed while it was being read. Run the command again.")


def _write_parquet(table: Table, added: Mapping[str, np.ndarray], used: set[str], path: Path) -> None:
    schemas = [part.file.schema for part in table.parts if isinstance(part.file, ParquetFile)]
    try:
        shared = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"The files disagree on a column's type: {error}. Give them one type.") from None
    new = [pa.field(name, pa.array(values[:1]).type) for name, values in added.items()]
    # pandas keeps its index in the metadata, where a range would be wrong for several files.
    schema = pa.schema([*map(shared.field, table.names), *new], shared.metadata if len(schemas) == 1 else None)
    with parquet.ParquetWriter(
        path, schema, use_dictionary=[name for name in schema.names if name not in used]
    ) as writer:
        for _, batch in _extended(table, added):
            writer.write_batch(batch.cast(schema))


def _write_csv(table: Table, added: Mapping[str, np.ndarray], used: set[str], path: Path) -> None:
    marks = {part: numeric_marks(table, part, used) for part in table.parts}
    write_csv(path, [*table.names, *added], ((batch, marks[part]) for part, batch in _extended(table, added)))


def write_csv(
    path: Path, names: Sequence[str], batches: Iterable[tuple[pa.RecordBatch, Mapping[str, str | None]]]
) -> None:
    """Each batch comes with its `numeric_marks`."""
    with path.open("wb") as file:
        file.write(_joined(csv_header(names)))
        for batch, marks in batches:
            file.write(_joined(csv_lines(batch, marks)))


def numeric_marks(table: Table, part: Part, used: Collection[str]) -> dict[str, str | None]:
    """The columns of numbers, each with its decimal mark where that is known."""
    numeric = [name for name, column in table.columns.items() if name in used or column.kind == Kind.NUMBER]
    return {name: part.known_mark(name) for name in numeric}


def csv_header(names: Sequence[str]) -> pa.Array:
    return pa.array([",".join(_as_cells(pa.array(names)).to_pylist())])


def csv_lines(batch: pa.RecordBatch, marks: Mapping[str, str | None]) -> pa.Array:
    """One string for each row. Arrow's own writer would put quotes round every number that was kept as text."""
    columns = []
    for name, values in zip(batch.column_names, batch.columns, strict=True):
        cells, mark = values.cast(pa.string()).fill_null(""), marks.get(name)
        is_plain = is_numeric(values.type) or (name in marks and mark != "," and plain_numbers(cells) is not None)
        if mark and not is_plain:
            bare = pc.utf8_trim_whitespace(cells)
            cells = pc.if_else(spelled_with(mark, bare), canonical(bare, mark), cells)
        columns.append(cells if is_plain else _as_cells(cells))
    return pc.binary_join_element_wise(*columns, ",")


def _as_cells(cells: pa.Array) -> pa.Array:
    """Quoted where needed, and with an apostrophe before whatever a spreadsheet would run as a formula."""
    is_formula = pc.match_substring_regex(cells, r"^\s*[-=+@]\s*\S|^[\t\r]")
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, is_number(pc.utf8_trim_whitespace(cells)))
        cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    # Some spreadsheets split at semicolons and tabs too, which would start a new cell.
    needs_quotes = pc.match_substring_regex(cells, '[",;\t\r\n]')
    if needs_quotes.true_count:
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(needs_quotes, quoted, cells)
    return cells


def _joined(lines: pa.Array) -> pa.Buffer:
    ended = pa.concat_arrays([lines, pa.array([""], lines.type)])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer()
