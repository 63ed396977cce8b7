"""What a reader finds in one file."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Entries:
    records: list[dict[str, Any]] = field(default_factory=list)  # under the file's own names
    places: list[str] = field(default_factory=list)  # of each record, such as "line 12"
    unread: list[tuple[str, str]] = field(default_factory=list)  # a place, and what is wrong there

    def add(self, place: str, record: dict[str, Any]) -> None:
        self.records.append(record)
        self.places.append(place)
