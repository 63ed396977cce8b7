"""What the three estimators share: the fit, from the one pass to the attributes."""

import operator
import warnings
from collections.abc import Callable
from dataclasses import replace
from inspect import cleandoc
from numbers import Integral
from textwrap import dedent
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shardlearn.decomposition.covariance import Streamed
from shardlearn.decomposition.moments import Folding
from shardlearn.decomposition.problem import Problem
from shardlearn.decomposition.projection import Affine, Projection
from shardlearn.decomposition.solver import Method, Solution, Solver
from shardlearn.decomposition.statistics import Statistics, Survey
from shardlearn.decomposition.tuning import cross_validate, keep_at_most
from shardlearn.engine.shards import Needs
from shardlearn.errors import InputError, counted
from shardlearn.estimator import ShardedEstimator

_SHARED_DOCUMENTATION = """
    penalty : {None, "l2", "l1", "elasticnet", "l21"}, default=None
        "l1" and "elasticnet" give each component its own few variables; "l21" drops a variable from all.
    alpha : float or "cv", default="cv"
        The penalty's size, on the scale of the covariances. "cv" picks it by cross-validation.
    max_features : int, optional
        In place of `alpha`: keep at most so many variables in each component, or with "l21" in all.
    standardize : bool, default=False
        Scale each column of X to unit variance first.
    l1_ratio : float, default=0.5
        The share of "elasticnet" that is "l1".
    w_step : {"eigenvalue", "procrustes"}, default="eigenvalue"
        The eigenvalue step keeps the components less correlated.
    n_folds, n_alphas : int, default=5 and 30
        The folds and the penalties that `alpha="cv"` tries.
    tol : float, default=1e-5
    max_iter : int, default=1000
    random_state : int, optional
        Deals the rows into folds. None is 0.
    n_jobs : int, optional
        Threads. By default, all cores.
    verbose : bool, default=False

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The scores are `((X - mean_) / scale_) @ components_.T`. Each row's largest entry is positive.
    loadings_ : ndarray of shape (n_components, n_targets)
        The least-squares map from the scores to the centred targets, or for PCA to the scaled X.
        With "l2" it keeps that ridge.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        Of X for PCA, and otherwise of the targets. Each component counts only what the earlier ones leave.
    mse_ : float
        The mean squared error of the reconstruction, on the rows of the fit.
    selected_features_ : ndarray of str
        The variables that any component uses.
    alpha_ : float, or with `max_features` one for each component
    alphas_, cv_scores_, components_path_ : ndarray
        With `alpha="cv"`: the penalties from the largest, their held-out scores, and the components at each.
    n_iter_ : int
    converged_ : bool
"""


