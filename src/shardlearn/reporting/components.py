"""The report of a PCA, CCA or OPLS."""

from typing import Any

import numpy as np
import pandas as pd

from shardlearn.engine.block import Block
from shardlearn.errors import counted, listing
from shardlearn.reporting import charts
from shardlearn.reporting.page import Report, Section
from shardlearn.reporting.samples import few_enough

_SHOWN_VARIABLES = 25
_SHOWN_COMPONENTS = 20
_PATH_LINES = 8


def describe(model: Any, rows: Block) -> Report:
    """`rows` are a sample as the model was fitted on them, with their target if there is one."""
    names, ratios = (
        model._feature_names or [f"x{j}" for j in range(model.n_features_in_)],
        model.explained_variance_ratio_,
    )
    effects, kept = model._effects()[:_SHOWN_COMPONENTS], len(model.selected_features_)
    relative = effects / np.maximum(np.abs(effects).max(axis=1, keepdims=True), 1e-300)
    ranking = np.lexsort((-np.abs(relative).sum(axis=0), -np.abs(relative).max(axis=0)))
    shown = sorted(ranking[: min(max(kept, 1), _SHOWN_VARIABLES)], key=lambda j: np.abs(relative[:, j]).argmax())
    note = "The change in a score for one standard deviation of a variable, against the component's largest."
    note += f" Shown: the {len(shown)} strongest of {kept:,}." * (len(shown) < kept)
    weights = charts.heat_map(
        relative[:, shown].T, [names[j] for j in shown], [str(c + 1) for c in range(len(effects))], "component"
    )
    subject = "the target's" if model._target else "the"
    sections = [
        _scores(model, few_enough(rows)),
        Section("Weights", note, weights),
        _strengths(model, subject),
        _kept(model, names, effects),
        *(_path(model, names, ranking[:_PATH_LINES]) if hasattr(model, "alphas_") else ()),
    ]
    answer = (
        f"{counted(len(ratios), 'component')} built from {kept:,} of the {counted(len(names), 'variable')} "
        f"explain{'s' * (len(ratios) == 1)} {ratios.sum():.1%} of {subject} variance."
    )
    if hasattr(model, "canonical_correlations_"):
        answer += f" The first correlates at {model.canonical_correlations_[0]:.3f} with the second view."
    elif effects[0].any():
        answer += f" The first rests most on {charts.shortened(names[np.abs(effects[0]).argmax()], 40)}."
    return Report(counted(len(ratios), "component"), answer, sections)


def _scores(model: Any, rows: Block) -> Section:
    points, axes = model._scorer().transform(rows)[:, :2], ["component 1", "component 2"]
    target: Any = None if rows.y is None else rows.y.reshape(len(rows), -1)[:, 0]
    are_classes = target is not None and (rows.y.ndim == 1 or len(set(target)) <= 12)
    if points.shape[1] == 1:
        is_plotted = target is not None and not are_classes
        other = target if is_plotted else np.random.default_rng(0).random(len(rows))
        points, axes[1] = np.column_stack([points, other]), "target" if is_plotted else "spread at random"
    note = f"{counted(len(rows), 'row')}{'' if target is None else ', coloured by the target'}."
    if not are_classes:
        return Section("Scores", note, charts.shaded_scatter(points, axes, target))
    codes, levels = pd.factorize(target, sort=True)
    return Section(
        "Scores", note, charts.scatter(points, axes, codes, [str(name).removesuffix(".0") for name in levels])
    )


def _strengths(model: Any, subject: str) -> Section:
    if hasattr(model, "canonical_correlations_"):
        chart = charts.columns(model.canonical_correlations_[:200], "component", "correlation", 1, range=[0, 1])
        return Section("Correlation", "Of each component with its direction in the second view.", chart)
    chart = charts.columns(model.explained_variance_ratio_[:200], "component", "variance", 1, tickformat=".1~%")
    return Section("Variance", f"The share of {subject} variance that each component adds.", chart)


def _kept(model: Any, names: list[str], effects: np.ndarray) -> Section:
    rows = []
    for c, own in enumerate(effects):
        used = np.argsort(-np.abs(own), kind="stable")[: np.count_nonzero(own)]
        shown = listing([charts.shortened(names[j], 40) for j in used[:30]], 30) + " ..." * (len(used) > 30)
        rows.append([str(c + 1), f"{len(used):,}", shown])
    note = f"{len(model.selected_features_):,} of {len(names):,} in all, from the strongest."
    return Section("Variables kept", note, header=["component", "kept", "variables"], rows=rows)


def _path(model: Any, names: list[str], shown: np.ndarray) -> list[Section]:
    alphas, axis = model.alphas_, {"title": "penalty (alpha)", "type": "log", "dtick": 1}
    chosen = charts.mark("chosen", model.alpha_, model.cv_scores_[np.abs(alphas - model.alpha_).argmin()])
    scores = charts.figure([charts.line("score", alphas, model.cv_scores_), chosen], axis, "held-out score")
    sizes = np.linalg.norm(model.components_path_[:, :, shown], axis=1) * (model.deviation_ / model.scale_)[shown]
    lines = [charts.line(names[j], alphas, own, mode="lines") for j, own in zip(shown, sizes.T, strict=True)]
    return [
        Section("Choosing the penalty", f"Cross-validation chose {model.alpha_:.4g}.", scores),
        Section(
            "Penalty path",
            "How the strongest variables fade as the penalty grows.",
            charts.figure(lines, axis, "weight"),
        ),
    ]
