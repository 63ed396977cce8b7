"""The grid's tall shape through the command line, over MPI and on Spark."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv
from pyspark.ml import classification, clustering, feature
from pyspark.sql import SparkSession

from benchmarks.grid_cases import SIZES, Case, make_case
from benchmarks.measure import duration, heading, ratio, row, run_process
from benchmarks.spark_session import local_spark, timed
from shardlearn import spark as ours

# For each estimator: the command, and what a user of pandas and scikit-learn would write in its place.
K_MEANS = "from sklearn.cluster import KMeans\nframe['cluster'] = KMeans(7).fit_predict(X)"
SCORES = "from sklearn.{} as Model\nframe[['c1', 'c2', 'c3']] = Model(3).fit(X, Y).transform(X)"
FOREST = """from sklearn.ensemble import RandomForestClassifier
model = RandomForestClassifier(class_weight='balanced', n_jobs=-1, oob_score=True).fit(X, frame.groups)
frame[list('abcdefg')] = model.oob_decision_function_"""
JOBS = {
    "GeneticKMeans": ("cluster -k 7", K_MEANS),
    "AntColonyClustering": ("cluster -k 7 --method ants", K_MEANS),
    "FrisTax": ("cluster -k 7 --method fris", K_MEANS),
    "RegularizedPCA": ("reduce -n 3", SCORES.format("decomposition import PCA")),
    "RegularizedCCA": ("reduce -n 3 --method cca --target Y0,Y1,Y2", SCORES.format("cross_decomposition import CCA")),
    "OrthonormalizedPLS": (
        "reduce -n 3 --method opls --target Y0,Y1,Y2",
        SCORES.format("cross_decomposition import PLSRegression"),
    ),
    "CostSensitiveForest": ("classify --target groups", FOREST),
}
SCRIPT = """import sys, pandas
frame = pandas.read_csv(sys.argv[1], engine='pyarrow')
X, Y = frame.iloc[:, :14], frame[['Y0', 'Y1', 'Y2']]
{}
frame.to_csv(sys.argv[2], index=False)"""


def run(data: Path | None) -> Iterator[str]:
    cases = [make_case("tall", size) for size in SIZES.values()]
    sizes = [f"{size:,} rows" for size in SIZES.values()]
    title = "From a CSV file to a result, whole process: our time, and that of pandas and scikit-learn over it"
    yield from heading(title, ["estimator", *sizes, f"{sizes[-1]}, MPI with two workers"])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(len(cases))]
        for case, path in zip(cases, paths, strict=True):
            csv.write_csv(pa.table(_frame(case).round(6)), path)
        for name, (job, script) in JOBS.items():
            yield row([f"`{name}`", *_commands(job, SCRIPT.format(script), paths, folder)])
    yield from heading("On Spark: our time to fit and to transform, and MLlib's over it", ["estimator, peer", *sizes])
    with local_spark() as spark:
        yield from _on_spark(spark, cases)


def _frame(case: Case) -> pd.DataFrame:
    targets = {f"Y{j}": column for j, column in enumerate(case.Y.T)}
    return pd.DataFrame(case.X).add_prefix("x").assign(groups=case.groups, **targets)


def _commands(job: str, script: str, paths: list[Path], folder: str) -> Iterator[str]:
    def seconds(*command: object) -> float:
        times = [run_process(command, {})[0]]
        return statistics.median(times + [run_process(command, {})[0] for _ in range(2 * (times[0] < 8))])

    command = [sys.executable, "-m", "shardlearn", *job.split(), "--columns", "1-14", "--out", folder]
    run_process([*command, paths[1]], {})  # compiles
    for path in paths:
        own, theirs = seconds(*command, path), seconds(sys.executable, "-c", script, path, Path(folder, "peer.csv"))
        yield f"{duration(own)}, {ratio(theirs, own)}"
    mpiexec = Path(sys.executable).with_name("mpiexec")
    own = run_process([mpiexec, "-n", 3, *command, paths[-1], "--engine", "mpi"], {})[0]
    yield f"{duration(own)}, {ratio(theirs, own)}"


def _on_spark(spark: SparkSession, cases: list[Case]) -> Iterator[str]:
    k_means, pca = clustering.KMeans(k=7), feature.PCA(k=3, inputCol="features", outputCol="output")
    pairs = [
        *((stage(7), k_means) for stage in (ours.GeneticKMeans, ours.AntColonyClustering, ours.FrisTax)),
        (ours.RegularizedPCA(3), pca),
        *((stage(3, labelCol=["Y0", "Y1", "Y2"]), pca) for stage in (ours.RegularizedCCA, ours.OrthonormalizedPLS)),
        (
            ours.CostSensitiveForest(labelCol="groups"),
            classification.RandomForestClassifier(labelCol="groups", numTrees=100, maxDepth=10),
        ),
    ]
    assembler = feature.VectorAssembler(inputCols=[f"x{j}" for j in range(14)], outputCol="features")
    frames = [
        assembler.transform(spark.createDataFrame(pa.table(_frame(case)))).repartition(2).cache() for case in cases
    ]
    peers: dict[Any, list[Any]] = {}
    for stage, peer in pairs:
        own = [_stage_seconds(stage, frame) for frame in frames[:1] + frames][1:]  # the first warms the workers
        if peer not in peers:
            peers[peer] = [_stage_seconds(peer, frame) for frame in frames[:1] + frames][1:]
        cells = (
            "; ".join(f"{duration(mine)}, {ratio(theirs, mine)}" for mine, theirs in zip(*pair, strict=True))
            for pair in zip(own, peers[peer], strict=True)
        )
        yield row([f"`{type(stage).__name__}`, `{type(peer).__name__}`", *cells])


def _stage_seconds(stage: Any, frame: Any) -> tuple[float, float]:
    def transform(model: Any, _: int) -> None:
        added = (result := model.transform(frame)).columns[len(frame.columns) :]
        result.select(*added).write.format("noop").mode("overwrite").save()

    frame.count()
    seconds, models = timed(lambda _: stage.fit(frame), 1)
    seconds = statistics.median([seconds, *(timed(lambda _: stage.fit(frame), 1)[0] for _ in range(2 * (seconds < 3)))])
    return seconds, timed(partial(transform, models[0]))[0]
