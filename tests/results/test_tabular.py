import narwhals as nw
import numpy as np
import pytest
from awkward import case

from leafbound.results.tabular import text_table
from leafbound.spelling import figure


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_a_frame_holds_every_field(backend):
    local = case("plain").forest.localize(case("plain").queries)
    frame = nw.from_native(local.to_frame(backend))
    assert frame["risk"].to_list() == local.risk.tolist()
    assert frame["outside_reason"].to_list() == local.outside_reason.tolist()
    assert set(frame["basis"]) == {"estimated"}


def test_a_long_table_leaves_out_its_middle():
    assert text_table({"n": np.arange(100)}).split() == ["n", *"01234", "...", "95", "96", "97", "98", "99"]


def test_control_characters_are_shown_and_not_obeyed():
    assert text_table({"a\nb": np.array(["\x1b[2Jé"])}).split() == [r"a\nb", r"\x1b[2Jé"]


@pytest.mark.parametrize(
    ("value", "text"), [(0.123456, "0.1235"), (123456.7, "123,457"), (9999.9, "10,000"), (2e20, "2e+20")]
)
def test_figures_are_short(value, text):
    assert figure(value) == text
