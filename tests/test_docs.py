"""The manual's code runs, its links lead somewhere, and it stays short."""

import re
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import leafbound
from leafbound.learners.blend import PARTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples" / "README.md"], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manuals_first_page_links_every_other():
    first = (ROOT / "docs" / "README.md").read_text("utf-8")
    names = [page.relative_to(ROOT / "docs").as_posix() for page in PAGES if page.name != "README.md"]
    assert [name for name in names if f"({name})" not in first] == []


def test_the_written_pages_stay_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= 18_700


def test_the_part_in_the_architecture_page_needs_one_registration(tmp_path, monkeypatch):
    namespace = {}
    exec(BLOCK.search((ROOT / "docs" / "methods" / "architecture.md").read_text("utf-8"))[1], namespace)
    monkeypatch.setattr(leafbound.BoostedForestRegressor, "_parts", [namespace["LogForest"], PARTS[-1]])
    rng = np.random.default_rng(0)
    X = rng.random((1000, 6))
    model = leafbound.BoostedForestRegressor(5, random_state=0).fit(X, rng.lognormal(4 * X[:, 0]))
    assert model.blend_["log"] > 0
    leafbound.save(model, tmp_path / "model")
    loaded = leafbound.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    np.testing.assert_allclose(loaded.contributions(X).prediction, model.predict_table(X).prediction)
    assert loaded.contrast(X[:1], X[1:2]).std_error > 0
    leafbound.write_report(loaded, tmp_path / "report.html")
