"""PCA on Spark, beside MLlib."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.ml.feature import PCA

from benchmarks.measure import duration, heading, row
from benchmarks.spark_session import blob_frame, cached, local_spark, timed
from shardlearn.spark import RegularizedPCA

ESTIMATORS = {
    "ours": partial(RegularizedPCA, 10),
    "ours, l1 with 20 variables each": partial(RegularizedPCA, 10, penalty="l1", max_features=20),
    "MLlib": partial(PCA, k=10, inputCol="features"),
}


def run(data: Path | None) -> Iterator[str]:
    yield from heading("PCA on Spark, one cached frame", ["rows", *ESTIMATORS])
    with local_spark() as spark, cached(blob_frame(spark, 400_000, 200, 20)) as frame:
        for make in ESTIMATORS.values():
            _fit(make, frame, 0)
        yield row(["400,000 x 200", *(duration(timed(partial(_fit, make, frame))[0]) for make in ESTIMATORS.values())])


def _fit(make: Any, frame: Any, seed: int) -> Any:
    return make().fit(frame)
