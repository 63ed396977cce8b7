"""The options that commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Settings:
    tables: list[str]
    out: Path | None
    json: bool
    seed: int
    jobs: int | None
    separator: str | None
    header: bool | None
    encoding: str | None
    decimal: str | None
    columns: list[str] | None = None
    ignore: list[str] | None = None
    standardize: bool = False

    @classmethod
    def among(cls, options: dict[str, Any]) -> "Settings":
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options})
