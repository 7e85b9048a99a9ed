import json
from pathlib import Path

import pytest
from typer import Typer
from typer.testing import CliRunner

from leafbound.cli import studies
from leafbound.studies import PROBLEMS

CONCRETE = str(Path(__file__).parents[2] / "examples" / "concrete.csv")
CURVE = ["learning-curve", CONCRETE, "--target", "compressive_strength", "--method", "plain", "--trees", "10"]


def run(*arguments):
    app = Typer(rich_markup_mode=None)
    studies.add_to(app)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_study_as_json_with_a_plot(tmp_path):
    flags = ["--sizes", "100,400", "--repeats", 3, "--trees", 5]
    record = json.loads(run("study", "line", *flags, "--json", "--plot", tmp_path / "study.svg"))
    assert record["rows"] == [100, 400]
    assert record["exponents"]["theory"][0] == pytest.approx(2 / 3)
    assert "<svg" in (tmp_path / "study.svg").read_text()
    assert "leaf_bound" not in run("study", "line", *flags, "--no-certify")


def test_a_learning_curve_by_group(tmp_path):
    by_row = json.loads(run(*CURVE, "--json"))
    by_group = json.loads(run(*CURVE, "--json", "--group-by", "cement,water", "--plot", tmp_path / "curve.png"))
    assert by_row["gains"]["rows"] == [2060, 10300]
    assert by_group["mse"][-1] > by_row["mse"][-1]
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_help_names_every_problem():
    assert all(name in run("study", "--help") for name in PROBLEMS)


@pytest.mark.parametrize(
    ("arguments", "message"), [(["study", "sphere"], "Choose one of"), ([*CURVE, "--plot", "a.txt"], "ends in .png")]
)
def test_bad_flags_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        run(*arguments)
