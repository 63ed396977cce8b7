import json
import tracemalloc
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from engines import column_of, frame_of, names_of, process_pool
from pyspark.ml.linalg import Vectors
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, svds
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, LinearRegression, MultiTaskLasso, Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

from shardlearn import InputError, OrthonormalizedPLS, RegularizedCCA, RegularizedPCA, load, save, scan, use_executor
from shardlearn import spark as stages
from shardlearn.decomposition import statistics
from shardlearn.engine import files
from shardlearn.engine.sampling import row_uniforms


def views(rows, width=12, targets=4, seed=0):
    """Y depends on the first three columns of X."""
    rng = np.random.default_rng(seed)
    X = (
        rng.normal(size=(rows, width))
        + rng.normal(size=(rows, 4)) * [3, 2, 1.5, 1] @ rng.normal(size=(4, width)) / 2
        + 5
    )
    return X, X[:, :3] @ rng.normal(size=(3, targets)) + rng.normal(size=(rows, targets))


def same_rows(found, expected, tolerance=1e-8):
    """Up to each row's sign."""
    signs = np.sign((found * expected).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(found, expected * signs, atol=tolerance * np.abs(expected).max())


def closed_form(X, Y, count, is_cca):
    joint, width = np.cov(X.T, Y.T), X.shape[1]
    xx, xy, yy = joint[:width, :width], joint[:width, width:], joint[width:, width:]
    values, vectors = linalg.eigh(xy @ (np.linalg.solve(yy, xy.T) if is_cca else xy.T), xx)
    return values[::-1][:count], vectors[:, ::-1][:, :count].T


X, Y = views(500)
ALL = [RegularizedPCA, RegularizedCCA, OrthonormalizedPLS]


@pytest.mark.parametrize("shape", [(500, 12), (70_000, 5), (30, 700), (900, 300)])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_pca_is_scikit_learns(shape, offset):
    rows = views(*shape)[0] + offset
    model, expected = RegularizedPCA(3).fit(rows), PCA(3, svd_solver="full").fit(rows)
    np.testing.assert_allclose(model.components_, expected.components_, atol=1e-8)
    np.testing.assert_allclose(model.explained_variance_ratio_, expected.explained_variance_ratio_, rtol=1e-8)
    np.testing.assert_allclose(model.transform(rows), expected.transform(rows), atol=1e-6)
    rebuilt = model.inverse_transform(model.transform(rows))
    assert model.mse_ == pytest.approx(((rebuilt - rows) ** 2).mean())
    assert model.score(rows) == pytest.approx(model.explained_variance_ratio_.sum())


def test_cca_and_opls_are_their_closed_forms():
    cca, opls = RegularizedCCA(3).fit(X, Y), OrthonormalizedPLS(3).fit(X, Y)
    for model, figures in ((cca, cca.canonical_correlations_**2), (opls, opls.explained_variance_)):
        values, vectors = closed_form(X, Y, 3, model is cca)
        same_rows(model.components_, vectors)
        np.testing.assert_allclose(figures, values, rtol=1e-8)
        assert model.score(X, Y) == pytest.approx(r2_score(Y, model.predict(X)))
        assert model.mse_ == pytest.approx(((model.predict(X) - Y) ** 2).mean())
    across = np.corrcoef(cca.transform(X).T, cca.transform_targets(Y).T)[:3, 3:]
    np.testing.assert_allclose(across, np.diag(cca.canonical_correlations_), atol=1e-8)
    np.testing.assert_allclose(OrthonormalizedPLS().fit(X, Y).predict(X), LinearRegression().fit(X, Y).predict(X))


@pytest.mark.parametrize("make", ALL)
def test_weights_are_repeats_and_standardising_forgets_units(make):
    weights = np.random.default_rng(0).integers(3, size=len(X))
    weighted = make(2, standardize=True).fit(X * np.logspace(-6, 6, 12), Y, weights)
    repeated = make(2, standardize=True).fit(X.repeat(weights, axis=0), Y.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.components_, repeated.components_, atol=1e-8)


def test_labels_are_coded_for_the_user_even_where_a_block_lacks_a_class():
    rows, labels = (np.repeat(part, 300, axis=0) for part in load_iris(return_X_y=True))
    by_text = RegularizedCCA().fit(rows, np.array(["a", "b", "c"])[labels])
    by_number = RegularizedCCA(target_type="classes").fit(rows, labels)
    np.testing.assert_allclose(by_text.components_, by_number.components_)
    discriminants = LinearDiscriminantAnalysis().fit(rows, labels).transform(rows)
    np.testing.assert_allclose(np.abs(np.corrcoef(by_text.transform(rows).T, discriminants.T).diagonal(2)), 1)
    assert (by_number.predict(rows) == labels).mean() > 0.8
    assert by_number.score(rows, labels) > 0.5


@pytest.mark.parametrize("shape", [(500, 12), (40, 600)])
@pytest.mark.parametrize("penalty", ["l1", "elasticnet", "l21"])
def test_the_u_step_is_scikit_learns_regression(shape, penalty):
    rows, targets = views(*shape, targets=3 if penalty == "l21" else 1)
    settings = {"alpha": 0.3 * (len(rows) - 1) / len(rows), "tol": 1e-12, "max_iter": 10**6}
    twin = (
        MultiTaskLasso(**settings)
        if penalty == "l21"
        else ElasticNet(l1_ratio=1 if penalty == "l1" else 0.5, **settings)
    )
    expected = twin.fit(rows, targets).coef_.reshape(-1, shape[1])
    found = OrthonormalizedPLS(penalty=penalty, alpha=0.3, tol=1e-9).fit(rows, targets).components_
    np.testing.assert_array_equal(found.any(axis=0), expected.any(axis=0))
    assert linalg.subspace_angles(found.T, expected.T).max() < 1e-5


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("penalty", ["l1", "elasticnet", "l21"])
@pytest.mark.parametrize("w_step", ["eigenvalue", "procrustes"])
def test_max_features_is_kept_and_nearly_used(make, penalty, w_step):
    model = make(2, penalty=penalty, max_features=5, w_step=w_step).fit(*views(500, 30))
    counts = [len(model.selected_features_)] if penalty == "l21" else np.count_nonzero(model.components_, axis=1)
    assert 3 <= min(counts) <= max(counts) <= 5
    assert model.converged_


def test_a_full_ridge_predicts_as_ridge_regression_and_scaled_targets_forget_their_units():
    expected = Ridge(0.7 * (len(X) - 1)).fit(X, Y).predict(X)
    np.testing.assert_allclose(OrthonormalizedPLS(penalty="l2", alpha=0.7).fit(X, Y).predict(X), expected)
    model, units = OrthonormalizedPLS(2, standardize_targets=True), [1, 1e3, 1e-3, 5]
    np.testing.assert_allclose(model.fit(X, Y * units).predict(X) / units, model.fit(X, Y).predict(X))


def test_zeros_grow_with_alpha_and_l21_leaves_scores_uncorrelated():
    models = [OrthonormalizedPLS(2, penalty="l21", alpha=alpha).fit(X, Y) for alpha in (0.001, 0.05, 0.5)]
    assert all(len(a.selected_features_) > len(b.selected_features_) for a, b in pairwise(models))
    np.testing.assert_allclose(np.cov(models[-1].transform(X).T), np.eye(2), atol=1e-9)


def test_sparse_variance_is_adjusted_for_correlated_scores():
    model = RegularizedPCA(3, penalty="l1", max_features=4).fit(X)
    triangle = np.linalg.qr(model.transform(X), mode="r")
    np.testing.assert_allclose(model.explained_variance_, triangle.diagonal() ** 2 / (len(X) - 1))


@pytest.mark.parametrize("shape", [(200, 12), (60, 400)])
def test_cross_validation_from_moments_is_that_from_rows(shape):
    rows, targets = views(*shape)
    model = OrthonormalizedPLS(2, penalty="l2", n_alphas=6).fit(rows, targets)
    folds = (row_uniforms(np.arange(len(rows), dtype=np.uint64), 0) * 5).astype(int)
    error = baseline = 0
    for held in folds == np.arange(5)[:, None]:
        own = OrthonormalizedPLS(2, penalty="l2", alpha=model.alpha_).fit(rows[~held], targets[~held])
        error += ((own.predict(rows[held]) - targets[held]) ** 2).sum(axis=0)
        baseline += ((targets[held] - own.target_mean_) ** 2).sum(axis=0)
    assert model.cv_scores_.max() == pytest.approx(np.mean(1 - error / baseline))
    np.testing.assert_allclose(model.components_path_[model.cv_scores_.argmax()], model.components_)


def test_a_tuned_penalty_finds_the_variables_among_thousands():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(100, 5000))).add_prefix("g")
    model = OrthonormalizedPLS(penalty="l21", n_alphas=8).fit(rows, rows[["g7", "g90"]] + rng.normal(0, 0.3, (100, 2)))
    assert {"g7", "g90"} <= set(model.selected_features_)
    assert len(model.selected_features_) < 60


