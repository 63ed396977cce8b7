"""Which rows a tree draws: a hash of the row's key, so that any worker can tell later, with nothing stored."""

import numpy as np

from shardlearn.engine.sampling import row_uniforms
from shardlearn.jit import inlined

BAG = 1 - np.exp(-1)  # the share of distinct rows in a bootstrap sample


def row_tags(keys: np.ndarray, seed: int) -> np.ndarray:
    return (row_uniforms(keys, seed) * 2**32).astype(np.uint32)


def tree_multipliers(trees: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**32, size=trees, dtype=np.uint32) | np.uint32(1)


def limit(share: float | np.ndarray) -> np.ndarray:
    """The `lot` below which a row is among that share."""
    return (np.asarray(share) * 2**32).astype(np.uint32)


@inlined
def lot(tag: np.uint32, multiplier: np.uint32) -> np.uint32:
    """Uniform over rows for each tree, and as good as independent between trees."""
    return np.uint32(tag * multiplier)
