"""What a command has at hand before it opens any file: its settings, its console, and its engine."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from shardlearn.cli.console import Console
from shardlearn.cli.local_workplace import LocalWorkplace
from shardlearn.cli.settings import MODEL_NAME, REPORT_NAME, Settings
from shardlearn.cli.workplace import Workplace
from shardlearn.model_file import load
from shardlearn.reporting.page import Report


class Desk:
    def __init__(self, settings: Settings, console: Console) -> None:
        self.settings, self.console = settings, console
        self.show: Callable[[Report], None] | None = None  # on the live page

    def open_tables(self) -> Workplace:
        return LocalWorkplace(self.settings, self.console)

    def sending_tasks(self) -> AbstractContextManager[Any]:
        """For work whose data stays in this process."""
        return nullcontext()

    def load(self, path: str) -> Any:
        return load(Path(path, MODEL_NAME) if Path(path).is_dir() else path)

    def publish(self, model: Any, describe: Callable[[], Report]) -> None:
        """Once the model is safe. Whatever goes wrong with its report is only a warning."""
        if self.settings.out is None and self.show is None:
            return
        try:
            from shardlearn.reporting.models import with_settings

            report = with_settings(describe(), model, [("command", self.settings.command_line)])
            if self.settings.out is not None:
                path = self._save(report)
                self.console.summary["written"].append(path)
                self.console.say(f"The report is {path}.")
            if self.show is not None:
                self.show(report)
        except Exception as error:
            self.console.note(f"Warning: there is no report, but the model is not affected. {error!r}")

    def _save(self, report: Report) -> str:
        report.save(path := Path(self.settings.out or "", REPORT_NAME))
        return str(path)
