"""Grown trees as plain arrays, and their votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shardlearn.forest.bagging import BAG, limit, lot
from shardlearn.forest.columns import Binned, Columns, borrow, columns_of, give_back, partition
from shardlearn.jit import kernel

STACK = 40  # the smaller child is always taken first, so 2^32 rows need fewer levels than this


class Nodes(NamedTuple):
    """A split has its column and the first of its two children. A leaf has minus its number of votes, and the first."""

    columns: np.ndarray
    links: np.ndarray  # counted from the tree's own first node, or first vote
    thresholds: np.ndarray
    shifts: np.ndarray
    vote_classes: np.ndarray
    vote_weights: np.ndarray

    @classmethod
    def blank(cls, nodes: int, votes: int) -> "Nodes":
        return cls(*(np.empty(size, dtype) for size, dtype in zip([nodes] * 4 + [votes + 1] * 2, _DTYPES, strict=True)))


_DTYPES = np.int32, np.int32, np.uint8, np.uint8, np.int32, np.float32


@dataclass(frozen=True)
class Trees:
    nodes: Nodes
    sizes: np.ndarray  # (trees, 2) nodes and votes
    multipliers: np.ndarray  # (trees,) see `bagging`

    @classmethod
    def of_one(cls, nodes: Nodes, node_count: int, vote_count: int, multiplier: np.uint32) -> "Trees":
        parts = (array[:size].copy() for array, size in zip(nodes, [node_count] * 4 + [vote_count] * 2, strict=True))
        return cls(Nodes(*parts), np.array([[node_count, vote_count]]), np.array([multiplier]))

    @classmethod
    def joined(cls, many: Sequence["Trees"]) -> "Trees":
        nodes = Nodes(*map(np.concatenate, zip(*(trees.nodes for trees in many), strict=True)))
        return cls(nodes, np.concatenate([t.sizes for t in many]), np.concatenate([t.multipliers for t in many]))

    def vote(self, binned: Binned, classes: int, tags: np.ndarray | None = None) -> np.ndarray:
        """(rows, classes) shares. With `tags`, only trees that did not draw a row vote on it, and there may be none."""
        rows = binned.shape[1]
        votes = np.zeros((classes, rows), np.float32)
        scratch = np.empty(rows + 1, np.uint32), np.empty(rows + 1, np.uint32), np.empty((STACK, 3), np.int64)
        bag = np.uint32(0 if tags is None else limit(BAG))
        tags = np.zeros(rows, np.uint32) if tags is None else tags
        _vote(columns_of(binned), self.nodes, self.sizes, self.multipliers, tags, bag, *scratch, votes)
        votes /= np.maximum(votes.sum(axis=0), np.float32(1e-30))
        return votes.T

    def are_sound(self, width: int, classes: int) -> bool:
        """Whether every index is in range and every link leads forward."""
        nodes, (node_counts, vote_counts) = self.nodes, self.sizes.T
        shapes = [(node_counts.sum(),)] * 4 + [(vote_counts.sum(),)] * 2 + [node_counts.shape, self.sizes.shape]
        dtypes = *_DTYPES, np.uint32, np.int64
        arrays = zip((*nodes, self.multipliers, self.sizes), shapes, dtypes, strict=True)
        if not all(array.shape == shape and array.dtype == dtype for array, shape, dtype in arrays):
            return False
        if not 1 <= self.sizes.min() <= self.sizes.max() < 2**31:
            return False
        own = np.arange(len(nodes.links)) - np.repeat(node_counts.cumsum() - node_counts, node_counts)
        links = nodes.links.astype(np.int64)
        is_sound_split = (nodes.columns < width) & (own < links) & (links + 1 < np.repeat(node_counts, node_counts))
        is_sound_leaf = (links >= 0) & (links - nodes.columns <= np.repeat(vote_counts, node_counts))
        are_sound_votes = (nodes.vote_classes >= 0) & (nodes.vote_classes < classes) & (nodes.vote_weights >= 0)
        return bool(np.where(nodes.columns < 0, is_sound_leaf, is_sound_split).all() and are_sound_votes.all())


@kernel
def _vote(
    columns: Columns,
    nodes: Nodes,
    sizes: np.ndarray,
    multipliers: np.ndarray,
    tags: np.ndarray,
    bag: np.uint32,
    rows: np.ndarray,
    spare: np.ndarray,
    waiting: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Adds to `votes` (classes, rows). All rows go down a tree together, as they did when it grew."""
    first_node = first_vote = 0
    for tree in range(len(sizes)):
        count = np.uint64(0)
        for row in range(len(tags)):
            rows[count] = row
            count += np.uint64(lot(tags[row], multipliers[tree]) >= bag)
        node, start, end, height = first_node, 0, len(rows[:count]), 0
        while True:
            column, link, here = nodes.columns[node], nodes.links[node], rows[start:end]
            if column >= 0:
                middle = start + partition(
                    here, columns.dense[borrow(columns, column)], nodes.thresholds[node], nodes.shifts[node], spare
                )
                give_back(columns, column)
                left, right = (first_node + link, start, middle), (first_node + link + 1, middle, end)
                smaller, larger = (left, right) if middle - start < end - middle else (right, left)
                waiting[height, 0], waiting[height, 1], waiting[height, 2] = larger
                has_both = smaller[2] > smaller[1]
                height += has_both
                node, start, end = smaller if has_both else larger
                continue
            for vote in range(first_vote + link, first_vote + link - column):
                of_class, weight = votes[nodes.vote_classes[vote]], nodes.vote_weights[vote]
                for i in range(len(here)):
                    of_class[here[i]] += weight
            if height == 0:
                break
            height -= 1
            node, start, end = waiting[height, 0], waiting[height, 1], waiting[height, 2]
        first_node, first_vote = first_node + sizes[tree, 0], first_vote + sizes[tree, 1]
