import csv
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import twins
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from shardlearn import GeneticKMeans, InputError


def fit(X, k, sample_weight=None, **settings):
    return GeneticKMeans(k, **{"random_state": 0} | settings).fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("seed", range(10))
def test_finds_the_exact_optimum_on_a_line(seed):
    rng = np.random.default_rng(seed)
    values, k = rng.standard_t(3, 60), int(rng.integers(1, 12))
    assert fit(values[:, None], k).inertia_ == pytest.approx(twins.best_cost_on_a_line(values, k), rel=1e-6)


@pytest.mark.parametrize("rows", [300, 40_000])
@pytest.mark.parametrize("max_time", [None, 0, 0.05])
def test_attributes_agree_with_each_other_on_all_rows(rows, max_time):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(rows, 3)), rng.uniform(0, 2, rows)
    model = fit(X, 7, weights, max_time=max_time)
    squared = twins.squared_distances(X, model.cluster_centers_)
    np.testing.assert_array_equal(model.labels_, squared.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(model.transform(X), np.sqrt(squared), atol=1e-6)
    np.testing.assert_allclose(model.cluster_weights_, np.bincount(model.labels_, weights))
    assert model.inertia_ == pytest.approx(weights @ squared.min(axis=1))
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)


def test_beats_ten_restarts_where_there_is_no_structure():
    X = np.random.default_rng(0).random((1000, 2))
    ours = np.median([fit(X, 50, random_state=seed).inertia_ for seed in range(10)])
    assert ours <= min(KMeans(50, n_init=10, random_state=seed).fit(X).inertia_ for seed in range(3))


@pytest.mark.parametrize(("shape", "repeats"), [((1000, 100), 20), ((70_000, 6), 2)])
def test_one_seed_gives_the_same_bits_on_any_number_of_threads(shape, repeats):
    X = np.random.default_rng(0).normal(size=shape)
    models = [fit(X, 5, n_jobs=threads) for threads in (1, 4) * repeats]
    assert len({(model.cluster_centers_.tobytes(), model.labels_.tobytes()) for model in models}) == 1


def test_seeding_and_search_obey_extreme_weights():
    X = np.array([[1.0], [1], [5], [5], [100], [100]])
    for seed in range(10):
        model = fit(X, 2, [1e8] * 4 + [1e-8] * 2, random_state=seed)
        np.testing.assert_allclose(np.sort(model.cluster_centers_.ravel()), [1, 5])


def test_rows_of_weight_zero_draw_no_centre():
    X, labels = twins.blobs(40_000, 4, 4)
    model = fit(X, 3, labels > 0)
    assert adjusted_rand_score(labels[labels > 0], model.labels_[labels > 0]) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_summary_keeps_a_small_distant_cluster(seed):
    X, labels = twins.blobs(200_000, 8, 10)
    X[:5] += 2000
    labels[:5] = 10
    assert fit(X, 11, random_state=seed).inertia_ == pytest.approx(twins.partition_cost(X, labels))


@pytest.mark.parametrize("rows", [600, 40_000])
@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e11)])
def test_units_and_origin_do_not_matter(rows, scale, offset):
    X, labels = twins.blobs(rows, 5, 6)
    assert adjusted_rand_score(labels, fit(X * scale + offset, 6).labels_) == 1


@pytest.mark.parametrize("rows", [600, 40_000])
def test_fine_structure_survives_beside_a_far_group(rows):
    X, labels = twins.blobs(rows, 5, 6)
    X[labels < 3] += 1e10
    assert adjusted_rand_score(labels, fit(X, 6).labels_) == 1


