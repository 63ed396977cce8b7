"""The forest at the paper's full size, and on Spark."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pyspark.ml.classification import RandomForestClassifier
from pyspark.ml.feature import VectorAssembler
from sklearn.metrics import confusion_matrix

from benchmarks.forest_data import kdd, kdd_frame
from benchmarks.measure import duration, heading, row, run_process
from benchmarks.spark_session import cached, local_spark, timed
from shardlearn import spark
from shardlearn.forest.out_of_bag import g_mean

FIT_A_SCAN = """import sys, shardlearn as s
print(s.CostSensitiveForest(random_state=0).fit(s.scan(sys.argv[1], target="label")).n_parts_)"""


def run(data: Path | None) -> Iterator[str]:
    if data is None:
        yield "Skipped: give `--data`."
        return
    yield from heading("At size, five classes", ["job", "time", "result"])
    with tempfile.TemporaryDirectory() as folder:
        yield _full_size(data, Path(folder, "kdd.parquet"))
        yield from _on_spark(data, Path(folder, "numbers.parquet"))


def _full_size(data: Path, path: Path) -> str:
    table = pa.table(kdd_frame(data))
    with parquet.ParquetWriter(path, table.schema) as writer:
        for _ in range(10):
            writer.write_table(table)
    seconds, megabytes, parts = [run_process([sys.executable, "-c", FIT_A_SCAN, path], {}) for _ in range(2)][-1]
    name = f"{10 * len(table):,} x 41 from Parquet (the 10% set ten times), whole process"
    return row([name, duration(seconds), f"{megabytes:.0f} MB, {parts} parts"])


def _on_spark(data: Path, path: Path) -> Iterator[str]:
    X, y = kdd(data)
    names = [f"x{j}" for j in range(X.shape[1])]
    columns = [*X.T, y.astype(float), np.bincount(y).max() / np.bincount(y)[y]]
    parquet.write_table(pa.table(columns, [*names, "label", "weight"]), path, row_group_size=50_000)
    estimators = {
        "ours": spark.CostSensitiveForest,
        "MLlib, weighted, depth 20": partial(RandomForestClassifier, numTrees=100, maxDepth=20, weightCol="weight"),
    }
    with local_spark() as session:
        rows = VectorAssembler(inputCols=names, outputCol="features").transform(session.read.parquet(str(path)))
        with cached(rows.select("features", "label", "weight").repartition(2)) as frame:
            for name, estimator in estimators.items():
                estimator().fit(frame.limit(20_000))
                seconds, models = timed(partial(_fit, estimator, frame), 3 if name == "ours" else 1)
                outcomes = models[0].transform(frame).select("label", "prediction").toPandas()
                quality = g_mean(confusion_matrix(outcomes.label, outcomes.prediction))
                yield row(
                    [f"{len(y):,} rows on Spark: {name}", duration(seconds), f"G-mean {quality:.3f} on the same rows"]
                )


def _fit(estimator: Any, frame: Any, seed: int) -> Any:
    return estimator(seed=seed).fit(frame)
