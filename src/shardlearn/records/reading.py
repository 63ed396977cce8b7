"""Export files of any kind, as one frame of records."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from shardlearn.errors import InputError, counted, listing
from shardlearn.memory import require_memory
from shardlearn.records.columns import joined_frames, standard_frame
from shardlearn.records.formats.entries import Entries
from shardlearn.records.formats.structured import read_json, read_parquet
from shardlearn.records.formats.tabular import read_table
from shardlearn.records.formats.tagged import PUBMED, RIS, WEB_OF_SCIENCE
from shardlearn.tables.grids import Sheet, Text, is_workbook
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.parquet import open_parquet
from shardlearn.tables.paths import PathLike, find_files

_FORMATS = "BibTeX, RIS, PubMed, Web of Science, JSON, Parquet, or CSV or Excel with a column named Title"
_BYTES_A_BYTE = 5  # in memory, for one in a file
_TELLING_TITLE = 20  # letters; shorter ones, such as "Editorial", recur without being duplicates


def read_records(
    path: PathLike | Sequence[PathLike], *, separator: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read bibliographic exports, whose formats are found from their content.

    A warning lists each record that cannot be read, with its place. Another reports duplicates, which stay.

    Parameters
    ----------
    path : path, glob, folder, or a list of them
    separator, encoding : str, optional
        For a file that is ambiguous.

    Returns
    -------
    DataFrame
        `title`, `authors`, `keywords`, `abstract`, `year`, `series` and `udc`, and then the files' other columns.
        `authors` and `keywords` are lists of strings.
    """
    bibliography = read_bibliography(path, ReadOptions(separator, encoding=encoding))
    for message in bibliography.messages:
        warnings.warn(message, stacklevel=2)
    return bibliography.frame


@dataclass
class Bibliography:
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    counts: dict[str, int] = field(default_factory=dict)  # of each file's records
    unread: list[str] = field(default_factory=list)
    duplicates: dict[int, tuple[str, str]] = field(default_factory=dict)  # a row's place, and its first copy's
    notes: list[str] = field(default_factory=list)

    @property
    def messages(self) -> list[str]:
        messages = list(self.notes)
        if self.unread:
            messages.append(f"Could not read {counted(len(self.unread), 'record')}. {'. '.join(self.unread)}.")
        if self.duplicates:
            pairs = listing([f"{copy} = {first}" for copy, first in self.duplicates.values()], most=6, joint="; ")
            messages.append(f"Found and kept {counted(len(self.duplicates), 'duplicate record')}: {pairs}.")
        return messages


def read_bibliography(paths: PathLike | Sequence[PathLike], options: ReadOptions) -> Bibliography:
    whole, frames, places = Bibliography(), [], []
    files = find_files(paths)
    size = _BYTES_A_BYTE * sum(path.stat().st_size for path in files)
    require_memory(size, "Reading these records", "Fit on some of the files, and apply the model to the others")
    for path in files:
        entries = _entries(path, options, whole.notes)
        unread = [f"{path}, {place}: {fault}" for place, fault in entries.unread]
        if not entries.records:
            raise InputError(
                f"{unread[0] if unread else path}{'. It' if unread else ''} has no record. Export it again."
            )
        frames.append(standard_frame(pd.DataFrame(entries.records, dtype=object), path, whole.notes))
        whole.counts[str(path)] = len(entries.records)
        whole.unread += unread
        places += [f"{path}, {place}" for place in entries.places]
    whole.frame = joined_frames(frames)
    whole.duplicates = {copy: (places[copy], places[first]) for copy, first in _duplicates(whole.frame)}
    return whole


def _entries(path: Path, options: ReadOptions, notes: list[str]) -> Entries:
    if parquet := open_parquet(path):
        return read_parquet(parquet)
    grid = Sheet(path) if is_workbook(path) else Text(path, options, separators=",;\t")
    found = _read_marked(grid) if isinstance(grid, Text) else None
    if (found := found or read_table(grid)) is None:
        raise InputError(f"{path} is in no format of bibliography that shardlearn knows. Export it as {_FORMATS}.")
    notes += grid.notes
    return found


def _read_marked(file: Text) -> Entries | None:
    """None for text that is in no format with marks of its own."""
    with file.open_text(newline=None) as stream:
        # Files that were joined have a byte order mark in the middle too.
        text = stream.read().replace("\xa0", " ").replace("\ufeff", "")
    head = text[: 2**16]
    if not text.strip():
        raise InputError(f"{file.path} is empty. Export the records again.")
    if re.match(r'\s*(\{\s*["}]|\[\s*[]{])', head):
        return read_json(text, file.path)
    for tagged in (RIS, PUBMED, WEB_OF_SCIENCE):
        if tagged.matches(head):
            return tagged.read(text)
    if re.search(r"(?m)^\s*@\w+\s*[{(]", head):
        from shardlearn.records.formats.bibtex import read_bibtex  # slow to import

        return read_bibtex(text)
    return None


def _duplicates(frame: pd.DataFrame) -> list[tuple[int, int]]:
    """Each record that has the DOI or the title of an earlier one, with that one."""
    dois = [frame[name].tolist() for name in frame.columns if name.lower() == "doi"]
    firsts: dict[str, int] = {}
    pairs = []
    for row, (title, *own) in enumerate(zip(frame["title"].tolist(), *dois, strict=True)):
        keys = [match[0] for doi in own if (match := re.search(r"10\.\d+/\S+", str(doi).lower()))]
        if isinstance(title, str) and len(letters := re.sub(r"\W+", "", title.casefold())) >= _TELLING_TITLE:
            keys.append(letters)
        if (first := min((firsts.setdefault(key, row) for key in keys), default=row)) < row:
            pairs.append((row, first))
    return pairs
