"""The genetic k-means on Spark, beside MLlib, and over MPI."""

import statistics
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.ml.clustering import KMeans
from pyspark.sql import DataFrame

from benchmarks.measure import duration, heading, row, run_process
from benchmarks.spark_session import blob_frame, cached, local_spark, timed
from shardlearn.spark import GeneticKMeans

OVER_MPI = """import time, numpy as np
from mpi4py.futures import MPICommExecutor
with MPICommExecutor() as executor:
    if executor:
        from shardlearn import GeneticKMeans, use_executor
        X, times = np.random.default_rng(0).random((20_000, 8)), []
        with use_executor(executor):
            for _ in range(4):
                started = time.perf_counter()
                GeneticKMeans(100, population_size=16, max_generations=5, random_state=0).fit(X)
                times.append(time.perf_counter() - started)
        print(np.median(times[1:]))"""


def run(data: Path | None) -> Iterator[str]:
    yield from heading("Blobs of 32 columns, k=50, one cached frame", ["job", "ours", "MLlib", "ratio"])
    with local_spark() as spark:
        with cached(blob_frame(spark, 100_000, 32, 50)) as frame:
            for fit in (_ours, _mllib):
                _transform(fit(frame, 0), frame, 0)  # warms the JVM and the workers
        with cached(blob_frame(spark, 1000, 32, 50)) as frame:
            yield from _compare("1,000 rows", frame)
        with cached(blob_frame(spark, 2_000_000, 32, 50)) as frame:
            yield from _compare("2,000,000 rows", frame)

        yield from heading("Ten times the rows", ["rows", "fit", "peak of the driver's Python"])
        for rows in (1_000_000, 10_000_000):
            with cached(blob_frame(spark, rows, 32, 50)) as frame:
                seconds, _ = timed(partial(_ours, frame))
                tracemalloc.start()
                _ours(frame, 0)
                yield row([f"{rows:,}", duration(seconds), f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"])
                tracemalloc.stop()

    yield from heading("One worker and two", ["engine and job", "one", "two", "speed-up", "efficiency"])
    yield _scaling("Spark, 2,000,000 x 32, k=50", [_spark_seconds(workers) for workers in (1, 2)])
    yield _scaling("MPI, 20,000 x 8, k=100, 96 births", [_mpi_seconds(workers) for workers in (1, 2)])


def _ours(frame: DataFrame, seed: int) -> Any:
    return GeneticKMeans(50, seed=seed).fit(frame)


def _mllib(frame: DataFrame, seed: int) -> Any:
    return KMeans(k=50, seed=seed).fit(frame)


def _transform(model: Any, frame: DataFrame, seed: int) -> None:
    model.transform(frame).select("prediction").write.format("noop").mode("overwrite").save()


def _compare(name: str, frame: DataFrame) -> Iterator[str]:
    planted = frame.selectExpr("sum(planted)").head()[0]
    (ours, our_models), (theirs, their_models) = (timed(partial(fit, frame)) for fit in (_ours, _mllib))
    our_cost = statistics.median(model.inertia_ for model in our_models) / planted - 1
    their_cost = statistics.median(model.summary.trainingCost for model in their_models) / planted - 1
    cells = f"{duration(ours)}, {our_cost:+.2%}", f"{duration(theirs)}, {their_cost:+.2%}"
    yield row([f"fit, {name}; cost above the planted centres", *cells, f"{theirs / ours:.1f}x"])
    ours, theirs = (timed(partial(_transform, models[0], frame), 5)[0] for models in (our_models, their_models))
    yield row([f"transform, {name}", duration(ours), duration(theirs), f"{theirs / ours:.1f}x"])


def _spark_seconds(workers: int) -> float:
    with local_spark(workers) as spark, cached(blob_frame(spark, 2_000_000, 32, 50)) as frame:
        _ours(frame.limit(100_000), 0)
        return timed(partial(_ours, frame))[0]


def _mpi_seconds(workers: int) -> float:
    mpiexec = Path(sys.executable).with_name("mpiexec")
    return float(run_process([mpiexec, "-n", workers + 1, sys.executable, "-c", OVER_MPI], {})[2])


def _scaling(name: str, seconds: list[float]) -> str:
    speed_up = seconds[0] / seconds[1]
    return row([name, *map(duration, seconds), f"{speed_up:.2f}", f"{speed_up / 2:.0%}"])
