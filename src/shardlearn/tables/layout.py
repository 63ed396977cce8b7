"""Where the table lies in the first rows of a text file: the title above it, its header, its names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from shardlearn.errors import InputError
from shardlearn.tables.numbers import is_number, present

_NEARLY_A_NUMBER = re.compile(r"\W*\d[^\s/^*]*")  # <0.1 or 1.O, but not the units 1/s and 10^3


@dataclass(frozen=True)
class Row:
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    lines_above: int  # before the first row of data
    notes: list[str]


def find_layout(file: str, rows: list[Row], header: bool | None) -> Layout:
    """From the first rows that are not blank."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    start = next((i for i, row in enumerate(rows) if not _is_title(row, width)), 0)
    titles, first, body = rows[:start], rows[start], [row for row in rows[start + 1 :] if len(row.cells) == width]
    notes = [f"Skipped line {row.first_line} of {file} as a title: {' '.join(row.filled)[:60]!r}." for row in titles]
    if header is None:
        header, doubt = _is_header(file, first, body)
        notes += [doubt] if doubt else []
    if not header and titles and len(titles[-1].filled) > 1 and abs(len(titles[-1].cells) - width) == 1:
        raise ragged_row(file, titles[-1], width)  # too like a header or a row to pass for a title
    if not header:
        return Layout(unique_names([""] * width), first.first_line - 1, notes)
    if len(body) < 3 or not _is_second_header(body[0], body[1:]):
        return Layout(unique_names(first.cells), first.last_line, notes)
    named, other = sorted([first, body[0]], key=lambda row: -len(set(row.filled)))
    notes.append(f"Skipped line {other.first_line} of {file} as a second header: {' '.join(other.filled)[:60]!r}.")
    return Layout(unique_names(named.cells), body[0].last_line, notes)


def ragged_row(file: str, row: Row, width: int) -> InputError:
    return InputError(
        f"{file}, line {row.first_line}: this row has {len(row.cells)} cells, and the others have {width}. "
        "Mend or remove it, or give --separator if the columns were split wrongly."
    )


def unique_names(cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        names[free_name(cell.strip() or f"column{position}", names)] = None
    return list(names)


def free_name(name: str, taken: Sequence[str] | dict[str, None]) -> str:
    """`name`, or else name_2, name_3 and so on."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _is_title(row: Row, width: int) -> bool:
    is_lone_text = len(row.filled) == 1 and row.cells[0].strip() != "" and not _kinds(row.filled)[0][0]
    return len(row.cells) != width or (width > 1 and is_lone_text)


def _is_header(file: str, first: Row, body: list[Row]) -> tuple[bool, str | None]:
    """Whether the first row holds names, and what to tell the user if that is a guess."""
    is_numeric, is_text = _kinds(first.cells)
    if not body:
        return bool(is_text.any()), None
    numeric_columns = _numeric_columns(body)
    words, numbers = (is_text & numeric_columns).sum(), (is_numeric & numeric_columns).sum()
    place = f"line {first.first_line} of {file}"
    recurs = [any(row.cells[j] == cell for row in body) for j, cell in enumerate(first.cells) if cell.strip()]
    if not numeric_columns.any() and 2 * sum(recurs) >= len(recurs):
        return False, f"Took {place} as data, since its words recur below. If it is the header, give --header."
    if numbers == 0 or words > numbers:
        return True, None
    if _counts_up(first) and not _counts_up(body[0]):
        return True, f"Took {place}, whose numbers count up, as the header. If it is data, give --no-header."
    if words > 0:
        raise InputError(
            f"Cannot tell whether {place} is a header or a row with text among its numbers. "
            "Give --header or --no-header."
        )
    return False, f"Took {place} as data, since it holds numbers. If it is the header, give --header."


def _is_second_header(row: Row, body: list[Row]) -> bool:
    """Units under the names, or names under their groups: words, and no number, above the numbers."""
    if len(row.filled) > 1 and not "".join(row.filled).strip("-= "):  # a rule, or no unit for any
        return True
    is_numeric, is_text = _kinds(row.cells)
    words = [row.cells[j].strip() for j in np.flatnonzero(is_text & _numeric_columns(body))]
    return not is_numeric.any() and len(words) >= 2 and not any(map(_NEARLY_A_NUMBER.fullmatch, words))


def _numeric_columns(rows: list[Row]) -> np.ndarray:
    kinds = _kinds([cell for row in rows for cell in row.cells])
    numbers, texts = (kind.reshape(len(rows), -1).sum(axis=0) for kind in kinds)
    return numbers > texts


def _kinds(cells: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are numbers, and which are text. A missing value is neither."""
    numeric = is_number(present(pa.array(cells, pa.string())))
    return (numeric.fill_null(False).to_numpy(False), ~numeric.fill_null(True).to_numpy(False))


def _counts_up(row: Row) -> bool:
    """Column numbers or years, perhaps with one more column after them."""
    numbers = [int(cell) for cell in row.cells if cell.strip().isdecimal()]
    run = 1 + next((i for i, (a, b) in enumerate(pairwise(numbers)) if b != a + 1), len(numbers) - 1)
    is_likely = run >= 2 and (1900 <= numbers[0] <= 2100 or (numbers[0] <= 1 and run >= 4))
    return is_likely and run >= _kinds(row.cells)[0].sum() - 1
