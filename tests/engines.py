"""Starting each engine on this machine, and putting an array on it."""

import multiprocessing
import os
import shutil
import socket
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

TESTS = str(Path(__file__).parent)
SPARK_MODES = ["local", "connect", "cluster"]
MPIEXEC = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
LOOPBACK = {"UCX_TLS": "self,sm", "FI_PROVIDER": "shm", "HYDRA_LAUNCHER": "fork"}
# Jobs this short never repay the optimising compiler, which takes a core from them.
LIGHT_JVM = {"JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def spark_session(mode):
    """Each mode allows a task a second attempt."""
    import pyspark
    from pyspark.sql import SparkSession

    variables = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "PYTHONPATH": TESTS}
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.log.level": "OFF",
    }
    builder = SparkSession.Builder()
    if mode == "connect":
        port = free_port()
        settings |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
        server = builder.master("local[2,2]").config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
    else:
        server = builder.master("local[2,2]" if mode == "local" else "local-cluster[2,1,1024]")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (variables | LIGHT_JVM | {"SPARK_HOME": pyspark.__path__[0]}).items():
            patch.setenv(name, value)
        classic = server.config(map=settings).getOrCreate()
        try:
            if mode == "connect":
                from pyspark.sql.connect.session import SparkSession as RemoteSession

                patch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
                session = RemoteSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
                yield session
                session.stop()
            else:
                yield classic
        finally:
            patch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)
            classic.stop()


def frame_of(spark, X, partitions=3, **others):
    """Columns x0, x1 and so on, and `row`, the row's number."""
    columns = {f"x{j}": column for j, column in enumerate(X.T)} | {"row": np.arange(len(X))} | others
    frame = spark.createDataFrame(pa.table(columns))
    return frame.repartitionByRange(partitions, "row").sortWithinPartitions("row") if partitions else frame


def names_of(X):
    return [f"x{j}" for j in range(X.shape[1])]


def column_of(frame, name):
    return np.array([row[0] for row in frame.orderBy("row").select(name).collect()])


def process_pool():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
