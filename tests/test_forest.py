import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from engines import column_of, frame_of, names_of, process_pool
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from scipy import sparse
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

from shardlearn import CostSensitiveForest, InputError, load, save, scan, use_executor
from shardlearn import spark as stages
from shardlearn.forest import fitting, out_of_bag


def rare_rows(rows, share, seed=0, shift=2.5):
    rng = np.random.default_rng(seed)
    y = (rng.permutation(rows) < rows * share).astype(int)
    return rng.normal(size=(rows, 5)) + shift * y[:, None] * [1, 1, 0, 0, 0], y


def mixed_frame(rows, seed=0):
    rng = np.random.default_rng(seed)
    shop, colour, amount = rng.integers(40, size=rows), rng.choice(["red", "green", None], rows), rng.normal(size=rows)
    amount[rng.random(rows) < 0.05] = np.nan
    frame = pd.DataFrame({"shop": [f"{code:03}" for code in shop], "colour": colour, "amount": amount})
    return frame, np.where((shop == 7) | (np.isnan(amount) & (colour == "red")), "fraud", "fine")


def fit(X, y, sample_weight=None, **settings):
    return CostSensitiveForest(**{"random_state": 0} | settings).fit(X, y, sample_weight)


X, Y = rare_rows(4000, 0.02)
FRESH, FRESH_Y = rare_rows(20_000, 0.02, seed=1)


def test_finds_rare_rows_and_its_out_of_bag_figures_foretell_fresh_ones():
    model = fit(X, Y)
    g_mean = np.sqrt(recall_score(FRESH_Y, model.predict(FRESH), average=None).prod())
    assert g_mean > 0.93
    assert model.oob_g_mean_ == pytest.approx(g_mean, abs=0.03)
    fresh_precision = average_precision_score(FRESH_Y, model.predict_proba(FRESH)[:, 1])
    assert model.oob_average_precision_ == pytest.approx(fresh_precision, abs=0.1)
    np.testing.assert_allclose(model.oob_confusion_matrix_.sum(axis=1), np.bincount(Y))
    assert model.feature_importances_[:2].sum() > 0.8


@pytest.mark.parametrize("settings", [{}, {"class_weight": {1: 500}}, {"n_parts": 10}])
def test_probabilities_average_the_true_rate(settings):
    model = fit(*rare_rows(20_000, 0.01, shift=1), **settings)
    fresh = rare_rows(20_000, 0.01, seed=1, shift=1)[0]
    assert model.predict_proba(fresh)[:, 1].mean() == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_probabilities_are_steady_with_ten_rare_rows(seed):
    model = fit(*rare_rows(5000, 0.002, seed), random_state=seed)
    assert 0.0007 < model.predict_proba(rare_rows(20_000, 0.002, 9)[0])[:, 1].mean() < 0.005


def test_a_higher_cost_flags_more_rows_with_the_same_trees():
    rng = np.random.default_rng(0)
    rows = rng.random((2000, 3))
    labels = (rows > 0.6).all(axis=1)
    labels[rng.choice(2000, 400, replace=False)] = True
    model, fresh = fit(rows, labels), rng.random((1000, 3))
    flagged = [
        model.set_params(cost_matrix=[[0, 1], [cost, 0]]).predict(fresh).sum() for cost in (1, 3, 10, 100, 10_000)
    ]
    assert all(later >= earlier for earlier, later in pairwise(flagged))
    assert flagged[0] < 200 < flagged[-1]
    assert model.set_params(cost_matrix=None, class_weight={True: 3}).predict(fresh).sum() == flagged[1]


def test_ranks_rows_where_the_majority_wins_every_leaf():
    rng = np.random.default_rng(0)
    x = rng.random(50_000)
    model = fit(x[:, None], rng.random(50_000) < 0.001 + 0.099 * x)
    grid = np.linspace(0, 1, 500)
    assert np.corrcoef(grid, model.predict_proba(grid[:, None])[:, 1])[0, 1] > 0.7


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.to_numpy(object)])
def test_text_and_missing_values_need_no_encoding(container):
    (frame, labels), (fresh, truth) = mixed_frame(4000), mixed_frame(1000, seed=1)
    assert (fit(container(frame), labels).predict(container(fresh)) == truth).mean() > 0.99


def test_columns_are_found_by_name_and_an_unseen_level_is_ordinary():
    frame, labels = mixed_frame(4000)
    model = fit(frame.astype({"colour": "category"}), labels)
    shuffled = frame.assign(other=1)[["amount", "other", "colour", "shop"]]
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(frame))
    assert model.predict(pd.DataFrame({"shop": ["new"], "colour": ["blue"], "amount": [0.1]})).tolist() == ["fine"]


