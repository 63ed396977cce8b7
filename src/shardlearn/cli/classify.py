"""`shardlearn classify`."""

import operator
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from shardlearn.cli.console import Console
from shardlearn.cli.desk import Desk
from shardlearn.cli.workplace import Output
from shardlearn.engine.block import Block
from shardlearn.engine.sampling import row_uniforms
from shardlearn.engine.shards import Shards
from shardlearn.errors import InputError, counted, listing
from shardlearn.forest.estimator import CostSensitiveForest
from shardlearn.forest.out_of_bag import g_mean, outcome_matrix
from shardlearn.forest.scoring import Scorer
from shardlearn.jit.clock import is_stopped
from shardlearn.reporting import forest

Outcomes = Counter[tuple[str, str]]
"""Rows by their true and their predicted label."""


def run(desk: Desk, target: str, folds: int | None, test: list[str], costs: list[str], **settings: Any) -> None:
    workplace, console, seed = desk.open_tables(), desk.console, desk.settings.seed
    model = CostSensitiveForest(**settings, random_state=seed, n_jobs=workplace.settings.jobs)
    tester = workplace.beside(test) if test else None
    with workplace.rows_with_target(model, [target]) as shards:
        model.set_params(verbose=sys.stderr.isatty()).fit(shards).set_params(verbose=False)
        labels = list(map(str, model.classes_))
        if costs:
            model.set_params(cost_matrix=_cost_matrix(costs, model))
        scorer = replace(model._scorer(), is_out_of_bag=True)
        console.say(f"Grew {counted(len(model.forest_.trees.sizes), 'tree')} on {counted(model.n_parts_, 'part')}.")
        order = np.argsort(-model.feature_importances_, kind="stable")
        importances = {str(model.feature_names_in_[j]): float(model.feature_importances_[j]) for j in order}
        console.say(f"Most important: {', '.join(f'{n} {share:.0%}' for n, share in list(importances.items())[:6])}.")
        console.summary |= {"target": workplace.targets[0], "classes": labels, "importances": importances, "seed": seed}
        figures = _report("Out of bag", _outcomes(shards, scorer), console)
        model.oob_confusion_matrix_, model.oob_g_mean_ = np.array(figures["confusion"], float), figures["g_mean"]
        console.summary |= figures | {"average_precision": model.oob_average_precision_}
        console.say(f"Average precision {model.oob_average_precision_:.3f}.")
        if folds and not is_stopped():
            outcomes = _cross_validate(model, shards, folds, costs)
            console.summary["cv"] = _report(f"Cross-validated on {folds} folds", outcomes, console)
        tested = None
        if tester:
            with tester.rows_for(model, workplace.targets) as rows:
                outcomes = _outcomes(rows, model._scorer())
            console.summary["test"] = _report("On the test rows", outcomes, console)
            tested = outcome_matrix(outcomes, labels)
        workplace.write(shards.transform(scorer), _columns(model), model.set_params(n_jobs=None))
    desk.publish(model, lambda: forest.describe(model, tested))


def apply(desk: Desk, model: CostSensitiveForest, costs: list[str]) -> None:
    if costs:
        model.set_params(cost_matrix=_cost_matrix(costs, model))
    workplace = desk.open_tables()
    with workplace.rows_for(model) as shards:
        predicted = shards.aggregate(partial(_count_predictions, model._scorer()), operator.add)
        counts = dict(zip(map(str, model.classes_), predicted.tolist(), strict=True))
        desk.console.summary["predicted"] = counts
        desk.console.say(f"Predicted: {listing([f'{label} ({count:,})' for label, count in counts.items()])}.")
        workplace.write(shards.transform(model._scorer()), _columns(model))


def _columns(model: CostSensitiveForest) -> list[Output]:
    probabilities = [Output(f"probability_{label}", "probability", c) for c, label in enumerate(model.classes_)]
    return [Output("prediction", "prediction"), *probabilities]


def _cost_matrix(entries: list[str], model: CostSensitiveForest, is_fold: bool = False) -> np.ndarray:
    """Every mistake that no entry names costs 1. A fold may lack a class that an entry names."""
    labels = list(map(str, model.classes_))
    costs = 1 - np.eye(len(labels))
    for entry in (part for whole in entries for part in (whole.split(",") if whole.count("=") > 1 else [whole])):
        subject, _, number = (part.strip() for part in entry.rpartition("="))
        true, _, predicted = (subject, "", "") if subject in labels else subject.partition(":")
        try:
            cost = float(number)
        except ValueError:
            cost = -1
        if not 0 <= cost < np.inf:
            raise InputError(
                f"--cost {entry}: give CLASS=COST or TRUE:PREDICTED=COST, with a cost that is not negative."
            )
        if {true, predicted} - {"", *labels}:
            if is_fold:
                continue
            raise InputError(f"--cost {entry} names no class. The classes are: {listing(labels, most=40)}.")
        is_true = np.equal(labels, true) if true else np.arange(len(labels)) != model.class_counts_.argmax()
        costs[is_true[:, None] & (np.equal(labels, predicted) if predicted else ~np.eye(len(labels), dtype=bool))] = (
            cost
        )
    return costs


def _cross_validate(model: CostSensitiveForest, shards: Shards, folds: int, costs: list[str]) -> Outcomes:
    outcomes: Outcomes = Counter()
    for fold in range(folds):
        kept, held_out = (shards.map(partial(_fold, model.random_state, folds, fold, side)) for side in (False, True))
        try:
            fitted = clone(model).set_params(cost_matrix=None).fit(kept)
        except InputError as error:
            raise InputError(f"Without fold {fold + 1}: {error} There are too few rare rows for --cv.") from None
        if costs:
            fitted.set_params(cost_matrix=_cost_matrix(costs, fitted, is_fold=True))
        outcomes += _outcomes(held_out, fitted._scorer())
    return outcomes


def _fold(seed: int, folds: int, fold: int, is_inside: bool, block: Block) -> Block:
    return block.take(np.flatnonzero(((row_uniforms(block.keys, seed) * folds).astype(int) == fold) == is_inside))


def _outcomes(shards: Shards, scorer: Scorer) -> Outcomes:
    return shards.aggregate(scorer.outcomes, operator.add)


def _count_predictions(scorer: Scorer, block: Block) -> np.ndarray:
    return np.bincount(scorer.codes(block), minlength=len(scorer.classes))


def _report(title: str, outcomes: Outcomes, console: Console, /) -> dict[str, Any]:
    labels = sorted({label for pair in outcomes for label in pair}, key=_in_class_order(console.summary["classes"]))
    confusion = outcome_matrix(outcomes, labels)
    right, rows, flagged = confusion.diagonal().tolist(), confusion.sum(axis=1).tolist(), confusion.sum(axis=0).tolist()
    recall = {label: hit / count if count else None for label, hit, count in zip(labels, right, rows, strict=True)}
    precision = {
        label: hit / count if count else None for label, hit, count in zip(labels, right, flagged, strict=True)
    }
    lines = [
        [
            label,
            f"{count:,}",
            *("-" if share is None else f"{share:.3f}" for share in (recall[label], precision[label])),
        ]
        for label, count in zip(labels, rows, strict=True)
    ]
    console.say("", f"{title}:")
    console.table(["class", "rows", "recall", "precision"], lines)
    console.say(f"G-mean {g_mean(confusion):.3f}.")
    return {"recall": recall, "precision": precision, "confusion": confusion.tolist(), "g_mean": g_mean(confusion)}


def _in_class_order(classes: list[str]) -> Any:
    places = {label: place for place, label in enumerate(classes)}
    return lambda label: (places.get(label, len(classes)), label)
