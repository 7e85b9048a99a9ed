import numpy as np
import pytest

from leafbound.rates import grid_facts, median_facts, mondrian_facts, random_occupancy


def mondrian_cells(lower, upper, time, rng):
    sides = upper - lower
    time -= rng.exponential(1 / sides.sum())
    if time < 0:
        return [(lower, upper)]
    on = np.arange(len(sides)) == np.searchsorted(sides.cumsum(), rng.uniform(0, sides.sum()))
    cut = lower + rng.random() * sides
    return mondrian_cells(lower, np.where(on, cut, upper), time, rng) + mondrian_cells(
        np.where(on, cut, lower), upper, time, rng
    )


@pytest.mark.parametrize(("n", "cells"), [(5, 10), (400, 10), (1000, 16)])
def test_occupancy_against_simulation(n, cells):
    counts = np.random.default_rng(0).multinomial(n, [1 / cells] * cells, size=20_000)
    facts = random_occupancy(n, 1 / cells, cells)
    assert np.mean((counts > 0) / np.maximum(counts, 1)) <= facts.mean_inverse
    assert np.mean(counts.min(axis=1) >= facts.at_least) >= facts.probability >= 0


def test_occupancy_values():
    facts = random_occupancy(799, 0.1, 10)
    assert (facts.mean_inverse, facts.at_least, facts.probability) == pytest.approx((0.025, 39.95, 0.99954), rel=1e-5)
    assert str(random_occupancy(10**6, 0.5)).endswith("0.999999")


@pytest.mark.parametrize("shift", [False, True])
def test_grid_against_a_count(shift):
    points = np.random.default_rng(0).random((5000, 2))
    facts = grid_facts(4, 2, shift)
    assert len(np.unique(np.floor(4 * points + 0.4 * shift), axis=0)) == facts.max_cells
    assert facts.max_diameter == pytest.approx(np.hypot(0.25, 0.25))


@pytest.mark.parametrize(("lifetime", "value"), [(5, 4.5359), (10, 5.8114)])
def test_mondrian_at_the_centre(lifetime, value):
    facts = mondrian_facts(lifetime, 3)
    assert lifetime**2 * facts.mean_square_diameter / 3 == pytest.approx(value, abs=5e-5)
    assert facts.mean_square_diameter_bound == 18 / lifetime**2


def test_mondrian_against_simulation():
    rng, x = np.random.default_rng(0), np.array([0.1, 0.6])
    partitions = [mondrian_cells(np.zeros(2), np.ones(2), 2, rng) for _ in range(2000)]
    squares = [np.sum((b - a) ** 2) for cells in partitions for a, b in cells if ((a <= x) & (x < b)).all()]
    facts = mondrian_facts(2, 2, at=x)
    assert np.mean([len(cells) for cells in partitions]) == pytest.approx(facts.expected_cells, rel=0.05)
    assert np.mean(squares) == pytest.approx(facts.mean_square_diameter, rel=0.05)


def test_median_sides_wherever_the_cuts_fall():
    rng, sides = np.random.default_rng(0), np.ones((1, 3))
    for level in range(7):
        share, on = rng.random((len(sides), 1)), np.arange(3) == level % 3
        sides = np.vstack([sides * np.where(on, share, 1), sides * np.where(on, 1 - share, 1)])
    assert median_facts(7, 3).cells == len(sides)
    assert median_facts(7, 3).side_sums == pytest.approx(sides.sum(axis=0))


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (random_occupancy, (10, 0.5, 3), "cell_probability"),
        (grid_facts, (0, 2), "cells"),
        (mondrian_facts, (0, 2), "lifetime"),
        (mondrian_facts, (1, 2, 1.5), "at"),
        (median_facts, (-1, 2), "depth"),
    ],
)
def test_bad_arguments_are_named(function, arguments, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        function(*arguments)
