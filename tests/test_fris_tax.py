import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import twins
from engines import column_of, frame_of, names_of
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from shardlearn import FrisTax, InputError, scan
from shardlearn.clustering.fris_tax import ledger
from shardlearn.clustering.fris_tax.rivals import least_of_rows

X, LABELS = twins.blobs(300, 3, 5)


def fris_values(distances):
    own, rival = np.sort(distances, axis=1).T[:2]
    return (rival - own) / (rival + own)


@pytest.mark.parametrize(("width", "count"), [(2, 3), (40, 2), (131, 15)])
def test_least_of_rows_is_a_stable_sort(width, count):
    values = np.random.default_rng(0).integers(0, 50, (20, width)).astype(np.float32)
    columns, least = least_of_rows(values, count)
    np.testing.assert_array_equal(columns[:, :width], values.argsort(axis=1, kind="stable")[:, :count])
    assert np.isinf(least[:, width:]).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_ledger_agrees_with_trying_every_change(seed):
    rng = np.random.default_rng(seed)
    losses, weights = rng.random((50, 20), np.float32), rng.random(50)
    books = ledger.open_ledger(losses, weights, 4)

    def loss(pillars):
        return weights @ losses[:, pillars].min(axis=1)

    for count in range(4):
        added = ledger.best_addition(books, count)
        assert added == min(range(20), key=lambda c: loss([*books.pillars[:count], c]))
        ledger.place(books, count + 1, count, added)
    for slot, candidate in zip(rng.integers(4, size=6), np.setdiff1d(range(20), books.pillars)[:6], strict=True):
        ledger.place(books, 4, slot, candidate)
        swaps = {(s, c): loss([*np.delete(books.pillars, s), c]) for s, c in product(range(4), range(20))}
        assert swaps[ledger.best_swap(books, 4)] == pytest.approx(min(swaps.values()))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_attributes_follow_from_the_pillars(metric):
    model = FrisTax(5, metric=metric, random_state=0).fit(X)
    distances = cdist(X, X[model.pillar_indices_], metric)
    np.testing.assert_array_equal(model.cluster_centers_, X[model.pillar_indices_])
    np.testing.assert_array_equal(model.labels_, distances.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(model.fris_values_, fris_values(distances), atol=1e-6)
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-5)
    assert model.quality_ == pytest.approx(model.score_samples(X).mean()) == pytest.approx(model.score(X))


@pytest.mark.parametrize("make", [FrisTax, FrisTax.as_published])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_auto_finds_the_blobs_at_any_scale(make, scale):
    model = make(random_state=0).fit(X * scale)
    assert model.n_clusters_ == max(model.quality_by_k_, key=model.quality_by_k_.get) == 5
    assert adjusted_rand_score(LABELS, model.labels_) == 1


@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("s2", 15), ("a1", 20), ("r15", 15), ("unbalance", 8)])
def test_auto_on_public_sets(data, name, k):
    assert FrisTax(random_state=0).fit(np.loadtxt(data / f"clustering/sipu/{name}.data.gz")).n_clusters_ == k


def test_a_matrix_and_sparse_rows_give_what_dense_rows_do():
    expected, matrix = FrisTax(5, random_state=0).fit(X), cdist(X, X)
    model = FrisTax(5, metric="precomputed", random_state=0).fit(matrix)
    np.testing.assert_array_equal(model.pillar_indices_, expected.pillar_indices_)
    np.testing.assert_array_equal(model.predict(matrix[:7]), expected.labels_[:7])
    np.testing.assert_array_equal(FrisTax(5, random_state=0).fit_predict(sparse.csr_array(X)), expected.labels_)


def test_no_typical_member_would_be_a_better_pillar():
    rough = np.random.default_rng(0).random((200, 2))
    model, matrix = FrisTax(4, random_state=0).fit(rough), cdist(rough, rough)
    for cluster, pillar in enumerate(model.pillar_indices_):
        members = np.flatnonzero(model.labels_ == cluster)
        medoid = members[matrix[np.ix_(members, members)].sum(axis=0).argmin()]
        others = np.where(model.pillar_indices_ == pillar, medoid, model.pillar_indices_)
        assert model.quality_ >= fris_values(matrix[:, others]).mean() - 1e-6


