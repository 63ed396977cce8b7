"""The U step: minimise tr(U' C U) / 2 - tr(U' B) + penalty(U), by coordinate descent on the covariance."""

from dataclasses import dataclass

import numpy as np

from shardlearn.decomposition.covariance import Covariance, Explicit
from shardlearn.decomposition.statistics import MOST_EXPLICIT
from shardlearn.errors import InputError
from shardlearn.jit import inlined, kernel

_SWEEPS = 5  # between extrapolations
_ROUNDS = 40
_NEWCOMERS = 100


@dataclass(frozen=True)
class Penalty:
    """sum(lasso * |u|) + sum(ridge * u^2) / 2, with one strength for each component.

    With `is_grouped` the first term is lasso * |row of U|, which drops a variable from all components at once.
    """

    lasso: np.ndarray
    ridge: np.ndarray
    is_grouped: bool

    def pull(self, gradients: np.ndarray) -> np.ndarray:
        """For each variable, how hard it is pulled away from zero: it stays there while this is at most one."""
        ratios = np.abs(gradients) / np.maximum(self.lasso, 1e-300)
        return np.hypot.reduce(ratios, axis=1) if self.is_grouped else ratios.max(axis=1)

    def of(self, rows: np.ndarray) -> float:
        """For U transposed."""
        lengths = (
            self.lasso[0] * np.sqrt((rows**2).sum(axis=0)).sum()
            if self.is_grouped
            else self.lasso @ np.abs(rows).sum(axis=1)
        )
        return float(lengths + self.ridge @ (rows**2).sum(axis=1) / 2)


class TooDenseError(InputError):
    pass


class UStep:
    """For wide data, it descends on a working set of variables, and grows that until no other is pulled in."""

    def __init__(self, covariance: Covariance) -> None:
        self._covariance = covariance
        is_explicit = isinstance(covariance, Explicit)
        self._set = np.arange(len(covariance.diagonal) if is_explicit else 0)
        self._gram = np.ascontiguousarray(covariance.matrix) if isinstance(covariance, Explicit) else np.empty((0, 0))

    def __call__(self, B: np.ndarray, start: np.ndarray, penalty: Penalty, tolerance: float) -> tuple[np.ndarray, bool]:
        """U, and whether it met the tolerance."""
        if len(self._set) == len(B):
            return descend(self._gram, B, start, penalty, tolerance)
        U = np.zeros_like(B)
        while True:
            U[self._set], has_converged = descend(self._gram, B[self._set], start[self._set], penalty, tolerance)
            pull = penalty.pull(B - self._covariance.times(U) if U.any() else B)
            pull[self._set] = 0
            pulled, active = np.flatnonzero(pull > 1), np.flatnonzero(U.any(axis=1))
            if len(pulled) == 0:
                return U, has_converged
            newcomers = pulled[np.argsort(-pull[pulled], kind="stable")[: max(_NEWCOMERS, len(active))]]
            is_roomy = len(self._set) + len(newcomers) <= max(4 * len(active), 8 * _NEWCOMERS)
            grown = np.union1d(self._set if is_roomy and len(self._set) < MOST_EXPLICIT // 2 else active, newcomers)
            if len(active) > MOST_EXPLICIT // 2:
                raise TooDenseError(
                    f"This penalty keeps over {MOST_EXPLICIT // 2:,} variables of wide data. "
                    'Raise alpha, lower max_features, or use penalty="l2".'
                )
            self._set, self._gram, start = grown, np.ascontiguousarray(self._covariance.among(grown)), U


def descend(
    gram: np.ndarray, B: np.ndarray, start: np.ndarray, penalty: Penalty, tolerance: float
) -> tuple[np.ndarray, bool]:
    """Correlated variables make sweeps creep along one line, so every few sweeps it leaps ahead (Anderson)."""
    rows, targets = np.array(start.T, order="C"), np.ascontiguousarray(B.T)
    residuals = targets - rows @ gram
    trail = np.empty((_SWEEPS + 1, *rows.shape))
    for _ in range(_ROUNDS):
        if _sweep(gram, residuals, rows, penalty.lasso, penalty.ridge, penalty.is_grouped, tolerance, trail):
            return rows.T, True
        flat = trail.reshape(len(trail), -1)
        steps = flat[1:] - flat[:-1]
        products = steps @ steps.T
        mixture = np.linalg.solve(products + 1e-12 * products.trace() * np.eye(_SWEEPS), np.ones(_SWEEPS))
        leap = (mixture / mixture.sum() @ flat[1:]).reshape(rows.shape)
        leap_residuals = targets - leap @ gram
        before = penalty.of(rows) - np.vdot(rows, targets + residuals) / 2
        if penalty.of(leap) - np.vdot(leap, targets + leap_residuals) / 2 < before:
            rows, residuals = leap, leap_residuals
    _sweep(gram, residuals, rows, penalty.lasso, penalty.ridge, penalty.is_grouped, tolerance, trail)  # exact zeros
    return rows.T, False


@kernel
def _sweep(
    gram: np.ndarray,
    residuals: np.ndarray,
    rows: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    is_grouped: bool,
    tolerance: float,
    trail: np.ndarray,
) -> bool:
    """Updates `rows` (k, d), which is U', and `residuals`, B' - U' C, and records each sweep in `trail`.

    Stops early, with True, once a sweep moves the scores by less than `tolerance` of their size.
    """
    components, width = rows.shape
    for sweep in range(len(trail)):
        moved = size = 0.0
        for j in range(width):
            curvature, length = gram[j, j], 0.0
            for c in range(components if is_grouped else 0):
                length += (residuals[c, j] + curvature * rows[c, j]) ** 2
            for c in range(components):
                free = residuals[c, j] + curvature * rows[c, j]
                strength = np.sqrt(length) if is_grouped else abs(free)
                new = 0.0
                if strength > lasso[c] and curvature > 0:
                    new = free * (1 - lasso[c] / strength) / (curvature + ridge[c])
                step = new - rows[c, j]
                if step != 0:
                    _subtract(residuals[c], step, gram[j])
                    moved += curvature * step * step
                size += curvature * new * new
                rows[c, j] = trail[sweep, c, j] = new
        if moved <= tolerance * tolerance * size:
            return True
    return False


@inlined
def _subtract(values: np.ndarray, factor: float, others: np.ndarray) -> None:
    for j in range(len(values)):
        values[j] -= factor * others[j]
