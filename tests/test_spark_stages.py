"""The pyspark.ml face, through GeneticKMeans."""

import os
import signal
from itertools import pairwise

import numpy as np
import pytest
import twins
from engines import column_of, frame_of, names_of
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions
from sklearn.metrics import adjusted_rand_score

import shardlearn
from shardlearn import InputError
from shardlearn.progress import watching
from shardlearn.spark import AntColonyClustering, GeneticKMeans, GeneticKMeansModel, from_local

X, LABELS = twins.blobs(600, 3, 4)
NAMES = names_of(X)
ROUGH = np.random.default_rng(0).standard_t(5, (30_000, 3))
local_only = pytest.mark.modes("local")


def assembled(frame, names=NAMES):
    return VectorAssembler(inputCols=names, outputCol="features").transform(frame)


@pytest.mark.modes("local", "connect")
def test_a_pipeline_is_saved_twice_to_one_path_and_loaded(spark, tmp_path):
    frame, assembler = frame_of(spark, X), VectorAssembler(inputCols=NAMES, outputCol="features")
    for k in (2, 4):
        fitted = Pipeline(stages=[assembler, GeneticKMeans(k, predictionCol="group")]).fit(frame)
        fitted.write().overwrite().save(str(tmp_path / "pipeline"))
        fitted.stages[1].write().overwrite().save(str(tmp_path / "model"))
    assert len(list((tmp_path / "model").rglob("part-*"))) == 2
    result = PipelineModel.load(str(tmp_path / "pipeline")).transform(frame)
    assert result.columns == [*frame.columns, "features", "group"]
    assert adjusted_rand_score(LABELS, column_of(result, "group")) == 1
    model = GeneticKMeansModel.load(str(tmp_path / "model"))
    np.testing.assert_array_equal(model.cluster_centers_, fitted.stages[1].cluster_centers_)
    with pytest.raises(Exception, match="already exists"):
        model.save(str(tmp_path / "model"))
    GeneticKMeans(7, featuresCol=NAMES).save(str(tmp_path / "estimator"))
    assert GeneticKMeans.load(str(tmp_path / "estimator")).getNClusters() == 7


@pytest.mark.modes("local", "connect")
def test_cross_validation_with_mllibs_evaluator(spark):
    estimator = GeneticKMeans()
    grid = ParamGridBuilder().addGrid(estimator.n_clusters, [2, 4]).build()
    validator = CrossValidator(
        estimator=estimator, estimatorParamMaps=grid, evaluator=ClusteringEvaluator(), numFolds=2
    )
    assert len(validator.fit(assembled(frame_of(spark, X, 1))).bestModel.cluster_centers_) == 4


@local_only
def test_columns_arrays_and_mixed_vectors_give_one_model(spark):
    rng = np.random.default_rng(0)
    sparse_X = rng.random((300, 8)) * (rng.random((300, 8)) < 0.4)
    names = names_of(sparse_X)
    frame = assembled(frame_of(spark, sparse_X), names).withColumn("array", functions.array(*names))
    frame = frame.withColumn("dense", array_to_vector("array"))
    assert {type(row.features).__name__ for row in frame.collect()} == {"DenseVector", "SparseVector"}
    models = [GeneticKMeans(5, featuresCol=columns).fit(frame) for columns in (names, "features", "array", "dense")]
    assert len({model.cluster_centers_.tobytes() for model in models}) == 1
    assert len({column_of(model.transform(frame), "prediction").tobytes() for model in models}) == 1


@local_only
def test_wide_sparse_vectors_with_weights(spark):
    rows = [(i, Vectors.sparse(70_000, {i % 3: 5.0, 100 + i: 1.0}), 1.0 + i % 3) for i in range(90)]
    frame = spark.createDataFrame(rows, ["row", "features", "w"])
    model = GeneticKMeans(3, weightCol="w").fit(frame)
    assert sorted(model.cluster_weights_) == [30, 60, 90]
    assert adjusted_rand_score(np.arange(90) % 3, column_of(model.transform(frame), "prediction")) == 1


@local_only
def test_cost_never_rises_with_k_and_matches_the_local_cost(spark):
    skewed = np.random.default_rng(0).lognormal(size=(3000, 3))
    skewed = (skewed - skewed.mean(axis=0)) / skewed.std(axis=0)
    frame = frame_of(spark, skewed, 0)
    costs = [GeneticKMeans(k, featuresCol=NAMES).fit(frame).inertia_ for k in range(2, 11)]
    assert all(later < earlier for earlier, later in pairwise(costs))
    local = [shardlearn.GeneticKMeans(k, random_state=0).fit(skewed).inertia_ for k in range(2, 11)]
    np.testing.assert_allclose(costs, local, rtol=1e-3)


@local_only
def test_empty_skewed_and_sorted_partitions_give_the_same_quality(spark):
    big, labels = twins.blobs(30_000, 3, 5)
    frame = frame_of(spark, big, 0, label=labels)
    skewed = frame.repartition(7, functions.col("row") < 10)
    for layout in (skewed, frame.repartitionByRange(5, "label")):
        cost = GeneticKMeans(5, featuresCol=NAMES).fit(layout).inertia_
        assert cost == pytest.approx(twins.partition_cost(big, labels))


