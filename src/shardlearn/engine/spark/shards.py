"""A Spark frame as shards. What reaches the driver is bounded, however many the rows."""

import operator
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema

from shardlearn.engine.block import Block, listed
from shardlearn.engine.executor import using_crew
from shardlearn.engine.local import LocalShards, held
from shardlearn.engine.shards import Census, Needs, Regrouping, Result, Shards, Shared, Source, Task, after_steps
from shardlearn.engine.spark import tasks as executor
from shardlearn.engine.spark.columns import inputs, output_column, scalar_names
from shardlearn.engine.spark.faults import plain_errors
from shardlearn.engine.spark.rows import Reading
from shardlearn.engine.threads import Threads, open_threads
from shardlearn.errors import InputError
from shardlearn.tables.cells import wrong_length

FAN_IN = 16  # results merged in one place, the driver included
VALUES_AT_HAND = 2**23
_WORTH_A_JOB = 2.0  # seconds on the driver
_FETCHED_BYTES = 2**24  # of digests, which the driver then merges sooner than a job would start


@dataclass(frozen=True)
class Frame(Source):
    frame: DataFrame
    reading: Reading
    feature_names: list[str] | None = None  # by default the columns' own, if each is one feature

    @contextmanager
    def open(self, needs: Needs) -> Iterator[Shards]:
        """Turning rows into Arrow is most of a pass, so it is done once and its blocks are kept."""
        if self.frame.isStreaming:
            raise InputError("A streaming frame cannot be fitted on. Fit on a static frame, and transform the stream.")
        selected, reading = inputs(self.frame, replace(self.reading, allow_missing=needs.allow_missing))
        selected = [cells.alias(f"c{i}") for i, cells in enumerate(selected)]
        packed = self.frame.select(*selected).mapInArrow(
            partial(executor.pack, reading, needs.digest), from_arrow_schema(executor.PACKED)
        )
        with ExitStack() as stack:
            stack.enter_context(plain_errors())
            with suppress(PySparkException):  # serverless refuses, and then each pass packs again
                stack.callback(packed.persist().unpersist, blocking=True)
            shards = SparkShards(self.frame, reading, packed, stack.enter_context(open_threads(needs.n_jobs)))
            shards.feature_names = self.feature_names or scalar_names(self.frame, reading.selection.features)
            shards.text_features = reading.selection.text_positions
            yield shards.map(executor.as_sparse, shards.census) if shards.census.is_sparse else shards


