"""Many rows as few weighted points, in two passes.

A sample gives the cells: regions, and anchors within each region. Then every row joins the nearest anchor of
its nearest region, and a cell becomes the mean of its rows. Rows far from their anchor stay points of their
own, so a small, distant cluster survives even where the sample missed it.
"""

import math
from dataclasses import dataclass

import numpy as np

from shardlearn.clustering.centres.nearest import find_nearest, find_nearest_in_groups, grouped
from shardlearn.clustering.centres.seeding import draw_seeds
from shardlearn.clustering.centres.sums import Tally, squared_errors, tally
from shardlearn.clustering.centres.tiles import weighted_points
from shardlearn.engine.block import Block, concatenate
from shardlearn.engine.sampling import row_uniforms
from shardlearn.engine.shards import Shards


@dataclass(frozen=True)
class Summary:
    points: np.ndarray
    weights: np.ndarray
    scatter: float = 0.0  # the sum of squares within the cells, which no clustering of the points can remove


def summarise(
    shards: Shards, sampled: Block, cells: int, regions: np.ndarray | None, rng: np.random.Generator
) -> Summary:
    """About `cells` means of cells, and an eighth as many stray rows. No cell spans two of the `regions`."""
    if regions is None:
        few = sampled.take(rng.permutation(len(sampled))[: cells // 2])
        regions = _spread(few, math.isqrt(cells), rng)
    atlas = _draw_atlas(sampled, cells, regions, rng)
    sums, strays, _ = shards.aggregate(atlas.survey, atlas.merge)
    filled = sums.mass > 0
    strays = strays.take(np.argsort(strays.keys, kind="stable"))
    points = np.concatenate([(atlas.anchors + sums.shifts)[filled], strays.X])
    return Summary(points, np.concatenate([sums.mass[filled], strays.weights]), sums.scatter)


Survey = tuple[Tally, Block, np.ndarray]
"""The sums of each cell, the stray rows that are kept out of them, and the cells that those came from."""


@dataclass(frozen=True)
class _Atlas:
    regions: np.ndarray
    anchors: np.ndarray
    anchor_bounds: np.ndarray  # region r owns anchors[bounds[r] : bounds[r + 1]]
    most_strays: int
    seed: int

    def survey(self, block: Block) -> Survey:
        rows, bounds = grouped(find_nearest(block.X, self.regions), len(self.regions))
        return self._settle(block, find_nearest_in_groups(block.X, rows, bounds, self.anchors, self.anchor_bounds))

    def merge(self, left: Survey, right: Survey) -> Survey:
        cells = np.concatenate([left[2], right[2]])
        sums, strays, cells = self._settle(concatenate([left[1], right[1]]), cells)
        for settled, one, other in zip(sums, left[0], right[0], strict=True):
            settled += one
            settled += other
        return sums, strays, cells

    def _settle(self, block: Block, cells: np.ndarray) -> Survey:
        """Add all rows but the strays to their cells.

        Strays are drawn by cost, not just the costliest, so that the farthest cluster cannot take every place.
        """
        costs = block.weights * squared_errors(block.X, self.anchors, cells)
        priority = costs / (1 - row_uniforms(block.keys, self.seed))
        strays = np.arange(len(block))
        if len(block) > self.most_strays:
            strays = np.argpartition(priority, -self.most_strays)[-self.most_strays :]
        strays = np.sort(strays[priority[strays] > 0])
        weights = block.weights.copy()
        weights[strays] = 0
        sums = tally(block.X, weights, self.anchors, cells)
        return sums, block.take(strays), cells[strays]


def _draw_atlas(sampled: Block, cells: int, regions: np.ndarray, rng: np.random.Generator) -> _Atlas:
    labels = find_nearest(sampled.X, regions)
    rows, bounds = grouped(labels, len(regions))
    # m cells leave about S / m of a region's scatter S, and the sum of those is least where m follows sqrt(S).
    spread = np.sqrt(tally(sampled.X, sampled.weights, regions, labels).squared)
    shares = 1 + (cells * spread / (spread.sum() or 1)).astype(int)
    anchors = [
        _spread(sampled.take(rows[start:end]), share, rng) if end > start else region[None]
        for region, start, end, share in zip(regions, bounds[:-1], bounds[1:], shares, strict=True)
    ]
    anchor_bounds = np.cumsum([0, *map(len, anchors)])
    return _Atlas(
        regions, np.concatenate(anchors, dtype=np.float64), anchor_bounds, cells // 8, int(rng.integers(2**63))
    )


def _spread(block: Block, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` distinct rows that cover the block."""
    offsets = block.X - block.X[0]
    points = weighted_points(offsets / (np.abs(offsets).max() or 1), block.weights / block.weights.max(), np.float32)
    return block.X[draw_seeds(points, count, rng)[0]]