@pytest.mark.modes("local", "connect")
@pytest.mark.parametrize(("make", "cost"), [(GeneticKMeans, "inertia_"), (AntColonyClustering, "objective_")])
def test_a_small_table_is_clustered_alike_on_the_driver(spark, monkeypatch, make, cost):
    frame, stage = frame_of(spark, twins.blobs(30_000, 3, 5)[0]), make(5, featuresCol=NAMES)
    expected = getattr(stage.fit(frame), cost)
    monkeypatch.setattr("shardlearn.engine.spark.shards.VALUES_AT_HAND", 10**6)
    assert getattr(stage.fit(frame), cost) == pytest.approx(expected)


@local_only
def test_a_model_moves_between_a_laptop_and_a_cluster(spark, tmp_path):
    frame = frame_of(spark, X)
    model = GeneticKMeans(4, featuresCol=NAMES).fit(frame)
    shardlearn.save(model.to_local(), tmp_path / "model")
    local = shardlearn.load(tmp_path / "model")
    expected = local.predict(frame.toPandas()[NAMES])
    for moved in (model, from_local(local), from_local(local, featuresCol=NAMES[::-1])):
        np.testing.assert_array_equal(column_of(moved.transform(frame), "prediction"), expected)


@pytest.mark.modes("local", "connect")
def test_transform_is_lazy_and_works_on_a_stream(spark, tmp_path):
    frame = frame_of(spark, X)
    frame.write.parquet(str(tmp_path / "in"))
    local = shardlearn.GeneticKMeans(4).fit(X)
    stream = from_local(local, featuresCol=NAMES).transform(
        spark.readStream.schema(frame.schema).parquet(str(tmp_path / "in"))
    )
    query = stream.writeStream.option("checkpointLocation", str(tmp_path / "state")).trigger(availableNow=True)
    query.start(str(tmp_path / "out"), "parquet").awaitTermination()
    np.testing.assert_array_equal(column_of(spark.read.parquet(str(tmp_path / "out")), "prediction"), local.labels_)


@local_only
@pytest.mark.parametrize(
    ("rows", "schema", "message"),
    [
        ([([1.0, 2.0],), (None,)], "features array<double>", "Column 'features': a vector is null"),
        ([([1.0, None],), ([1.0, 2.0],)], "features array<double>", "Column 'features' holds a missing value"),
        ([(Vectors.dense(1, np.nan),), (Vectors.dense(1, 2),)], ["features"], "Column 'features' holds a missing"),
        ([(Vectors.dense(1, 2),), (None,)], ["features"], "Column 'features': a vector is null"),
        ([(Vectors.dense(1, 2),), (Vectors.sparse(3, {}),)], ["features"], "Column 'features': a vector has 2"),
        ([([1.0],), ([1.0, 2.0],)] * 4, "features array<double>", "Column 'features': a vector has 2"),
        ([("a",)], "features string", "Column 'features' is of type string"),
        ([(1.0,)], "other double", "no column 'features'"),
        ([], "features double", "no rows"),
    ],
)
def test_bad_rows_get_one_short_error(spark, rows, schema, message):
    with pytest.raises(InputError, match=message) as raised:
        GeneticKMeans(1).fit(spark.createDataFrame(rows, schema))
    assert "\n" not in str(raised.value)


@local_only
def test_a_fit_leaves_nothing_cached_and_no_setting_changed(spark):
    settings = spark.conf.getAll
    GeneticKMeans(4, featuresCol=NAMES).fit(frame_of(spark, X))
    with pytest.raises(InputError, match="Cannot make"):
        GeneticKMeans(601, featuresCol=NAMES).fit(frame_of(spark, X))
    assert spark.conf.getAll == settings
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


@local_only
def test_executors_without_the_package_are_named(spark, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['shardlearn'] = None")
    monkeypatch.setitem(spark.sparkContext.environment, "PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match="executors cannot import shardlearn"):
        GeneticKMeans(4, featuresCol=NAMES).fit(frame_of(spark, X))


@local_only
def test_a_task_that_fails_once_gives_the_same_model(spark, tmp_path):
    frame_of(spark, ROUGH).write.parquet(str(tmp_path / "rows"))
    frame, marker = spark.read.parquet(str(tmp_path / "rows")), tmp_path / "failed"

    def fail_once(batches):
        for batch in batches:
            yield batch
            if not marker.exists():
                marker.touch()
                raise RuntimeError("once")

    estimator = GeneticKMeans(3, featuresCol=NAMES, max_generations=1)
    frame = frame.mapInArrow(fail_once, frame.schema)
    retried = estimator.fit(frame)
    assert marker.exists()
    np.testing.assert_array_equal(retried.cluster_centers_, estimator.fit(frame).cluster_centers_)


@pytest.mark.modes("cluster")
def test_an_executor_killed_in_mid_fit_gives_the_same_model(spark, tmp_path):
    frame_of(spark, twins.blobs(40_000, 3, 9)[0]).write.parquet(str(tmp_path / "rows"))
    frame, estimator = spark.read.parquet(str(tmp_path / "rows")), GeneticKMeans(5, featuresCol=NAMES)
    expected, killed = estimator.fit(frame).cluster_centers_, []
    children = spark._jvm.ProcessHandle.current().children().toArray()
    executor = next(child.pid() for child in children if "ExecutorBackend" in child.info().commandLine().orElse(""))

    def kill_one(progress):
        if not killed:
            os.kill(executor, signal.SIGKILL)
            killed.append(progress.stage)

    with watching(kill_one):
        np.testing.assert_array_equal(estimator.fit(frame).cluster_centers_, expected)
    assert killed == ["summarising"]
