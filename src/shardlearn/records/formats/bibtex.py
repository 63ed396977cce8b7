"""BibTeX and biblatex."""

import logging
import re
from functools import lru_cache
from typing import Any

import bibtexparser
from bibtexparser.middlewares import default_parse_stack
from bibtexparser.middlewares.names import split_multiple_persons_names
from bibtexparser.model import Block, Entry, Field, ImplicitComment, ParsingFailedBlock, String
from pylatexenc.latex2text import LatexNodes2Text

from shardlearn.records.formats.entries import Entries

_VERBATIM = ("doi", "eprint", "file", "url")
_MACRO = re.compile(r"\\(?:[a-zA-Z]+\s*|.)(?:\{[^{}%]*\}|\\[ij]\b\s*|[a-zA-Z])?")
_DECODER = LatexNodes2Text()

logging.getLogger("bibtexparser").addHandler(logging.NullHandler())  # what it would log is in `unread`


def read_bibtex(text: str) -> Entries:
    found = Entries()
    entries: list[Entry] = []
    strings: dict[str, Block] = {}
    for block in bibtexparser.parse_string(text, parse_stack=[]).blocks:
        # An entry that repeats a key or a field is whole all the same.
        whole = block.ignore_error_block if isinstance(block, ParsingFailedBlock) else block
        is_stray = isinstance(block, ImplicitComment) and re.search(r"(?im)^\s*title\s*=", block.comment)
        if whole is None or is_stray or (isinstance(whole, Entry) and any(map(_lacks_a_comma, whole.fields))):
            found.unread.append((f"line {(block.start_line or 0) + 1}", "its @, braces, quotes or commas are amiss"))
        elif isinstance(whole, Entry):
            entries.append(whole)
        elif isinstance(whole, String):
            strings[whole.key] = whole
    keys = [entry.key for entry in entries]
    for number, entry in enumerate(entries):
        entry.key = str(number)
    library = bibtexparser.Library([*strings.values(), *entries])
    for middleware in default_parse_stack():
        library = middleware.transform(library)
    for entry in library.entries:
        record = _fields(entry) | {"citation_key": keys[int(entry.key)], "entry_type": entry.entry_type}
        found.add(f"line {(entry.start_line or 0) + 1}", record)
    return found


def _lacks_a_comma(field: Field) -> bool:
    """The parser then takes the next field for more of this one's value."""
    value = str(field.value)
    while "=" in value and (outside := re.sub(r"\\.|\{[^{}]*\}", "", value)) != value:
        value = outside
    return "=" in re.sub(r'"[^"]*"', "", value)


def _fields(entry: Entry) -> dict[str, Any]:
    texts: dict[str, str] = {}
    for field in entry.fields:
        name, text = field.key.lower(), " ".join(str(field.value).split())
        joint = " and " if name == "author" else "; "
        texts[name] = text if texts.get(name, text) == text else texts[name] + joint + text
    fields: dict[str, Any] = {name: text if name in _VERBATIM else _plain(text) for name, text in texts.items()}
    if "author" in texts:
        fields["author"] = [_plain(name) for name in split_multiple_persons_names(texts["author"]) if name != "others"]
    return fields


def _plain(text: str) -> str:
    """Macro by macro: exports hold bare % and &, at which a reader of whole TeX would drop text."""
    decoded = _MACRO.sub(lambda macro: _decoded(macro[0]), re.sub(r"(?<=[\w.])~(?=\w)", " ", text))
    return decoded.replace("{", "").replace("}", "")


@lru_cache(4096)
def _decoded(macro: str) -> str:
    try:
        return _DECODER.latex_to_text(macro)
    except (IndexError, TypeError, AttributeError, ValueError):  # a macro cut off from its arguments
        return macro
