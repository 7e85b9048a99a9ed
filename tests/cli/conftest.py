import csv
import io
import json
from typing import NamedTuple

import numpy as np
import pytest

from leafbound.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Runs a command in this process. Words are split at spaces, and further arguments are passed whole."""

    def run(words, *more, code=0):
        result = Result(main([*words.split(), *more]), *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def write(columns, name="t.csv"):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])

    return write


@pytest.fixture
def columns():
    rng = np.random.default_rng(0)
    x, site = rng.random(120).round(4), rng.choice(["north", "south"], 120)
    y = 3 * x + (site == "north") + rng.normal(0, 0.1, 120)
    return {"x": x.tolist(), "site": site.tolist(), "y": y.round(4).tolist()}


@pytest.fixture
def fit(run, write):
    """Writes t.csv, and fits a small plain forest to it as the file m."""

    def fit(columns, flags="", *more, code=0):
        write(columns)
        return run(f"fit t.csv --target y --out m --trees 8 --method plain {flags}", *more, code=code)

    return fit
