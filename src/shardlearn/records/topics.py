"""The topical comparison: a direction for each record, shared by records on one subject even if no word is.

Terms are weighted by TF-IDF and projected on their leading singular vectors. Each record is then averaged with its
nearest anchors, which are records of the fit. That draws it towards the dense core of its topic.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from shardlearn.clustering.fris_tax.geometry import slices
from shardlearn.clustering.fris_tax.rivals import least_of_rows
from shardlearn.engine.threads import Threads
from shardlearn.records.terms import Terms

_BALANCED = {"title": 2, "abstract": 1, "keywords": 3, "authors": 1, "series": 1, "udc": 1}
EMPHASES: dict[str, Mapping[str, float]] = {
    "balanced": _BALANCED,
    "title": _BALANCED | {"title": 8},
    "abstract": _BALANCED | {"title": 1, "keywords": 0.3, "authors": 0.3},
    "keywords": _BALANCED | {"keywords": 8, "abstract": 0.5},
    "authors": _BALANCED | {"authors": 8, "series": 8},
}
_RARITY = 1.25  # the power of the inverse document frequency
_FEW_RECORDS = 50  # among which even a term of one record is kept
_MOST_TERMS = 100_000
_LAST_WEIGHT = 0.25
_NEIGHBOURS = 15
_OWN_SHARE = 0.1  # of a record's own direction, so that a pillar is typical itself, and not only its neighbours


@dataclass(frozen=True)
class Projection:
    emphasis: str
    vocabulary: np.ndarray  # of terms
    rarity: np.ndarray  # (terms,)
    basis: np.ndarray  # (terms, dimensions), the leading first

    def narrowed(self, dimensions: int) -> "Projection":
        return replace(self, basis=tapered(self.basis, dimensions))

    def scores(self, terms: Terms) -> np.ndarray:
        places = pc.index_in(terms.levels, pa.array(self.vocabulary, pa.string())).fill_null(-1).to_numpy()
        counts, known = terms.counts(EMPHASES[self.emphasis]), np.flatnonzero(places >= 0)
        return _weighted(counts[:, known], self.rarity[places[known]]) @ self.basis[places[known]]


def tapered(columns: np.ndarray, dimensions: int) -> np.ndarray:
    """The first few, each counting less than the one before, so that it matters little just where they end."""
    return columns[:, :dimensions] * np.linspace(1, _LAST_WEIGHT, dimensions, dtype=np.float32)


def learn_projection(terms: Terms, emphasis: str, dimensions: int, seed: int) -> tuple[Projection, np.ndarray]:
    """Also returns the scores of these records."""
    counts = terms.counts(EMPHASES[emphasis])
    records, holders = counts.shape[0], np.bincount(counts.indices, minlength=counts.shape[1])
    kept = np.flatnonzero(holders > (records > _FEW_RECORDS))
    kept = np.sort(kept[np.argsort(-holders[kept], kind="stable")[:_MOST_TERMS]])
    rarity = (np.log((records + 1) / holders[kept]) ** _RARITY).astype(np.float32)
    weighted = _weighted(counts[:, kept], rarity)
    basis = np.zeros((len(kept), dimensions), np.float32)
    if len(kept):
        _, strengths, directions = randomized_svd(
            weighted, min(dimensions, *weighted.shape), n_iter=4, random_state=seed
        )
        basis[:, : len(directions)] = directions.T * (strengths > 1e-4)
    return Projection(emphasis, terms.levels.take(kept).to_numpy(False), rarity, basis), weighted @ basis


@dataclass(frozen=True)
class Smoothing:
    centre: np.ndarray  # (dimensions,)
    anchors: np.ndarray  # (anchors, dimensions) unit vectors
    pulls: np.ndarray  # likewise: where each anchor draws its neighbours
    neighbours: int

    def directions(self, scores: np.ndarray) -> np.ndarray:
        """Unit vectors, or zeros for a record with no known term."""
        own = centred_directions(scores, self.centre)
        return self.drawn(own, nearest_anchors(own, self.anchors, self.neighbours, Threads(1)))

    def drawn(self, own: np.ndarray, nearest: Any) -> np.ndarray:
        return unit_rows(_OWN_SHARE * own + unit_rows(nearest @ self.pulls)) * own.any(axis=1, keepdims=True)


def learn_smoothing(scores: np.ndarray, rounds: int, neighbours: int, threads: Threads) -> tuple[Smoothing, np.ndarray]:
    """Also returns the directions of these records, which become the anchors."""
    centre = mean_direction(scores)
    anchors = pulls = centred_directions(scores, centre)
    neighbours = neighbours if rounds else 0
    nearest = nearest_anchors(anchors, anchors, neighbours, threads)
    for _ in range(rounds - 1):
        pulls = unit_rows(nearest @ pulls)
    smoothing = Smoothing(centre, anchors, pulls, neighbours)
    return smoothing, smoothing.drawn(anchors, nearest)


def neighbours_for(records: int, clusters: int) -> int:
    """Few enough to lie within one topic."""
    return min(_NEIGHBOURS, records // (2 * clusters))


def nearest_anchors(directions: np.ndarray, anchors: np.ndarray, count: int, threads: Threads) -> Any:
    """CSR (records, anchors), with ones."""
    parts = [directions[part] for part in slices(len(directions), len(anchors))] if count else []
    found = threads.run(partial(_nearest, np.ascontiguousarray(-anchors.T), count), parts, seconds=1e-3)
    columns = np.concatenate([np.empty((0, count), np.int32), *found]).ravel()
    bounds = np.arange(len(directions) + 1) * count
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, bounds), (len(directions), len(anchors)))


def mean_direction(vectors: np.ndarray) -> np.ndarray:
    return unit_rows(vectors).sum(axis=0) / max(int(vectors.any(axis=1).sum()), 1)


def centred_directions(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Without what all records share. A missing vector stays zero, and so is as like one record as another."""
    offsets = (unit_rows(vectors) - centre) * vectors.any(axis=1, keepdims=True)
    return unit_rows(offsets)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 1e-5, lengths, np.float32(np.inf))


def _nearest(negated: np.ndarray, count: int, directions: np.ndarray) -> np.ndarray:
    return least_of_rows(directions @ negated, count)[0]


def _weighted(counts: Any, rarity: np.ndarray) -> Any:
    """Overwrites `counts` with TF-IDF rows of unit length."""
    counts.data = np.log1p(counts.data) * rarity[counts.indices]
    squares = sparse.csr_array((counts.data**2, counts.indices, counts.indptr), counts.shape).sum(axis=1)
    counts.data /= np.repeat(np.sqrt(np.maximum(squares, 1e-30), dtype=np.float32), np.diff(counts.indptr))
    return counts
