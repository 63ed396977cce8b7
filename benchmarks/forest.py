"""The cost-sensitive forest beside its peers, on the public imbalanced sets."""

import io
import pickle
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, confusion_matrix
from sklearn.model_selection import StratifiedKFold

from benchmarks.forest_data import Task, kdd_tasks, other_tasks
from benchmarks.measure import Measurement, duration, heading, measure, row
from shardlearn import CostSensitiveForest
from shardlearn.forest.out_of_bag import g_mean
from shardlearn.model_file import write_model

Make = Callable[[int], Any]


def ours(seed: int) -> Any:
    return CostSensitiveForest(random_state=seed)


def intelex(seed: int) -> Any:
    from sklearnex.ensemble import RandomForestClassifier

    return RandomForestClassifier(class_weight="balanced", n_jobs=-1, random_state=seed)


def scikit_learn(seed: int) -> Any:
    return RandomForestClassifier(class_weight="balanced", n_jobs=-1, random_state=seed)


def imbalanced_learn(seed: int) -> Any:
    from imblearn.ensemble import BalancedRandomForestClassifier

    return BalancedRandomForestClassifier(n_jobs=-1, random_state=seed)


class Ydf:
    def __init__(self, seed: int) -> None:
        import ydf

        ydf.verbose(0)
        settings = {"num_trees": 100, "max_depth": -1, "compute_oob_performances": False, "random_seed": seed}
        self.learner = ydf.RandomForestLearner(label="y", weights="w", num_threads=2, **settings)

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Ydf":
        self.model = self.learner.train({"x": X, "y": y, "w": len(y) / np.bincount(y)[y]})
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        found = self.model.predict({"x": X}).reshape(len(X), -1)
        found = np.hstack([1 - found, found]) if found.shape[1] == 1 else found
        return found[:, np.argsort(list(map(int, self.model.label_classes())))]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def fastforest(seed: int) -> Any:
    from fastforest import FastForestClassifier

    return FastForestClassifier(100, seed=seed)


CONTENDERS: dict[str, Make] = {
    "ours": ours,
    "intelex": intelex,
    "scikit-learn": scikit_learn,
    "imbalanced-learn": imbalanced_learn,
    "YDF": Ydf,
    "fastforest": fastforest,
}


def run(data: Path | None) -> Iterator[str]:
    if data is None:
        yield "Skipped: give `--data`."
        return
    tasks = kdd_tasks(data) | other_tasks(data)
    yield from heading("Time of one fit, G-mean, average precision (shuffles)", ["task", *CONTENDERS])
    for name, task in tasks.items():
        results = [cross_validate(make, task, 5 if " v " in name else 2) for make in CONTENDERS.values()]
        yield row([name, *(_cell(result, results[0]) for result in results)])
    yield from _prediction({name: tasks[name] for name in ("normal v u2r", "bank", "KDD, five classes")})


def cross_validate(make: Make, task: Task, shuffles: int) -> Measurement | str:
    """Its qualities are the fit's time, the G-mean and the average precision, for each shuffle."""
    X, y = task
    few = np.unique(y, return_index=True)[1].repeat(20)
    return measure(
        partial(_shuffle, make, task), tuple, lambda: make(0).fit(X[few], y[few]).predict(X[few]), shuffles, 8
    )


def _shuffle(make: Make, task: Task, seed: int) -> tuple[float, float, float]:
    (X, y), times = task, []
    probabilities, predicted = np.zeros((len(y), y.max() + 1)), np.zeros_like(y)
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        model, rows, started = make(seed), X[train], time.perf_counter()
        model.fit(rows, y[train])
        times.append(time.perf_counter() - started)
        probabilities[test], predicted[test] = model.predict_proba(X[test]), model.predict(X[test])
    rare = np.delete(np.arange(y.max() + 1), np.bincount(y).argmax())
    precision = statistics.mean(average_precision_score(y == c, probabilities[:, c]) for c in rare)
    return statistics.median(times), g_mean(confusion_matrix(y, predicted)), precision


def _cell(result: Measurement | str, reference: Any) -> str:
    if isinstance(result, str):
        return result
    (seconds, means, precisions), own = np.transpose(result.qualities), np.transpose(reference.qualities)[0]
    ratio = "" if result is reference else f" ({np.median(seconds) / np.median(own):.1f}x)"
    return f"{duration(np.median(seconds))}{ratio}, {means.mean():.3f}, {precisions.mean():.3f} ({len(seconds)})"


def _prediction(tasks: dict[str, Task]) -> Iterator[str]:
    columns = ["task", "all rows", "scikit-learn", "one row", "scikit-learn", "model file", "its pickle"]
    yield from heading("`predict_proba`, and the saved model", columns)
    for name, (X, y) in tasks.items():
        models = [make(0).fit(X[::2], y[::2]) for make in (ours, scikit_learn)]
        times = [
            _median_time(model.predict_proba, rows, runs) for rows, runs in ((X, 3), (X[:1], 21)) for model in models
        ]
        write_model(models[0], file := io.BytesIO())
        sizes = (f"{size / 1e6:.2f} MB" for size in (file.tell(), len(pickle.dumps(models[1]))))
        yield row([name, *map(duration, times), *sizes])


def _median_time(predict: Any, rows: np.ndarray, runs: int) -> float:
    return measure(lambda _: predict(rows), len, partial(predict, rows[:9]), runs).seconds
