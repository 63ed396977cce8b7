"""The experiment of the forest's paper: how the G-mean holds up as the rows are cut into more parts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.forest import cross_validate
from benchmarks.forest_data import kdd_tasks
from benchmarks.measure import heading, row
from shardlearn import CostSensitiveForest

PARTS = 5, 10, 20
# As del Río and others report them: cost-sensitive, and unweighted.
THE_PAPERS = {
    "normal v u2r": ("0.996 / 0.969 / 0.959", "0.333 / 0.000 / 0.000"),
    "normal v r2l": ("0.984 / 0.989 / 0.966", "0.938 / 0.926 / 0.877"),
    "dos v u2r": ("0.961 / 0.982 / 0.885", "0.673 / 0.676 / 0.000"),
}


def run(data: Path | None) -> Iterator[str]:
    if data is None:
        yield "Skipped: give `--data`."
        return
    columns = ["task", "the paper", "ours as published", "our default", "unweighted: the paper", "ours"]
    yield from heading(f"G-mean with {' / '.join(map(str, PARTS))} parts", columns)
    for name, task in kdd_tasks(data).items():
        weighted, unweighted = THE_PAPERS[name]
        published, default = _g_means(CostSensitiveForest.as_published, task, 1), _g_means(CostSensitiveForest, task, 3)
        plain = _g_means(partial(CostSensitiveForest.as_published, balance_trees=False), task, 1)
        yield row([name, weighted, published, default, unweighted, plain])


def _g_means(forest: Any, task: Any, shuffles: int) -> str:
    results = (cross_validate(partial(_make, forest, parts), task, shuffles) for parts in PARTS)
    return " / ".join(f"{np.mean(result.qualities, axis=0)[1]:.3f}" for result in results)


def _make(forest: Any, parts: int, seed: int) -> Any:
    return forest(n_parts=parts, random_state=seed)
