"""Where a command's table is, and where its results go."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from shardlearn.atomic import replacing
from shardlearn.cli.console import Console
from shardlearn.cli.settings import Settings
from shardlearn.engine.files import Scan
from shardlearn.engine.preparation import Gaps, Preparation, learn_preparation
from shardlearn.engine.shards import Needs, Shards
from shardlearn.errors import InputError, counted, listing
from shardlearn.estimator import ShardedEstimator
from shardlearn.model_file import write_model
from shardlearn.tables.columns import choose_features, resolve
from shardlearn.tables.layout import free_name
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.table import Table
from shardlearn.tables.writing import result_name, write_result

MODEL_NAME = "model.shardlearn"


class Workplace:
    def __init__(self, settings: Settings, console: Console) -> None:
        self._settings, self._console = settings, console
        options = ReadOptions(settings.separator, settings.header, settings.encoding, settings.decimal)
        self._table = Table(settings.tables, options)
        self._used: list[str] = []
        if settings.out:
            self._check_destination(settings.out)

    @contextmanager
    def rows_to_fit(self) -> Iterator[tuple[Shards, Preparation]]:
        """The chosen columns, filled and perhaps standardised; and how that was done."""
        with self._open(None) as shards:
            preparation = learn_preparation(shards, self._count_gaps(shards), self._settings.standardize)
            yield shards.map(preparation, shards.census), preparation

    @contextmanager
    def rows_for(self, model: ShardedEstimator) -> Iterator[Shards]:
        """The columns that the model was fitted on, as they are."""
        with self._open(model) as shards:
            if hasattr(model, "preparation_"):
                self._count_gaps(shards)
            yield shards

    def write(self, added: Mapping[str, np.ndarray], model: ShardedEstimator | None = None) -> None:
        """Both files take their places only once both are whole."""
        out = self._settings.out
        if out is None:
            self._console.say("Nothing was written. To keep the result, give --out DIR.")
            return
        names = {name: free_name(name, self._table.names) for name in added}
        self._console.note(
            *(f"The table has a column {a!r}, so the new one is {b!r}." for a, b in names.items() if a != b)
        )
        paths = [out / result_name(self._table)] + [out / MODEL_NAME] * (model is not None)
        out.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            drafts = [stack.enter_context(replacing(path)) for path in paths]
            write_result(self._table, {names[name]: added[name] for name in added}, self._used, drafts[0])
            if model is not None:
                with drafts[1].open("wb") as file:
                    write_model(model, file)
        self._console.summary["written"] = list(map(str, paths))
        self._console.say(f"Wrote {' and '.join(map(str, paths))}.")

    @contextmanager
    def _open(self, model: ShardedEstimator | None) -> Iterator[Shards]:
        table, settings, console = self._table, self._settings, self._console
        features = model._feature_names if model else None
        wanted = resolve(settings.columns, table.names) if settings.columns else None
        if features:
            wanted = [column.name for column in table.columns_for(features)]
        ignored = dict.fromkeys(resolve(settings.ignore or (), table.names), "ignored as asked")
        console.note(*table.notes)
        choice = choose_features(list(table.columns.values()), wanted, ignored)
        self._used = choice.used
        needs = Needs(settings.jobs, features, allow_missing=model is None or hasattr(model, "preparation_"))
        with Scan(table, None if features else choice.used).open(needs) as shards:
            rows, names = shards.census.rows, shards.feature_names or []
            console.note(*table.notes)
            console.say(f"Read {counted(rows, 'row')}. Using {counted(len(names), 'column')}: {listing(names)}.")
            console.say(*() if features else choice.reasons)
            console.summary |= {"rows": rows, "features": names, "left_out": choice.left_out}
            yield shards

    def _count_gaps(self, shards: Shards) -> Gaps:
        gaps = shards.aggregate(Gaps.of, Gaps.merge)
        counts = {name: int(n) for name, n in zip(shards.feature_names or (), gaps.by_column, strict=True) if n}
        self._console.summary |= {"rows_filled": gaps.rows, "cells_filled": counts}
        if counts:
            self._console.note(
                f"Filled {counted(sum(counts.values()), 'empty cell')} in {counted(gaps.rows, 'row')} with the "
                f"column's median: {listing([f'{name} ({count:,})' for name, count in counts.items()])}."
            )
        return gaps

    def _check_destination(self, out: Path) -> None:
        """Before the work, not after it."""
        if not next(folder for folder in (out, *out.absolute().parents) if folder.exists()).is_dir():
            raise InputError(f"--out {out} is a file, or lies under one. Name a folder.")
        for target in (out / result_name(self._table), out / MODEL_NAME):
            if target.is_dir():
                raise InputError(f"{target} is a folder, so no result can go there. Give another --out.")
            if target.exists() and any(target.samefile(path) for path in self._table.paths):
                raise InputError(f"{target} is an input, and the result would replace it. Give another --out.")
