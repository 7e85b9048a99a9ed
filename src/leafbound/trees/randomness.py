"""The random streams of a fit. Kernels draw by SplitMix64, which is the same on every platform."""

from enum import IntEnum, unique

import numpy as np

from leafbound.runtime.arrays import Seeds
from leafbound.runtime.kernels import step

# For draws that need no seed of the user's: those on rows that it has shuffled already, and numerical integrals.
FIXED_SEED = 0


@unique
class Stream(IntEnum):
    """Forests of one seed are independent if their streams differ. A warm start needs these to keep their numbers."""

    FOREST = 0
    RISK_CURVE = 1
    TRIALS = 2  # the forests that tuning compares, on common random numbers, and discards
    SLOPES = 3
    CHAINS = 1000


def tree_seeds(seed: int, stream: int, trees: range) -> Seeds:
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream),))
    return sequence.generate_state(trees.stop, np.uint64)[trees.start :].astype(np.uint64)


def shard_seed(seed: int, shard: int) -> int:
    """The seed of one shard's own fit. The whole table's seed grows no tree, so its streams are free for this."""
    return int(tree_seeds(seed, shard, range(1))[0] >> 8)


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
