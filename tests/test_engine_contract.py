import os
import subprocess
import sys

import pytest
from contract import PROMISES, WEIGHTS, Home, X, parquet_home
from engines import LOOPBACK, MPIEXEC, TESTS, column_of, frame_of, names_of, process_pool

from shardlearn import use_executor
from shardlearn.engine.block import Inspection
from shardlearn.engine.local import array_shards
from shardlearn.engine.spark import shards as spark_shards
from shardlearn.engine.spark.rows import Reading
from shardlearn.engine.threads import open_threads
from shardlearn.tables.selection import Selection

each_promise = pytest.mark.parametrize("promise", PROMISES)


@pytest.fixture(scope="module")
def pool():
    with process_pool() as pool:
        yield pool


@each_promise
def test_memory(promise):
    with open_threads(2) as threads:
        promise(Home(array_shards(X, WEIGHTS, Inspection(), threads)))


@each_promise
def test_files(promise, tmp_path):
    with parquet_home(tmp_path) as home:
        promise(home)


@each_promise
def test_processes(promise, tmp_path, pool):
    with use_executor(pool), parquet_home(tmp_path) as home:
        promise(home)


@each_promise
def test_spark(promise, spark, monkeypatch):
    monkeypatch.setattr(spark_shards, "FAN_IN", 2)  # so that three partitions are merged in a tree
    frame = frame_of(spark, X, w=WEIGHTS)
    source = spark_shards.Frame(frame, Reading(Selection(names_of(X), weight="w")))
    promise(Home(source, lambda column: column_of(frame.withColumn("out", column), "out")))


def test_mpi(tmp_path):
    command = [MPIEXEC, "-n", "3", sys.executable, "-m", "contract", tmp_path]
    variables = os.environ | LOOPBACK | {"PYTHONPATH": TESTS}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == [promise.__name__ for promise in PROMISES], done.stderr
