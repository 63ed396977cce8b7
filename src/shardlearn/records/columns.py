"""The frame that users get: the seven fields, and then whatever else their files hold."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from shardlearn.errors import InputError, counted, listing
from shardlearn.records.fields import FIELDS, field_table, plain_text, sources_of
from shardlearn.tables.layout import free_name


def standard_frame(raw: pd.DataFrame, path: Path, notes: list[str]) -> pd.DataFrame:
    """A column that says more than the field made from it, such as a whole date, stays too."""
    sources = {name: sources_of(name, list(raw.columns)) for name in FIELDS}
    if not (sources["title"] or sources["abstract"] or sources["keywords"]):
        raise InputError(f"{path} has no title, abstract or keywords. Its fields are: {listing(list(raw.columns))}.")
    table = field_table(raw, sources)
    columns = {
        name: table[name].to_pylist() if name in ("authors", "keywords") else table[name].to_pandas() for name in FIELDS
    }
    columns["year"] = columns["year"].astype("Int64")
    spent = {own[0] for name, own in sources.items() if own and name != "keywords"}
    # Keywords are pooled, so their own columns still say something: tags may be someone's labels.
    spent |= {"keywords"} if sources["keywords"] == ["keywords"] else set()
    for name in filter(sources.__getitem__, ("authors", "year", "series")):
        if not all(map(_says_no_more, raw[sources[name][0]].tolist(), table[name].to_pylist())):
            spent.remove(sources[name][0])
    for source in sources["year"][:1]:
        if unread := list(filter(None, map(plain_text, raw[source][columns["year"].isna()]))):
            notes.append(f"Found no year in {counted(len(unread), 'date')} of {path}, such as {unread[0][:40]!r}.")
    for name in raw.columns:
        if name not in spent:
            columns[free_name(str(name), list(columns))] = raw[name]
    return pd.DataFrame(columns)


def joined_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Columns of different files whose names differ only in letter case are one."""
    spellings: dict[str, str] = {}
    for frame in frames:
        for name in frame.columns[len(FIELDS) :]:
            if (first := spellings.setdefault(name.casefold(), name)) not in frame.columns:
                frame.rename(columns={name: first}, inplace=True)
    joined = pd.concat(frames, ignore_index=True)
    return pd.DataFrame({name: _typed(cells) for name, cells in joined.items()})


def _says_no_more(cell: Any, value: Any) -> bool:
    if isinstance(cell, list | dict):
        return not cell or cell == value
    spelled = "; ".join(value) if isinstance(value, list) else str(value)
    return (text := plain_text(cell)) is None or text.removesuffix(".0") == spelled


def _typed(cells: pd.Series) -> pd.Series:
    """Beside a gap, pandas would make floats of whole numbers, and a long identifier would lose digits."""
    if cells.dtype != object or pd.api.types.infer_dtype(cells) != "integer" or not cells.hasnans:
        return cells.infer_objects()
    with suppress(OverflowError, TypeError):
        return cells.astype("Int64")
    return cells
