"""The one solver: alternate the U step and the W step, from the closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from shardlearn.decomposition.covariance import whitener
from shardlearn.decomposition.problem import Principal, Problem
from shardlearn.decomposition.u_step import Penalty, UStep

_LEAST_DAMPING = 0.02


@dataclass(frozen=True)
class Method:
    """See the estimators for each."""

    penalty: str | None
    l1_ratio: float
    w_step: str
    tol: float
    max_iter: int

    @property
    def is_sparse(self) -> bool:
        return self.penalty in ("l1", "elasticnet", "l21")

    @property
    def lasso_share(self) -> float:
        return self.l1_ratio if self.penalty == "elasticnet" else 1.0


@dataclass(frozen=True)
class Solution:
    U: np.ndarray  # (d, k)
    V: np.ndarray
    iterations: int = 1
    has_converged: bool = True
    ridge: float = 0.0  # of an "l2" fit, whose predictions keep it


class Solver:
    def __init__(self, problem: Problem, count: int, method: Method) -> None:
        self.problem, self.count, self.method = problem, count, method
        self._u_step = UStep(problem.xx)
        if method.is_sparse:
            # A slight ridge keeps the start well defined where the rows are few.
            self._V = problem.closed_form(count, 1e-3 * problem.xx.diagonal.mean())[1]

    def emptying_alphas(self) -> np.ndarray:
        """For each component, the least alpha at which it starts out empty."""
        B = np.abs(self.problem.times(self._V))
        largest = (
            np.full(self.count, np.hypot.reduce(B, axis=1).max()) if self.method.penalty == "l21" else B.max(axis=0)
        )
        return np.maximum(largest, 1e-300) / self.method.lasso_share

    def empty(self) -> Solution:
        return Solution(np.zeros((len(self.problem.xx.diagonal), self.count)), self._V)

    def solve(
        self, alpha: float | np.ndarray, start: Solution | None = None, tol: float = 0, most: int = 0
    ) -> Solution:
        """`alpha` is one number, or one for each component. `tol` and `most` iterations ask for a rougher answer."""
        method = self.method
        if not method.is_sparse or not np.any(alpha):
            ridge = float(np.max(alpha)) if method.penalty == "l2" else 0.0
            U, V = self.problem.closed_form(self.count, ridge)
            return Solution(U, V, ridge=0.0 if isinstance(self.problem, Principal) else ridge)
        alphas = np.broadcast_to(np.asarray(alpha, np.float64), self.count)
        penalty = Penalty(alphas * method.lasso_share, alphas * (1 - method.lasso_share), method.penalty == "l21")
        start = start or self.empty()
        # An empty component's V is arbitrary, so a path cannot go on from it.
        V = start.V if _rank(start.U) == self.count else self._V
        return self._alternate(penalty, start.U, V, max(tol, method.tol), most or method.max_iter)

    def _alternate(self, penalty: Penalty, U: np.ndarray, V: np.ndarray, tol: float, most: int) -> Solution:
        """The eigenvalue step is no descent under a lasso and can cycle, so it is damped whenever it turns back."""
        problem, damping, last_move = self.problem, 1.0, np.zeros_like(V)
        is_eigenvalue = self.method.w_step == "eigenvalue" and not penalty.is_grouped
        change = 0.01
        for iteration in range(1, most + 1):
            U, is_solved = self._u_step(problem.times(V), U, penalty, max(tol, change / 10) / 10)
            image = problem.transposed_times(U)
            move = (eigenvalue_step if is_eigenvalue else procrustes_step)(image, V) - V
            was_precise, change = change <= 10 * tol, float(np.linalg.norm(move, axis=0).max())
            if is_solved and was_precise and change <= tol:
                return Solution(U, V, iteration)
            turns_back = np.vdot(move, last_move) < 0
            damping = max(damping / 2, _LEAST_DAMPING) if turns_back else min(damping * 1.2, 1)
            V, last_move = _polar(V + damping * move) if damping < 1 else V + move, move
        return Solution(U, V, most, False)

    def weights(self, solution: Solution) -> np.ndarray:
        """U in its final form. Where no mixing of components can undo a zero, they are made exactly uncorrelated."""
        U, problem = solution.U, self.problem
        is_rotatable = self.method.penalty == "l21" or (
            self.method.penalty == "l2" and not isinstance(problem, Principal)
        )
        if not is_rotatable or self.method.w_step == "procrustes":
            return U
        white = U @ whitener(U.T @ problem.xx.times(U))
        rotated = white @ np.linalg.svd(problem.transposed_times(white), full_matrices=False)[2].T
        return np.hstack([rotated, np.zeros((len(U), self.count - rotated.shape[1]))])


def eigenvalue_step(image: np.ndarray, V: np.ndarray) -> np.ndarray:
    """With A' U = Q S P', V = Q: in the order, and with the signs, of the present V."""
    live = np.flatnonzero(image.any(axis=0))
    Q, values, _ = np.linalg.svd(image[:, live], full_matrices=False)
    Q = Q[:, values > 1e-13 * values.max(initial=0)]
    overlaps = V[:, live].T @ Q
    places, order = linear_sum_assignment(-np.abs(overlaps))
    if len(order) == V.shape[1]:
        return Q[:, order] * np.copysign(1, overlaps[places, order])
    new = V - Q @ (Q.T @ V)  # components without a partner keep what is left of their direction
    new[:, live[places]] = Q[:, order] * np.copysign(1, overlaps[places, order])
    return _polar(new + 1e-12 * V)


def procrustes_step(image: np.ndarray, V: np.ndarray) -> np.ndarray:
    """With A' U = Q S P', V = Q P'. Where U is short of rank, the present V settles the rest."""
    return _polar(image + 1e-9 * (np.abs(image).max() or 1) * V)


def _polar(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def _rank(U: np.ndarray) -> int:
    return min(int(U.any(axis=0).sum()), int(U.any(axis=1).sum()))
