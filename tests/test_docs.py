"""The manual's code runs, its links lead somewhere, and the reference is complete."""

import inspect
import re
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from sklearn.base import BaseEstimator

import leafbound
from leafbound.learners.blend import PARTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_lists_every_public_name():
    names = set(leafbound.__all__)
    for name in leafbound.__all__:
        if inspect.isclass(cls := getattr(leafbound, name)) and issubclass(cls, BaseEstimator):
            names |= set(cls().get_params())
            names |= {name for name in set(dir(cls)) - set(dir(BaseEstimator)) if not re.match("_|set_", name)}
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert sorted(name for name in names if not re.search(rf"`(\w+\.)?{name}\b", reference)) == []


def test_the_part_in_the_architecture_page_needs_one_registration(tmp_path, monkeypatch):
    namespace = {}
    exec(BLOCK.search((ROOT / "docs" / "architecture.md").read_text("utf-8"))[1], namespace)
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
