"""`shardlearn reduce`."""

import sys
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

import shardlearn
from shardlearn.cli.desk import Desk
from shardlearn.cli.workplace import Output, Workplace
from shardlearn.engine.block import without_target
from shardlearn.engine.preparation import Preparation
from shardlearn.engine.shards import Shards
from shardlearn.errors import InputError, counted
from shardlearn.reporting import components
from shardlearn.reporting.samples import few_enough

_ESTIMATORS = {"pca": "RegularizedPCA", "cca": "RegularizedCCA", "opls": "OrthonormalizedPLS"}
_LEADING = 5


def run(desk: Desk, method: str, targets: list[str], are_classes: bool, **parameters: Any) -> None:
    settings = desk.settings
    model = getattr(shardlearn, _ESTIMATORS[method])(
        **parameters, standardize=settings.standardize, random_state=settings.seed, n_jobs=settings.jobs
    )
    if model._target and not targets:
        raise InputError(f"--method {method} needs --target COLUMN, once for each column of the target.")
    if are_classes and model._target:
        model.set_params(target_type="classes")
    model._check_parameters()
    workplace = desk.open_tables()
    with ExitStack() as stack:
        shards, preparation = _rows(workplace, model, targets, stack)
        model.set_params(verbose=sys.stderr.isatty()).fit(shards)
        model.set_params(verbose=False, n_jobs=None).preparation_ = preparation
        _describe(workplace, model)
        workplace.write(shards.transform(model._scorer()), _columns(model), model)
    desk.publish(model, lambda: components.describe(model, preparation(few_enough(workplace.sample))))


def apply(desk: Desk, model: Any) -> None:
    workplace = desk.open_tables()
    with workplace.rows_for(model) as shards:
        desk.console.summary["n_components"] = model.n_components_
        desk.console.say(f"Projected them on {counted(model.n_components_, 'component')}.")
        workplace.write(shards.transform(model._row_scorer()), _columns(model))


def _rows(workplace: Workplace, model: Any, targets: list[str], stack: ExitStack) -> tuple[Shards, Preparation]:
    if targets and not model._target:
        with suppress(InputError):  # PCA needs a target only to colour its report, and one with gaps will not do
            shards, preparation = stack.enter_context(workplace.rows_to_fit(model, targets, False, reads_target=True))
            return shards.map(without_target, shards.census), preparation
    return stack.enter_context(workplace.rows_to_fit(model, targets, may_standardize=False))


def _columns(model: Any) -> list[Output]:
    return [Output(f"component_{c + 1}", "output", c) for c in range(model.n_components_)]


def _describe(workplace: Workplace, model: Any) -> None:
    console, names, ratios = workplace.console, model.feature_names_in_, model.explained_variance_ratio_
    correlations = getattr(model, "canonical_correlations_", None)
    leading = [
        {str(names[j]): float(row[j]) for j in np.argsort(-np.abs(row), kind="stable")[:_LEADING] if row[j]}
        for row in model._effects()
    ]
    for c, (ratio, own) in enumerate(zip(ratios, leading, strict=True)):
        correlation = "" if correlations is None else f"correlation {correlations[c]:.3f}, "
        size = counted(int(np.count_nonzero(model.components_[c])), "variable")
        shown = ", ".join(f"{name} {effect:+.3g}" for name, effect in own.items()) or "none"
        console.say(f"Component {c + 1}: {correlation}{ratio:.1%} of the variance, {size}. Leading: {shown}.")
    subject = "the target's" if model._target else "the"
    console.say(
        f"Together {ratios.sum():.1%} of {subject} variance, from {counted(len(model.selected_features_), 'variable')}."
    )
    if hasattr(model, "alphas_"):
        console.say(f"Cross-validation chose alpha {model.alpha_:.4g}.")
    console.summary |= {
        "n_components": model.n_components_,
        "targets": workplace.targets,
        "explained_variance_ratio": ratios.tolist(),
        "mse": model.mse_,
        "alpha": np.asarray(model.alpha_).tolist(),
        "selected_features": model.selected_features_.tolist(),
        "leading": leading,
        "converged": model.converged_,
        **({} if correlations is None else {"canonical_correlations": correlations.tolist()}),
    }
