"""A local Spark for the benchmarks, and cached frames on it."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession


@contextmanager
def local_spark(workers: int = 2) -> Iterator[SparkSession]:
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.driver.memory": "10g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.executorEnv.OMP_NUM_THREADS": "1",
        "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    }
    spark = SparkSession.builder.master(f"local[{workers}]").config(map=settings).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


@contextmanager
def cached(frame: DataFrame) -> Iterator[DataFrame]:
    frame.cache().count()
    try:
        yield frame
    finally:
        frame.unpersist(blocking=True)


def blob_frame(spark: SparkSession, rows: int, features: int, clusters: int) -> DataFrame:
    """A vector column of unit Gaussian blobs, made on the executors, and each row's cost under its true centre."""
    centres = np.random.default_rng(0).uniform(-10, 10, (clusters, features))

    def generate(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            rng = np.random.default_rng(batch["id"][0].as_py())
            noise = rng.normal(size=(len(batch), features))
            X = noise + centres[rng.integers(clusters, size=len(batch))]
            lists = pa.ListArray.from_arrays(np.arange(len(X) + 1, dtype=np.int32) * features, X.ravel())
            yield pa.record_batch([lists, pa.array((noise**2).sum(axis=1))], ["x", "planted"])

    frame = spark.range(0, rows, 1, max(2, rows // 500_000)).mapInArrow(generate, "x array<double>, planted double")
    return frame.select(array_to_vector("x").alias("features"), "planted")


def timed(job: Callable[[int], Any], runs: int = 3) -> tuple[float, list[Any]]:
    """The median seconds of `job(seed)`, and its results."""
    times, results = [], []
    for seed in range(runs):
        started = time.perf_counter()
        results.append(job(seed))
        times.append(time.perf_counter() - started)
    return statistics.median(times), results