@pytest.mark.parametrize("rows", [30, 60_000])
def test_fewer_distinct_rows_than_clusters_cost_nothing_and_warn(rows):
    X = np.tile([[0.1, 0.7], [0.0, 1 / 3], [-5.3, 1e-3]], (rows // 3, 1))
    with pytest.warns(ConvergenceWarning, match="Only 3 of the 5"):
        model = fit(X, 5)
    assert model.inertia_ == 0
    assert model.cluster_centers_.shape == (5, 2)


CONTAINERS = {
    "fortran": np.asfortranarray,
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abc")),
    "polars": lambda X: pl.DataFrame(X, schema=list("abc")),
    "arrow": lambda X: pa.table(list(X.T), list("abc")),
    "pandas, sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(X.dtype)),
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
}


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_container_gives_the_arrays_model(name, dtype):
    X = twins.blobs(200, 3, 4)[0].astype(np.float64 if name == "list" else dtype)
    model = fit(CONTAINERS[name](X), 4)
    assert model.cluster_centers_.dtype == model.transform(CONTAINERS[name](X)).dtype == X.dtype
    np.testing.assert_array_equal(model.cluster_centers_, fit(X, 4).cluster_centers_)
    assert hasattr(model, "feature_names_in_") == (name in ("pandas", "polars", "arrow"))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_wide_sparse_documents_fall_into_their_topics(metric):
    rng = np.random.default_rng(0)
    topics = rng.integers(5, size=2000)
    words = np.hstack([topics[:, None] * 40 + rng.integers(40, size=(2000, 10)), rng.integers(50_000, size=(2000, 10))])
    X = sparse.coo_array((np.ones(words.size), (np.repeat(np.arange(2000), 20), words.ravel())), (2000, 50_000))
    model = fit(X, 5, metric=metric)
    assert adjusted_rand_score(topics, model.labels_) == 1
    distances = model.transform(X).min(axis=1)
    assert model.inertia_ == pytest.approx((distances if metric == "cosine" else distances**2).sum())


@pytest.mark.parametrize("rows", [400, 40_000])
def test_cosine_ignores_length(rows):
    X, labels = twins.blobs(rows, 6, 4)
    X *= np.random.default_rng(0).lognormal(0, 2, (rows, 1))
    X[0] = 0
    model = fit(X, 4, metric="cosine")
    assert adjusted_rand_score(labels[1:], model.labels_[1:]) == 1
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    np.testing.assert_allclose(model.transform(X), cosine_distances(X, model.cluster_centers_), atol=1e-12)
    assert model.inertia_ == pytest.approx(model.transform(X).min(axis=1).sum())


def test_the_published_method_runs_its_fifty_generations_on_four_islands():
    X, labels = twins.blobs(500, 2, 5)
    model = GeneticKMeans.as_published(5, random_state=0).fit(X)
    assert [entry["generation"] for entry in model.history_] == list(range(51))
    assert {len(entry["islands"]) for entry in model.history_} == {4}
    assert adjusted_rand_score(labels, model.labels_) == 1


@pytest.mark.parametrize("crossover", ["regional", "uniform", "one_point"])
@pytest.mark.parametrize("mutation", ["breathing", "redraw"])
@pytest.mark.parametrize("local_search", ["hartigan", "lloyd"])
def test_operators_combine_freely_and_the_best_never_worsens(crossover, mutation, local_search):
    X = np.random.default_rng(0).random((300, 2))
    operators = {"crossover": crossover, "mutation": mutation, "local_search": local_search}
    model = fit(X, 20, **operators, init="random", population_size=6, n_islands=2, max_generations=8)
    best = [entry["best"] for entry in model.history_]
    assert all(later <= earlier for earlier, later in pairwise(best))
    assert model.inertia_ == pytest.approx(best[-1], rel=1e-5)
    assert model.inertia_ < model.history_[0]["mean"]


def test_works_in_a_pipeline_a_grid_search_and_a_pickle():
    X = pd.DataFrame(twins.blobs(120, 3, 4)[0], columns=list("abc"))
    pipeline = make_pipeline(StandardScaler(), GeneticKMeans(random_state=0)).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"genetickmeans__n_clusters": [2, 4]}, cv=2).fit(X)
    columns = pickle.loads(pickle.dumps(search)).transform(X).columns
    assert list(columns) == [f"genetickmeans{i}" for i in range(4)]


def test_verbose_reports_on_standard_error(capsys):
    fit(twins.blobs(100, 2, 3)[0], 3, verbose=True)
    captured = capsys.readouterr()
    assert captured.out == ""
    assert "GeneticKMeans" in captured.err


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        (pd.DataFrame({"a": [1, 2, 3], "b": [1, np.nan, 3]}), None, r"'b' holds a missing value \(NaN.* index 1"),
        (np.array([[1, 2], [3, 4], [np.inf, 5]]), None, "index 0 holds infinity in the row at index 2"),
        (sparse.csr_array([[0, 1], [0, 0], [0, np.nan]]), None, "index 1 holds a missing .* index 2"),
        (np.array([[1e200], [1], [2]]), None, "too large"),
        (np.empty((0, 2)), None, "0 sample"),
        (np.ones((1, 2)), None, "Cannot make 2 clusters from 1 row"),
        (pd.DataFrame({"a": [1, 2], "city": ["x", "y"]}).convert_dtypes(), None, "not numbers: city"),
        (np.eye(3), [1, -1, 1], "weight in the row at index 1"),
        (np.eye(3), [1, 1], "one number for each of 3 rows"),
        (np.eye(3), [0, 0, 0], "weights are zero"),
    ],
)
def test_bad_data_gets_a_clear_error_and_leaves_the_earlier_fit(X, weights, message):
    model = fit(np.eye(4), 2)
    with pytest.raises(ValueError, match=message):
        model.fit(X, sample_weight=weights)
    np.testing.assert_array_equal(model.predict(np.eye(4)), model.labels_)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_clusters": 0},
        {"n_clusters": 2.5},
        {"max_time": -1},
        {"metric": "manhattan"},
        {"mutation_rate": 2},
        {"n_jobs": 0},
        {"random_state": -1},
        {"n_islands": 5, "population_size": 2},
    ],
)
def test_a_bad_parameter_is_refused_by_name(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        GeneticKMeans(**setting).fit(np.eye(9))


def test_reaches_the_best_known_costs(data):
    with (data / "clustering" / "best_known.csv").open() as file:
        small = [line for line in csv.DictReader(file) if line["instance"] not in ("d15112", "Skin_NonSkin")]
    for line in small:
        X = np.loadtxt(data / "clustering" / "mssc" / f"{line['instance']}.txt.gz", skiprows=1)
        assert fit(X, int(line["k"])).inertia_ <= float(line["objective"]) * 1.001, line
