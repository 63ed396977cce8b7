"""Formats with a tag before each field: RIS, PubMed and Web of Science."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from rispy import RisParser, WokParser

from shardlearn.records.formats.entries import Entries

_LISTS = ("author full names", "authors", "keywords", "mesh terms")


class _PubMedParser(RisParser):
    START_TAG = "PMID"

    def parse_line(self, line: str) -> tuple[Any, str]:
        return (line[:4].strip(), line[6:].strip()) if line[4:5] == "-" else (None, line.strip())


@dataclass(frozen=True)
class Tagged:
    parser: type[RisParser]
    start: str  # a pattern for a record's first line
    end: str | None  # and for its last
    names: Mapping[str, str]  # of tags; others keep their own

    def matches(self, head: str) -> bool:
        return re.search(self.start, head, re.MULTILINE) is not None

    def read(self, text: str) -> Entries:
        """Record by record, since the parser passes over one that lacks its first or last line."""
        found = Entries()
        for line, chunk in self._chunks(text):
            ending = re.search(self.end, chunk, re.MULTILINE) if self.end else None
            body, rest = (chunk[: ending.start()], chunk[ending.end() :]) if ending else (chunk, "")
            if not self.matches(body):
                rest, body = chunk, ""
            elif self.end and not ending:
                found.unread.append((f"line {line}", "it has no ER line, so it may be cut short"))
            else:
                found.add(f"line {line}", self._record(body))
            for title in re.finditer(r"(?m)^(TI|T1) ", rest):
                place = line + chunk[: len(chunk) - len(rest) + title.start()].count("\n")
                found.unread.append((f"line {place}", f"it has no {self.parser.START_TAG} line"))
        return found

    def _chunks(self, text: str) -> Iterator[tuple[int, str]]:
        line = 1
        for start, end in pairwise(
            [0, *(match.start() for match in re.finditer(self.start, text, re.MULTILINE)), None]
        ):
            yield line, text[start:end]
            line += text.count("\n", start, end)

    def _record(self, body: str) -> dict[str, Any]:
        unfolded = re.sub(r" *\n {6}", " ", body) if self.parser is _PubMedParser else body
        lines = [line for line in unfolded.split("\n") if line.strip()]
        tags = sorted({line[:width].strip() for line in lines for width in (2, 4)})
        parser = self.parser(mapping=dict(zip(tags, tags, strict=True)), list_tags=tags, delimiter_tags_mapping={})
        values: dict[str, list[str]] = {}
        for tag, own in parser.parse_lines(iter([*lines, "ER  - "]))[0].items():
            values.setdefault(self.names.get(tag, tag), []).extend([own] if isinstance(own, str) else own)
        return {name: own if name in _LISTS else " ".join(dict.fromkeys(own)) for name, own in values.items()}


RIS = Tagged(
    RisParser,
    r"^TY  -",
    r"^ER +-",
    {"TI": "title", "T1": "title", "AB": "abstract", "N2": "abstract", "AU": "authors", "A1": "authors"}
    | {"KW": "keywords", "PY": "year", "Y1": "year", "DA": "date", "DO": "doi"}
    | {"T2": "source title", "JF": "journal", "JO": "journal abbreviation"},
)
PUBMED = Tagged(
    _PubMedParser,
    r"^PMID-",
    None,
    {"TI": "title", "BTI": "booktitle", "AB": "abstract", "FAU": "author full names", "AU": "authors"}
    | {"OT": "keywords", "MH": "mesh terms", "DP": "date", "JT": "journal", "AID": "doi"},
)
WEB_OF_SCIENCE = Tagged(
    WokParser,
    r"^PT [A-Z]\s*$",
    r"^ER\s*$",
    {"TI": "title", "AB": "abstract", "AF": "author full names", "AU": "authors", "PY": "year", "DI": "doi"}
    | {"DE": "author keywords", "ID": "keywords plus", "SO": "source title"},
)