@pytest.mark.parametrize("settings", [{}, {"penalty": "l2", "alpha": 0.1}, {"penalty": "l21", "alpha": 0.05}])
@pytest.mark.parametrize("make", [RegularizedPCA, OrthonormalizedPLS])
def test_passes_over_wide_sparse_rows_give_the_dense_answer(make, settings, monkeypatch):
    rows = views(60, 500)[0] * (np.random.default_rng(0).random((60, 500)) < 0.1)
    expected = make(2, **settings, tol=1e-8).fit(rows, Y[:60])
    monkeypatch.setattr(statistics, "MOST_EXPLICIT", 10)
    model = make(2, **settings, tol=1e-8).fit(sparse.csr_array(rows), Y[:60])
    np.testing.assert_allclose(model.transform(sparse.csr_array(rows)), expected.transform(rows), atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("most_explicit", [4096, 300])
def test_equal_variances_are_each_found(seed, most_explicit, monkeypatch):
    monkeypatch.setattr(statistics, "MOST_EXPLICIT", most_explicit)
    variances = np.sort(np.random.default_rng(seed).random(600) ** 4)[::-1]
    variances[:8] *= np.linspace(2, 1, 8)
    variances[1:3] = variances[0]
    half = sparse.diags_array(np.sqrt(variances * 1199 / 2))
    model = RegularizedPCA(4).fit(sparse.vstack([half, -half]))
    np.testing.assert_allclose(model.explained_variance_, variances[:4], rtol=1e-8)


@pytest.mark.parametrize("repeats", [0, 5])
def test_opls_of_many_columns_is_least_squares_with_or_without_full_rank(repeats):
    X, Y = views(400, width=90)
    X = np.hstack([X, X[:, :repeats]])
    np.testing.assert_allclose(OrthonormalizedPLS().fit(X, Y).predict(X), LinearRegression().fit(X, Y).predict(X), 1e-7)


def test_a_hundred_thousand_sparse_columns_stay_sparse():
    rows = sparse.random_array((2000, 100_000), density=2e-4, random_state=0, format="csr")
    tracemalloc.start()
    model = RegularizedPCA(2, penalty="l1", max_features=10).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.components_.any(axis=1).all()
    assert peak < rows.shape[0] * rows.shape[1]


def test_a_slight_penalty_on_raw_iris_is_nearly_pca():
    iris = load_iris().data
    model, expected = RegularizedPCA(2, penalty="l1", alpha=1e-6).fit(iris), PCA(2).fit(iris)
    np.testing.assert_allclose(model.transform(iris), expected.transform(iris), atol=1e-3)
    np.testing.assert_allclose(model.explained_variance_, expected.explained_variance_, rtol=1e-4)


@pytest.mark.parametrize("make", [RegularizedCCA, OrthonormalizedPLS])
def test_square_data_in_a_pipeline_and_a_constant_target(make):
    rng = np.random.default_rng(0)
    square, y, indicator = rng.random((100, 100)), rng.random(100), np.eye(5) * [0, 1, 1, 1, 1]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert make().fit_transform(square, y).shape == (100, 1)
        assert make_pipeline(make(), LinearRegression()).fit(square, y).predict(square).shape == (100,)
        model = make(2).fit(square[:5, :5], indicator)
    assert any("says nothing" in str(warning.message) for warning in said) == (make is RegularizedCCA)
    assert np.isfinite(model.components_).all()
    assert not model.y_weights_[:, 0].any()


@pytest.mark.filterwarnings("ignore:Component")
@pytest.mark.parametrize("seed", range(10))
def test_sparse_cca_of_unrelated_views_ignores_a_shift(seed):
    one, other = np.random.default_rng(seed).random((2, 100, 5))
    found = [RegularizedCCA(2, penalty="l1", alpha=0.02).fit(one + c, other + c).components_ for c in (0, 1e-6, 10)]
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-3)


