"""What a user can say about a text table where the file itself is ambiguous."""

import codecs
from dataclasses import dataclass

from shardlearn.errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class ReadOptions:
    """`None` means: find it out from the file."""

    separator: str | None = None
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(self.separator.encode()) != 1 or self.separator in '"\r\n':
                raise InputError(f"The separator must be one character, 'tab' or 'space'. It is {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ','. It is {self.decimal!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252.") from None
