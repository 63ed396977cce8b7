"""`shardlearn cluster`."""

import sys
from collections.abc import Iterator
from typing import Any

from shardlearn.cli.console import Console
from shardlearn.cli.workplace import Output, Workplace
from shardlearn.clustering.genetic.estimator import GeneticKMeans
from shardlearn.clustering.sweep import Silhouette
from shardlearn.engine.shards import Shards
from shardlearn.errors import counted, listing

COLUMNS = [Output("cluster", "prediction")]


def run(workplace: Workplace, counts: range, metric: str, max_time: float | None) -> None:
    settings, console = workplace.settings, workplace.console
    models = (
        GeneticKMeans(
            k,
            max_time=max_time and max_time / len(counts),
            metric=metric,
            random_state=settings.seed,
            n_jobs=settings.jobs,
            verbose=sys.stderr.isatty() and len(counts) == 1,
        )
        for k in counts
    )
    with workplace.rows_to_fit(GeneticKMeans()) as (shards, preparation):
        GeneticKMeans(counts[-1])._require_enough_rows(shards)
        model, figures = _best(models, shards, Silhouette(shards, metric, settings.seed), console, len(counts) > 1)
        model.set_params(verbose=False, n_jobs=None).preparation_ = preparation
        sizes = [round(weight) for weight in model.cluster_weights_]
        console.summary |= figures | {"n_clusters": model.n_clusters, "sizes": sizes, "seed": settings.seed}
        console.say(
            f"Found {counted(model.n_clusters, 'cluster')}: cost {model.inertia_:.7g}, "
            f"silhouette {_shown(figures['silhouette'])}.",
            f"Sizes: {listing(list(map(str, sizes)), most=30)}.",
        )
        workplace.write(shards, model._scorer(), COLUMNS, model)


def apply(workplace: Workplace, model: GeneticKMeans, shards: Shards) -> None:
    cost = -model.score(shards)
    workplace.console.summary |= {"n_clusters": model.n_clusters, "inertia": cost}
    workplace.console.say(f"Placed them in {model.n_clusters} clusters: cost {cost:.7g}.")
    workplace.write(shards, model._row_scorer(), COLUMNS)


def _best(
    models: Iterator[GeneticKMeans], shards: Shards, silhouette: Silhouette, console: Console, is_sweep: bool
) -> tuple[GeneticKMeans, dict[str, Any]]:
    """The model with the highest silhouette, and its figures. A sweep prints each k as it ends."""
    sweep: list[dict[str, Any]] = []
    if is_sweep:
        console.say(f"{'k':>5}  {'cost':>14}  {'silhouette':>10}")
    for model in models:
        model.fit(shards)
        score = silhouette.of(model._metric.labels(model.cluster_centers_, silhouette.rows))
        sweep.append({"k": model.n_clusters, "inertia": model.inertia_, "silhouette": score})
        if is_sweep:
            console.say(f"{model.n_clusters:>5}  {model.inertia_:>14.7g}  {_shown(score):>10}")
        if max(sweep, key=lambda row: -2 if row["silhouette"] is None else row["silhouette"]) is sweep[-1]:
            best = model, sweep[-1] | ({"sweep": sweep} if is_sweep else {})
    return best


def _shown(silhouette: float | None) -> str:
    return "undefined" if silhouette is None else f"{silhouette:.3f}"
