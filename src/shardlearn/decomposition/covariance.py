"""The covariance of X as the solver sees it: an operator, held in whichever of three forms is smallest."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from shardlearn.memory import require_memory

_MOST_GRADIENT_STEPS = 2000
_FEW_COLUMNS = 64
_WELL_CONDITIONED = 1e-9
_LANCZOS_COLUMNS = 400  # and 40 more for each component


class Covariance(ABC):
    diagonal: np.ndarray

    @property
    def rank(self) -> int:
        """At most this."""
        return len(self.diagonal)

    @abstractmethod
    def times(self, U: np.ndarray) -> np.ndarray:
        """C U, for U of shape (d, k)."""

    @abstractmethod
    def among(self, columns: np.ndarray) -> np.ndarray:
        """C restricted to a few columns, as a matrix."""

    @abstractmethod
    def leading(self, count: int) -> np.ndarray:
        """(d, count) eigenvectors, the largest eigenvalue first."""

    @abstractmethod
    def solve(self, B: np.ndarray, ridge: float) -> np.ndarray:
        """(C + ridge I)^-1 B, for B in the range of C. Without a ridge, directions of no variance get no weight."""


def whitener(matrix: np.ndarray) -> np.ndarray:
    """(d, rank) W with W' C W = I. Rank is judged on correlations, so a column's unit does not matter."""
    deviations = np.sqrt(np.maximum(matrix.diagonal(), 0))
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    correlations = matrix * scales * scales[:, None]
    if (
        len(matrix) > _FEW_COLUMNS
    ):  # a factor is ten times quicker to find than a spectrum, where the rank is plainly full
        factor, fault = lapack.dpotrf(correlations)
        if not fault and lapack.dpocon(factor, np.abs(correlations).sum(axis=0).max())[0] > _WELL_CONDITIONED:
            return scales[:, None] * lapack.dtrtri(factor)[0]
    values, vectors = _significant(*np.linalg.eigh(correlations))
    return scales[:, None] * vectors / np.sqrt(values)


def _significant(values: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenpairs above rounding error, largest first."""
    kept = np.flatnonzero(values > values.max(initial=0) * max(len(values), 100) * 4e-16)[::-1]
    return values[kept], vectors[:, kept]


def _lanczos(
    times: Callable[[np.ndarray], np.ndarray], width: int, count: int, most_restarts: int | None = None
) -> np.ndarray:
    """(d, count) eigenvectors, the largest eigenvalue first.

    From one start, Lanczos can find a repeated eigenvalue only once. So a rough search from another start looks for a
    larger one than the last among the directions that are left, and if there is one it joins in.
    """
    rng = np.random.default_rng(0)

    def largest(beside: np.ndarray, count: int, tolerance: float, shift: float = 0) -> tuple[np.ndarray, np.ndarray]:
        def times_beside(v: np.ndarray) -> np.ndarray:
            image = times(v - beside @ (v @ beside))
            return image - beside @ (image @ beside) + shift * v

        operator = LinearOperator((width, width), times_beside, dtype=np.float64)
        values, vectors = eigsh(operator, count, v0=rng.standard_normal(width), tol=tolerance, maxiter=most_restarts)
        return values - shift, vectors

    values, vectors = largest(np.empty((width, 0)), count, 1e-11)
    rounding = 1e-10 * values.max()  # also a shift, since ARPACK refuses an operator that is all zeros
    while (
        values.min() + rounding < values.max() and largest(vectors, 1, 1e-3, rounding)[0][0] > values.min() + rounding
    ):
        place = values.argmin()
        (values[place],), vectors[:, [place]] = largest(vectors, 1, 1e-11)
    return vectors[:, np.argsort(-values)]