def test_many_rows_give_one_answer_on_any_threads_and_from_files(tmp_path):
    many, labels = twins.blobs(70_000, 3, 6)
    pd.DataFrame(many, columns=list("abc")).to_parquet(tmp_path / "t.parquet")
    one, other = (FrisTax(6, random_state=0, n_jobs=n).fit(rows) for n, rows in ((1, many), (3, scan(tmp_path / "*"))))
    np.testing.assert_array_equal(one.pillar_indices_, other.pillar_indices_)
    assert adjusted_rand_score(labels, one.labels_) > 0.99


def test_weights_decide_the_pillars():
    model = FrisTax(2).fit([[1], [1], [5], [5], [100], [100]], sample_weight=[1e8] * 4 + [1e-8] * 2)
    assert sorted(model.cluster_centers_.ravel()) == [1, 5]


@pytest.mark.parametrize("k", ["auto", 24])
@pytest.mark.parametrize("seed", range(2))
def test_merging_finds_moons_and_rings_among_noise(k, seed):
    noise = np.random.default_rng(seed).uniform(-1.5, 2, (15, 2))
    for shapes, labels in (
        make_moons(1500, noise=0.08, random_state=seed),
        make_circles(1500, noise=0.05, factor=0.5, random_state=seed),
    ):
        model = FrisTax(k, merge=True, random_state=0).fit(np.vstack([shapes, noise]))
        assert adjusted_rand_score(labels, model.predict(shapes)) > 0.95


def test_the_published_rule_merges_along_a_line_but_not_across_a_gap():
    lines = np.append(np.arange(41.0), np.arange(41.0) + 100)[:, None]
    model = FrisTax.as_published(4, merge=True, random_state=0).fit(lines)
    assert adjusted_rand_score(lines[:, 0] > 50, model.labels_) == 1


def test_degenerate_data():
    assert FrisTax(1).fit([[0.0], [1.0], [2.0]]).pillar_indices_.tolist() == [1]
    assert FrisTax(merge=True).fit([[4.0]]).labels_.tolist() == [0]
    with pytest.warns(UserWarning, match="Only 1 of the 3"):
        assert FrisTax(3).fit(np.ones((9, 2))).quality_ == 0


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (FrisTax(2, metric="precomputed"), X, r"square.*\(300, 3\)"),
        (FrisTax(2, metric="precomputed"), np.eye(4), "give 1 - X"),
        (FrisTax(9), X[:4], "Ask for 4 or fewer"),
        (FrisTax("many"), X, '"auto" or a whole number'),
    ],
)
def test_bad_input(model, rows, message):
    with pytest.raises(InputError, match=message):
        model.fit(rows)


def test_the_command_and_apply(command):
    pd.DataFrame(X, columns=list("abc")).to_csv("t.csv", index=False)
    summary = json.loads(
        command("cluster", "t.csv", "-k", "auto", "--method", "fris", "--standardize", "--out", "o", "--json").out
    )
    command("apply", "o", "t.csv", "--out", "again")
    result = pd.read_csv("o/result.csv")
    assert adjusted_rand_score(LABELS, result.cluster) == 1
    assert result.fris[summary["pillars"]].tolist() == pytest.approx([1] * 5, abs=1e-5)
    pd.testing.assert_frame_equal(pd.read_csv("again/result.csv"), result)
    assert "--method fris" in command("cluster", "t.csv", "-k", "auto", code=1).err


@pytest.mark.modes("local", "connect")
def test_on_spark(spark):
    from shardlearn.spark import FrisTax

    frame = frame_of(spark, X)
    model = FrisTax(featuresCol=names_of(X)).fit(frame)
    assert adjusted_rand_score(LABELS, column_of(model.transform(frame), "prediction")) == 1
    assert model.quality_ == pytest.approx(fris_values(cdist(X, model.cluster_centers_)).mean())
