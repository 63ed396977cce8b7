"""The report of a clustering of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from shardlearn.engine.block import Block, dense
from shardlearn.errors import counted
from shardlearn.reporting import charts
from shardlearn.reporting.page import Report, Section
from shardlearn.reporting.samples import few_enough
from shardlearn.reporting.searches import progress_section, sizes_section, sweep_section

_MAPPED_COLUMNS = 500
_SHOWN_COLUMNS = 20
_SHOWN_CLUSTERS = 24
_LISTED_CLUSTERS = 1000


def describe(model: Any, rows: Block, silhouettes: Mapping[int, float | None] | None = None) -> Report:
    """`rows` are a sample, as the model was fitted on them."""
    rows = few_enough(rows)
    scorer, sizes, is_fris = model._scorer(), model.cluster_weights_, hasattr(model, "quality_")
    labels, names = scorer(rows)["prediction"], model._feature_names or [f"x{j}" for j in range(rows.X.shape[1])]
    if model.metric == "precomputed":
        rows = rows.with_features(scorer.distances(rows))
        names = [f"distance to pillar {pillar}" for pillar in range(model.n_clusters_)]
    contrast = _Contrast(model, rows, labels, names)
    sections = [
        _map(rows, labels, contrast, len(sizes)),
        *contrast.sections(sizes),
        sizes_section(sizes, "cluster", "rows"),
        *sweep_section(silhouettes or {}, len(sizes), "silhouette"),
        *(sweep_section(model.quality_by_k_, model.n_clusters_, "mean FRiS value") if is_fris else ()),
        *progress_section(getattr(model, "history_", ()), "cost"),
    ]
    cost = getattr(model, "inertia_", getattr(model, "objective_", 0))
    verdict = f"the mean FRiS value is {model.quality_:.3f}" if is_fris else f"the cost is {cost:.7g}"
    spread = f"{sizes.min():,.0f} to {sizes.max():,.0f} rows each" if np.ptp(sizes) else f"{sizes[0]:,.0f} rows each"
    answer = f"{counted(round(sizes.sum()), 'row')} fall into {counted(len(sizes), 'cluster')} of {spread}; {verdict}."
    if len(sizes) > 1 and len(names) > 1 and model.metric != "precomputed":
        leading = [charts.shortened(names[j], 40) for j in contrast.ranking[:3]]
        answer += f" They differ most in {', '.join(leading[:-1])} and {leading[-1]}."
    return Report(counted(len(sizes), "cluster"), answer, sections)


def principal_plane(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(rows, 2), on the directions that spread the rows most once the gaps between clusters are widened."""
    centred = X - X.mean(axis=0)
    members = sparse.csr_array((1 / np.bincount(labels)[labels], (labels, np.arange(len(labels)))))
    directions = randomized_svd(centred + 2 * (members @ centred)[labels], 2, n_iter=3, random_state=0)[2]
    return np.pad(centred @ directions.T, [(0, 0), (0, 2 - len(directions))])


class _Contrast:
    """How each cluster's mean stands to that of all rows, in the columns where they differ most."""

    def __init__(self, model: Any, rows: Block, labels: np.ndarray, names: list[str]) -> None:
        self.names, weights = names, rows.weights / rows.weights.sum()
        mass = np.bincount(labels, weights, len(model.cluster_weights_))
        members = sparse.csr_array((weights / mass[labels], (labels, np.arange(len(rows)))), (len(mass), len(rows)))
        are_centres_means = model.metric == "euclidean" and not hasattr(model, "quality_")
        self._means = model.cluster_centers_ if are_centres_means else dense(members @ rows.X)
        self._is_known = (model.cluster_weights_ if are_centres_means else mass) > 0
        shares = model.cluster_weights_ * self._is_known / model.cluster_weights_[self._is_known].sum()
        self._mean = shares @ self._means
        if sparse.issparse(rows.X):
            variance = np.maximum(weights @ rows.X.power(2) - (weights @ rows.X) ** 2, 0)
        else:
            variance = weights @ (rows.X - weights @ rows.X) ** 2
        between = shares @ (self._means - self._mean) ** 2
        self._deviation = np.sqrt(np.where(np.maximum(variance, between) > 0, np.maximum(variance, between), np.inf))
        self.ranking = np.argsort(-between / self._deviation**2, kind="stable")
        self._preparation = getattr(model, "preparation_", None)

    def in_own_units(self, values: np.ndarray, columns: Any) -> np.ndarray:
        known = self._preparation
        return values if known is None else values * known.scale[columns] + known.offset[columns]

    def sections(self, sizes: np.ndarray) -> list[Section]:
        largest = [c for c in np.argsort(-sizes, kind="stable") if self._is_known[c]]
        shown, columns = sorted(largest[:_SHOWN_CLUSTERS]), self.ranking[:_SHOWN_COLUMNS]
        gaps = (self._means[np.ix_(shown, columns)] - self._mean[columns]) / self._deviation[columns]
        chart = charts.heat_map(gaps.T, [self.names[j] for j in columns], list(map(str, shown)), "cluster")
        note = "Each cluster's mean, in standard deviations above or below the mean of all rows."
        if len(shown) < len(sizes) or len(columns) < len(self.names):
            note += (
                f" Shown: {len(columns)} of {len(self.names):,} columns, and {len(shown)} of {len(sizes):,} clusters."
            )
        rows = [
            [str(c), f"{sizes[c]:,.0f}", f"{sizes[c] / sizes.sum():.1%}", self._traits(c)]
            for c in sorted(largest[:_LISTED_CLUSTERS])
        ]
        header = ["cluster", "rows", "share", "marked by (its mean, against that of all rows)"]
        return [
            Section("What sets them apart", note, chart),
            Section("Each cluster", header=header, rows=rows, is_wide=True),
        ]

    def _traits(self, cluster: int) -> str:
        gaps = (self._means[cluster] - self._mean) / self._deviation
        leading = np.argpartition(-np.abs(gaps), min(2, len(gaps) - 1))[:3]
        traits = []
        for j in sorted(leading, key=lambda j: -abs(gaps[j])):
            own, usual = self.in_own_units(np.array([self._means[cluster, j], self._mean[j]]), j)
            name = charts.shortened(self.names[j], 40)
            if abs(gaps[j]) > 0.1:
                traits.append(f"{'high' if gaps[j] > 0 else 'low'} {name} ({own:.4g}, against {usual:.4g})")
        return "; ".join(traits) or "near the mean in every column"


def _map(rows: Block, labels: np.ndarray, contrast: _Contrast, clusters: int) -> Section:
    columns = np.sort(contrast.ranking[:_MAPPED_COLUMNS])
    X, note = dense(rows.X[:, columns]), f"{counted(len(rows), 'row')}"
    if len(columns) > 2:
        points, axes = principal_plane(X, labels), ["", ""]
        note += ", on the plane that best shows the clusters. Those that overlap here may be apart in other directions"
    elif len(columns) == 2:
        points, axes = contrast.in_own_units(X, columns), contrast.names
    else:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(labels))
        points, axes = (
            np.column_stack([contrast.in_own_units(X, columns), labels + jitter]),
            [*contrast.names, "cluster"],
        )
    return Section("Map", f"{note}.", charts.scatter(points, axes, labels, list(map(str, range(clusters)))))
