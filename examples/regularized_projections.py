"""The six experiments of García-Tembleque's thesis on regularised PCA, CCA and OPLS. Needs matplotlib.

python examples/regularized_projections.py [PICTURE.png]
"""

import sys
import time

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from shardlearn import OrthonormalizedPLS, RegularizedCCA, RegularizedPCA

DIGITS, LABELS = load_digits(return_X_y=True)
rng = np.random.default_rng(0)


def equality_with_scikit_learn(axes):
    ours, theirs = RegularizedPCA(2).fit_transform(DIGITS), PCA(2).fit_transform(DIGITS)
    axes.scatter(*ours.T, c=LABELS, s=4, cmap="tab10")
    axes.set(title=f"PCA is scikit-learn's, to {np.abs(ours - theirs).max():.0e}", xlabel="first", ylabel="second")


def a_quiet_variable(axes):
    X = rng.normal(size=(2000, 5)) * [10, 8, 6, 4, 0.1]
    y = 10 * X[:, 4] + rng.normal(0, 0.1, 2000)
    for shift, model in ((-0.2, RegularizedPCA(1)), (0.2, OrthonormalizedPLS(1))):
        weights = np.abs(model.fit(X, y).components_[0])
        axes.bar(np.arange(1, 6) + shift, weights / weights.max(), 0.4, label=type(model).__name__)
    axes.set(title="OPLS finds the quiet variable that predicts y", xlabel="variable", ylabel="weight")


def zeros_against_the_penalty(axes):
    for penalty in ("l1", "l21"):
        model = OrthonormalizedPLS(5, penalty=penalty, standardize=True, target_type="classes").fit(DIGITS, LABELS)
        axes.semilogx(model.alphas_, (model.components_path_ == 0).mean(axis=(1, 2)), label=penalty)
    axes.set(title="A larger penalty gives more zeros", xlabel="alpha", ylabel="share of zero weights")


def whiteness(axes):
    counts = 5, 10, 15, 20, 30, 40
    for w_step in ("eigenvalue", "procrustes"):
        settings = {"penalty": "l1", "w_step": w_step, "standardize": True, "target_type": "classes"}
        scores = (OrthonormalizedPLS(5, max_features=n, **settings).fit_transform(DIGITS, LABELS) for n in counts)
        correlations = [np.abs(np.corrcoef(own.T)[np.triu_indices(5, 1)]).mean() for own in scores]
        print(f"Mean correlation between features, {w_step} step:", np.round(correlations, 3))
        axes.plot(counts, correlations, marker="o", label=w_step)
    axes.set(title="Correlation between features", xlabel="variables in each component", ylabel="mean |r|")


def time_against_rows(axes):
    X, Y, counts = rng.normal(size=(400_000, 50)), rng.normal(size=(400_000, 5)), 25_000 * 2 ** np.arange(5)
    for make in (RegularizedPCA, RegularizedCCA, OrthonormalizedPLS):
        seconds = []
        for rows in counts:
            started = time.perf_counter()
            make(3).fit(X[:rows], Y[:rows])
            seconds.append(time.perf_counter() - started)
        axes.plot(counts / 1000, seconds, marker="o", label=make.__name__)
    axes.set(title="Time against rows", xlabel="thousands of rows", ylabel="seconds")


def error_against_components(axes):
    counts = range(1, 10)
    for make in (RegularizedCCA, OrthonormalizedPLS):
        errors = [make(count, target_type="classes").fit(DIGITS, LABELS).mse_ for count in counts]
        axes.plot(counts, errors, marker="o", label=make.__name__)
    axes.set(title="Error against components", xlabel="components", ylabel="mean squared error")


experiments = [
    equality_with_scikit_learn,
    a_quiet_variable,
    zeros_against_the_penalty,
    whiteness,
    time_against_rows,
    error_against_components,
]
figure, grid = plt.subplots(2, 3, figsize=(15, 9), layout="constrained")
for experiment, axes in zip(experiments, grid.flat, strict=True):
    experiment(axes)
    if axes.get_legend_handles_labels()[0]:
        axes.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "regularized_projections.png")
