"""The clustering of records as Spark stages."""

from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions

from shardlearn.engine.spark.columns import column
from shardlearn.engine.spark.shards import use_spark
from shardlearn.engine.spark.tasks import as_arrow
from shardlearn.errors import InputError, listing
from shardlearn.records.estimator import RecordClustering
from shardlearn.records.fields import field_of
from shardlearn.spark.params import column_defaults
from shardlearn.spark.stages import SparkEstimator, SparkModel, generate

_OUTPUTS = "prediction", "fris"


class _Estimator(SparkEstimator):
    def _fit_local(self, local: Any, dataset: DataFrame) -> None:
        """The fields come to the driver, and genomes go out as tasks."""
        labels = self.getOrDefault("labelCol") or None
        names = dict.fromkeys([*_read_columns(local, dataset), *(name for name in dataset.columns if name == labels)])
        with use_spark(dataset.sparkSession):
            local.fit(dataset.select(*map(column, names)).toArrow(), labels)
        del local.labels_, local.fris_values_, local.pillar_indices_  # a frame has no order for them to follow


class _Model(SparkModel):
    def _scored(self, dataset: DataFrame) -> Column:
        local: Any = self._configured().set_params(n_jobs=1)
        names = _read_columns(local, dataset)

        def shardlearn(*columns: pa.Array) -> pa.Array:
            return as_arrow(local._place(pa.table(list(columns), names)))

        return functions.arrow_udf(shardlearn, "prediction int, fris double")(*map(column, names))


def wrap_records() -> tuple[Any, Any]:
    return generate(RecordClustering, column_defaults(_OUTPUTS) | {"labelCol": None}, _OUTPUTS, _Estimator, _Model)


def _read_columns(local: RecordClustering, dataset: DataFrame) -> list[str]:
    if not (names := [name for name in dataset.columns if field_of(name) or name == local.embedding]):
        raise InputError(f"The frame needs a column such as title or abstract. It has: {listing(dataset.columns)}.")
    return names
