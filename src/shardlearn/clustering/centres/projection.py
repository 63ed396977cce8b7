"""The leading subspace of wide sparse rows, in which they can be searched without being made dense."""

import operator
from functools import partial

import numpy as np

from shardlearn.engine.block import Block
from shardlearn.engine.shards import Shards
from shardlearn.memory import require_memory

_POWER_PASSES = 3


def leading_subspace(shards: Shards, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """An orthonormal (d, dimensions) basis, by subspace iteration.

    The best k centres lie close to the span of the first k singular vectors. For centres within the span,
    a row's nearest is the same before and after projecting it.
    """
    job = f"Searching {shards.census.features:,} sparse columns"
    require_memory(40 * shards.census.features * dimensions, job, "Keep fewer columns, or ask for fewer clusters")
    basis = rng.standard_normal((shards.census.features, dimensions))
    for _ in range(_POWER_PASSES):
        basis = np.linalg.qr(shards.aggregate(partial(_second_moment_times, basis), operator.add))[0]
    return np.ascontiguousarray(basis)


def project(basis: np.ndarray, block: Block) -> Block:
    return block.with_features(block.X @ basis)


def _second_moment_times(basis: np.ndarray, block: Block) -> np.ndarray:
    return block.X.T @ (block.weights[:, None] * (block.X @ basis))
