"""The cost-sensitive forest as a scikit-learn estimator."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shardlearn.engine.labels import Classes, count_classes
from shardlearn.engine.shards import Shards
from shardlearn.errors import InputError, listing
from shardlearn.estimator import ShardedEstimator
from shardlearn.forest.calibration import calibrate
from shardlearn.forest.fitting import Design, Grown, grow_forest
from shardlearn.forest.out_of_bag import average_precision, confusion_matrix, curves, g_mean, precision_recall
from shardlearn.forest.scoring import Scorer, label_text
from shardlearn.jit.clock import time_limit

_MOST_TREES = 100_000
_CURVES = 6


class CostSensitiveForest(ClassifierMixin, ShardedEstimator):
    """A random forest for rare classes: it gives true probabilities, and decides by least expected cost.

    Text and categorical columns, missing values and sparse input need no encoding.

    Parameters
    ----------
    n_estimators : int, default=100
    class_weight : "balanced", dict or None, default="balanced"
        The cost of missing a row of each class. "balanced" is n_majority / n_i; a class that a dict lacks, and
        every class with None, costs 1. Costs enter only the decision: `set_params` changes them after the fit.
    cost_matrix : array of shape (n_classes, n_classes), optional
        The cost of predicting the column's class for a row of the row's class, in the order of `classes_`.
        It replaces `class_weight`.
    n_parts : int, optional
        Each part grows its share of the trees on a random slice of the rows. By default, as few as fit 256 MB each.
    share_rare : bool, default=True
        Give every part all rows of the rare classes.
    balance_trees : bool, default=True
        Weigh the classes alike while the trees grow.
    thin_common : bool, default=True
        Let some trees see fewer rows of the common classes, which grades the votes on rows near the rare ones.
    criterion : {"gini", "entropy"}, default="gini"
    max_features : "sqrt", "log2+1", int or float, default="sqrt"
        How many features a node tries, or what share of them.
    max_depth : int, optional
    min_samples_split : int, optional
        The fewest rows that a node needs to be split. By default 2, rising to 20 as the rarest class grows to 6,000.
    vote : {"calibrated", "leaf_weight"}, default="calibrated"
        With "leaf_weight", as published, each tree votes for its leaf's class with the leaf's mean class weight,
        the most votes win, and the costs are not used.
    categorical_features : list of names or positions, optional
        Columns of numbers that are codes. Text and categorical columns need not be listed.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads. By default, all cores.
    verbose : bool, default=False

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_counts_ : ndarray of shape (n_classes,)
        The rows of each class, or their total weight.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain in purity.
    n_parts_ : int
    oob_confusion_matrix_ : ndarray of shape (n_classes, n_classes)
        Out of bag, under the costs at the time of the fit. Rows are the true class.
    oob_g_mean_ : float
        The geometric mean of its recalls.
    oob_average_precision_ : float
        The mean over every class but the commonest; with two classes, that of the rare one.
    oob_curves_ : dict
        For the positions of the six rarest classes, points of `precision` against `recall`, and of the `observed`
        share against the `predicted` probability.

    Examples
    --------
    >>> from shardlearn import CostSensitiveForest
    >>> X, y = [[x] for x in range(200)], ["rare" if x >= 190 else "common" for x in range(200)]
    >>> CostSensitiveForest(random_state=0).fit(X, y).predict([[3], [197]]).tolist()
    ['common', 'rare']
    """

    _takes_any_value = True
    _target = "labels"
    _adjustable = ("class_weight", "cost_matrix")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        cost_matrix: Any = None,
        n_parts: int | None = None,
        share_rare: bool = True,
        balance_trees: bool = True,
        thin_common: bool = True,
        criterion: str = "gini",
        max_features: str | float = "sqrt",
        max_depth: int | None = None,
        min_samples_split: int | None = None,
        vote: str = "calibrated",
        categorical_features: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._remember(locals())

    @classmethod
    def as_published(cls, n_estimators: int = 100, **changes: Any) -> Self:
        """RF-BigDataCS of del Río and others. With `balance_trees=False` it is their unweighted baseline."""
        published: dict[str, Any] = {
            "share_rare": False,
            "thin_common": False,
            "min_samples_split": 2,
            "criterion": "entropy",
            "max_features": "log2+1",
            "vote": "leaf_weight",
        }
        return cls(n_estimators, **published | changes)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit on an array, a data frame or a sparse matrix and its labels, or on `scan(..., target=NAME)`."""
        self._check_parameters()
        with time_limit(None) as deadline, self._fitting(X, sample_weight, y) as shards:
            classes = count_classes(shards)
            self.classes_, self.class_counts_ = classes.labels, classes.mass
            self._costs()  # refuse bad ones before the work
            categorical = self._categorical(shards)
            grown = grow_forest(shards, classes, categorical, self._settings(Design), self._generator(), deadline)
            self._adopt(grown, classes)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of least expected cost."""
        with self._applying(X) as shards:
            return self.classes_[shards.transform(self._scorer().codes)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """True probabilities, calibrated out of bag. They do not depend on the costs."""
        with self._applying(X) as shards:
            return shards.transform(self._scorer().probabilities)

    def predict_votes(self, X: Any) -> np.ndarray:
        """Each class's share of the trees' votes. These overstate rare classes, and are not probabilities."""
        with self._applying(X) as shards:
            return shards.transform(self._scorer().votes)

    def _scorer(self) -> Scorer:
        check_is_fitted(self)
        costs = None if self.vote == "leaf_weight" else self._costs()
        return Scorer(self.forest_, self.calibration_, self.classes_, costs)

    def _adopt(self, grown: Grown, classes: Classes) -> None:
        self.forest_, self.feature_importances_, self.n_parts_ = grown.forest, grown.importances, grown.parts
        shares, labels, weights = grown.ballots.rows()
        mean_weight = classes.mass.sum() / classes.rows.sum()
        self.calibration_ = calibrate(shares, labels, weights / mean_weight, classes.mass)
        probabilities = self.calibration_.probabilities(shares)
        predicted = self._scorer().decide(shares, probabilities)
        self.oob_confusion_matrix_ = confusion_matrix(labels, predicted, weights, len(classes.mass))
        self.oob_g_mean_ = g_mean(self.oob_confusion_matrix_)
        rare = np.delete(np.arange(len(classes.mass)), classes.mass.argmax())
        precisions = [average_precision(*precision_recall(labels == c, probabilities[:, c], weights)) for c in rare]
        drawn = sorted(rare.tolist(), key=classes.mass.__getitem__)[:_CURVES]
        self.oob_curves_ = {c: curves(labels == c, probabilities[:, c], weights) for c in drawn}
        self.oob_average_precision_ = float(np.mean(precisions))

    def _costs(self) -> np.ndarray:
        count = len(self.classes_)
        if self.cost_matrix is None:
            return self._miss_costs()[:, None] * (1 - np.eye(count))
        wanted = f"{count} x {count} costs, none negative, for the classes {listing(list(map(str, self.classes_)))}"
        try:
            costs = np.asarray(self.cost_matrix, np.float64)
        except (TypeError, ValueError):
            costs = np.empty(0)
        self._require("cost_matrix", costs.shape == (count, count) and _are_costs(costs), wanted)
        return costs

    def _miss_costs(self) -> np.ndarray:
        if not isinstance(self.class_weight, Mapping):
            self._require(
                "class_weight",
                self.class_weight is None or str(self.class_weight) == "balanced",
                "'balanced', a dict or None",
            )
            return self.class_counts_.max() / self.class_counts_ if self.class_weight else np.ones(len(self.classes_))
        # By their text too: JSON turns keys into text, and a label that was read from a text file is text.
        places = {key: i for i, label in enumerate(self.classes_.tolist()) for key in (label, label_text(label))}
        costs = np.ones(len(self.classes_))
        for label, cost in self.class_weight.items():
            place = places.get(label, places.get(label_text(label)))
            if place is None:
                known = listing(list(map(str, self.classes_)))
                raise InputError(f"class_weight names {label!r}, which is not a class. The classes are: {known}.")
            self._require(
                "class_weight",
                isinstance(cost, int | float | np.number) and _are_costs(cost),
                "costs that are not negative",
            )
            costs[place] = cost
        return costs

    def _categorical(self, shards: Shards) -> list[int]:
        names, found = self._feature_names or [], set(shards.text_features)
        for column in () if self.categorical_features is None else self.categorical_features:
            is_position = isinstance(column, Integral) and 0 <= int(column) < self.n_features_in_
            self._require("categorical_features", is_position or column in names, "names or positions of features")
            found.add(int(column) if is_position else names.index(column))
        return sorted(found)

    def _check_parameters(self) -> None:
        self._require_count("n_estimators")
        self._require("n_estimators", self.n_estimators <= _MOST_TREES, f"at most {_MOST_TREES:,}")
        self._require_count("n_parts", optional=True)
        self._require("n_parts", (self.n_parts or 1) <= self.n_estimators, "at most n_estimators")
        self._require_count("max_depth", optional=True)
        self._require_count("min_samples_split", least=2, optional=True)
        self._require_choice("criterion", ("gini", "entropy"))
        self._require_choice("vote", ("calibrated", "leaf_weight"))
        if isinstance(self.max_features, Integral):
            self._require_count("max_features")
        elif isinstance(self.max_features, float):
            self._require_number("max_features", most=1)
        else:
            self._require_choice("max_features", ("sqrt", "log2+1"))

    def _fits_together(self) -> bool:
        forest, vectors = self.forest_, (self.classes_, self.class_counts_, *vars(self.calibration_).values())
        are_alike = all(vector.shape == (forest.classes,) for vector in vectors)
        return (
            super()._fits_together()
            and are_alike
            and forest.binning.features == self.n_features_in_
            and forest.is_sound()
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _are_costs(values: Any) -> bool:
    return bool(np.all(np.isfinite(values) & (values >= 0)))
