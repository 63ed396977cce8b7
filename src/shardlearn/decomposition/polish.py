"""Sparse principal components with as many variables as before, but more variance.

A lasso shrinks the weights that it keeps, and of correlated variables keeps one: good for reconstructing X from the
scores, and bad for the variance along the weights. The truncated power method (Yuan and Zhang) maximises that.
"""

import numpy as np

from shardlearn.decomposition.covariance import Covariance

_MOST_STEPS = 50
_ROUNDS = 3
_VARIMAX_STEPS = 30


def polish(covariance: Covariance, U: np.ndarray, most: int | None) -> np.ndarray:
    """With `most` variables in each component; or with as many in all as U has, each where it adds most.

    Principal axes mix factors of similar variance, which a sparse component had better keep apart. So it also starts
    from the varimax rotation of those axes.
    """
    live = np.flatnonzero(U.any(axis=0)) if most is None else np.arange(U.shape[1])
    if len(live) == 0:
        return U
    rotated = np.zeros_like(U)
    rotated[:, live] = _varimax_loadings(covariance, len(live))
    U = np.where(U.any(axis=0), U, rotated)
    total = int(np.count_nonzero(U))
    (own, variance), (other, other_variance) = (_from(covariance, start, most, total) for start in (U, rotated))
    return other if other_variance > variance * (1 + 1e-4) else own


def _from(covariance: Covariance, U: np.ndarray, most: int | None, total: int) -> tuple[np.ndarray, float]:
    is_live = np.count_nonzero(U, axis=0) > 0
    counts = _shared_out(U**2, is_live, total) if most is None else is_live * min(most, len(U))
    for _ in range(_ROUNDS if most is None else 1):
        U, gains = _ascend(covariance, U, counts)
        variance = float(((U * gains).sum(axis=0) ** 2).sum())
        previous, counts = counts, _shared_out(gains**2, is_live, total)
        if (previous == counts).all():
            break
    return U, variance


def _shared_out(merits: np.ndarray, is_live: np.ndarray, total: int) -> np.ndarray:
    """How many of the `total` best entries each component has. A live one keeps at least one."""
    merits = np.where(is_live, merits, -1)
    merits[merits.argmax(axis=0)[is_live], is_live] = np.inf
    return np.bincount(np.argpartition(-merits.ravel(), total - 1)[:total] % len(is_live), minlength=len(is_live))


def _varimax_loadings(covariance: Covariance, count: int) -> np.ndarray:
    axes = covariance.leading(count)
    loadings = rotated = axes * np.sqrt(np.maximum((axes * covariance.times(axes)).sum(axis=0), 0))
    for _ in range(_VARIMAX_STEPS):
        squares = rotated * rotated
        left, _, right = np.linalg.svd(loadings.T @ (rotated * (squares - squares.mean(axis=0))))
        rotated = loadings @ (left @ right)
    return rotated[:, np.argsort(-(rotated**2).sum(axis=0), kind="stable")]


def _ascend(covariance: Covariance, U: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One component after another, each on the variance that the earlier scores leave.

    Also returns each variable's covariance with what is new in each score, whose square is what it would add.
    """
    polished, taken = np.zeros_like(U), np.zeros_like(U)
    for c in np.flatnonzero(counts):
        u = U[:, c] / (np.linalg.norm(U[:, c]) or 1)
        for _ in range(_MOST_STEPS):
            image = covariance.times(u[:, None])[:, 0] - taken @ (u @ taken)
            kept, previous, u = np.argpartition(-np.abs(image), counts[c] - 1)[: counts[c]], u, np.zeros(len(U))
            u[kept] = image[kept] / (np.linalg.norm(image[kept]) or 1)
            if np.abs(u - previous).max() < 1e-5:
                break
        if (variance := previous @ image) > 0:
            polished[:, c], taken[:, c] = u, image / np.sqrt(variance)
    return polished, taken
