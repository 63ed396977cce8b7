"""The grid's data, and each method with its peers. No default was chosen on these shapes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, pairwise_distances, pairwise_distances_argmin

from benchmarks.datasets import class_means

SIZES = {"tiny": 300, "usual": 30_000, "tenfold": 300_000}
SHAPES = ("tall", "wide", "many groups", "duplicates", "heavy tails")


class Case(NamedTuple):
    X: Any
    groups: np.ndarray  # of uneven sizes
    Y: np.ndarray  # three noisy targets

    @property
    def k(self) -> int:
        return int(self.groups.max()) + 1

    def head(self, rows: int) -> "Case":
        return Case(self.X[:rows], self.groups[:rows], self.Y[:rows])


def make_case(shape: str, size: int) -> Case:
    """Overlapping groups in a dozen dimensions, seen through all the columns under noise."""
    rng = np.random.default_rng(1)
    rows, width = (max(size // 10, 100), 600) if shape in ("wide", "sparse") else (size, 14)
    k = min(150, size // 10) if shape == "many groups" else 7
    groups = np.append(np.arange(3 * k) % k, rng.choice(k, rows - 3 * k, p=np.arange(1, k + 1) * 2 / k / (k + 1)))
    noise = rng.standard_t(2.5, (rows, 12)) if shape == "heavy tails" else rng.normal(size=(rows, 12))
    latent = 1.3 * rng.normal(size=(k, 12))[groups] + noise
    X = latent @ rng.normal(size=(12, width)) + rng.normal(size=(rows, width))
    Y = latent[:, :3] + rng.normal(size=(rows, 3))
    if shape == "duplicates":
        copies = np.append(np.arange(3 * k), rng.integers(max(rows // 100, 50), size=rows - 3 * k))
        X, groups, Y = X[copies], groups[copies], Y[copies]
    return Case(sparse.csr_matrix(np.where(np.quantile(X, 0.97) < X, X, 0)) if shape == "sparse" else X, groups, Y)


@dataclass(frozen=True)
class Method:
    contenders: dict[str, Callable[[int, int], Any]]  # from k and a seed; ours is first
    target: str | None  # a field of `Case`
    verb: str
    quality: Callable[[Case, Any, np.ndarray], float]  # of a model and its output; more is better
    about: str
    slack: float  # within which a quality is as good, as a share of it


def _of(path: str, count: Callable[[int], Any] = int, is_seeded: bool = True, **settings: Any) -> Any:
    def make(k: int, seed: int) -> Any:
        module, _, name = path.rpartition(".")
        return getattr(import_module(module), name)(count(k), **settings, **{"random_state": seed} if is_seeded else {})

    return make


def _dense(case: Case) -> np.ndarray:
    return case.X.toarray() if sparse.issparse(case.X) else case.X


def _spread(power: int, case: Case, model: Any, labels: np.ndarray) -> float:
    X = _dense(case)
    means = class_means(X, labels)[np.unique(labels, return_inverse=True)[1]]
    return -float(np.mean(np.linalg.norm(X - means, axis=1) ** power))


def _mean_fris(case: Case, model: Any, labels: np.ndarray) -> float:
    X, pillars = _dense(case)[:20_000], model.cluster_centers_
    squared = (X**2).sum(axis=1)[:, None] - 2 * X @ pillars.T + (pillars**2).sum(axis=1)
    own, rival = np.sqrt(np.maximum(np.sort(squared, axis=1)[:, :2], 0)).T
    return float(np.mean((rival - own) / np.maximum(rival + own, 1e-300)))


def _explained(field: str, case: Case, model: Any, scores: np.ndarray) -> float:
    wanted = _dense(case) if field == "X" else case.Y
    wanted = wanted - wanted.mean(axis=0)
    return float(((np.linalg.qr(scores - scores.mean(axis=0))[0].T @ wanted) ** 2).sum() / (wanted**2).sum())


def _later_recall(case: Case, model: Any, predicted: np.ndarray) -> float:
    """The forest is fitted on the first two thirds."""
    later = slice(2 * len(predicted) // 3, None)
    return balanced_accuracy_score(case.groups[later], predicted[later])


class ZooCCA:
    def __init__(self, k: int, seed: int) -> None:
        self.model = import_module("cca_zoo.linear").CCA(3)

    def fit(self, X: Any, Y: np.ndarray) -> "ZooCCA":
        self.model.fit([np.asarray(X), Y])
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self.model.transform([np.asarray(X), np.zeros((len(X), 3))])[0]


class FasterPam:
    """Its matrix of distances would not fit beyond some 20,000 rows, so there it is CLARA, on a sample of 5,000."""

    def __init__(self, k: int, seed: int) -> None:
        self.k, self.seed = k, seed

    def fit(self, X: Any, y: None = None) -> "FasterPam":
        rows = X if sparse.issparse(X) else np.asarray(X)
        rows = rows[np.random.default_rng(self.seed).permutation(X.shape[0])[: 5000 if X.shape[0] > 20_000 else None]]
        found = import_module("kmedoids").fasterpam(pairwise_distances(rows), self.k, random_state=self.seed)
        self.cluster_centers_ = rows[found.medoids].toarray() if sparse.issparse(X) else rows[found.medoids]
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return pairwise_distances_argmin(X, self.cluster_centers_)


def _three(_: int) -> int:
    return 3


def _hundred(_: int) -> int:
    return 100


K_MEANS = {
    "scikit-learn": _of("sklearn.cluster.KMeans"),
    "intelex": _of("sklearnex.cluster.KMeans"),
    "intelex, 10 runs": _of("sklearnex.cluster.KMeans", n_init=10),
    "bkmeans": lambda k, seed: import_module("bkmeans").BKMeans(n_clusters=k, random_state=seed),
}
PLS = {"scikit-learn PLS": _of("sklearn.cross_decomposition.PLSRegression", _three, False)}
BALANCED = {"class_weight": "balanced", "n_jobs": -1}
METHODS = {
    "GeneticKMeans": Method(
        {"ours": _of("shardlearn.GeneticKMeans")} | K_MEANS,
        None,
        "predict",
        partial(_spread, 2),
        "squared distance",
        1e-3,
    ),
    "AntColonyClustering": Method(
        {"ours": _of("shardlearn.AntColonyClustering")} | K_MEANS,
        None,
        "predict",
        partial(_spread, 1),
        "distance",
        1e-3,
    ),
    "FrisTax": Method(
        {"ours": _of("shardlearn.FrisTax"), "FasterPAM": FasterPam}, None, "predict", _mean_fris, "FRiS value", 1e-2
    ),
    "RegularizedPCA": Method(
        {
            "ours": _of("shardlearn.RegularizedPCA", _three),
            "scikit-learn": _of("sklearn.decomposition.PCA", _three),
            "intelex": _of("sklearnex.decomposition.PCA", _three),
        },
        None,
        "transform",
        partial(_explained, "X"),
        "share of variance",
        1e-3,
    ),
    "RegularizedCCA": Method(
        {"ours": _of("shardlearn.RegularizedCCA", _three), "cca-zoo": ZooCCA}
        | {"scikit-learn": _of("sklearn.cross_decomposition.CCA", _three, False)},
        "Y",
        "transform",
        partial(_explained, "Y"),
        "R²",
        1e-3,
    ),
    "OrthonormalizedPLS": Method(
        {"ours": _of("shardlearn.OrthonormalizedPLS", _three)} | PLS,
        "Y",
        "transform",
        partial(_explained, "Y"),
        "R²",
        1e-3,
    ),
    "CostSensitiveForest": Method(
        {
            "ours": _of("shardlearn.CostSensitiveForest", _hundred),
            "intelex": _of("sklearnex.ensemble.RandomForestClassifier", _hundred, **BALANCED),
            "scikit-learn": _of("sklearn.ensemble.RandomForestClassifier", _hundred, **BALANCED),
        },
        "groups",
        "predict",
        _later_recall,
        "mean held-out recall",
        1e-2,
    ),
}
