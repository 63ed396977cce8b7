"""What a command says: lines for a person, or one JSON object for a program."""

import json
import os
import sys
from collections.abc import Sequence
from copy import copy
from typing import Any, TextIO

from shardlearn.tables.layout import free_name


class Console:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._notes: list[str] = []
        self.summary: dict[str, Any] = {}
        self.aliases: dict[str, str] = {}  # for each scratch copy of a file, the name that the user knows

    def aside(self) -> "Console":
        """One that speaks through this one, but keeps its summary to itself."""
        aside = copy(self)
        aside.summary = {}
        return aside

    def say(self, *lines: str) -> None:
        for line in lines:
            write(line, sys.stderr if self._as_json else sys.stdout)

    def note(self, *notes: str) -> None:
        """Something that was assumed, skipped or changed. Each is said once."""
        for note in map(self._unaliased, notes):
            if note not in self._notes:
                self._notes.append(note)
                self.say(note)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        self.say(*("  ".join(map(str.rjust, row, widths)).rstrip() for row in [header, *rows]))

    def free_names(self, names: Sequence[str], taken: Sequence[str]) -> list[str]:
        """For the columns that a result adds."""
        free = [free_name(name, taken) for name in names]
        for old, new in zip(names, free, strict=True):
            if old != new:
                self.note(f"The table has a column {old!r}, so the new one is {new!r}.")
        return free

    def wrote(self, paths: list[str]) -> None:
        self.say(
            f"Wrote {' and '.join(paths)}." if paths else "Nothing was written. To keep the result, give --out DIR."
        )
        if paths:
            self.summary["written"] = paths

    def fail(self, message: str) -> int:
        write(f"Error: {self._unaliased(message)}", sys.stderr)
        return 1

    def _unaliased(self, text: str) -> str:
        for scratch, name in self.aliases.items():
            text = text.replace(scratch, name)
        return text

    def finish(self) -> None:
        if self._as_json:
            write(json.dumps(self.summary | {"notes": self._notes}), sys.stdout)


def write(line: str, stream: TextIO) -> None:
    """A table's text must not steer the terminal, nor fail on one that lacks its letters."""
    safe = line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "utf-8"
    try:
        print(safe.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # a reader such as `head` has seen enough, and the results are still wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
