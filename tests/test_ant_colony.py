import json

import numpy as np
import pandas as pd
import pytest
import twins
from engines import column_of, frame_of, names_of, process_pool
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from shardlearn import AntColonyClustering, InputError, load, save, scan, use_executor
from shardlearn import spark as stages
from shardlearn.clustering.ant_colony.tilted import Rule
from shardlearn.clustering.centres.arena import build_arena, reduce_rows
from shardlearn.clustering.centres.metrics import Euclidean
from shardlearn.engine.block import numbered_block
from shardlearn.engine.local import Gathered
from shardlearn.engine.sampling import row_uniforms
from shardlearn.jit.clock import Deadline


def fit(X, k, sample_weight=None, **settings):
    return AntColonyClustering(k, **{"random_state": 0} | settings).fit(X, sample_weight=sample_weight)


def objective(X, labels, weights=None):
    distances = np.linalg.norm(X - twins.means(X, labels, weights)[np.unique(labels, return_inverse=True)[1]], axis=1)
    return float(distances.sum() if weights is None else weights @ distances)


def published_loop(X, k, rng, ants, elite, iterations, evaporation, alpha, beta, exploitation):
    """With a whole matrix of pheromone, and the estimator's own random numbers. Yields each iteration's costs."""
    seed = int(rng.integers(2**63))
    tau = 0.1 * np.array([row_uniforms(np.arange(k, dtype=np.uint64), seed + i) for i in range(len(X))])
    unit = None
    for _ in range(iterations):
        found = []
        for own in [np.random.default_rng(rng.integers(2**63)) for _ in range(ants)]:
            centres, labels = X[own.choice(len(X), k, replace=False)], np.full(len(X), -1)
            for i, (greed, draw) in zip(own.permutation(len(X)), own.random((len(X), 2)), strict=True):
                scores = tau[i] ** alpha * np.maximum(np.linalg.norm(X[i] - centres, axis=1), 1e-30) ** -beta
                labels[i] = j = (
                    scores.argmax() if greed < exploitation else np.searchsorted(scores.cumsum(), draw * scores.sum())
                )
                centres[j] = X[labels == j].mean(axis=0)
            found.append((objective(X, labels), labels))
        for cost, labels in sorted(found, key=lambda pair: pair[0])[:elite]:
            unit = unit or cost
            tau[np.arange(len(X)), labels] += unit / cost
        tau *= 1 - evaporation
        yield [cost for cost, _ in found]


@pytest.mark.parametrize(
    ("elite", "evaporation", "alpha", "beta", "exploitation"), [(1, 0.1, 1, 2, 1e-4), (3, 0.3, 1.5, 3, 0.4)]
)
def test_the_published_loop_step_by_step(elite, evaporation, alpha, beta, exploitation):
    X, rng = np.random.default_rng(1).normal(size=(60, 2)), np.random.default_rng(0)
    build_arena(reduce_rows(Gathered(numbered_block(X, None, 0)), Euclidean(), 3, rng, Deadline()), 3, rng)
    costs = np.array(list(published_loop(X, 3, rng, 5, elite, 8, evaporation, alpha, beta, exploitation)))
    settings = {
        "n_elite": elite,
        "evaporation": evaporation,
        "alpha": alpha,
        "beta": beta,
        "exploitation": exploitation,
    }
    model = fit(X, 3, descent=False, n_ants=5, max_iter=8, **settings)
    np.testing.assert_allclose([entry["mean"] for entry in model.history_], costs.mean(axis=1), rtol=1e-6)
    assert model.objective_ == pytest.approx(costs.min())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_tilted_labels(container):
    X, centres, tilts = np.split(np.random.default_rng(0).normal(size=(300, 7)), [280, 290])
    costs = np.sqrt(twins.squared_distances(X, centres)) + ((X[:, None] - centres) * tilts / 9).sum(axis=2)
    labels = Rule(centres, tilts / 9).labels(numbered_block(container(X), None, 0))
    np.testing.assert_array_equal(labels, costs.argmin(axis=1))


