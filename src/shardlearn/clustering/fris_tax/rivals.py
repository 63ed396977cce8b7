"""A row's nearest pillars, and its rival similarity to the first in competition with the second."""

from dataclasses import dataclass

import numpy as np

from shardlearn.clustering.fris_tax.geometry import Geometry, slices
from shardlearn.engine.block import Block, records
from shardlearn.engine.threads import Threads
from shardlearn.jit import kernel
from shardlearn.jit.simd import WIDTH, bits, load, splat
from shardlearn.memory import require_memory


def rival_similarity(own: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """F = (r2 - r1) / (r2 + r1), where 0/0 is 0."""
    total = rival + own
    return (rival - own) / np.maximum(total, np.finfo(total.dtype).tiny)


def least_of_rows(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of each row's `count` least values, and those values, in order. Too few are made up by infinity."""
    columns, least = np.zeros((len(values), count), np.int32), np.full((len(values), count), np.inf, values.dtype)
    _least_of_rows(np.ascontiguousarray(values), columns, least)
    return columns, least


def nearest_others(geometry: Geometry, rows: Block, others: Block, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `least_of_rows` of the distances."""
    parts = [
        least_of_rows(geometry.distances(rows.take(part), others), count) for part in slices(len(rows), len(others))
    ]
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts], dtype=np.float64)


def tabulate(geometry: Geometry, rows: Block, others: Block, unit: float, threads: Threads) -> np.ndarray:
    """All the distances, in float32 and in this unit."""
    require_memory(5 * len(rows) * len(others), "Choosing so many pillars", "Ask for fewer clusters")
    table = np.empty((len(rows), len(others)), np.float32)

    def fill(part: slice) -> None:
        with np.errstate(over="ignore"):
            np.divide(geometry.distances(rows.take(part), others), unit, out=table[part], casting="same_kind")

    threads.run(fill, list(slices(*table.shape)), seconds=1e-3)
    return table


@dataclass(frozen=True)
class Pillars:
    geometry: Geometry
    rows: Block
    virtual_rival: float  # stands in where a lone pillar has no other
    classes: np.ndarray  # of each pillar

    def nearest(self, block: Block, count: int = 2) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest pillars, and their distances."""
        order, distances = nearest_others(self.geometry, block, self.rows, count)
        if len(self.rows) == 1:
            distances[:, 1] = self.virtual_rival
        return order, distances

    def labels(self, block: Block) -> np.ndarray:
        return self.classes[self.geometry.nearest(block, self.rows)]

    def distances(self, block: Block) -> np.ndarray:
        return self.geometry.distances(block, self.rows)

    def __call__(self, block: Block) -> np.ndarray:
        order, distances = self.nearest(block)
        return records(prediction=self.classes[order[:, 0]], fris=rival_similarity(*distances.T))

    def totals(self, block: Block) -> np.ndarray:
        """(2, pillars): the weight of each one's rows, and their weighted F."""
        order, distances = self.nearest(block)
        sums = block.weights, block.weights * rival_similarity(*distances.T)
        return np.array([np.bincount(order[:, 0], values, len(self.rows)) for values in sums])


@kernel
def _least_of_rows(values: np.ndarray, columns: np.ndarray, least: np.ndarray) -> None:
    """Inserts into `least` and `columns`. A tie goes to the first column."""
    last, width = least.shape[1] - 1, values.shape[1]
    for i in range(len(values)):
        row, kept, places = values[i], least[i], columns[i]
        for start in range(0, width, WIDTH):
            if start + WIDTH <= width and not bits(load(row, start) < splat(kept[last], row)):
                continue
            for j in range(start, min(start + WIDTH, width)):
                if row[j] < kept[last]:
                    place = last
                    while place > 0 and row[j] < kept[place - 1]:
                        kept[place], places[place] = kept[place - 1], places[place - 1]
                        place -= 1
                    kept[place], places[place] = row[j], j
