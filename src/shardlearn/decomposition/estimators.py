"""Three faces on one solver."""

import warnings
from typing import Any, Literal

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from shardlearn.decomposition.base import Decomposition
from shardlearn.decomposition.polish import polish
from shardlearn.decomposition.problem import Canonical, Principal, Problem
from shardlearn.decomposition.statistics import Statistics, Survey
from shardlearn.errors import InputError


class RegularizedPCA(Decomposition):
    """Principal components, optionally sparse. Each has unit length.

    Parameters
    ----------
    n_components : int, optional
        By default all that the data gives; with a penalty, or on very wide data, at most 10.
    polish : bool, default=True
        With "l1" or "elasticnet", move the components to the most variance that as many variables give.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        penalty: str | None = None,
        alpha: float | str = "cv",
        max_features: int | None = None,
        standardize: bool = False,
        l1_ratio: float = 0.5,
        w_step: str = "eigenvalue",
        n_folds: int = 5,
        n_alphas: int = 30,
        tol: float = 1e-5,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        polish: bool = True,
    ) -> None:
        self._remember(locals())

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The best linear reconstruction of rows from their scores."""
        estimates, scores = self._scorer().estimates, check_array(X, dtype=[np.float64, np.float32])
        if scores.shape[1] != self.n_components_:
            raise InputError(f"The scores must have {self.n_components_} columns. They have {scores.shape[1]}.")
        return estimates.of(scores)

    def _problem(self, statistics: Statistics) -> Problem:
        return Principal(statistics)

    def _lengths(self, problem: Problem, U: np.ndarray) -> np.ndarray:
        return np.linalg.norm(U, axis=0)

    @property
    def _is_polished(self) -> bool:
        return bool(self.polish) and self.penalty in ("l1", "elasticnet")

    def _final_weights(self, problem: Problem, U: np.ndarray) -> np.ndarray:
        is_due = self._is_polished and np.any(self.alpha_)
        return self._normalised(problem, polish(problem.xx, U, self.max_features) if is_due else U)


class _Supervised(RegressorMixin, Decomposition):
    """Scores have unit variance."""

    score = Decomposition.score  # which also takes files and classes

    @property
    def _target(self) -> Literal["labels", "any"]:  # type: ignore[override]
        return "labels" if self.target_type == "classes" or hasattr(self, "classes_") else "any"

    def predict(self, X: Any) -> np.ndarray:
        """The targets by least squares on the scores; for classes, the one whose indicator comes out highest."""
        with self._applying(X) as shards:
            return shards.transform(self._scorer().predict)

    def _lengths(self, problem: Problem, U: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum((U * problem.xx.times(U)).sum(axis=0), 0))

    def _adopt(self, survey: Survey, problem: Problem, U: np.ndarray, ridge: float) -> None:
        super()._adopt(survey, problem, U, ridge)
        self.target_mean_ = survey.whole.moments.mean_y
        if (labels := survey.whole.moments.labels) is not None:
            self.classes_ = labels

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_choice("target_type", ("auto", "classes"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class OrthonormalizedPLS(_Supervised):
    """The directions of X that best predict the targets by least squares, optionally sparse.

    This is orthonormalised PLS, not the orthogonal PLS of chemometrics. `y_weights_`, of shape
    (n_components, n_targets), holds the unit direction among the targets that each component predicts.

    Parameters
    ----------
    n_components : int, optional
        By default all that the data gives, which is no more than there are independent targets.
    standardize_targets : bool, default=False
        Let every target count alike, whatever its variance. Predictions stay in the targets' own units.
    target_type : {"auto", "classes"}, default="auto"
        Text and categorical targets are classes, and are one-hot coded. "classes" declares that of numbers too.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        penalty: str | None = None,
        alpha: float | str = "cv",
        max_features: int | None = None,
        standardize: bool = False,
        l1_ratio: float = 0.5,
        w_step: str = "eigenvalue",
        n_folds: int = 5,
        n_alphas: int = 30,
        tol: float = 1e-5,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        standardize_targets: bool = False,
        target_type: str = "auto",
    ) -> None:
        self._remember(locals())

    def _problem(self, statistics: Statistics) -> Problem:
        return Problem(statistics, bool(self.standardize_targets))

    def _adopt(self, survey: Survey, problem: Problem, U: np.ndarray, ridge: float) -> None:
        super()._adopt(survey, problem, U, ridge)
        lengths = np.linalg.norm(self.loadings_, axis=1, keepdims=True)
        self.y_weights_ = self.loadings_ / np.where(lengths > 0, lengths, 1)


class RegularizedCCA(_Supervised):
    """The directions of X that correlate most with directions of a second view, optionally sparse.

    `y_weights_`, of shape (n_components, n_targets), holds those directions of the second view, and
    `canonical_correlations_` the correlations on the rows of the fit.

    Parameters
    ----------
    n_components : int, optional
        By default all that the data gives, which is no more than there are independent targets.
    target_shrinkage : float or "auto", default="auto"
        Shrinks the correlations within the second view, which the penalty does not reach. "auto" is 0 without a
        penalty or for classes, and is otherwise estimated from the data.
    target_type : {"auto", "classes"}, default="auto"
        Text and categorical targets are classes, and are one-hot coded. "classes" declares that of numbers too.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        penalty: str | None = None,
        alpha: float | str = "cv",
        max_features: int | None = None,
        standardize: bool = False,
        l1_ratio: float = 0.5,
        w_step: str = "eigenvalue",
        n_folds: int = 5,
        n_alphas: int = 30,
        tol: float = 1e-5,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        target_shrinkage: float | str = "auto",
        target_type: str = "auto",
    ) -> None:
        self._remember(locals())

    def transform_targets(self, y: Any) -> np.ndarray:
        """The second view's scores, to set beside those of `transform`."""
        check_is_fitted(self)
        values = np.asarray(y).reshape(len(y), -1)
        values = values == self.classes_ if hasattr(self, "classes_") else values
        if values.shape[1] != len(self.target_mean_):
            raise InputError(f"y must have {len(self.target_mean_)} columns. It has {values.shape[1]}.")
        return (values - self.target_mean_) @ self.y_weights_.T

    def _problem(self, statistics: Statistics) -> Canonical:
        if self.target_shrinkage != "auto":
            return Canonical(statistics, float(self.target_shrinkage))
        return Canonical(statistics, 0.0 if self.penalty is None or statistics.moments.labels is not None else None)

    def _adopt(self, survey: Survey, problem: Problem, U: np.ndarray, ridge: float) -> None:
        super()._adopt(survey, problem, U, ridge)
        assert isinstance(problem, Canonical)
        pairing, rows = problem.pairing(U), survey.whole.moments.rows
        self.y_weights_, self.canonical_correlations_ = pairing.weights.T, pairing.correlations
        is_saturated = len(U) + len(pairing.weights) >= rows and pairing.correlations[0] > 1 - 1e-6
        if is_saturated and not np.any(self.alpha_):
            message = (
                f"With {len(U)} and {len(pairing.weights)} columns on {rows} rows, a correlation of 1 says nothing "
                'about the data. Give a penalty, such as penalty="l2", or more rows.'
            )
            warnings.warn(message, stacklevel=3)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.target_shrinkage != "auto":
            self._require_number("target_shrinkage", most=1)
