"""Records that are objects already: CSL-JSON, OpenAlex JSON, JSON Lines and Parquet."""

import json
import re
from pathlib import Path
from typing import Any

from shardlearn.errors import InputError
from shardlearn.records.formats.entries import Entries
from shardlearn.tables.grids import without_half_letters
from shardlearn.tables.parquet import ParquetFile


def read_json(text: str, path: Path) -> Entries:
    """A list, a page of a search that holds one, or a record or such a page on each line."""
    found, text = Entries(), without_half_letters(text)
    try:
        documents = [("", json.loads(text))]
    except json.JSONDecodeError as error:
        if not re.search(r"(?m)^\{.*\}\s*$", text):
            raise InputError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}). Export it again.") from None
        documents = []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                documents += [(f"line {number}", json.loads(line))] if line.strip() else []
            except json.JSONDecodeError as fault:
                found.unread.append((f"line {number}", f"it is not JSON ({fault.msg})"))
    for line, document in documents:
        items = _items(document)
        for number, item in enumerate(items, 1):
            place = line if line and len(items) == 1 else f"{line} record {number}".strip()
            if isinstance(item, dict):
                found.add(place, item)
            else:
                found.unread.append((place, "it is not an object with named fields"))
    return found


def read_parquet(file: ParquetFile) -> Entries:
    records = [record for batch in file.batches(file.names) for record in batch.to_pylist()]
    return Entries(records, [f"row {number + 1}" for number in range(len(records))])


def _items(document: Any) -> list[Any]:
    if isinstance(document, dict):
        return next((document[key] for key in ("results", "items") if isinstance(document.get(key), list)), [document])
    return document if isinstance(document, list) else [document]
