"""Files whose cells are text, as numbered rows: delimited text, a spreadsheet, or JSON Lines."""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

import chardet
from clevercsv import Detector
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from shardlearn.errors import InputError, listing
from shardlearn.memory import require_memory
from shardlearn.tables.layout import Row
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.paths import open_bytes

Item = TypeVar("Item")

_LONGEST_CELL = 2**22
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1250", "cp1251", "cp1252", "cp1253"]
_ENCODINGS += ["cp1254", "cp1255", "cp1256", "cp1257", "gb18030", "cp932"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods; xls
_HEAD_BYTES = 2**18
_HEAD_ROWS = 60
_COVER_CELLS = 50
_ESCAPE = re.compile(r"\\(?i:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))")


class Grid(ABC):
    line_noun = "line"
    header: bool | None = None  # where the format settles it
    decimal: str | None = None  # likewise

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []

    @abstractmethod
    def rows(self, strict: bool = False) -> Iterator[Row]:
        """With `strict`, a quote out of place is an error."""


def is_workbook(path: Path) -> bool:
    with open_bytes(path) as stream:
        return stream.read(4) in _WORKBOOKS


def open_grid(path: Path, options: ReadOptions) -> Grid:
    """By its content, whatever its name."""
    if is_workbook(path):
        return Sheet(path)
    text = Text(path, options)
    if re.match(r'\s*\[\s*\{\s*"', text.head):
        raise InputError(f"{path} is one JSON list. Save it as JSON Lines, with an object on each line, or as CSV.")
    return JsonLines(text) if re.match(r'\s*\{\s*"', text.head) else text


class Text(Grid):
    """Lines of cells with a separator between them."""

    def __init__(self, path: Path, options: ReadOptions, separators: str = ",;\t| ") -> None:
        super().__init__(path)
        self.content: bytes | None = None  # in place of the file's
        self._separators = options.separator or separators
        with self.open_bytes() as stream:
            head = stream.read(_HEAD_BYTES)
        encoding = options.encoding or chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(f"{path} is not text, a spreadsheet or Parquet. Save it as CSV, xlsx or Parquet.")
        self.encoding = encoding = "utf-8" if encoding == "ascii" else encoding  # accents may come further down
        self.head = head[: 2**13].decode(encoding, "ignore").removeprefix("\ufeff")
        if not options.encoding and not encoding.lower().startswith("utf"):
            self.notes.append(f"Read {path} as {encoding}. If its letters look wrong, give --encoding.")

    def rows(self, strict: bool = False) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        with self.open_text() as text:
            is_aligned = self.separator == " "
            lines = (line.strip().replace("\t", " ") + "\n" for line in text) if is_aligned else text
            reader = csv.reader(
                lines, delimiter=self.separator, skipinitialspace=is_aligned, strict=strict or is_aligned
            )
            line = 0
            try:
                for cells in reader:
                    yield Row(line + 1, reader.line_num, cells)
                    line = reader.line_num
            except csv.Error:
                raise InputError(
                    f"{self.path}, line {line + 1}: a quoted cell does not end where it should. "
                    'Close the quote, and write a quote inside a cell as "".'
                ) from None

    @cached_property
    def separator(self) -> str:
        if len(self._separators) == 1:
            return self._separators
        with self.open_text() as text:
            lines = (line if len(line) < 2**16 else f"{line[: 2**12]}\n" for line in text if line.strip())
            sample = "".join(first_few(2**15, lines, len))
        dialect = Detector().detect(sample.replace("\0", ""), delimiters=list(self._separators)) if sample else None
        if sample and dialect is None:
            raise InputError(f"Cannot tell what separates the columns of {self.path}. Give --separator.")
        return (dialect and dialect.delimiter) or ("\t" if "," in sample else ",")

    def open_bytes(self) -> AbstractContextManager[IO[bytes]]:
        return open_bytes(self.path) if self.content is None else io.BytesIO(self.content)

    @contextmanager
    def open_text(self, newline: str | None = "") -> Iterator[IO[str]]:
        try:
            with self.open_bytes() as stream:
                yield io.TextIOWrapper(stream, self.encoding, newline=newline)
        except UnicodeError:
            raise InputError(
                f"{self.path} is not all {self.encoding} text. Name its encoding, such as --encoding cp1252."
            ) from None


class Sheet(Grid):
    """The first visible sheet that holds more than a cover note."""

    line_noun = "row"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        require_memory(30 * path.stat().st_size, f"Reading {path}", "Save it as CSV, which is read in parts")
        try:
            with open_bytes(path) as stream:
                book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
            sheets = [sheet for sheet in sheets if sheet.start is not None]
        except CalamineError as error:
            raise InputError(f"Cannot read {path} as a spreadsheet: {error}. Save it again as xlsx or CSV.") from None
        most = max((sheet.height * sheet.width for sheet in sheets), default=0)
        sheets.sort(key=lambda sheet: sheet.height * sheet.width < min(most / 4, _COVER_CELLS))
        self._first_row = sheets[0].start[0] + 1 if sheets and sheets[0].start else 1
        self._values = sheets[0].to_python() if sheets else []
        if len(sheets) > 1:
            others = listing([repr(sheet.name) for sheet in sheets[1:]])
            self.notes.append(f"Read only the sheet {sheets[0].name!r} of {path}, not {others}.")
        if any(isinstance(value, float) and value % 1 for row in self._values[:2000] for value in row):
            self.decimal = "."

    def rows(self, strict: bool = False) -> Iterator[Row]:
        for number, values in enumerate(self._values, self._first_row):
            yield Row(number, number, [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values])


class JsonLines(Grid):
    """An object on each line. One inside it gives columns `a.b`, and a list of numbers `a[0]`, `a[1]` and so on."""

    header, decimal = True, "."

    def __init__(self, text: Text) -> None:
        super().__init__(text.path)
        self._text, self.notes = text, text.notes

    def rows(self, strict: bool = False) -> Iterator[Row]:
        yield Row(0, 0, self._names)
        for number, cells in self._objects():
            yield Row(number, number, [cells.get(name, "") for name in self._names])

    @cached_property
    def _names(self) -> list[str]:
        names: dict[str, str] = {}
        for _, cells in self._objects():
            names |= cells
        return list(names)

    def _objects(self) -> Iterator[tuple[int, dict[str, str]]]:
        decode = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number).decode
        with self._text.open_text() as text:
            for number, line in enumerate(text, 1):
                try:
                    if line.strip():
                        yield number, dict(_flattened(decode(without_half_letters(line))))
                except (ValueError, AttributeError, RecursionError):
                    raise InputError(
                        f"{self.path}, line {number}: this is not a whole JSON object. Write one object on each line."
                    ) from None


def without_half_letters(json_text: str) -> str:
    """Text that was cut through an emoji has half of a surrogate pair, which UTF-8 cannot hold. It becomes U+FFFD."""
    return _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], json_text)


class _Number(str):
    """As it was written, so that no digit of a long identifier is lost."""


def _flattened(members: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in members.items():
        if isinstance(value, str):
            yield prefix + key, value
        elif isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(isinstance(item, _Number) for item in value):
            yield from ((f"{prefix}{key}[{i}]", item) for i, item in enumerate(value))
        else:
            yield prefix + key, "" if value is None else json.dumps(value, ensure_ascii=False)


def first_few(budget: int, items: Iterator[Item], size: Callable[[Item], int]) -> Iterator[Item]:
    """At least four, and then until their sizes pass the budget."""
    for count, item in enumerate(islice(items, _HEAD_ROWS), 1):
        yield item
        budget -= size(item)
        if budget < 0 and count >= 4:
            return