class Explicit(Covariance):
    """The d x d matrix itself."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.diagonal = matrix, np.maximum(matrix.diagonal(), 0)

    @property
    def rank(self) -> int:
        return self._whitener.shape[1]

    def times(self, U: np.ndarray) -> np.ndarray:
        return self.matrix @ U

    def among(self, columns: np.ndarray) -> np.ndarray:
        return self.matrix[columns][:, columns]

    def leading(self, count: int) -> np.ndarray:
        width = len(self.matrix)
        if count > width // 8:
            return self._spectrum[1][:, ::-1][:, :count]
        if width > _LANCZOS_COLUMNS + 40 * count:
            with suppress(ArpackError):
                return _lanczos(self.matrix.dot, width, count, most_restarts=30)
        return linalg.eigh(self.matrix, subset_by_index=[width - count, width - 1])[1][:, ::-1]

    def solve(self, B: np.ndarray, ridge: float) -> np.ndarray:
        if ridge == 0:
            return self._whitener @ (self._whitener.T @ B)
        values, vectors = self._spectrum
        return vectors @ (vectors.T @ B / (np.maximum(values, 0) + ridge)[:, None])

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.eigh(self.matrix)

    @cached_property
    def _whitener(self) -> np.ndarray:
        return whitener(self.matrix)


class Factored(Covariance):
    """F' F, for centred and scaled rows F that are fewer than their columns."""

    def __init__(self, factor: np.ndarray) -> None:
        self._factor, self.diagonal = factor, np.einsum("ij,ij->j", factor, factor)

    @property
    def rank(self) -> int:
        return len(self._spectrum[0])

    def times(self, U: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(U.any(axis=1))
        scores = self._factor[:, used] @ U[used] if len(used) < len(U) // 16 else self._factor @ U
        return (scores.T @ self._factor).T

    def among(self, columns: np.ndarray) -> np.ndarray:
        chosen = self._factor[:, columns]
        return chosen.T @ chosen

    def leading(self, count: int) -> np.ndarray:
        spanning = np.zeros((len(self.diagonal), count))
        vectors = self._spectrum[1][:, :count]
        spanning[:, : vectors.shape[1]] = (vectors.T @ self._factor).T
        return np.linalg.qr(spanning)[0]  # which also completes a basis that is short of rank

    def solve(self, B: np.ndarray, ridge: float) -> np.ndarray:
        values, vectors = self._spectrum
        dual = vectors @ (vectors.T @ (self._factor @ B) / (values * (values + ridge))[:, None])
        return (dual.T @ self._factor).T

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        return _significant(*np.linalg.eigh(self._factor @ self._factor.T))


class Streamed(Covariance):
    """Each product is a pass over the rows."""

    def __init__(
        self, diagonal: np.ndarray, times: Callable[[np.ndarray], np.ndarray], among: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.diagonal, self._times, self._among = diagonal, times, among
        self.has_converged = True

    def times(self, U: np.ndarray) -> np.ndarray:
        return self._times(U)

    def among(self, columns: np.ndarray) -> np.ndarray:
        return self._among(columns)

    def leading(self, count: int) -> np.ndarray:
        width = len(self.diagonal)
        if not self.diagonal.any():
            return np.eye(width, count)
        require_memory(32 * width * count, f"Finding {count:,} components of {width:,} columns", "Ask for fewer")
        return _lanczos(lambda v: self.times(v[:, None])[:, 0], width, count)

    def solve(self, B: np.ndarray, ridge: float) -> np.ndarray:
        """Conjugate gradients, with all columns of B in each pass."""
        solution, residual, direction = np.zeros_like(B), B.copy(), B.copy()
        squared = (residual**2).sum(axis=0)
        enough = 1e-20 * squared
        for _ in range(_MOST_GRADIENT_STEPS):
            if (squared <= enough).all():
                return solution
            image = self.times(direction) + ridge * direction
            curvature = (direction * image).sum(axis=0)
            step = np.divide(squared, curvature, out=np.zeros_like(squared), where=(squared > enough) & (curvature > 0))
            solution += step * direction
            residual -= step * image
            previous, squared = squared, (residual**2).sum(axis=0)
            direction = residual + squared / np.maximum(previous, 1e-300) * direction
        self.has_converged = False
        return solution