def test_thousands_of_levels_are_learnt_if_they_matter_and_not_if_they_are_noise():
    rng = np.random.default_rng(0)
    levels = rng.integers(3000, size=(60_000, 1))
    labels = rng.random(60_000) < np.where(levels[:, 0] * 7919 % 20 == 0, 0.6, 0.005)
    model = fit(levels[:50_000], labels[:50_000], categorical_features=[0])
    assert roc_auc_score(labels[50_000:], model.predict_proba(levels[50_000:])[:, 1]) > 0.9
    assert fit(levels, rng.permutation(labels), categorical_features=[0]).oob_average_precision_ < 1.5 * labels.mean()


def test_sparse_input_gives_the_dense_model_and_may_be_wide():
    thin = X * (np.abs(X) > 1)
    np.testing.assert_array_equal(fit(sparse.csr_array(thin), Y).predict_proba(thin), fit(thin, Y).predict_proba(thin))
    noise = sparse.random_array((len(X), 20_000), density=2e-4, random_state=0)
    wide = sparse.hstack([noise, sparse.csr_array(np.tile(thin[:, :2], 20))], "csr")
    model = fit(wide[:3000], Y[:3000], n_estimators=30)
    assert roc_auc_score(Y[3000:], model.predict_proba(wide[3000:])[:, 1]) > 0.9
    np.testing.assert_array_equal(model.predict_votes(wide[:50].toarray()), model.predict_votes(wide[:50]))


def test_sample_weights_move_the_probabilities_and_zero_removes_a_row():
    heavier = fit(X, Y, np.where(Y == 1, 10.0, 1))
    assert heavier.predict_proba(FRESH)[:, 1].mean() > 1.5 * fit(X, Y).predict_proba(FRESH)[:, 1].mean()
    labels = np.where(np.arange(len(Y)) < 500, 2, Y)
    assert fit(X, labels, labels != 2).classes_.tolist() == [0, 1]


def test_sharing_the_rare_rows_keeps_quality_as_parts_grow_and_the_unweighted_forest_collapses():
    rows, labels = rare_rows(20_000, 0.002)
    recalls = [
        recall_score(FRESH_Y, forest.set_params(n_parts=20, random_state=0).fit(rows, labels).predict(FRESH))
        for forest in (CostSensitiveForest(), CostSensitiveForest.as_published(balance_trees=False))
    ]
    assert recalls[0] > 0.88 > 0.5 > recalls[1]


def test_parts_and_ballots_are_bounded_on_large_data(monkeypatch):
    monkeypatch.setattr(fitting, "PART_BYTES", 300_000)
    monkeypatch.setattr(out_of_bag, "_VALUES", 2000)
    rows, labels = rare_rows(100_000, 0.2, shift=1)
    model = fit(rows, labels)
    assert model.n_parts_ == 10
    assert model.predict_proba(rare_rows(20_000, 0.2, 1, shift=1)[0])[:, 1].mean() == pytest.approx(0.2, abs=0.02)


def test_threads_processes_files_and_a_saved_model_give_the_same_bits(tmp_path):
    frame, labels = mixed_frame(40_000)
    frame.assign(label=labels).to_parquet(tmp_path / "t.parquet")
    expected = fit(frame, labels, n_jobs=1, n_estimators=20).predict_proba(frame)
    with process_pool() as pool, use_executor(pool):
        save(fit(scan(tmp_path / "t.parquet", target="label"), None, n_estimators=20), tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(scan(tmp_path / "t.parquet")), expected)


def test_a_saved_forest_with_a_wild_link_is_refused(tmp_path):
    model = fit(X, Y, n_estimators=3)
    model.forest_.trees.nodes.links[0] = 10**6
    save(model, tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "model")


def test_a_class_of_one_row_fits():
    probabilities = fit(X, np.where(np.arange(len(Y)) == 0, 2, Y)).predict_proba(FRESH)
    assert probabilities.shape[1] == 3
    assert probabilities[:, 2].mean() < 0.005


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (np.ones(len(Y)), {}, "only one class"),
        (np.where(Y, np.nan, 1), {}, "missing label"),
        (np.where(Y, None, "a"), {}, "missing label"),
        (X[:, 0], {}, "continuous"),
        (Y[1:], {}, "one entry for each"),
        (Y, {"class_weight": {1: -2}}, "class_weight must be"),
        (Y, {"class_weight": {"x": 2}}, "not a class"),
        (Y, {"cost_matrix": [[0, 1], [-1, 0]]}, "cost_matrix must be 2 x 2"),
        (Y, {"cost_matrix": np.eye(3)}, "cost_matrix must be 2 x 2"),
        (Y, {"n_parts": 101}, "n_parts must be"),
    ],
)
def test_bad_input_is_named(labels, settings, message):
    with pytest.raises(InputError, match=message):
        fit(X, labels, **settings)