@pytest.mark.parametrize("make", ALL)
@pytest.mark.parametrize("standardize", [False, True])
def test_constant_and_collinear_columns_change_nothing(make, standardize):
    padded = np.column_stack([X, np.full(len(X), 1e9 + 0.1)] + [X[:, 0] - X[:, 1]] * (make is not RegularizedPCA))
    scores = [make(2, standardize=standardize).fit_transform(rows, Y).T for rows in (padded, X)]
    same_rows(*scores)


def test_says_what_went_wrong_with_the_remedy():
    with pytest.raises(InputError, match=r"at most 4 components.*Ask for 4"):
        OrthonormalizedPLS(5).fit(X, Y)
    with pytest.raises(InputError, match="target is missing"):
        OrthonormalizedPLS().fit(X, np.where(Y.max() == Y, np.nan, Y))
    with pytest.raises(InputError, match="penalty must be"):
        RegularizedPCA(max_features=3).fit(X)
    with pytest.warns(UserWarning, match="Component 1, 2 of 2 is empty.*Lower alpha"):
        assert not RegularizedPCA(2, penalty="l1", alpha=1e6).fit_transform(X).any()
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        RegularizedPCA(3, penalty="l1", alpha=0.5, max_iter=2).fit(X)


def test_large_files_on_processes_take_one_pass_and_the_model_is_saved_whole(tmp_path, monkeypatch):
    frame = pd.DataFrame(np.hstack([X, Y])).add_prefix("c")
    frame.to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(files, "MEMORY_BYTES", 0)
    source, passes = scan(tmp_path / "t.parquet", target=list(frame)[12:]), []
    with process_pool() as pool, use_executor(pool):
        monkeypatch.setattr(pool, "submit", lambda *task, submit=pool.submit: passes.append(1) or submit(*task))
        save(RegularizedCCA(2, penalty="l21").fit(source), tmp_path / "model")
    assert len(passes) == 1
    expected = RegularizedCCA(2, penalty="l21").fit(X, Y).transform(X)
    np.testing.assert_allclose(load(tmp_path / "model").transform(source), expected, atol=1e-8)


