"""What the trees say of the rows that they did not draw, in bounded space, and the figures that follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_VALUES = 2**22
_PROBABILITY_EDGES = 0.01, 0.1, 0.3, 0.5, 0.7, 0.9


@dataclass(frozen=True)
class Ballots:
    """Rows on which every vote was right are only weighed. Of the others, a large class keeps a sample."""

    unanimous: np.ndarray  # (classes,) weight
    contested: np.ndarray  # (classes,) weight
    shares: np.ndarray  # (kept, classes)
    labels: np.ndarray
    weights: np.ndarray
    lots: np.ndarray  # the lowest of each class are kept

    @classmethod
    def of(cls, shares: np.ndarray, labels: np.ndarray, weights: np.ndarray, lots: np.ndarray) -> "Ballots":
        classes = shares.shape[1]
        is_unanimous = shares.T.ravel()[labels * np.int64(len(labels)) + np.arange(len(labels))] >= 1
        kept = np.flatnonzero(~is_unanimous & (weights > 0))
        totals = np.bincount(labels, weights * is_unanimous, classes), np.bincount(labels[kept], weights[kept], classes)
        return cls(*totals, shares[kept], labels[kept], weights[kept], lots[kept])

    def merge(self, other: "Ballots") -> "Ballots":
        rows = [
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("shares", "labels", "weights", "lots")
        ]
        labels, lots = rows[1], rows[3]
        most, counts = max(_VALUES // len(self.unanimous) ** 2, 16), np.bincount(labels)
        if counts.max(initial=0) > 2 * most:
            order = np.lexsort((lots, labels))
            kept = order[np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts) < most]
            rows[2] = rows[2] * np.maximum(counts / most, 1)[labels]
            rows = [array[kept] for array in rows]
        return Ballots(self.unanimous + other.unanimous, self.contested + other.contested, *rows)

    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Shares, labels and weights that stand for all rows."""
        classes = len(self.unanimous)
        scales = self.contested / np.maximum(np.bincount(self.labels, self.weights, classes), 1e-300)
        shares = np.vstack([self.shares, np.eye(classes, dtype=np.float32)])
        return (
            shares,
            np.append(self.labels, np.arange(classes)),
            np.append(self.weights * scales[self.labels], self.unanimous),
        )


def confusion_matrix(labels: np.ndarray, predicted: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Rows are the true class."""
    return np.bincount(labels.astype(np.int64) * classes + predicted, weights, classes**2).reshape(classes, classes)


def g_mean(confusion: np.ndarray) -> float:
    """The geometric mean of the recalls of the classes that have rows."""
    totals = confusion.sum(axis=1)
    recalls = confusion.diagonal()[totals > 0] / totals[totals > 0]
    return float(np.exp(np.log(recalls).mean())) if recalls.all() else 0.0


def outcome_matrix(outcomes: Mapping[tuple[str, str], int], labels: Sequence[str]) -> np.ndarray:
    """The confusion matrix of counts by true and predicted label."""
    return np.array([[outcomes.get((true, predicted), 0) for predicted in labels] for true in labels])


def precision_recall(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each threshold, from the highest."""
    order = np.argsort(-scores)
    ends = np.append(np.diff(scores[order]) != 0, True)
    found, flagged = ((weights * kind)[order].cumsum()[ends] for kind in (is_positive, 1))
    return found / np.maximum(flagged, 1e-300), found / max(found[-1], 1e-300)


def average_precision(precision: np.ndarray, recall: np.ndarray) -> float:
    return float(np.diff(recall, prepend=0) @ precision)


def curves(is_positive: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> dict[str, list[float]]:
    """A few points of precision against recall, and of the observed share against the predicted probability."""
    precision, recall = precision_recall(is_positive, probabilities, weights)
    steps = np.unique(np.minimum(recall.searchsorted(np.linspace(0.01, 1, 100)), len(recall) - 1))
    bins = np.digitize(probabilities, _PROBABILITY_EDGES)
    mass, predicted, observed = (np.bincount(bins, weights * values) for values in (1, probabilities, is_positive))
    shares = {"predicted": predicted[mass > 0] / mass[mass > 0], "observed": observed[mass > 0] / mass[mass > 0]}
    return {
        name: values.tolist()
        for name, values in ({"precision": precision[steps], "recall": recall[steps]} | shares).items()
    }
