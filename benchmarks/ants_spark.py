"""Ant colony clustering on Spark, beside MLlib's k-means."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.clustering import KMeans
from pyspark.ml.functions import array_to_vector, vector_to_array

from benchmarks.ants import objective
from benchmarks.datasets import clustering_set
from benchmarks.measure import duration, heading, row
from benchmarks.spark_session import blob_frame, cached, local_spark, timed
from shardlearn.spark import AntColonyClustering


def run(data: Path | None) -> Iterator[str]:
    yield from heading("On Spark: sum of distances to the means, and time", ["case", "ours", "MLlib", "ratio"])
    with local_spark() as spark:
        with cached(blob_frame(spark, 100_000, 32, 50)) as frame:
            _compare("", frame, 50, 1)  # warms the JVM and the workers
        for name, k in {"libras": 15, "gestures": 5}.items() if data else ():
            rows = spark.createDataFrame(pa.table({"x": list(clustering_set(data, name))}))
            with cached(rows.select(array_to_vector("x").alias("features"))) as frame:
                yield _compare(name, frame, k, 3)
        with cached(blob_frame(spark, 1_000_000, 32, 50)) as frame:
            yield _compare("1,000,000 x 32 blobs", frame, 50, 3)


def _compare(name: str, frame: Any, k: int, runs: int) -> str:
    our_seconds, ours = timed(lambda seed: AntColonyClustering(k, seed=seed).fit(frame).objective_, runs)
    their_seconds, models = timed(lambda seed: KMeans(k=k, seed=seed).fit(frame), runs)
    theirs = np.median(list(map(partial(_objective_of, frame), models)))
    cells = f"{np.median(ours):.7g}, {duration(our_seconds)}", f"{theirs:.7g}, {duration(their_seconds)}"
    return row([f"{name}, k={k}", *cells, f"{their_seconds / our_seconds:.1f}x"])


def _objective_of(frame: Any, model: Any) -> float:
    table = model.transform(frame).select(vector_to_array("features"), "prediction").toArrow()
    return objective(table[0].combine_chunks().flatten().to_numpy().reshape(len(table), -1), table[1].to_numpy())
