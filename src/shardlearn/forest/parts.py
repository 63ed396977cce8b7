"""Cutting the rows into parts: each has a random slice of the common rows, and all the rare ones."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shardlearn.engine.block import Block
from shardlearn.engine.sampling import row_uniforms
from shardlearn.forest.bagging import row_tags
from shardlearn.forest.binning import Binning
from shardlearn.forest.columns import Binned
from shardlearn.forest.growing import Members, Part
from shardlearn.forest.levels import FOLDS

PART_BYTES = 2**28
_WEIGHT_STEPS = 2**30


@dataclass(frozen=True)
class Piece:
    """A block's contribution to a part."""

    binned: Binned
    labels: np.ndarray
    weights: np.ndarray
    tags: np.ndarray


@dataclass(frozen=True)
class Partitioning:
    count: int
    shares: np.ndarray  # of each class's rows that one part holds
    binning: Binning
    seed: int
    is_balanced: bool

    def split(self, wanted: list[int], block: Block) -> list[Piece]:
        """Rows lie on a circle by their keys, and part p takes the arc of their class's share from p / count."""
        places = row_uniforms(block.keys, self.seed + 2) if self.shares.min() < 1 else None
        pieces = []
        for part in wanted:
            is_in = block.weights > 0
            if places is not None:
                is_in &= (places - part / self.count) % 1 < self.shares[block.y]
            rows = block if is_in.all() else block.take(np.flatnonzero(is_in))
            binned = self.binning.apply(rows, row_folds(rows.keys, self.seed) if self.binning.levels else None)
            tags = row_tags(rows.keys, self.seed)
            pieces.append(Piece(binned, rows.y.astype(np.uint16), rows.weights.astype(np.float32), tags))
        return pieces

    def join(self, pieces: list[Piece]) -> Part:
        binned = [piece.binned for piece in pieces]
        labels, weights, tags = (
            np.concatenate([getattr(p, name) for p in pieces]) for name in ("labels", "weights", "tags")
        )
        classes = len(self.shares)
        order = np.argsort(labels, kind="stable").astype(np.uint32)
        counts, mass = np.bincount(labels, minlength=classes), np.bincount(labels, weights, classes)
        unit = float(weights.max(initial=1e-30)) / _WEIGHT_STEPS
        steps = np.maximum(weights / unit, 1).astype(np.int32)
        members = Members(order, tags[order], np.append(0, counts.cumsum()), steps, np.full(classes, 1 / _WEIGHT_STEPS))
        # As published: class i weighs n_majority / n_i, by the part's own counts.
        class_weights = np.where((mass > 0) & self.is_balanced, mass.max() / np.maximum(mass, 1e-300), 1.0)
        return Part(
            sparse.hstack(binned, "csr") if self.binning.is_sparse else np.hstack(binned), members, class_weights
        )


def row_folds(keys: np.ndarray, seed: int) -> np.ndarray:
    return (row_uniforms(keys, seed + 1) * FOLDS).astype(np.intp)


def class_shares(counts: np.ndarray, parts: int, capacity: float, shares_rare: bool, may_thin: bool) -> np.ndarray:
    """A class of at most half the largest is shared, as far as half a part's capacity holds it."""
    is_rare = (counts <= counts.max() / 2) & shares_rare
    quota = capacity / 2 / max(is_rare.sum(), 1)
    # With one tree a part and still too many rows, no part can take a whole slice.
    slice_share = min(1 / parts, capacity / counts.sum()) if may_thin else 1 / parts
    return np.where(is_rare, np.clip(quota / counts, slice_share, 1), slice_share)
