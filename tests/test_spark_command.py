"""`--engine spark`, on the session that is already running."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import twins
from sklearn.metrics import adjusted_rand_score

X, LABELS = twins.blobs(300, 2, 3)
FRAME = pd.DataFrame(X, columns=["größe", "b.c"]).assign(code=[f"{i:04}" for i in range(300)], note="=a;b")
FRAME.loc[5, "b.c"] = np.nan

pytestmark = pytest.mark.modes("local", "connect")


def test_text_files_give_the_local_result(command, on_spark, tmp_path):
    for name, part in (("a 1.csv", FRAME[:40]), ("b.csv.gz", FRAME[40:])):
        part.to_csv(name, index=False, sep=";", decimal=",")
    job = ["cluster", tmp_path / "*.csv*", "-k", 3, "--standardize", "--out"]
    local, found = json.loads(command(*job, "local", "--json").out), json.loads(on_spark(*job, "out").out)
    for key in ("rows", "features", "left_out", "rows_filled"):
        assert found[key] == local[key]
    assert (found["inertia"], found["silhouette"]) == pytest.approx((local["inertia"], local["silhouette"]))
    result, expected = (pd.read_csv(f"{folder}/result.csv", dtype=str) for folder in ("out", "local"))
    pd.testing.assert_frame_equal(result.drop(columns="cluster"), expected.drop(columns="cluster"))
    assert adjusted_rand_score(expected.cluster, result.cluster) == 1
    assert sorted(path.name for path in Path("out").iterdir()) == ["model.shardlearn", "report.html", "result.csv"]


def test_parquet_and_a_model_at_an_address(on_spark, tmp_path):
    FRAME.to_parquet("t.parquet")
    address = (tmp_path / "far").as_uri()
    on_spark("cluster", tmp_path / "t.parquet", "-k", 3, "--out", address)
    on_spark("apply", address, tmp_path / "t.parquet", "--out", "near")
    far, near = pd.read_parquet("far/result.parquet"), pd.read_parquet("near/result.parquet")
    pd.testing.assert_frame_equal(far, near)
    pd.testing.assert_frame_equal(near.drop(columns="cluster"), FRAME)


@pytest.mark.modes("local")
def test_the_command_starts_spark_itself_or_runs_under_spark_submit(spark, command):
    FRAME.to_csv("t.csv", index=False)
    Path("job.py").write_text("from shardlearn.cli import main\nmain()")
    submit = [Path(sys.executable).with_name("spark-submit"), "--master", "local[1]", "job.py"]
    for start in ([sys.executable, "job.py"], submit):
        job = [*start, "reduce", "t.csv", "-n", "1", "--engine", "spark", "--json"]
        done = subprocess.run(job, capture_output=True, text=True, timeout=300)
        assert '"rows": 300' in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("last", "message"),
    [("3,8z", "Column 'b': '8z' is not a number"), ("3,4,5", "t.csv: this row has 3 cells"), (None, "no file")],
)
def test_a_fault_far_down_is_one_line(on_spark, tmp_path, last, message):
    if last:
        Path("t.csv").write_text("a,b\n" + "1.5,2.5\n" * 3000 + last)
    error = on_spark("cluster", tmp_path / "t.csv", "-k", 2, "--out", "out", code=1).err
    assert message in error
    assert error.count("\n") == 1