class Decomposition(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ShardedEstimator):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cleandoc(cls.__doc__ or "") + dedent(_SHARED_DOCUMENTATION)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit on an array, a data frame, a sparse matrix or a `scan` of files."""
        self._check_parameters()
        with self._fitting(X, sample_weight, y) as shards:
            survey = Survey(shards, self.n_features_in_, self._folding(), bool(self.standardize))
            problem = self._problem(survey.whole)
            solver = Solver(problem, self._component_count(problem), self._settings(Method))
            solution = self._solve(survey, solver)
            self._adopt(survey, problem, self._final_weights(problem, solver.weights(solution)), solution.ridge)
            self.n_iter_ = solution.iterations
            self.converged_ = solution.has_converged and getattr(problem.xx, "has_converged", True)
            self._warn()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The scores."""
        with self._applying(X) as shards:
            return shards.transform(self._scorer().transform)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R^2: the mean over the targets, with classes one-hot coded; or for PCA, of X as a whole."""
        with self._applying(X, sample_weight, y, self._target) as shards:
            weight, error, first, second = shards.aggregate(self._scorer().errors, operator.add)
        spread = np.maximum(second - first**2 / weight, 0)
        if not self._target:
            error, spread = ((values / self.scale_**2).sum(keepdims=True) for values in (error, spread))
        return float(np.where(spread > 0, 1 - error / np.where(spread > 0, spread, 1), error < 1e-20).mean())

    def _problem(self, statistics: Statistics) -> Problem:
        raise NotImplementedError

    def _lengths(self, problem: Problem, U: np.ndarray) -> np.ndarray:
        """What each component is divided by."""
        raise NotImplementedError

    @property
    def _is_polished(self) -> bool:
        return False

    def _final_weights(self, problem: Problem, U: np.ndarray) -> np.ndarray:
        return self._normalised(problem, U)

    def _normalised(self, problem: Problem, U: np.ndarray) -> np.ndarray:
        # Of entries that tie to within rounding the first decides, so that every engine gives the same sign.
        deciding = (np.abs(U) >= (1 - 1e-7) * np.abs(U).max(axis=0)).argmax(axis=0)
        lengths = np.copysign(self._lengths(problem, U), U[deciding, np.arange(U.shape[1])])
        return U / np.where(lengths != 0, lengths, np.inf) + 0.0

    def _solve(self, survey: Survey, solver: Solver) -> Solution:
        self.alpha_: Any
        if self.max_features is not None:
            alphas, solution = keep_at_most(solver, self.max_features, self._is_polished)
            self.alpha_ = float(alphas[0]) if self.penalty == "l21" else alphas
        elif self._cross_validates:
            path, solution = cross_validate(survey, solver, self._solver_like(solver), self.n_alphas)
            self.alpha_, self.alphas_, self.cv_scores_ = float(path.alphas[path.best]), path.alphas, path.scores
            self.components_path_ = np.array([self._normalised(solver.problem, U).T for U in path.weights])
        else:
            self.alpha_ = 0.0 if self.penalty is None else float(self.alpha)
            solution = solver.solve(self.alpha_)
        return solution

    def _solver_like(self, solver: Solver) -> Callable[[Statistics], Solver]:
        def solver_for(statistics: Statistics) -> Solver:
            problem = self._problem(statistics)
            return Solver(problem, max(min(solver.count, problem.capacity), 1), solver.method)

        return solver_for

    def _adopt(self, survey: Survey, problem: Problem, U: np.ndarray, ridge: float) -> None:
        statistics, moments = survey.whole, survey.whole.moments
        self.components_ = np.ascontiguousarray(U.T, np.float32 if moments.is_single else np.float64)
        self.n_components_, self.mean_, self.scale_ = U.shape[1], moments.mean_x, survey.scale
        self.deviation_ = np.sqrt(problem.xx.diagonal) * survey.scale
        self.loadings_ = problem.loadings(U, ridge)
        covariances, total = problem.target_covariance(U, statistics), problem.target_moments(statistics)[1].sum()
        self.explained_variance_ = self._explained(U.T @ problem.xx.times(U), covariances)
        self.explained_variance_ratio_ = self.explained_variance_ / (total or 1)
        error = max(problem.errors(U, self.loadings_, statistics).sum(), 0) * statistics.divisor / moments.weight
        self.mse_ = float(error / covariances.shape[1])
        names = self._feature_names or [f"x{j}" for j in range(len(U))]
        self.selected_features_ = np.array(names, object)[U.any(axis=1)]

    def _explained(self, among_scores: np.ndarray, with_targets: np.ndarray) -> np.ndarray:
        """Gram-Schmidt on the scores: what is left of each one's variance, or what that explains of the targets."""
        rows, explained = np.hstack([among_scores, with_targets]), np.zeros(len(among_scores))
        for c, variance in enumerate(among_scores.diagonal()):
            if (left := rows[c, c]) > 1e-12 * variance > 0:
                explained[c] = (rows[c, len(rows) :] ** 2).sum() / left if self._target else left
                if self.penalty is not None:
                    rows[c + 1 :] -= np.outer(rows[c + 1 :, c] / left, rows[c])
        return explained

    def _warn(self) -> None:
        if not self.converged_:
            remedy = 'Raise max_iter or tol, or use w_step="procrustes".' if self.n_iter_ > 1 else 'Use penalty="l2".'
            warnings.warn(f"The solver did not converge. {remedy}", ConvergenceWarning, stacklevel=3)
        if empty := np.flatnonzero(~self.components_.any(axis=1)).tolist():
            remedy = "Lower alpha, give max_features, or ask" if self._settings(Method).is_sparse else "Ask"
            numbers = ", ".join(str(c + 1) for c in empty)
            message = f"Component {numbers} of {self.n_components_} is empty: all its weights are zero."
            warnings.warn(f"{message} {remedy} for fewer components.", stacklevel=3)

    def _component_count(self, problem: Problem) -> int:
        capacity = problem.capacity
        if capacity == 0:
            raise InputError("The target never varies, or has only one class. Name another.")
        if self.n_components is None:
            is_costly = not self._target and (self.penalty is not None or isinstance(problem.xx, Streamed))
            return max(min(capacity, problem.xx.rank, 10 if is_costly else capacity), 1)
        if self.n_components > capacity:
            limits = "the rows less one, the columns of X" + (", or the independent targets" if self._target else "")
            raise InputError(
                f"n_components is {self.n_components}, but this data gives at most {counted(capacity, 'component')}: "
                f"no more than {limits}. Ask for {capacity} or fewer."
            )
        return int(self.n_components)

    @property
    def _cross_validates(self) -> bool:
        return self.penalty is not None and self.max_features is None and self.alpha == "cv"

    def _folding(self) -> Folding:
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else 0
        return Folding(self.n_folds if self._cross_validates else 1, seed % 2**63)

    def _needs(self, is_fit: bool) -> Needs:
        return replace(super()._needs(is_fit), digest=self._folding().digest if is_fit else None)

    def _scorer(self) -> Projection:
        check_is_fitted(self)
        must_centre = bool((np.abs(self.mean_) > 10 * self.deviation_).any())
        scores = Affine(self.mean_, self.components_.T / self.scale_[:, None], must_centre=must_centre)
        origin = np.zeros(self.n_components_)
        if not self._target:
            return Projection(scores, Affine(origin, self.loadings_ * self.scale_, self.mean_, False), None, False)
        estimates = Affine(origin, self.loadings_, self.target_mean_, False)
        return Projection(scores, estimates, getattr(self, "classes_", None), True)

    def _effects(self) -> np.ndarray:
        """The change in each score for one deviation of each column: a weight in its own unit says little."""
        return self.components_ * self.deviation_ / self.scale_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_parameters(self) -> None:
        self._require_count("n_components", optional=True)
        self._require_choice("penalty", (None, "l2", "l1", "elasticnet", "l21"))
        if self.alpha != "cv":
            self._require("alpha", not isinstance(self.alpha, str), '"cv" or a number')
            self._require_number("alpha")
        self._require_count("max_features", optional=True)
        if self.max_features is not None:
            self._require_choice("penalty", ("l1", "elasticnet", "l21"))
        self._require_number("l1_ratio", least=1e-6, most=1)
        self._require_choice("w_step", ("eigenvalue", "procrustes"))
        self._require_count("n_folds", least=2)
        self._require_count("n_alphas")
        self._require_number("tol")
        self._require_count("max_iter")

    def _fits_together(self) -> bool:
        count, width = self.n_components_, self.n_features_in_
        targets = len(self.target_mean_) if self._target else width
        return (
            super()._fits_together()
            and (self.components_.shape, self.loadings_.shape) == ((count, width), (count, targets))
            and self.mean_.shape == self.scale_.shape == self.deviation_.shape == (width,)
            and len(getattr(self, "classes_", range(targets))) == targets
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
