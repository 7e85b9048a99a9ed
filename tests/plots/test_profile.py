import numpy as np
from matplotlib.figure import Figure

from leafbound.plots.profile import draw_profile


def draw(value, curve=None):
    estimate = np.arange(len(value), dtype=float)
    curve = np.array(curve or [""] * len(value))
    ax = draw_profile("x", value, curve, estimate, estimate - 1, estimate + 2, "estimated", Figure().add_subplot())
    ax.figure.draw_without_rendering()
    return ax


def test_numbers_are_joined_in_order_under_their_band():
    ax = draw(np.array([3.0, 1.0, 2.0]))
    assert ax.lines[0].get_xydata().tolist() == [[1, 1], [2, 2], [3, 0]]
    corners = {tuple(point) for point in ax.collections[0].get_paths()[0].vertices}
    assert corners == {(1, 0), (2, 1), (3, -1), (1, 3), (2, 4), (3, 2)}
    assert "estimated" in ax.get_ylabel()
    assert ax.get_legend() is None


def test_levels_are_dots_with_intervals_and_curves_do_not_overlap():
    ax = draw(np.array(["b", None, "b", None], object), ["_u = 1", "_u = 1", "_u = 2", "_u = 2"])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b", "(missing)"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_u = 1", "_u = 2"]
    assert [line.get_xdata().tolist() for line in ax.lines] == [[0, 1], [2, 3]]
    assert [segment[:, 0].tolist() for segment in ax.collections[1].get_segments()] == [[1, 4], [2, 5]]
    assert (ax.lines[0].get_ydata() < ax.lines[1].get_ydata()).all()


def test_booleans_are_levels():
    assert [label.get_text() for label in draw(np.array([False, True])).get_yticklabels()] == ["False", "True"]


def test_dates_have_calendar_ticks():
    ax = draw(np.array(["2019-06-01", "2023-06-01"], "M8[us]"))
    assert "2021" in [label.get_text() for label in ax.get_xticklabels()]


def test_durations_are_in_a_unit_that_suits_them():
    ax = draw(np.array([30, 300], "m8[m]").astype("m8[us]"))
    assert (ax.get_xlabel(), ax.lines[0].get_xdata().tolist()) == ("x (hours)", [0.5, 5])
