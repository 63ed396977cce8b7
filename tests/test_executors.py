import json
import os
import subprocess
import sys
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from engines import LOOPBACK, MPIEXEC, process_pool

from shardlearn import GeneticKMeans, InputError, use_executor

X = np.random.default_rng(0).random((3000, 4))


def mpiexec(*arguments):
    command = [MPIEXEC, "-n", "3", sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | LOOPBACK, capture_output=True, text=True, timeout=300)


class Counting(Executor):
    def __init__(self, pool):
        self.pool, self.sizes = pool, []

    def submit(self, fn, *arguments):
        self.sizes.append(sum(len(argument) for argument in arguments if isinstance(argument, bytes)))
        return self.pool.submit(fn, *arguments)


def test_processes_give_the_same_bits_and_get_the_points_about_once_each():
    with process_pool() as pool, use_executor(counting := Counting(pool), workers=2):
        model = GeneticKMeans(30, random_state=0).fit(X)
    np.testing.assert_array_equal(model.cluster_centers_, GeneticKMeans(30, random_state=0).fit(X).cluster_centers_)
    assert len(counting.sizes) > 30
    assert 2 <= sum(size > X.nbytes / 2 for size in counting.sizes) <= 4


def test_something_that_is_no_executor_is_refused():
    with pytest.raises(InputError, match="rank 0"), use_executor(None):
        pass


def test_the_command_gives_the_same_result_over_mpi_and_only_rank_zero_speaks(command):
    pd.DataFrame(X, columns=list("abcd")).to_csv("t.csv", index=False)
    job = ["cluster", "t.csv", "-k", 20, "--json", "--out"]
    local = json.loads(command(*job, "local").out)
    done = mpiexec("-m", "shardlearn", *job, "mpi", "--engine", "mpi")
    assert json.loads(done.stdout)["inertia"] == local["inertia"], done.stderr
    assert Path("mpi/result.csv").read_bytes() == Path("local/result.csv").read_bytes()

    done = mpiexec("-m", "shardlearn", "cluster", "t.csv", "-k", 9000, "--engine", "mpi")
    assert done.returncode != 0
    assert done.stderr.count("Error: Cannot make 9000 clusters") == 1


@pytest.mark.parametrize("failure", ["raise RuntimeError('worn out')", "os.kill(os.getpid(), 9)"])
def test_a_failing_mpi_worker_ends_the_job(command, failure):
    pd.DataFrame(X, columns=list("abcd")).to_csv("t.csv", index=False)
    code = f"""import os
from shardlearn.cli import main
from shardlearn.clustering.genetic import breeding
def found(*_):
    {failure}
breeding.found = found
main()"""
    assert mpiexec("-c", code, "cluster", "t.csv", "-k", 5, "--engine", "mpi", "--out", "out").returncode != 0
    assert not Path("out").exists()


@pytest.mark.parametrize(("engine", "module"), [("mpi", "mpi4py"), ("spark", "pyspark")])
def test_a_missing_extra_is_named(command, monkeypatch, engine, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{engine}]"' in command("cluster", "t.csv", "-k", 2, "--engine", engine, code=1).err


def test_missing_java_is_named(command, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", "nowhere")
    assert "needs Java 17" in command("cluster", "t.csv", "-k", 2, "--engine", "spark", code=1).err
