"""`shardlearn cluster`."""

import sys
from typing import Any

from sklearn.base import clone

from shardlearn.cli.console import Console
from shardlearn.cli.workplace import Output, Workplace
from shardlearn.clustering.ant_colony.estimator import AntColonyClustering
from shardlearn.clustering.centres.estimator import CentresEstimator
from shardlearn.clustering.genetic.estimator import GeneticKMeans
from shardlearn.clustering.sweep import Silhouette
from shardlearn.engine.shards import Shards
from shardlearn.errors import InputError, counted, listing


def run(workplace: Workplace, counts: range, method: str, metric: str, max_time: float | None) -> None:
    settings, console = workplace.settings, workplace.console
    if method == "ants" and metric != "euclidean":
        raise InputError("--method ants measures only Euclidean distance. Leave out --metric, or use --method genetic.")
    template = (AntColonyClustering() if method == "ants" else GeneticKMeans(metric=metric)).set_params(
        n_clusters=counts[-1],
        max_time=max_time and max_time / len(counts),
        random_state=settings.seed,
        n_jobs=settings.jobs,
        verbose=sys.stderr.isatty() and len(counts) == 1,
    )
    with workplace.rows_to_fit(template) as (shards, preparation):
        template._require_enough_rows(shards.census.rows)
        model, figures = _best(template, counts, shards, Silhouette(shards, metric, settings.seed), console)
        model.set_params(verbose=False, n_jobs=None).preparation_ = preparation
        sizes = [round(weight) for weight in model.cluster_weights_]
        console.summary |= figures | {"n_clusters": model.n_clusters, "sizes": sizes, "seed": settings.seed}
        console.say(
            f"Found {counted(model.n_clusters, 'cluster')}: cost {figures[_cost_name(model)]:.7g}, "
            f"silhouette {_shown(figures['silhouette'])}.",
            f"Sizes: {listing(list(map(str, sizes)), most=30)}.",
        )
        workplace.write(model.labels_, [Output("cluster")], model)


def apply(workplace: Workplace, model: CentresEstimator, shards: Shards) -> None:
    cost = -model.score(shards)
    workplace.console.summary |= {"n_clusters": model.n_clusters, _cost_name(model): cost}
    workplace.console.say(f"Placed them in {model.n_clusters} clusters: cost {cost:.7g}.")
    workplace.write(model.predict(shards), [Output("cluster")])


def _best(
    template: CentresEstimator, counts: range, shards: Shards, silhouette: Silhouette, console: Console
) -> tuple[CentresEstimator, dict[str, Any]]:
    """The model with the highest silhouette, and its figures. A sweep prints each k as it ends."""
    sweep: list[dict[str, Any]] = []
    is_sweep, name = len(counts) > 1, _cost_name(template)
    if is_sweep:
        console.say(f"{'k':>5}  {'cost':>14}  {'silhouette':>10}")
    for k in counts:
        model = clone(template).set_params(n_clusters=k).fit(shards)
        score = silhouette.of(model._metric.labels(model.cluster_centers_, silhouette.rows))
        sweep.append({"k": k, name: getattr(model, f"{name}_"), "silhouette": score})
        if is_sweep:
            console.say(f"{k:>5}  {sweep[-1][name]:>14.7g}  {_shown(score):>10}")
        if max(sweep, key=lambda row: -2 if row["silhouette"] is None else row["silhouette"]) is sweep[-1]:
            best = model, sweep[-1] | ({"sweep": sweep} if is_sweep else {})
    return best


def _cost_name(model: CentresEstimator) -> str:
    return "objective" if isinstance(model, AntColonyClustering) else "inertia"


def _shown(silhouette: float | None) -> str:
    return "undefined" if silhouette is None else f"{silhouette:.3f}"
