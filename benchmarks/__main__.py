"""Time shardlearn beside its peers, and print Markdown tables."""

import argparse
import multiprocessing
import os
import re
from importlib import import_module
from pathlib import Path

SUITES = (
    "kmeans",
    "kmeans_large",
    "kmeans_search",
    "interfaces",
    "kmeans_cluster",
    "forest",
    "forest_parts",
    "forest_scale",
    "decomposition",
    "decomposition_spark",
    "ants",
    "ants_spark",
    "fris_tax",
    "records",
    "tables",
    "reports",
    "grid",
    "grid_engines",
)
PAGES = [Path(__file__).parent.parent / "docs" / name for name in ("performance.md", "papers.md")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; by default, all")
    parser.add_argument("--data", type=Path, help="the folder of public data sets; without it their cases are skipped")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="also replace the suite's tables in the docs")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
        os.environ[variable] = str(arguments.threads)  # before any library reads it
    for suite in arguments.suites or SUITES:
        # A process for each: one that has started Spark or OpenMP cannot safely fork its contenders.
        process = multiprocessing.get_context("fork").Process(target=_run, args=(suite, arguments))
        process.start()
        process.join()
        if process.exitcode:
            parser.exit(1, f"The suite {suite} failed.\n")


def _run(suite: str, arguments: argparse.Namespace) -> None:
    lines = []
    for line in import_module(f"benchmarks.{suite}").run(arguments.data):
        print(line, flush=True)
        lines.append(line)
    if arguments.write:
        _replace_section(suite, "\n".join(lines).strip())


def _replace_section(suite: str, text: str) -> None:
    opening, closing = f"<!-- {suite} -->", f"<!-- /{suite} -->"
    pattern = re.compile(f"{opening}.*?{closing}", re.DOTALL)
    for page in PAGES:
        page.write_text(pattern.sub(lambda _: f"{opening}\n{text}\n{closing}", page.read_text("utf-8")), "utf-8")


main()
