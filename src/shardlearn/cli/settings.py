"""The options that commands share."""

from dataclasses import dataclass, fields
from typing import Any

MODEL_NAME = "model.shardlearn"
REPORT_NAME = "report.html"


@dataclass(frozen=True)
class Settings:
    tables: list[str]
    out: str | None
    json: bool
    seed: int
    jobs: int | None
    separator: str | None
    encoding: str | None
    engine: str
    master: str | None
    remote: str | None
    command_line: str
    header: bool | None = None
    decimal: str | None = None
    watch: bool = False
    columns: list[str] | None = None
    ignore: list[str] | None = None
    standardize: bool = False

    @classmethod
    def among(cls, options: dict[str, Any]) -> "Settings":
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options})

    @property
    def dialect(self) -> tuple[str | None, bool | None, str | None, str | None]:
        return self.separator, self.header, self.encoding, self.decimal
