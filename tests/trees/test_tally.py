from typing import NamedTuple

import numpy as np
import pytest
from numba import njit
from oracle import gain

from leafbound.trees.lanes import LANES, WIDTH, from_bits, lane_numbers, largest
from leafbound.trees.tally import gains, occupied, pack_responses

LEAST = 5


class Work(NamedTuple):
    """The part of a workspace that the tally touches."""

    response: np.ndarray
    weight: np.ndarray
    gathered: np.ndarray
    payload: np.ndarray
    totals: np.ndarray
    width: int


@njit(_nrt=False, error_model="numpy")
def tally_lanes(work, cells, single, rows, least, found, allowed):
    """Lane l cuts at rank l."""
    if pack_responses(work, rows):
        bits = gains(work, cells, single, rows, lane_numbers(), least)
        roomy = occupied(work, cells, single, rows, lane_numbers(), least)
        for lane in range(LANES):
            found[lane] = from_bits(largest(bits & (lane_numbers() == lane)))
            allowed[lane] = largest(roomy & (lane_numbers() == lane) & 1)


def tally(ranks, y, weight, rows, single=False):
    outputs, size = y.shape
    payload, totals = np.empty((outputs + 1, size), np.int32), np.empty(outputs + 1, np.float32)
    work = Work(y, weight, np.empty(size), payload, totals, WIDTH)
    found, allowed = np.zeros(LANES), np.zeros(LANES, np.int64)
    tally_lanes(work, ranks.ravel(), single, rows, LEAST, found, allowed)
    return found, allowed


def node(size, outputs):
    rng = np.random.default_rng(size)
    ranks = rng.integers(LANES, size=(2 * size, WIDTH), dtype=np.int32)
    y = rng.normal(size=(outputs, 2 * size)) + (ranks[:, :outputs].T > 30)
    return ranks, y, rng.permutation(2 * size)[:size].astype(np.uint32)


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("size", "outputs"), [(12, 1), (255, 1), (256, 3), (700, 1)])
def test_gains_are_proportional_to_the_fall_in_squared_error(size, outputs, weighted, single):
    ranks, y, rows = node(size, outputs)
    weight = np.random.default_rng(0).uniform(0.1, 1, 2 * size) if weighted else np.ones(2 * size)
    found, allowed = tally(ranks, y, weight if weighted else weight[:0], rows, single)
    lefts = [(ranks[rows, 0 if single else lane % WIDTH] <= lane).tolist() for lane in range(LANES)]
    assert allowed.tolist() == [LEAST <= sum(left) <= size - LEAST for left in lefts]
    exact = np.zeros(LANES)
    for lane in np.flatnonzero(allowed):
        exact[lane] = sum(gain(lefts[lane], output[rows].tolist(), weight[rows].tolist()) for output in y)
    np.testing.assert_allclose(found / found.max(), exact / exact.max(), atol=1e-3)


def test_equal_or_denormal_responses_have_no_gain():
    ranks, y, rows = node(50, 2)
    assert not tally(ranks, np.full_like(y, 0.1), np.empty(0), rows)[0].any()
    assert not tally(ranks, y * 1e-315, np.empty(0), rows)[0].any()


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1000])
def test_gains_do_not_depend_on_the_scale_of_a_node(scale):
    ranks, y, rows = node(100, 1)
    y = y.round(0)
    np.testing.assert_array_equal(tally(ranks, y * scale, np.empty(0), rows), tally(ranks, y, np.empty(0), rows))
