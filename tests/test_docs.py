"""The manual's code runs, its links lead somewhere, and the reference is complete."""

import inspect
import re
import shutil
from pathlib import Path

import matplotlib
import pytest
from sklearn.base import BaseEstimator

import leafbound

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
