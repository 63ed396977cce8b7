import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import twins
from sklearn.metrics import adjusted_rand_score, silhouette_score

import shardlearn

X, LABELS = twins.blobs(120, 3, 4)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(name=[f"row {i}" for i in range(120)], truth=LABELS)


@pytest.fixture(autouse=True)
def table(command):
    FRAME.to_csv("t.csv", index=False)


def summary(command, *arguments):
    return json.loads(command(*arguments, "--json").out)


def test_writes_the_rows_with_their_clusters_and_says_what_it_used(command):
    said = command("cluster", "t.csv", "-k", 4, "--ignore", "last", "--out", "out").out
    assert "Using 3 columns: a, b, c." in said
    assert "Left out (text): name." in said
    assert "Left out (ignored as asked): truth." in said
    result = pd.read_csv("out/result.csv")
    pd.testing.assert_frame_equal(result.drop(columns="cluster"), pd.read_csv("t.csv"))
    assert adjusted_rand_score(LABELS, result.cluster) == 1
    np.testing.assert_array_equal(shardlearn.load("out/model.shardlearn").predict(FRAME), result.cluster)


@pytest.mark.parametrize(
    ("options", "features"),
    [
        (["--columns", "c,A"], ["c", "a"]),
        (["--columns", "1-3", "--ignore", "2"], ["a", "c"]),
        (["--ignore", "first", "--ignore", "truth"], ["b", "c"]),
    ],
)
def test_columns_by_name_and_position(command, options, features):
    assert summary(command, "cluster", "t.csv", "-k", 2, *options)["features"] == features


def test_a_sweep_keeps_the_best_silhouette(command):
    found = summary(command, "cluster", "t.csv", "-k", "1..7", "--ignore", "last", "--out", "out")
    assert [entry["k"] for entry in found["sweep"]] == list(range(1, 8))
    assert found["n_clusters"] == shardlearn.load("out/model.shardlearn").n_clusters == 4
    assert found["silhouette"] == pytest.approx(silhouette_score(X, LABELS))
    assert found["inertia"] == pytest.approx(twins.partition_cost(X, LABELS))


def test_empty_cells_get_the_median_and_apply_repeats_the_fits_handling(command):
    gappy = FRAME.assign(a=FRAME.a.mask(FRAME.index < 3), b=FRAME.b.mask(FRAME.index == 2) * 1000)
    gappy.to_csv("t.csv", index=False)
    outcome = command("cluster", "t.csv", "-k", 4, "--columns", "a,b,c", "--standardize", "--out", "out", "--json")
    assert "Filled 4 empty cells in 3 rows" in outcome.err
    filled = gappy[list("abc")].fillna(gappy[list("abc")].median())
    standard, labels = ((filled - filled.mean()) / filled.std(ddof=0)).to_numpy(), pd.read_csv("out/result.csv").cluster
    assert json.loads(outcome.out)["inertia"] == pytest.approx(twins.partition_cost(standard, labels.to_numpy()))

    gappy[:10][["name", "c", "b", "a"]].rename(columns=str.upper).to_parquet("new.parquet")
    assert summary(command, "apply", "out", "new.parquet", "--out", "new")["rows_filled"] == 3
    assert pd.read_parquet("new/result.parquet").cluster.tolist() == labels[:10].tolist()


def test_several_parquet_files_keep_their_types_and_order(command):
    frame = FRAME.assign(day=pd.Timestamp("2020-01-01").as_unit("ms"), name=FRAME.name.astype("category"))
    frame[:50].to_parquet("p0.parquet", index=False)
    frame[50:].to_parquet("p1.parquet", index=False, compression="zstd")
    command("cluster", "p*.parquet", "-k", 4, "--ignore", "truth", "--out", "out")
    result = pd.read_parquet("out/result.parquet")
    pd.testing.assert_frame_equal(result.drop(columns="cluster"), frame, check_categorical=False)
    assert adjusted_rand_score(LABELS, result.cluster) == 1


def test_applies_a_model_fitted_on_an_array(command):
    model = shardlearn.GeneticKMeans(4).fit(X)
    shardlearn.save(model, "model")
    assert "has 4 features" in command("apply", "model", "t.csv", code=1).err
    FRAME.drop(columns="truth").to_csv("t.csv", index=False)
    command("apply", "model", "t.csv", "--out", "out")
    np.testing.assert_array_equal(pd.read_csv("out/result.csv").cluster, model.labels_)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cluster", "t.csv", "-k", "2..121"], "Cannot make 121 clusters from 120 rows"),
        (["cluster", "t.csv", "-k", 2, "--ignore", "zz"], "There is no column 'zz'"),
        (["cluster", "t.csv", "-k", 2, "--columns", "name"], "line 2, column 'name'"),
        (["cluster", "nowhere.csv", "-k", 2], "No file matches nowhere.csv"),
        (["cluster", "t.csv", "out/result.csv", "-k", 2], "different columns"),
        (["cluster", "out/result.csv", "-k", 2], "is an input"),
        (["apply", "t.csv", "t.csv"], "not a shardlearn model"),
    ],
)
def test_an_error_is_one_line_and_leaves_the_earlier_result(command, arguments, message):
    command("cluster", "t.csv", "-k", 3, "--out", "out")
    earlier = {path: path.read_bytes() for path in Path("out").iterdir()}
    error = command(*arguments, "--out", "out", code=1).err
    assert message in error
    assert error.count("\n") == 1
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == earlier


def test_too_few_distinct_rows_warn(command):
    Path("t.csv").write_text("x\n" + "1.5\n2.5\n" * 5)
    assert "Warning: Only 2 of the 3 clusters" in command("cluster", "t.csv", "-k", 3).out


def test_libras(command, data):
    found = summary(command, "cluster", data / "clustering/movement_libras.data.gz", "-k", 15, "--ignore", "last")
    assert (found["rows"], len(found["features"])) == (360, 90)
    assert found["inertia"] < 307.5