@pytest.mark.parametrize("seed", range(4))
def test_no_single_move_improves_the_answer(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_t(3, (80, 3)), rng.uniform(0.5, 2, 80)
    model = fit(X, 4, weights)
    moved = [np.where(np.arange(80) == i, c, model.labels_) for i in range(80) for c in range(4)]
    assert min(objective(X, labels, weights) for labels in moved) >= model.objective_ * (1 - 1e-4)


def test_reaches_the_known_optima():
    assert fit(load_wine().data, 3).objective_ == pytest.approx(16530.54, abs=0.01)
    assert fit(load_iris().data, 3).objective_ <= 97.205


@pytest.mark.parametrize("rows", [400, 40_000])
@pytest.mark.parametrize("settings", [{}, {"parallel": "rows"}, {"max_time": 0}, {"descent": False, "max_iter": 3}])
def test_the_objective_is_that_of_the_labels_on_all_rows(rows, settings):
    rng = np.random.default_rng(0)
    X, weights = rng.standard_t(3, (rows, 3)), rng.integers(3, size=rows).astype(float)
    model = fit(X, 5, weights, **settings)
    assert model.objective_ == pytest.approx(objective(X, model.labels_, weights), rel=1e-9)
    np.testing.assert_allclose(model.cluster_centers_, twins.means(X, model.labels_, weights), atol=1e-9)
    distances = np.sqrt(twins.squared_distances(X, model.cluster_centers_))
    np.testing.assert_array_equal(model.predict(X), distances.argmin(axis=1))
    assert model.score(X) == pytest.approx(-distances.min(axis=1).sum())


@pytest.mark.parametrize("rows", [1000, 40_000])
def test_beats_ten_restarts_of_k_means_on_heavy_tails(rows):
    X = np.random.default_rng(0).standard_t(2, (rows, 3))
    assert fit(X, 8).objective_ < objective(X, KMeans(8, n_init=10, random_state=0).fit(X).labels_)


@pytest.mark.parametrize("settings", [{}, {"descent": False, "max_iter": 10}])
def test_neither_the_unit_nor_the_workers_change_the_partition(settings):
    X = np.random.default_rng(0).random((500, 3))
    expected = fit(X, 9, n_jobs=1, **settings).labels_
    for scale in (1e-6, 1e6):
        np.testing.assert_array_equal(fit(X * scale, 9, **settings).labels_, expected)
    with process_pool() as pool, use_executor(pool):
        np.testing.assert_array_equal(fit(X, 9, **settings).labels_, expected)


@pytest.mark.parametrize("settings", [{}, {"descent": False, "max_iter": 5}, {"parallel": "rows"}])
def test_duplicates_and_rows_on_centres_lose_no_cluster(settings):
    X = np.repeat([[0.0], [1], [2], [3], [50], [51]], [30, 1, 1, 1, 20, 1], axis=0)
    assert len(set(fit(X, 5, **settings).labels_)) == 5
    with pytest.warns(ConvergenceWarning, match="Only 6"):
        assert fit(X, 7, **settings).objective_ == 0


@pytest.mark.parametrize(
    "setting", [{"n_ants": 0}, {"n_elite": 11}, {"evaporation": 1.5}, {"beta": -1}, {"parallel": "x"}]
)
def test_a_bad_parameter_is_refused_by_name(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        fit(np.eye(9), 2, **setting)


def test_files_a_saved_model_and_the_command(command):
    X, labels = twins.blobs(300, 2, 4)
    pd.DataFrame(X, columns=["a", "b"]).to_parquet("t.parquet")
    save(fit(scan("t.parquet"), 4), "model")
    assert adjusted_rand_score(labels, load("model").predict(scan("t.parquet"))) == 1
    pd.DataFrame(load_wine().data).add_prefix("x").to_csv("t.csv", index=False)
    found = json.loads(command("cluster", "t.csv", "-k", 3, "--method", "ants", "--out", "out", "--json").out)
    assert found["objective"] == pytest.approx(
        objective(load_wine().data, pd.read_csv("out/result.csv").cluster.to_numpy())
    )
    assert "3 clusters" in command("apply", "out", "t.csv").out
    assert "--metric" in command("cluster", "t.csv", "-k", 3, "--method", "ants", "--metric", "cosine", code=1).err


@pytest.mark.modes("local", "connect")
@pytest.mark.parametrize("parallel", ["ants", "rows"])
def test_on_spark(spark, parallel):
    X, labels = twins.blobs(30_000, 3, 5)
    frame = frame_of(spark, X)
    model = stages.AntColonyClustering(5, featuresCol=names_of(X), parallel=parallel).fit(frame)
    assert model.objective_ == pytest.approx(objective(X, labels))
    assert adjusted_rand_score(labels, column_of(model.transform(frame), "prediction")) == 1
