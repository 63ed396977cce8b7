"""Random numbers for kernels: SplitMix64, whose whole state is one integer."""

import numpy as np

from shardlearn.jit import inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def stream(rng: np.random.Generator) -> np.ndarray:
    """The state of a new stream, which `uniform` advances in place."""
    return np.array([rng.bit_generator.random_raw()], np.uint64)


@inlined
def scramble(value: np.uint64) -> np.uint64:
    """A bijection of 64-bit integers in which every input bit affects every output bit."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inlined
def keyed_uniform(seed: np.uint64, key: np.uint64) -> float:
    """A number in [0, 1) that depends only on the seed and the key."""
    return (scramble(seed + key * _GOLDEN) >> np.uint64(11)) * 2.0**-53


@inlined
def uniform(state: np.ndarray) -> float:
    """The stream's next number in [0, 1)."""
    state[0] += _GOLDEN
    return keyed_uniform(state[0], np.uint64(0))
