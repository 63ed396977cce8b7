"""Jobs that are too large, and writes that fail."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shardlearn import CostSensitiveForest, FrisTax, GeneticKMeans, InputError

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
ROWS = np.arange(100_002.0)[:, None]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GeneticKMeans(100_001), "at most 100,000"),
        (FrisTax(2001), "at most 2,000"),
        (CostSensitiveForest(100_001), "at most 100,000"),
        (CostSensitiveForest(), "over 2,000 classes"),
    ],
)
def test_past_a_stated_limit(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(ROWS, ROWS[:, 0].astype(int))


@on_linux
def test_under_a_memory_cap():
    code = """import resource, numpy as np, psutil, scipy.sparse
from shardlearn import *
rng = np.random.default_rng(0)
wide = scipy.sparse.random_array((3000, 4_000_000), density=1e-6, random_state=rng).tocsr()
tall = rng.random((9_000_000, 2))
centres = GeneticKMeans(100, n_jobs=2).fit(tall[:200])
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 2**31] * 2)
for job in (
    lambda: GeneticKMeans(500, n_jobs=2).fit(wide),
    lambda: RegularizedPCA(500, n_jobs=2).fit(wide),
    lambda: OrthonormalizedPLS(n_jobs=2).fit(tall[:9], rng.random((9, 50_000))),
    lambda: centres.transform(tall),
):
    try:
        job()
    except InputError as error:
        print(error)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.count("GB of memory, and") == 4, done.stdout + done.stderr


@on_linux
@pytest.mark.parametrize(
    "mishap",
    [
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))",
        "shardlearn.cli.results.write_model = lambda *_: os.kill(os.getpid(), 9)",
    ],
    ids=["full disk", "kill"],
)
def test_a_failed_write_leaves_the_earlier_result(command, mishap):
    pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["a", "b"]).to_csv("t.csv", index=False)
    command("cluster", "t.csv", "-k", 2, "--out", "out")
    earlier = {path: path.read_bytes() for path in Path("out").iterdir()}
    code = f"import os, resource, shardlearn.cli.results\n{mishap}\nshardlearn.cli.main()"
    job = [sys.executable, "-c", code, "cluster", "t.csv", "-k", "3", "--out", "out"]
    done = subprocess.run(job, capture_output=True, text=True)
    assert done.returncode in (1, -9)
    assert "Traceback" not in done.stderr
    assert {path: path.read_bytes() for path in Path("out").glob("[!.]*")} == earlier
