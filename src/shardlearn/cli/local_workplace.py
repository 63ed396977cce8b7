"""A command whose files this process reads and writes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shardlearn.cli.console import Console
from shardlearn.cli.results import ResultFolder
from shardlearn.cli.settings import Settings
from shardlearn.cli.workplace import Output, Workplace
from shardlearn.engine.files import Scan
from shardlearn.engine.shards import Needs, Source
from shardlearn.estimator import ShardedEstimator
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.table import Table
from shardlearn.tables.writing import result_name, write_result


class LocalWorkplace(Workplace):
    def __init__(self, settings: Settings, console: Console) -> None:
        super().__init__(settings, console, Table(settings.tables, ReadOptions(*settings.dialect)))
        if settings.out is not None:
            self._folder = ResultFolder(Path(settings.out), result_name(self._table)).check(self._table.paths)

    def _source(self, needs: Needs) -> Source:
        return Scan(self._table, targets=self.targets)

    def _reopen(self, settings: Settings, console: Console) -> Workplace:
        return LocalWorkplace(settings, console)

    def _write(self, scored: np.ndarray, outputs: Sequence[Output], model: ShardedEstimator | None) -> list[str]:
        added = {output.name: output.of(scored) for output in outputs}
        write = partial(write_result, self._table, added, self._used)
        return self._folder.fill(write, model)