def test_the_command_names_the_leading_variables_and_apply_repeats_it(command):
    frame = pd.DataFrame(X).add_prefix("x").assign(y1=Y[:, 0], y2=Y[:, 1])
    frame.to_csv("t.csv", index=False)
    job = "reduce", "t.csv", "-n", 2, "--method", "opls", "--target", "y1", "--target", "y2"
    outcome = command(*job, "--penalty", "l21", "--max-features", 3, "--standardize", "--out", "out", "--json")
    assert json.loads(outcome.out)["selected_features"] == ["x0", "x1", "x2"]
    assert "Component 2" in outcome.err
    command("apply", "out", "t.csv", "--out", "again")
    pd.testing.assert_frame_equal(pd.read_csv("again/result.csv"), pd.read_csv("out/result.csv"))
    command("reduce", "t.csv", "-n", 1, "--target", "y1,y2", "--out", "pca")
    np.testing.assert_allclose(pd.read_csv("pca/result.csv")[["component_1"]], PCA(1).fit_transform(X), atol=1e-9)
    assert "needs --target" in command(*job[:6], code=1).err


def test_on_spark_all_three_equal_the_local_ones(spark):
    frame = frame_of(spark, X + 1e4, **{f"y{j}": Y[:, j] for j in range(4)})
    for make in ALL:
        columns = {} if make is RegularizedPCA else {"labelCol": [f"y{j}" for j in range(4)]}
        model = getattr(stages, make.__name__)(2, featuresCol=names_of(X), **columns).fit(frame)
        np.testing.assert_allclose(column_of(model.transform(frame), "output"), make(2).fit_transform(X, Y), atol=1e-8)


@pytest.mark.modes("local")
def test_on_spark_four_rows_are_centred_and_wide_sparse_rows_match_an_svd(spark):
    four = np.array([[11.0, 21], [12, 25], [14, 22], [17, 29]])
    frame = frame_of(spark, four)
    scores = column_of(stages.RegularizedPCA(1, featuresCol=names_of(four)).fit(frame).transform(frame), "output")
    np.testing.assert_allclose(scores, PCA(1).fit_transform(four), atol=1e-9)

    wide = sparse.random_array((200, 70_000), density=20 / 70_000, random_state=0, format="csr")
    rows = [(Vectors.sparse(70_000, wide[[i]].indices, wide[[i]].data),) for i in range(200)]
    model, mean = stages.RegularizedPCA(3).fit(spark.createDataFrame(rows, ["features"])), wide.mean(axis=0)
    centred = LinearOperator(wide.shape, lambda v: wide @ v - mean @ v, lambda u: wide.T @ u.ravel() - mean * u.sum())
    same_rows(model.components_, svds(centred, 3, rng=0)[2][::-1], 1e-6)
