"""From shares of votes to probabilities: beta calibration, for any number of classes.

The logit of class c is slope * log(share + floor) + intercept_c. The commonest class has one slope and the others
share a second, so ten rare rows have only two numbers to settle besides their intercept.
"""

from dataclasses import dataclass

import numpy as np

_FLOOR = 0.01  # less than one vote among the trees that did not draw a row
_PRIOR = 1.0  # the pull of the slopes towards one, which keeps them finite where the classes never overlap
_LEAST_SLOPE = 1e-3
_STEPS = 50


@dataclass(frozen=True)
class Calibration:
    slopes: np.ndarray  # (classes,)
    intercepts: np.ndarray  # (classes,)

    def probabilities(self, shares: np.ndarray) -> np.ndarray:
        """Both are (rows, classes)."""
        return _softmax(self.slopes[:, None] * _evidence(shares) + self.intercepts[:, None]).T


def calibrate(shares: np.ndarray, labels: np.ndarray, weights: np.ndarray, class_mass: np.ndarray) -> Calibration:
    """Maximum likelihood by Newton's method. Each class also gets one made-up row that no tree has an opinion on."""
    classes = len(class_mass)
    prior = class_mass / class_mass.sum()
    evidence = _evidence(np.vstack([shares, np.full((classes, classes), 1 / classes)]))
    labels, weights = np.append(labels, np.arange(classes)), np.append(weights, 1e-3 * np.sqrt(prior))
    groups = np.eye(2)[(np.arange(classes) != class_mass.argmax()).astype(int)]  # (classes, 2)
    observed_mass = np.bincount(labels, weights)
    observed = np.append(
        observed_mass, np.bincount(labels, weights * evidence[labels, np.arange(len(labels))]) @ groups
    )

    def evaluate(theta: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = _softmax((groups @ theta[-2:])[:, None] * evidence + theta[:-2, None])
        loss = -weights @ np.log(probabilities[labels, np.arange(len(labels))] + 1e-300)
        return loss + _PRIOR / 2 * ((theta[-2:] - 1) ** 2).sum(), probabilities

    theta = np.append(np.log(prior) / 2, [1.0, 1.0])
    loss, probabilities = evaluate(theta)
    for _ in range(_STEPS):
        step, decrement = _newton_step(theta, probabilities, evidence, weights, groups, observed)
        if decrement < 1e-6 * (1 + loss):
            break
        for scale in 0.5 ** np.arange(20) * min(1, 4 / np.abs(step).max()):
            trial = theta + scale * step
            trial[-2:] = np.maximum(trial[-2:], _LEAST_SLOPE)
            trial_loss, trial_probabilities = evaluate(trial)
            if trial_loss < loss:
                theta, loss, probabilities = trial, trial_loss, trial_probabilities
                break
        else:
            break
    return Calibration(groups @ theta[-2:], theta[:-2])


def _newton_step(
    theta: np.ndarray,
    probabilities: np.ndarray,
    evidence: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    observed: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The Hessian is the covariance, under the model, of the statistics that `observed` holds the sums of."""
    classes, first = len(groups), probabilities * evidence
    means = np.vstack([probabilities, groups.T @ first])
    expected = means @ weights
    cross = (first @ weights)[:, None] * groups
    squares = np.diag((first * evidence) @ weights @ groups + _PRIOR)
    hessian = np.block([[np.diag(expected[:classes] * (1 + 1e-9) + 1e-12), cross], [cross.T, squares]])
    hessian -= (means * weights) @ means.T
    gradient = expected - observed + np.append(np.zeros(classes), _PRIOR * (theta[-2:] - 1))
    is_free = np.append(np.ones(classes, bool), (theta[-2:] > _LEAST_SLOPE) | (gradient[-2:] < 0))
    step = np.zeros_like(theta)
    step[is_free] = -np.linalg.solve(hessian[np.ix_(is_free, is_free)], gradient[is_free])
    return step, float(-gradient @ step)


def _evidence(shares: np.ndarray) -> np.ndarray:
    """(classes, rows), the layout in which NumPy sums over classes quickly."""
    return np.log(np.add(shares.T, _FLOOR, dtype=np.float64, order="C"))


def _softmax(logits: np.ndarray) -> np.ndarray:
    logits -= logits.max(axis=0)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=0)
    return logits
