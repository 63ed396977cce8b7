import os
from dataclasses import dataclass
from pathlib import Path

import pytest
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