def test_the_command_reports_out_of_bag_and_apply_reads_codes_as_the_fit_did(command):
    for name, seed in (("t.csv", 0), ("test.csv", 1)):
        frame, labels = mixed_frame(3000, seed)
        frame.assign(label=labels, name=[f"n{i}" for i in range(3000)]).to_csv(name, index=False)
    outcome = command(
        "classify", "t.csv", "--target", "label", "--cv", 3, "--test", "test.csv", "--out", "out", "--json"
    )
    found = json.loads(outcome.out)
    assert (found["rows"], found["features"]) == (3000, ["shop", "colour", "amount"])
    assert min(found["g_mean"], found["cv"]["g_mean"], found["test"]["g_mean"]) > 0.97
    assert "recall" in outcome.err
    result = pd.read_csv("out/result.csv")
    assert pd.crosstab(result.label, result.prediction).to_numpy().tolist() == found["confusion"]

    Path("new.csv").write_text("amount,shop,colour\n0.5,007,red\n0.5,011,red\n")
    command("apply", "out", "new.csv", "--out", "new")
    assert pd.read_csv("new/result.csv").prediction.tolist() == ["fraud", "fine"]
    assert "fraud (0)" in command("apply", "out", "new.csv", "--cost", "fraud=0").out


def test_the_commands_result_is_no_trees_opinion_of_its_own_rows(command):
    pd.DataFrame(X).add_prefix("x").assign(y=np.random.default_rng(0).random(len(X)) < 0.3).to_parquet("t.parquet")
    command("classify", "t.parquet", "--target", "y", "--out", "out")
    result = pd.read_parquet("out/result.parquet")
    assert roc_auc_score(result.y, result.probability_True) < 0.55


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "a"], "continuous"),
        (["--target", "gappy"], "line 4, column 'gappy': the label is missing"),
        (["--target", "y", "--cost", "z=3"], "names no class"),
        (["--target", "y", "--cost", "1=-3"], "not negative"),
    ],
)
def test_the_command_names_bad_input(command, options, message):
    pd.DataFrame({"a": X[:, 0], "y": Y, "gappy": ["p", "q", ""] + ["p"] * 3997}).to_csv("t.csv", index=False)
    assert message in command("classify", "t.csv", *options, code=1).err


def test_on_spark_positives_in_the_last_partition_do_as_well_as_shuffled_ones(spark, tmp_path):
    rows, labels = rare_rows(1000, 0.01, shift=4)
    order, (fresh, truth) = np.argsort(labels), rare_rows(1000, 0.1, seed=1, shift=4)
    estimator = stages.CostSensitiveForest(30, featuresCol=names_of(rows), n_parts=2)
    estimator.fit(frame_of(spark, rows[order], 8, label=labels[order])).save(str(tmp_path / "model"))
    model = stages.CostSensitiveForestModel.load(str(tmp_path / "model"))
    assert (model.forest_.trees.sizes[:, 0] > 1).all()
    result = model.transform(frame_of(spark, fresh, 0, label=truth))
    shuffled = roc_auc_score(truth, fit(rows, labels, n_estimators=30).predict_proba(fresh)[:, 1])
    assert BinaryClassificationEvaluator().evaluate(result) == pytest.approx(shuffled, abs=0.01)
    assert MulticlassClassificationEvaluator(metricName="logLoss").evaluate(result) < 0.2
    np.testing.assert_array_equal(
        column_of(result, "prediction"), model.to_local().predict(pd.DataFrame(fresh, columns=names_of(rows)))
    )


@pytest.mark.modes("local")
def test_on_spark_text_needs_no_encoding_and_the_command_runs(spark, on_spark, tmp_path):
    frame, labels = mixed_frame(3000)
    frame = frame.assign(label=labels, row=range(3000))
    rows = spark.createDataFrame(
        pa.table(frame).cast(
            pa.schema(
                {
                    "shop": pa.string(),
                    "colour": pa.string(),
                    "amount": pa.float64(),
                    "label": pa.string(),
                    "row": pa.int64(),
                }
            )
        )
    )
    model = stages.CostSensitiveForest(30, featuresCol=["shop", "colour", "amount"]).fit(rows)
    assert (column_of(model.transform(rows), "prediction") == labels).mean() > 0.99
    assert set(column_of(model.setClassWeight({"fraud": 0}).transform(rows), "prediction")) == {"fine"}

    frame.to_csv("t.csv", index=False)
    found = json.loads(on_spark("classify", tmp_path / "t.csv", "--target", "label", "--out", "out").out)
    result = pd.read_csv("out/result.csv")
    assert pd.crosstab(result.label, result.prediction).to_numpy().tolist() == found["confusion"]
    assert found["g_mean"] > 0.95


@pytest.mark.modes("local")
def test_on_spark_equal_rows_are_not_drawn_together(spark):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(6000, 1))
    frame = frame_of(spark, x, label=(rng.random(6000) < np.where(x[:, 0], 0.2, 0.01)).astype(int))
    model = stages.CostSensitiveForest(30, featuresCol=["x0"]).fit(frame).to_local()
    assert model.predict_proba(pd.DataFrame({"x0": [0, 1]}))[:, 1] == pytest.approx([0.01, 0.2], abs=0.02)
