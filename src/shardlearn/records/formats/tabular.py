"""A record in each row: CSV, Excel, and the tabbed export of Web of Science."""

from collections.abc import Iterable, Iterator
from itertools import islice

from shardlearn.records.fields import field_of
from shardlearn.records.formats.entries import Entries
from shardlearn.records.formats.tagged import WEB_OF_SCIENCE
from shardlearn.tables.grids import Grid, Text
from shardlearn.tables.layout import Row, unique_names

_ROWS_ABOVE = 30  # the header, at most


def read_table(grid: Grid) -> Entries | None:
    """None if no row is a header of bibliographic fields."""
    is_unquoted = isinstance(grid, Text) and grid.head.startswith("PT\t")
    rows = (row for row in (_tabbed(grid) if is_unquoted else grid.rows()) if row.filled)
    for row in islice(rows, _ROWS_ABOVE):
        cells = [cell.strip() for cell in row.cells]
        names = [WEB_OF_SCIENCE.names.get(cell, cell) for cell in cells] if {"PT", "TI"} <= set(cells) else cells
        if {"title", "abstract", "keywords"} & set(map(field_of, names)):
            return _read_rows(grid, unique_names(names), rows)
        grid.notes.append(f"Skipped {grid.line_noun} {row.first_line} of {grid.path} as a title.")
    return None


def _read_rows(grid: Grid, names: list[str], rows: Iterable[Row]) -> Entries:
    found, spans_lines = Entries(), False
    for row in rows:
        cells, place = _fitted(row.cells, names), f"{grid.line_noun} {row.first_line}"
        spans_lines |= row.last_line > row.first_line
        if len(cells) == len(names):
            found.add(place, dict(zip(names, cells, strict=True)))
        else:
            found.unread.append((place, f"it has {len(cells)} cells, and the header has {len(names)}"))
    if spans_lines:  # a quote that never closes would have swallowed records
        all(grid.rows(strict=True))
    return found


def _fitted(cells: list[str], names: list[str]) -> list[str]:
    surplus = len(cells) - len(names)
    # Scopus gives each further funding text a cell, and may leave it out of the header.
    if surplus > 0 and (funding := [j for j, name in enumerate(names) if name.startswith("Funding Text")]):
        start, end = funding[-1], funding[-1] + surplus + 1
        return [*cells[:start], " ".join(cells[start:end]).strip(), *cells[end:]]
    if surplus > 0 and len(names) == 1:
        return [",".join(cells)]
    return cells if any(cells[len(names) :]) else cells[: len(names)]


def _tabbed(grid: Grid) -> Iterator[Row]:
    assert isinstance(grid, Text)
    with grid.open_text(newline=None) as text:
        yield from (Row(number, number, line.rstrip("\n").split("\t")) for number, line in enumerate(text, 1))
