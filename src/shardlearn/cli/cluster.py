"""`shardlearn cluster`."""

import sys
from typing import Any

from sklearn.base import clone

import shardlearn
from shardlearn.cli.console import Console
from shardlearn.cli.desk import Desk
from shardlearn.cli.workplace import Output
from shardlearn.clustering.sweep import Silhouette
from shardlearn.engine.shards import Shards
from shardlearn.errors import InputError, counted, listing
from shardlearn.jit.clock import is_stopped
from shardlearn.reporting import clusters

_ESTIMATORS = {"genetic": "GeneticKMeans", "ants": "AntColonyClustering", "fris": "FrisTax"}
# What each is judged by: the attribute, and its name for a person.
_FIGURES = {
    "GeneticKMeans": ("inertia", "cost"),
    "AntColonyClustering": ("objective", "cost"),
    "FrisTax": ("quality", "mean FRiS value"),
}


def run(desk: Desk, counts: range | None, method: str, **options: Any) -> None:
    """Without `counts`, FRiS-Tax finds how many."""
    settings, console, template = desk.settings, desk.console, _template(desk, counts, method, **options)
    workplace = desk.open_tables()
    with workplace.rows_to_fit(template) as (shards, preparation):
        template._require_room(shards.census.rows, shards.census.features)
        silhouette = Silhouette(shards, template.metric, settings.seed)
        model, figures = _best(template, counts, shards, silhouette, console)
        model.set_params(verbose=False, n_jobs=None).preparation_ = preparation
        sizes, (key, name) = [round(weight) for weight in model.cluster_weights_], _FIGURES[type(model).__name__]
        console.summary |= figures | {"n_clusters": len(sizes), "sizes": sizes, "seed": settings.seed}
        console.say(
            f"Found {counted(len(sizes), 'cluster')}: {name} {figures[key]:.7g}, "
            f"silhouette {_shown(figures['silhouette'])}.",
            f"Sizes: {listing(list(map(str, sizes)), most=30)}.",
        )
        if method == "fris":
            console.summary["pillars"] = model.pillar_indices_.tolist() if shards.keys_are_rows else None
        workplace.write(
            shards.transform(model._scorer()) if method == "fris" else model.labels_, _columns(model), model
        )
    swept = {row["k"]: row["silhouette"] for row in figures.get("sweep", ())}
    desk.publish(model, lambda: clusters.describe(model, silhouette.rows, swept))


def apply(desk: Desk, model: Any) -> None:
    workplace, (key, name), count = desk.open_tables(), _FIGURES[type(model).__name__], len(model.cluster_weights_)
    with workplace.rows_for(model) as shards:
        figure = model.score(shards) if key == "quality" else -model.score(shards)
        desk.console.summary |= {"n_clusters": count, key: figure}
        desk.console.say(f"Placed them in {count} clusters: {name} {figure:.7g}.")
        workplace.write(
            shards.transform(model._row_scorer()) if key == "quality" else model.predict(shards), _columns(model)
        )


def _template(desk: Desk, counts: range | None, method: str, metric: str, max_time: float | None, merge: bool) -> Any:
    if method == "ants" and metric != "euclidean":
        raise InputError("--method ants measures only Euclidean distance. Leave out --metric, or use --method genetic.")
    if method != "fris" and (merge or counts is None):
        raise InputError("--merge and -k auto go with --method fris. For this method, give a range such as -k 2..20.")
    if method == "fris" and (max_time is not None or (merge and len(counts or ()) > 1)):
        raise InputError("--method fris takes no --max-time, and with --merge no range. Leave that out.")
    own: dict[str, dict[str, Any]] = {
        "genetic": {"metric": metric, "max_time": max_time and max_time / len(counts or ())},
        "ants": {"max_time": max_time and max_time / len(counts or ())},
        "fris": {"metric": metric, "merge": merge},
    }
    return getattr(shardlearn, _ESTIMATORS[method])(
        counts[-1] if counts else "auto",
        **own[method],
        random_state=desk.settings.seed,
        n_jobs=desk.settings.jobs,
        verbose=sys.stderr.isatty() and len(counts or ()) < 2,
    )


def _columns(model: Any) -> list[Output]:
    return (
        [Output("cluster", "prediction"), Output("fris", "fris")] if hasattr(model, "quality_") else [Output("cluster")]
    )


def _best(
    template: Any, counts: range | None, shards: Shards, silhouette: Silhouette, console: Console
) -> tuple[Any, dict[str, Any]]:
    """The model with the highest silhouette, and its figures. A sweep prints each k as it ends."""
    sweep: list[dict[str, Any]] = []
    is_sweep, (key, name) = len(counts or ()) > 1, _FIGURES[type(template).__name__]
    if is_sweep:
        console.say(f"{'k':>5}  {name:>15}  {'silhouette':>10}")
    for k in counts or ["auto"]:
        model = clone(template).set_params(n_clusters=k).fit(shards)
        score = silhouette.of(model._scorer()(silhouette.rows)["prediction"])
        sweep.append({"k": getattr(model, "n_clusters_", k), key: getattr(model, f"{key}_"), "silhouette": score})
        if is_sweep:
            console.say(f"{k:>5}  {sweep[-1][key]:>15.7g}  {_shown(score):>10}")
        if max(sweep, key=lambda row: -2 if row["silhouette"] is None else row["silhouette"]) is sweep[-1]:
            best = model, sweep[-1] | ({"sweep": sweep} if is_sweep else {})
        if is_stopped():
            break
    return best


def _shown(silhouette: float | None) -> str:
    return "undefined" if silhouette is None else f"{silhouette:.3f}"
