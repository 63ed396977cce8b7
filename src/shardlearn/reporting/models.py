"""The report of any fitted model."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import shardlearn
from shardlearn.decomposition.base import Decomposition
from shardlearn.engine.sampling import sample
from shardlearn.errors import InputError
from shardlearn.estimator import ShardedEstimator
from shardlearn.forest.estimator import CostSensitiveForest
from shardlearn.forest.out_of_bag import outcome_matrix
from shardlearn.records.estimator import RecordClustering
from shardlearn.reporting import charts, clusters, components, forest, topics
from shardlearn.reporting.page import Report, Section
from shardlearn.reporting.samples import DRAWN_ROWS
from shardlearn.tables.paths import PathLike

_LISTED_COLUMNS = 300


def report(model: Any, X: Any, y: Any = None, *, path: PathLike | None = None) -> Report:
    """A page that shows a fitted model. A notebook displays it; `path`, or its `save`, writes it as one HTML file.

    Parameters
    ----------
    model : a fitted shardlearn estimator
    X : anything that the model takes
        A sample of these rows is drawn.
    y : optional
        The target: it colours the scores of components, and a forest is also judged on it.
    path : optional
    """
    if not isinstance(model, ShardedEstimator):
        raise InputError(f"A report needs one of shardlearn's fitted estimators, and this is a {type(model).__name__}.")
    page = with_settings(_describe(model, X, y), model)
    if path is not None:
        page.save(path)
    return page


def with_settings(page: Report, model: Any, first: Sequence[tuple[str, str]] = ()) -> Report:
    names = getattr(model, "fields_", None) or model._feature_names or []
    columns = ", ".join(charts.shortened(name, 80) for name in names[:_LISTED_COLUMNS])
    if len(names) > _LISTED_COLUMNS:
        columns += f", and {len(names) - _LISTED_COLUMNS:,} more, which the model file lists"
    parameters = ", ".join(f"{name}={value!r}" for name, value in model.get_params().items())
    rows = [
        *first,
        ("version", f"shardlearn {shardlearn.__version__}"),
        ("seed", str(model.random_state)),
        ("estimator", f"{type(model).__name__}({charts.shortened(parameters, 5000)})"),
        ("columns", columns or f"{model.n_features_in_:,}, unnamed"),
    ]
    return replace(page, sections=[*page.sections, Section("To repeat this run", rows=rows, is_wide=True)])


def _describe(model: Any, X: Any, y: Any) -> Report:
    if isinstance(model, RecordClustering):
        placed = model._place(X)
        return topics.describe(model, model._records(X).fields, placed["prediction"], placed["fris"])
    has_target = y is not None or bool(getattr(X, "targets", None))
    is_projection = isinstance(model, Decomposition)
    target = has_target and (model._target or ("any" if is_projection else None))
    with model._applying(X, y=y, target=target or None) as shards:
        if isinstance(model, CostSensitiveForest):
            outcomes = shards.aggregate(model._scorer().outcomes, operator.add) if has_target else None
            return forest.describe(model, outcomes and outcome_matrix(outcomes, list(map(str, model.classes_))))
        rows = sample(shards, DRAWN_ROWS, seed=0)
    return components.describe(model, rows) if is_projection else clusters.describe(model, rows)
