import pytest


@pytest.mark.parametrize(
    ("command", "field", "expected"),
    [
        ("bound --L 2 --diameter 1/2 --noise-variance 3 --occupancy 16", "total", 1.1875),
        ("exponent --approximation 1/4 --sampling 1/2", "exponent", 0.25),
        ("minimax --d 2", "exponent", 0.5),
        ("minimax --beta 1,0.5", "exponent", 0.4),
        ("scale --A 4 --B 1 --n 256 --d 2 --feasible 0.25 1", "risk", 0.3125),
        ("scale --A 4 --B 1 --n 256 --d 2 --whole-cells", "cells", 6),
        ("rows --risk 0.1 --A 4 --B 1 --d 2", "rows", 1600),
        ("occupancy --n 1000 --cell-probability 1/16 --cells 16", "at_least", 31.25),
        ("grid --cells 4 --d 2 --no-shift", "max_cells", 16),
        ("mondrian --lifetime 3 --d 2", "expected_cells", 16),
        ("median --depth 3 --d 2", "cells", 8),
        ("width --bias 0 --sd 2 --tails gaussian", "critical_value", 1.959964),
    ],
)
def test_calculators(run, command, field, expected):
    assert run(f"rates {command} --json").json[field] == pytest.approx(expected)
    assert f"{expected:g}" in run(f"rates {command}").out


def test_mistakes(run):
    assert "--sampling" in run("rates exponent --approximation 1 --sampling 1/0", code=2).err
    assert "--d" in run("rates minimax", code=1).err
    assert "too large" in run("rates bound --L 1e200 --diameter 1 --noise-variance 1 --occupancy 1", code=1).err
