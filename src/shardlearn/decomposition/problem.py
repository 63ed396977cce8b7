"""What sets the three methods apart: minimise |Omega^1/2 (Y - W U' X)|^2 + penalty(U), with W' Omega W = I.

With V = Omega^1/2 W and A = Cxy Omega^1/2, the solver needs only Cxx and products with A.
"""

from dataclasses import dataclass

import numpy as np

from shardlearn.decomposition.covariance import whitener
from shardlearn.decomposition.statistics import Statistics


class Problem:
    """OPLS: Omega is the identity, or one over each target's variance."""

    def __init__(self, statistics: Statistics, scales_targets: bool = False) -> None:
        self.statistics, self.xx = statistics, statistics.xx
        variances = statistics.yy.diagonal()
        self._cross = statistics.xy / np.sqrt(np.where((variances > 0) & scales_targets, variances, 1))

    @property
    def capacity(self) -> int:
        """The most components that the data can give."""
        return min(self.statistics.moments.rows - 1, len(self.xx.diagonal), self._target_rank())

    def times(self, V: np.ndarray) -> np.ndarray:
        """A V"""
        return self._cross @ V

    def transposed_times(self, U: np.ndarray) -> np.ndarray:
        """A' U"""
        return self._cross.T @ U

    def closed_form(self, count: int, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """U and V: V has the leading eigenvectors of A' (Cxx + ridge I)^-1 A, and U = (Cxx + ridge I)^-1 A V."""
        coefficients = self.xx.solve(self._cross, ridge)
        values, vectors = np.linalg.eigh(self._cross.T @ coefficients)
        V = vectors[:, ::-1][:, :count]
        return coefficients @ V * (values[::-1][:count] > 1e-14 * values[-1]), V

    def target_covariance(self, U: np.ndarray, of: Statistics) -> np.ndarray:
        """(k, targets), between the scores and what is to be reconstructed."""
        return U.T @ of.xy

    def target_moments(self, of: Statistics) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances of what is to be reconstructed."""
        return of.moments.mean_y, of.yy.diagonal()

    def loadings(self, U: np.ndarray, ridge: float) -> np.ndarray:
        """(k, targets), the least-squares map from the scores, with a ridge on the coefficients of X."""
        root = whitener(U.T @ (self.xx.times(U) + ridge * U))
        return root @ (root.T @ self.target_covariance(U, self.statistics))

    def errors(self, U: np.ndarray, loadings: np.ndarray, of: Statistics) -> np.ndarray:
        """For each target, the variance of the reconstruction's error."""
        explained = loadings * (2 * self.target_covariance(U, of) - U.T @ of.xx.times(U) @ loadings)
        return self.target_moments(of)[1] - explained.sum(axis=0)

    def held_out_score(self, U: np.ndarray, ridge: float, held_out: Statistics) -> np.ndarray:
        """Numerators and denominators that add up over folds to each target's R^2."""
        loadings, share = self.loadings(U, ridge), held_out.moments.weight / held_out.divisor
        means, variances = self.target_moments(held_out)
        drift = means - self.target_moments(self.statistics)[0]
        bias = drift - (held_out.mean_x - self.statistics.mean_x) @ U @ loadings
        errors, baselines = self.errors(U, loadings, held_out) + share * bias**2, variances + share * drift**2
        return np.array([baselines - errors, baselines]) * held_out.divisor

    def _target_rank(self) -> int:
        return whitener(self.statistics.yy).shape[1]


class Principal(Problem):
    """PCA: Y is X."""

    def times(self, V: np.ndarray) -> np.ndarray:
        return self.xx.times(V)

    transposed_times = times  # type: ignore[assignment]

    def closed_form(self, count: int, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """A ridge changes only the lengths of U."""
        V = self.xx.leading(count)
        return V, V

    def target_covariance(self, U: np.ndarray, of: Statistics) -> np.ndarray:
        return of.xx.times(U).T

    def target_moments(self, of: Statistics) -> tuple[np.ndarray, np.ndarray]:
        return of.mean_x, of.xx.diagonal

    def held_out_score(self, U: np.ndarray, ridge: float, held_out: Statistics) -> np.ndarray:
        """For X as a whole."""
        return super().held_out_score(U, ridge, held_out).sum(axis=1, keepdims=True)

    def _target_rank(self) -> int:
        return len(self.xx.diagonal)


@dataclass(frozen=True)
class Pairing:
    """Each component's partner among the targets, of unit variance, and their correlation."""

    weights: np.ndarray  # (targets, k)
    correlations: np.ndarray


class Canonical(Problem):
    """CCA: Omega is the inverse of Cyy, whose correlations may first be shrunk towards zero."""

    def __init__(self, statistics: Statistics, shrinkage: float | None) -> None:
        super().__init__(statistics)
        yy = statistics.yy
        self.shrinkage = _oracle_shrinkage(yy, statistics.moments.rows) if shrinkage is None else shrinkage
        self._root = whitener((1 - self.shrinkage) * yy + self.shrinkage * np.diag(yy.diagonal()))
        self._cross = statistics.xy @ self._root

    def pairing(self, U: np.ndarray) -> Pairing:
        weights = self._root @ self.transposed_times(U)
        deviations = np.sqrt(np.maximum((weights * (self.statistics.yy @ weights)).sum(axis=0), 0))
        weights /= np.where(deviations > 0, deviations, 1)
        return Pairing(weights, _correlations(U, weights, self.statistics))

    def held_out_score(self, U: np.ndarray, ridge: float, held_out: Statistics) -> np.ndarray:
        """They add up to the mean correlation."""
        return np.array([[_correlations(U, self.pairing(U).weights, held_out).mean()], [1]]) * held_out.divisor


def _correlations(U: np.ndarray, weights: np.ndarray, of: Statistics) -> np.ndarray:
    variances = (U * of.xx.times(U)).sum(axis=0) * (weights * (of.yy @ weights)).sum(axis=0)
    covariances = (U * (of.xy @ weights)).sum(axis=0)
    return np.clip(covariances / np.sqrt(np.where(variances > 0, variances, np.inf)), -1, 1)


def _oracle_shrinkage(covariance: np.ndarray, rows: int) -> float:
    """The oracle approximating shrinkage of Chen and others, for the matrix of correlations."""
    varying = np.flatnonzero(covariance.diagonal() > 0)
    deviations = np.sqrt(covariance.diagonal()[varying])
    count, squares = (
        len(varying),
        ((covariance[np.ix_(varying, varying)] / deviations / deviations[:, None]) ** 2).sum(),
    )
    return float(min((squares + count**2) / max((rows + 1) * (squares - count), 1e-300), 1))
