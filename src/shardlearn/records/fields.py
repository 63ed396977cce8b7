"""The seven fields of a record, from whatever a database calls them and however it writes them."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shardlearn.records.names import split_names

SCHEMA = pa.schema(
    {
        "title": pa.large_string(),
        "authors": pa.large_list(pa.large_string()),
        "keywords": pa.large_list(pa.large_string()),
        "abstract": pa.large_string(),
        "year": pa.int64(),
        "series": pa.large_string(),
        "udc": pa.large_string(),
    }
)
FIELDS: tuple[str, ...] = tuple(SCHEMA.names)

# A record takes each field from the first of these columns that has it, and its keywords from all.
_ALIASES = {
    "title": "title, document title, article title, primary title, display name, название, заголовок, 题名, 标题",
    "authors": "author full names, authors, author, authorships, authorships author display name, авторы, 作者",
    "keywords": "keywords, keyword, author keywords, index keywords, keywords plus, manual tags, automatic tags, "
    "mesh terms, ieee terms, inspec controlled terms, keywords display name, ключевые слова, 关键词",
    "abstract": "abstract, abstract note, abstract inverted index, аннотация, 摘要",
    "year": "year, publication year, issued, publication date, date, год, 年份",
    "series": "source title, publication title, journal, journaltitle, journal book, container title, booktitle, "
    "primary location source display name, primary location, series, journal abbreviation, venue, журнал, серия",
    "udc": "udc, udk, удк",
}
_RANKS = {alias: (field, rank) for field, text in _ALIASES.items() for rank, alias in enumerate(text.split(", "))}
_NOTHING = {"", "[No abstract available]", "[No author name available]", "[No title available]", "N/A", "NA", "nan"}
_NAME_KEYS = ("display_name", "name", "literal", "author", "source", "raw_author_name")


def field_of(column: object) -> str | None:
    return _RANKS.get(_spelled_plainly(column), (None,))[0]


def sources_of(field: str, columns: Sequence[Any]) -> list[Any]:
    """The columns that may hold a field, the best first. One under the field's own name is that."""
    sources = [column for column in columns if field_of(column) == field]
    return sorted(sources, key=lambda column: _RANKS[_spelled_plainly(column)][1])


def field_table(frame: pd.DataFrame, sources: Mapping[str, Sequence[Any]]) -> pa.Table:
    columns = {}
    for field in FIELDS:
        found = [_READERS[field](frame[source].tolist()) for source in sources.get(field, ())]
        if len(found) < 2:
            columns[field] = found[0] if found else [[] if field in ("authors", "keywords") else None] * len(frame)
        elif field == "keywords":
            columns[field] = [
                list(dict.fromkeys(k for own in lists for k in own)) for lists in zip(*found, strict=True)
            ]
        else:
            columns[field] = [next(filter(None, values), values[0]) for values in zip(*found, strict=True)]
    return pa.table(columns, SCHEMA)


def is_present(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    filled = pa.compute.list_value_length(cells).cast(pa.bool_()) if cells.type == SCHEMA[1].type else cells.is_valid()
    return filled.to_numpy(zero_copy_only=False)


def plain_text(value: Any) -> str | None:
    if isinstance(value, str):
        return None if (text := value.strip()) in _NOTHING else text
    if isinstance(value, list | tuple | np.ndarray):
        return " ".join(filter(None, map(plain_text, value))) or None
    if isinstance(value, dict):
        family = " ".join(filter(None, (value.get("non-dropping-particle"), value.get("family"))))
        named = (plain_text(value.get(key)) for key in _NAME_KEYS)
        return ", ".join(filter(None, (family, value.get("given")))) or next(filter(None, named), None)
    return None if pd.isna(value) else str(value)


def _spelled_plainly(column: object) -> str:
    return " ".join(re.findall(r"[^\W_]+", str(column).casefold()))


def _abstract(value: Any) -> str | None:
    if not isinstance(value, dict):
        return plain_text(value)
    words = {place: word for word, places in value.items() if isinstance(places, list) for place in places}
    return " ".join(words[place] for place in sorted(words)) or None  # from OpenAlex's inverted index


def _year(value: Any) -> int | None:
    match = re.search(r"(?<!\d)(1[4-9]|20)\d\d", str(value))
    return int(match[0]) if match else None


def _lists(values: list[Any], split: Callable[[str], list[str]]) -> list[list[str]]:
    """Where any cell of the column has semicolons or bars between its items, commas part nothing."""
    is_marked = any(isinstance(value, str) and (";" in value or "|" in value) for value in values)

    def items(value: Any) -> list[str]:
        if not isinstance(value, list | tuple | np.ndarray):
            text = plain_text(value) or ""
            if text.startswith(("['", '["')) and text.endswith("]"):  # a list that was saved to CSV
                value = re.split(r"""['"], ?['"]""", text[2:-2])
            else:
                value = () if text == "[]" else re.split("[;|]", text) if is_marked else split(text)
        return list(filter(None, map(plain_text, value)))

    return list(map(items, values))


def _authors(values: list[Any]) -> list[list[str]]:
    lists = _lists(values, split_names)
    return [[re.sub(r" \(\d+\)$", "", name) if name[-1] == ")" else name for name in own] for own in lists]  # Scopus's


def _keywords(values: list[Any]) -> list[list[str]]:
    lists = _lists(values, lambda text: re.split("[,，；]", text))  # noqa: RUF001
    return [_lists([";".join(own)], str.split)[0] if ";" in "".join(own) else own for own in lists]


def _each(read: Callable[[Any], Any]) -> Callable[[list[Any]], list[Any]]:
    return lambda values: list(map(read, values))


_READERS: dict[str, Callable[[list[Any]], list[Any]]] = dict.fromkeys(FIELDS, _each(plain_text)) | {
    "authors": _authors,
    "keywords": _keywords,
    "abstract": _each(_abstract),
    "year": _each(_year),
}
