"""What only a whole process shows: compiling, threads, signals and imports."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import shardlearn


def python(code, **variables):
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result


def test_fits_where_no_cache_can_be_written(tmp_path):
    """Files stand where the folders would go, which stops even root. The generic processor has narrow vectors."""
    package = tmp_path / "shardlearn"
    shutil.copytree(Path(shardlearn.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for marker in list(package.rglob("__init__.py")):
        (marker.parent / "__pycache__").touch()
    home = str(package / "py.typed")
    code = """import shardlearn, numpy as np
X = np.repeat(np.arange(40.0) * 10, 2)[:, None] + np.outer([0, 1] * 40, np.arange(9) == 8)
print(shardlearn.__file__, shardlearn.GeneticKMeans(40).fit(X).inertia_)"""
    variables = {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": "", "NUMBA_CPU_NAME": "generic"}
    result = python(code, PYTHONPATH=str(tmp_path), **variables)
    assert result.stdout.split() == [str(package / "__init__.py"), "20.0"]
    assert result.stderr.count("Warning") <= 1
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_reader_that_stops_early_costs_no_result(tmp_path):
    wines = Path(__file__).parent.parent / "examples" / "wine.csv"
    command = [sys.executable, "-m", "shardlearn", "reduce", wines, "-n", "2", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, (tmp_path / "result.csv").exists()) == (0, True)


def test_two_threads_fit_at_once_under_the_workqueue_layer():
    code = """import numpy as np, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
from shardlearn import GeneticKMeans
def fit(seed):
    return GeneticKMeans(9, random_state=seed).fit(np.random.default_rng(seed).random((50_000, 3))).inertia_
before = threadpoolctl.threadpool_info()
print(list(ThreadPoolExecutor(2).map(fit, range(4))) == list(map(fit, range(4))))
print(before == threadpoolctl.threadpool_info())"""
    assert python(code, NUMBA_THREADING_LAYER="workqueue").stdout.split() == ["True", "True"]


def test_ctrl_c_ends_a_fit_and_its_threads():
    code = """import signal, numpy as np
from shardlearn import GeneticKMeans
from shardlearn.progress import watching
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with watching(lambda progress: print("searching", flush=True)):
        GeneticKMeans(300, max_time=3600).fit(np.random.default_rng(0).random((20_000, 8)))
except KeyboardInterrupt:
    print("interrupted")"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "searching\n"
        process.send_signal(signal.SIGINT)
        try:
            assert process.communicate(timeout=60)[0].endswith("interrupted\n")
        finally:
            process.kill()


def test_help_imports_nothing_heavy():
    code = "import sys, shardlearn.cli; print({'numpy', 'numba', 'sklearn', 'pyarrow'} & set(sys.modules))"
    assert python(code).stdout.strip() == "set()"
