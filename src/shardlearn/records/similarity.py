"""The similarity m = sum of a_i m_i over the comparisons, as a geometry for FRiS-Tax."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shardlearn.clustering.fris_tax.geometry import Geometry
from shardlearn.engine.block import Block
from shardlearn.records.comparisons import Comparison, overlap
from shardlearn.records.items import Items

_LEAST_SIMILARITY = 1e-4


@dataclass(frozen=True)
class Rivalry(Geometry):
    """From similarities, between 0 and 1, to distances.

    With r = 1 / m, F = (r2 - r1) / (r2 + r1) is the paper's (m1 - m2) / (m1 + m2).
    """

    is_reciprocal: bool

    def apart(self, similarities: np.ndarray) -> np.ndarray:
        """Overwrites them."""
        if self.is_reciprocal:
            return np.reciprocal(np.maximum(similarities, _LEAST_SIMILARITY, out=similarities), out=similarities)
        return np.maximum(np.subtract(1, similarities, out=similarities), 0, out=similarities)

    def virtual_rival(self, distances: np.ndarray) -> float:
        return float(1 / np.mean(1 / distances)) if self.is_reciprocal else super().virtual_rival(distances)


@dataclass(frozen=True)
class Part:
    """One comparison."""

    comparison: Comparison
    items: Items
    usual: float  # its mean over all pairs, which stands in where a field is missing

    def similarities(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        found = overlap(self.items.take(rows), self.items.take(others), self.comparison.edits)
        found[np.isnan(found)] = self.usual
        return found


def usual_overlap(comparison: Comparison, items: Items, rows: np.ndarray) -> float:
    found = overlap(items.take(rows[::2]), items.take(rows[1::2]), comparison.edits)
    return 0.0 if np.isnan(found).all() else float(np.nanmean(found))


@dataclass(frozen=True)
class Similarity(Rivalry):
    """Among some records, which are known by their keys. The weights add up to one."""

    parts: Mapping[Comparison, Part]
    weights: Mapping[Comparison, float]
    vectors: np.ndarray  # see `stacked`

    def distances(self, rows: Block, others: Block) -> np.ndarray:
        ours, theirs = rows.keys.astype(np.intp), others.keys.astype(np.intp)
        similarities = self.vectors[ours] @ self.vectors[theirs].T
        for comparison, weight in self.weights.items():
            similarities += np.float32(weight) * self.parts[comparison].similarities(ours, theirs)
        return self.apart(similarities)


def stacked(records: int, weighted: list[tuple[float, np.ndarray]]) -> np.ndarray:
    """Vectors whose dot products are the weighted sum of (1 + cosine) / 2 over several kinds of direction."""
    constant = np.full((records, 1), np.sqrt(sum(weight for weight, _ in weighted) / 2))
    return np.hstack([constant, *(np.sqrt(weight / 2) * vectors for weight, vectors in weighted)], dtype=np.float32)
