import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

# Each script's point: a pattern for a number that it prints, and the range in which every such number must lie.
POINTS = {
    "worked_plane": [(r"n = 256: leaf bound (\S+),", 0.3125, 0.3125), (r"\nweight_bound +(\S+)", 0.45, 0.55)],
    "worked_root": [(r"n = 1024: leaf bound (\S+),", 1.5, 1.5), (r"takes (\d+) times", 32, 32)],
    "worked_line": [(r"n = 64: risk ≤ (\S+)", 1.1875, 1.1875), (r"n = 1000000: risk ≤ (\S+)", 0.0403, 0.0403)],
    "pitfall_diameter": [(r"256 cells: true risk (\S+),", 0.74, 0.7501)],
    "pitfall_sample_size": [(r"variance (\S+);", 0.055, 0.07), (r"√n covers (\d+)%", 0, 45)],
    "pitfall_many_trees": [(r"512 trees: .*, (\S+) of one", 0.66, 0.68)],
    "pitfall_dishonest": [(r"(\S+) × σ²/m for scikit", 2, 10), (r"(\S+) × σ²/m for the honest", 0, 1)],
}


def test_every_example_is_run():
    assert {path.stem for kind in ("worked", "pitfall") for path in EXAMPLES.glob(f"{kind}_*.py")} == set(POINTS)


@pytest.mark.parametrize("name", POINTS)
def test_an_example_makes_its_point_and_its_picture(name, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "pictures")])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    for pattern, lowest, highest in POINTS[name]:
        numbers = [float(number) for number in re.findall(pattern, printed)]
        assert lowest <= min(numbers) <= max(numbers) <= highest
    assert (tmp_path / "pictures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
