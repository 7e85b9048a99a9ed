"""Each tree's own stream of random numbers: SplitMix64, which is the same on every platform."""

import numpy as np

from leafbound.runtime.arrays import Seeds
from leafbound.runtime.kernels import step


def tree_seeds(seed: int, stream: int, trees: range) -> Seeds:
    """A seed for each tree. Each forest of one fit has a `stream` of its own."""
    sequence = np.random.SeedSequence(seed, spawn_key=(stream,))
    return sequence.generate_state(trees.stop, np.uint64)[trees.start :].astype(np.uint64)


@step
def random_bits(state: Seeds) -> np.uint64:
    """64 random bits. `state` has one entry."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@step
def random_below(state: Seeds, bound: int) -> int:
    """An integer from 0 to `bound` − 1."""
    return int(np.int64(random_bits(state) >> np.uint64(33)) * bound >> 31)