class SparkShards(Shards):
    keys_are_rows = False

    def __init__(self, frame: DataFrame, reading: Reading, packed: DataFrame, threads: Threads) -> None:
        self._frame, self._packed, self._threads = frame, packed, threads
        self._column = "block"
        found = packed.selectExpr(
            *("max(part)", "min(fault)", "min(features)", "max(features)"),
            *("sum(rows)", "sum(weight)", "every(is_single)", "any(is_sparse)", "sum(previewed)"),
            f"every(is_digest) and sum(length(block)) <= {_FETCHED_BYTES}",
        ).collect()
        last_part, fault, narrowest, width, rows, weight, is_single, is_sparse = found[0][:-2]
        self._previewed, self._is_slight = found[0][-2:]
        if fault or narrowest != width:
            name = reading.selection.features[0]
            raise InputError(fault or f"Column {name!r}: {wrong_length(narrowest, width)}. Give all rows one length.")
        dtype = np.dtype(np.float32 if is_single else np.float64)
        self.census = Census(rows or 0, weight, width, dtype, is_sparse).checked()
        self._reading, self._parts = replace(reading, width=width), last_part + 1

    @property
    def workers(self) -> int:
        return self._threads.count

    def thinned(self, rows: int) -> Shards:
        census, count = self.census, self._previewed
        # Equal rows in different batches share keys, so a preview of few distinct rows may be lopsided.
        is_fair = self._reading.selection.weight is None and abs(count * executor.PREVIEW / census.rows - 1) < 0.03
        if count < rows or not is_fair:
            return self
        preview = copy(self)
        preview._column, preview.census = "preview", replace(census, rows=count)
        return preview

    def at_hand(self) -> Shards:
        if self.census.rows * (self.census.features + 2) > VALUES_AT_HAND:
            return self
        return LocalShards(list(map(held, self.aggregate(listed, operator.add))), self._threads, self.feature_names)

    def aggregate(self, fn: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
        fn = partial(after_steps, self._steps, fn)
        if self._is_slight:
            return reduce(merge, (fn(pickle.loads(row.block)) for row in self._packed.select("block").collect()))
        fold = partial(executor.fold, fn, merge)
        results, parts = self._packed.select(self._column).mapInArrow(fold, executor.RESULTS), self._parts
        fan = FAN_IN

        def merge_group(group: pa.Table) -> pa.Table:
            return executor.merge_group(merge, fan, group)

        while parts > fan:
            results = results.withColumn("group", functions.expr(f"part div {fan}"))
            results, parts = results.groupBy("group").applyInArrow(merge_group, executor.RESULTS), -(-parts // fan)
        return reduce(merge, _in_order(results))

    def transform(self, fn: Callable[[Block], np.ndarray]) -> Column:
        """A lazy column, to add to the frame."""
        return output_column(self._frame, self._reading, partial(after_steps, self._steps, fn), is_keyed=True)

    def run(
        self, fn: Callable[[Shared, Task], Result], tasks: Sequence[Task], shared: Shared, seconds: float
    ) -> list[Result]:
        if len(tasks) <= self.workers or seconds * len(tasks) < _WORTH_A_JOB * self.workers:
            return self._threads.run(partial(fn, shared), tasks, seconds)
        return list(_SparkCrew(self._frame.sparkSession, len(tasks)).map(fn, tasks, shared))

    def regroup(
        self, regrouping: Regrouping, fn: Callable[[Any, Task], Result], tasks: Sequence[Sequence[Task]]
    ) -> list[Result]:
        """Where parts are fewer than partitions, each is copied to several crews that share its tasks."""
        crews = min(-(-max(self._parts, self.workers) // len(tasks)), min(map(len, tasks)))
        split = partial(after_steps, self._steps, partial(regrouping.split, list(range(len(tasks)))))
        pieces = self._packed.select("block").mapInArrow(partial(executor.deal, split), executor.PIECES)
        pieces = pieces.withColumn("crew", functions.explode(functions.lit(list(range(crews)))))

        def work(group: pa.Table) -> pa.Table:
            return executor.work_on_part(regrouping.join, fn, tasks, crews, group)

        return list(_in_order(pieces.groupBy("part", "crew").applyInArrow(work, executor.RESULTS)))


@dataclass
class _SparkCrew:
    spark: SparkSession
    count: int  # of Spark's tasks, among which ours are shared out

    def map(self, fn: Callable[[Any, Any], Any], tasks: Sequence[Any], shared: Any) -> Iterator[Any]:
        numbers = self.spark.range(0, len(tasks), 1, min(self.count, len(tasks)))
        return _in_order(numbers.mapInArrow(partial(executor.perform, fn, tasks, shared), executor.RESULTS))


def use_spark(spark: SparkSession) -> AbstractContextManager[None]:
    """Within the block, a fit on data in this process sends its tasks to Spark, as many at once as it runs."""
    return using_crew(
        lambda _: _SparkCrew(spark, spark.range(2**20).groupBy(functions.spark_partition_id()).count().count())
    )


def _in_order(results: DataFrame) -> Iterator[Any]:
    return (pickle.loads(row.result) for row in sorted(results.collect(), key=lambda row: row.part))


def detach(model: Any) -> None:
    """Drop what a fit left on the cluster, such as `labels_`, so that the model can be saved and moved."""
    for name, value in list(vars(model).items()):
        if isinstance(value, Column):
            delattr(model, name)
