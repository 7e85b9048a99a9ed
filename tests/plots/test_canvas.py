import io
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure

from leafbound.plots.canvas import add_legend, name_axes, name_rows, shorten


@pytest.mark.parametrize("name", ["$x^2$", r"$\frac$", r"\$5 to $6", "_hidden", "<b>&amp;", "температура"])
def test_a_name_is_drawn_as_it_was_written(name):
    ax, svg = Figure().add_subplot(), io.BytesIO()
    name_axes(ax, name, name)
    name_rows(ax, [name])
    add_legend(ax, ax.plot([0, 1]), [name])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    assert [text.text for text in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")].count(name) == 4


def test_long_names_keep_both_ends():
    first, second = (shorten(f"pressure {'very ' * 50}high {k}", 24) for k in (1, 2))
    assert (len(first), first[:8], first[-6:], second[-6:]) == (24, "pressure", "high 1", "high 2")


def test_wide_letters_count_double():
    assert len(shorten("温" * 100, 24)) == 12


def test_what_xml_cannot_hold_becomes_a_space():
    assert shorten("a\0b\x1bc\ud800d\uffffe\nf", 24) == "a b c d e f"
