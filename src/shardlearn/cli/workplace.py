"""What every command does with its table, on any engine: choose columns, fill gaps, and write the results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shardlearn.cli.console import Console
from shardlearn.cli.settings import Settings
from shardlearn.engine.block import Block
from shardlearn.engine.preparation import Gaps, Preparation, learn_preparation
from shardlearn.engine.shards import Needs, Shards, Source
from shardlearn.errors import InputError, counted, listing
from shardlearn.estimator import ShardedEstimator
from shardlearn.tables.columns import choose_features, resolve
from shardlearn.tables.table import Table


class Output(NamedTuple):
    """A column of the result, and where it is in a scorer's records."""

    name: str
    field: str | None = None
    position: int | None = None

    def of(self, scored: Any) -> Any:
        """From an array, or from a Spark column."""
        values = scored if self.field is None else scored[self.field]
        if self.position is None:
            return values
        return values[:, self.position] if isinstance(values, np.ndarray) else values[self.position]


class Workplace(ABC):
    def __init__(self, settings: Settings, console: Console, table: Table) -> None:
        self.settings, self.console, self._table = settings, console, table
        self.targets: list[str] = []
        self.sample: Block  # of the rows to fit, before they were prepared
        self._used: list[str] = []

    @abstractmethod
    def _source(self, needs: Needs) -> Source:
        """The rows of the columns in `_used` and `targets`."""

    @abstractmethod
    def _write(self, scored: Any, outputs: Sequence[Output], model: ShardedEstimator | None) -> list[str]:
        """Write what `Shards.transform` gave beside the input, and the model. Returns the paths."""

    @abstractmethod
    def _reopen(self, settings: Settings, console: Console) -> "Workplace": ...

    def beside(self, tables: list[str]) -> "Workplace":
        """For further tables, which are only read and have no place in the summary."""
        return self._reopen(
            replace(self.settings, tables=tables, out=None, columns=None, ignore=None), self.console.aside()
        )

    @contextmanager
    def rows_to_fit(
        self,
        model: ShardedEstimator,
        targets: Sequence[str] = (),
        may_standardize: bool = True,
        reads_target: bool = False,
    ) -> Iterator[tuple[Shards, Preparation]]:
        """The chosen columns, filled and perhaps standardised; and how that was done."""
        needs = replace(model._needs(is_fit=True), allow_missing=True, digest=None)
        with self._open(replace(needs, target="any") if reads_target else needs, targets) as shards:
            preparation, self.sample = learn_preparation(
                shards, self._count_gaps(shards), self.settings.standardize and may_standardize
            )
            yield shards.map(preparation, shards.census), preparation

    def rows_with_target(self, model: ShardedEstimator, targets: Sequence[str]) -> AbstractContextManager[Shards]:
        """The chosen columns as they are, for an estimator that takes any value."""
        return self._open(model._needs(is_fit=True), targets)

    @contextmanager
    def rows_for(self, model: ShardedEstimator, targets: Sequence[str] = ()) -> Iterator[Shards]:
        """The columns that the model was fitted on, as they are."""
        with self._open(
            replace(model._needs(is_fit=False), target=model._target if targets else None), targets
        ) as shards:
            if hasattr(model, "preparation_"):
                self._count_gaps(shards)
            yield shards

    def write(self, scored: Any, outputs: Sequence[Output], model: ShardedEstimator | None = None) -> None:
        """`scored` is what `Shards.transform` gave."""
        if self.settings.out is None:
            return self.console.wrote([])
        names = self.console.free_names([output.name for output in outputs], self._table.names)
        renamed = [output._replace(name=name) for output, name in zip(outputs, names, strict=True)]
        return self.console.wrote(self._write(scored, renamed, model))

    @contextmanager
    def _open(self, needs: Needs, targets: Sequence[str]) -> Iterator[Shards]:
        table, settings, console = self._table, self.settings, self.console
        features, self.targets = needs.features, resolve(targets, table.names)
        if needs.target == "labels" and len(self.targets) > 1:
            raise InputError(f"The classes must be in one column, and --target names {len(self.targets)}.")
        wanted = resolve(settings.columns, table.names) if settings.columns else None
        if features:
            wanted = [column.name for column in table.columns_for(features)]
        ignored = dict.fromkeys(resolve(settings.ignore or (), table.names), "ignored as asked")
        console.note(*table.notes)
        excluded = ignored | dict.fromkeys(self.targets, "the target")
        choice = choose_features(list(table.columns.values()), wanted, excluded, with_categories=needs.texts is None)
        self._used = choice.used
        names = list(features or ()) or [feature for name in choice.used for feature in table.columns[name].features]
        needs = replace(needs, features=names, n_jobs=settings.jobs)
        with self._source(needs).open(needs) as shards:
            rows = shards.census.rows
            console.note(*table.notes)
            console.say(f"Read {counted(rows, 'row')}. Using {counted(len(names), 'column')}: {listing(names)}.")
            if shards.text_features and not features:
                console.say(f"As categories: {listing([names[j] for j in shards.text_features])}.")
            console.say(*() if features else choice.reasons)
            console.summary |= {"rows": rows, "features": names, "left_out": choice.left_out}
            yield shards

    def _count_gaps(self, shards: Shards) -> Gaps:
        gaps = shards.aggregate(Gaps.of, Gaps.merge)
        counts = {name: int(n) for name, n in zip(shards.feature_names or (), gaps.by_column, strict=True) if n}
        self.console.summary |= {"rows_filled": gaps.rows, "cells_filled": counts}
        if counts:
            self.console.note(
                f"Filled {counted(sum(counts.values()), 'empty cell')} in {counted(gaps.rows, 'row')} with the "
                f"column's median: {listing([f'{name} ({count:,})' for name, count in counts.items()])}."
            )
        return gaps
