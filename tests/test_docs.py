"""Every example in the manual runs."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": example
    for page in PAGES
    for number, example in enumerate(re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.fixture(autouse=True)
def examples_folder(command):
    shutil.copytree(ROOT / "examples", "examples")


ON_SPARK = [name for name, (_, code) in EXAMPLES.items() if "shardlearn.spark" in code]


@pytest.mark.modes("local")
@pytest.mark.parametrize("name", ON_SPARK)
def test_example_on_spark(name, spark):
    exec(EXAMPLES[name][1], {"__name__": "example"})


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in ON_SPARK])
def test_example(name, command):
    language, code = EXAMPLES[name]
    if language == "python":
        exec(code, {"__name__": "example"})
    else:
        for line in code.splitlines():
            command(*shlex.split(line)[1:])


@pytest.mark.parametrize("script", sorted({path.name for path in ROOT.glob("examples/*.py")} - {"on_spark.py"}))
def test_example_script(script):
    done = subprocess.run([sys.executable, f"examples/{script}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.modes("local")
def test_the_spark_script(spark, capsys):
    runpy.run_path("examples/on_spark.py")
    assert "cultivar_prediction" in capsys.readouterr().out


def test_the_readmes_first_job(command):
    job = re.search(r"bin/shardlearn (.*)", (ROOT / "README.md").read_text("utf-8"))[1]
    assert "Found 3 clusters" in command(*shlex.split(job)).out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
