"""Which cells are numbers, and their values."""

import re

import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "none", "nil", "\\n", "?", "-", "--", ".")

_GROUPING = "[ '\u2019\u00a0\u202f]"


def _spelling(mark: str, other: str) -> str:
    """A number with this decimal mark, perhaps with its thousands set apart."""
    whole = rf"(\d+|[1-9]\d{{0,2}}(({re.escape(other)}|{_GROUPING})\d{{3}})+)"
    fraction = re.escape(mark)
    return rf"(?i)^[-+\x{{2212}}]?(({whole}({fraction}\d*)?|{fraction}\d+)(e[-+]?\d+)?|inf|infinity)$"


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}


def present(cells: pa.Array) -> pa.Array:
    """The cells without padding, and null for each spelling of a missing value."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING, cells.type)), None, cells)


def spelled_with(mark: str, cells: pa.Array) -> pa.Array:
    """Whether each cell is a number when read with this decimal mark."""
    return pc.match_substring_regex(cells, _SPELLINGS[mark])


def is_number(cells: pa.Array) -> pa.Array:
    return pc.or_(spelled_with(".", cells), spelled_with(",", cells))


def marks_proven(cells: pa.Array) -> set[str]:
    """The decimal mark that most of the unambiguous cells have: none for 12 or 1,234, which either mark reads."""
    point, comma = spelled_with(".", cells), spelled_with(",", cells)
    votes = {".": pc.and_not(point, comma).true_count, ",": pc.and_not(comma, point).true_count}
    return {max(votes, key=votes.__getitem__)} if any(votes.values()) else set()


def canonical(cells: pa.Array, mark: str) -> pa.Array:
    """Numbers with this decimal mark, spelled with a point and nothing between the thousands."""
    bare = pc.replace_substring_regex(cells, f"{_GROUPING}|[{'.' if mark == ',' else ','}]", "")
    return pc.replace_substring(pc.replace_substring(bare, ",", "."), "\u2212", "-")


class BadCellError(Exception):
    """For the caller to name the file."""

    column = ""

    def __init__(self, row: int, fault: str) -> None:
        self.row, self.fault = row, fault


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """As float64, if each is spelled as a program would spell it. That is far quicker to try than any pattern."""
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, mark: str) -> pa.Array:
    """As float64, null where missing."""
    if mark == "." and (numbers := plain_numbers(cells)) is not None:
        return numbers
    cells = present(cells)
    if not pc.match_substring(cells, "." if mark == "," else ",").true_count:
        with_points = pc.replace_substring(cells, ",", ".") if mark == "," else cells
        if (numbers := plain_numbers(with_points)) is not None:
            return numbers
    first_bad = pc.index(spelled_with(mark, cells), False).as_py()
    if first_bad >= 0:
        raise BadCellError(first_bad, f"{cells[first_bad].as_py()[:40]!r} is not a number")
    return canonical(cells, mark).cast(pa.float64())
