"""What each column holds, and which of them are features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardlearn.errors import InputError, listing
from shardlearn.tables.cells import is_numeric, is_text, is_vector
from shardlearn.tables.numbers import is_number, plain_numbers, present

_IDENTIFIER_NAME = re.compile(
    r"(?i:^(id|idx|index|row([ _]?(id|no|num|number))?|#|unnamed: \d+|__index_level_\d+__)$"
    r"|[ _.-]id$|^id[ _])|[a-z]I[Dd]$"
)


class Kind(StrEnum):
    """The value is the reason given for leaving such a column out."""

    NUMBER = "numbers"
    TEXT = "text"
    IDENTIFIER = "an identifier or row number"
    EMPTY = "empty"
    OTHER = "not numbers"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    is_single: bool = False  # float32
    length: int | None = None  # of the list in each cell, for a column of vectors
    is_category: bool = False  # text or codes, with values that repeat

    @property
    def features(self) -> list[str]:
        return [self.name] if self.length is None else [f"{self.name}[{i}]" for i in range(self.length)]


def describe(name: str, cells: pa.Array, is_text_file: bool) -> Column:
    """From the first cells. Where most are numbers, the column is numbers, and any other cell is a fault."""
    if is_text_file and _has_plain_fractions(cells):
        return Column(name, Kind.NUMBER)
    cells = (present(cells) if is_text_file else cells).drop_null()
    if pa.types.is_floating(cells.type) and cells.type != pa.float16():
        cells = cells.filter(pc.invert(pc.is_nan(cells)))
    if len(cells) == 0:
        return Column(name, Kind.EMPTY)
    if is_text_file:
        if is_number(cells).true_count * 2 < len(cells):
            return Column(name, Kind.TEXT, is_category=_repeats(cells))
        if _is_written_identifier(name, cells):
            return Column(name, Kind.IDENTIFIER, is_category=_repeats(cells))
        return Column(name, Kind.NUMBER)
    if pa.types.is_integer(cells.type) and _is_identifier(name, cells.to_numpy()):
        return Column(name, Kind.IDENTIFIER, is_category=_repeats(cells))
    if is_numeric(cells.type):
        return Column(name, Kind.NUMBER, cells.type == pa.float32())
    if is_vector(cells.type):
        return Column(name, Kind.NUMBER, cells.type.value_type == pa.float32(), len(cells[0]))
    if is_text(cells.type):
        return Column(name, Kind.TEXT, is_category=_repeats(cells.cast(pa.string())))
    return Column(name, Kind.OTHER)


def _has_plain_fractions(cells: pa.Array) -> bool:
    """The commonest case, told without the patterns that would take minutes on a very wide table."""
    values = plain_numbers(cells)
    return values is not None and bool((np.modf(values.to_numpy())[0] > 0).any())


def _repeats(cells: pa.Array) -> bool:
    return len(cells.unique()) <= 0.99 * len(cells)


def _is_written_identifier(name: str, cells: pa.Array) -> bool:
    cells = pc.replace_substring_regex(cells, r"[.,]0$", "")
    is_code = pc.match_substring_regex(cells, r"^(0\d\d+|\d{17,})$").true_count > 0
    if pc.ascii_is_decimal(cells).false_count:  # codes may have letters in them, but no fractions
        is_lettered = pc.match_substring_regex(cells, r"^[\pL\d]+$").false_count == 0
        return is_lettered and (is_code or bool(_IDENTIFIER_NAME.search(name)))
    return is_code or _is_identifier(name, cells.cast(pa.int64()).to_numpy())


def _is_identifier(name: str, values: np.ndarray) -> bool:
    counts_rows = values[0] in (0, 1) and bool((np.diff(values) == 1).all())
    return bool(_IDENTIFIER_NAME.search(name)) or (counts_rows and len(values) >= (3 if name == "column1" else 10))


@dataclass(frozen=True)
class Choice:
    used: list[str]
    left_out: dict[str, str]  # each with its reason

    @property
    def reasons(self) -> list[str]:
        """One sentence for each reason."""
        names: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            names.setdefault(reason, []).append(name)
        return [f"Left out ({reason}): {listing(group)}." for reason, group in names.items()]


def choose_features(
    columns: Sequence[Column], wanted: Sequence[str] | None, excluded: dict[str, str], with_categories: bool = False
) -> Choice:
    """The `wanted` columns, or else all of numbers and perhaps of categories, less those `excluded` for a reason."""
    if wanted is None:
        unfit = [c for c in columns if c.kind != Kind.NUMBER and not (with_categories and c.is_category)]
        reasons = {
            c.name: "text that never repeats" if with_categories and c.kind == Kind.TEXT else str(c.kind) for c in unfit
        }
        wanted = [column.name for column in columns if column.name not in reasons]
    else:
        reasons = dict.fromkeys({column.name for column in columns} - set(wanted), "not asked for")
    reasons |= excluded
    left_out = {column.name: reasons[column.name] for column in columns if column.name in reasons}
    choice = Choice([name for name in wanted if name not in left_out], left_out)
    if not choice.used:
        remedy = "Name the columns with --columns, or give --separator if they were split wrongly."
        raise InputError(" ".join(["There is no column of numbers to use.", *choice.reasons, remedy]))
    return choice


def resolve(references: Sequence[str], names: Sequence[str]) -> list[str]:
    """Columns by name, by position from 1, by a range such as 2-5, or as `first` and `last`; commas part several."""
    known = dict.fromkeys(names)
    found: list[str] = []
    for reference in references:
        for part in [reference] if reference in known else map(str.strip, reference.split(",")):
            found += [part] if part in known else _resolve_loosely(part, names)
    return list(dict.fromkeys(found))


def same_name(wanted: str, names: Sequence[str]) -> str | None:
    """The one name that differs from `wanted` only in letter case."""
    alike = [name for name in names if name.casefold() == wanted.casefold()]
    return alike[0] if len(alike) == 1 else None


def _resolve_loosely(reference: str, names: Sequence[str]) -> Sequence[str]:
    if name := same_name(reference, names):
        return [name]
    positions = reference.lower().replace("first", "1").replace("last", str(len(names)))
    if match := re.fullmatch(r"(\d+)(?:(?:-|\.\.)(\d+))?", positions):
        start, end = int(match[1]), int(match[2] or match[1])
        if 1 <= start <= end <= len(names):
            return names[start - 1 : end]
    raise InputError(
        f"There is no column {reference!r}. Give a position from 1 to {len(names)}, or one of: {listing(names)}."
    )
