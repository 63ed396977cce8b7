import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from engines import SPARK_MODES, spark_session
from typer.testing import CliRunner

from shardlearn.cli.app import app


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which the project may not ship."""
    folder = os.environ.get("SHARDLEARN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set SHARDLEARN_DATA to the folder of public data sets")
    return Path(folder).resolve()


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `shardlearn` in an empty folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="session", params=SPARK_MODES)
def spark(request):
    with spark_session(request.param) as session, pytest.MonkeyPatch.context() as patch:
        patch.setattr("shardlearn.engine.spark.shards.VALUES_AT_HAND", 0)  # or no test's passes would run on Spark
        session.mode = request.param
        yield session


@pytest.fixture
def on_spark(command, spark, monkeypatch):
    """Runs a command with `--engine spark`, on the session that is already running."""
    from shardlearn.cli import spark_workplace

    monkeypatch.setattr(spark_workplace, "start_session", lambda *_: (spark, True))
    return lambda *arguments, code=0: command(*arguments, "--engine", "spark", "--json", code=code)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker starts each mode of Spark once. A test runs on every mode, unless it is marked with its own."""

    def mode(item):
        return getattr(item, "callspec", None) and item.callspec.params.get("spark")

    def is_wanted(item):
        marker = item.get_closest_marker("modes")
        return marker is None or mode(item) in marker.args

    items[:] = sorted(filter(is_wanted, items), key=lambda item: [*SPARK_MODES, None].index(mode(item)))
    for item in filter(mode, items):
        item.add_marker(pytest.mark.xdist_group("spark"))
