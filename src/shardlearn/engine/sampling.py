"""Samples that depend on the rows' keys, and not on how the rows are ordered or cut into blocks."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from shardlearn.engine.block import Block, concatenate
from shardlearn.engine.shards import Census, Shards
from shardlearn.jit import kernel, read_only
from shardlearn.jit.random import keyed_uniform, scramble


def row_uniforms(keys: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) for each key."""
    uniforms = np.empty(len(keys))
    _row_uniforms(read_only(keys), np.uint64(seed), uniforms)
    return uniforms


def sample(shards: Shards, size: int, seed: int) -> Block:
    """About `size` rows in the order of their keys, weighted so that they stand for all.

    Where there are no more than `size`, it is every row that has any weight.
    """
    return drawn_together(shards.aggregate(partial(draw, shards.census, size, seed), operator.add))


def drawn_together(blocks: list[Block]) -> Block:
    return _one_row_a_key(concatenate(blocks))


def draw(census: Census, size: int, seed: int, block: Block) -> list[Block]:
    """A block's part of a sample, for a pass that has other work to do too."""
    if census.rows <= size:
        return [block if block.weights.all() else block.take(np.flatnonzero(block.weights))]
    # Half by weight and half by count, so that a few heavy rows cannot use up the sample.
    chances = block.weights * (size / 2 / census.weight) + size / 2 / census.rows
    drawn = np.flatnonzero((row_uniforms(block.keys, seed) < chances) & (block.weights > 0))
    weights = block.weights[drawn] / np.minimum(chances[drawn], 1)
    return [_one_row_a_key(replace(block.take(drawn), weights=weights))]


def _one_row_a_key(block: Block) -> Block:
    """Where keys are hashes of content, equal rows can share one: one of them can carry all their weight."""
    if (block.keys[1:] > block.keys[:-1]).all():
        return block
    _, first, group = np.unique(block.keys, return_index=True, return_inverse=True)
    return replace(block.take(first), weights=np.bincount(group, block.weights))


@kernel
def _row_uniforms(keys: np.ndarray, seed: np.uint64, uniforms: np.ndarray) -> None:
    for i in range(len(keys)):
        uniforms[i] = keyed_uniform(scramble(seed), keys[i])
