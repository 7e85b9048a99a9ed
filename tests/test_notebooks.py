"""The example notebooks, and the display of results, in a real IPython kernel."""

import shutil
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[1] / "examples"
TAGS = {"div", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives what each cell showed, by MIME type. A cell that raises fails the test."""
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)

    def run(notebook):
        NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        return [{kind: data for each in cell.outputs for kind, data in each.get("data", {}).items()} for cell in cells]

    return run


def tags_in(html):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(html)
    return tags


@pytest.mark.parametrize("name", ["prediction", "effects"])
def test_an_example_shows_results_as_html_and_pictures(name, run):
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", 4)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    shown = run(notebook)
    for source, output in zip(sources[1:-1], shown[1:-1], strict=True):
        assert ("image/png" if ".plot(" in source else "text/html") in output, source


def test_a_users_names_stay_text_and_the_largest_terms_come_first(run):
    start = """
import numpy as np, pandas as pd, leafbound
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((400, 73))).add_prefix("idle").rename(columns={"idle60": "<b>$a$"})
X["kind"] = rng.choice(["<i>", "&amp;"], 400)
y = 9 * X["<b>$a$"] + rng.normal(0, 0.1, 400)
forest = leafbound.HonestForestRegressor(20).fit(X, y)
arms = leafbound.CausalForest(20).fit(X, y, rng.choice(["control", "<u>", "<s>"], 400))
"""
    asked = [
        'forest.contributions(X[:1].assign(**{"<b>$a$": 0.95}))',
        'forest.profile("kind")',
        'forest.evaluate(X, y, by="kind")',
        "forest.diagnose()",
        "arms.diagnose()",
        'arms.average_effect(by="kind")',
        "arms.predict_table(X)",
        "leafbound.rates.risk_bound(2, 1, 0.5, 3, 16)",
    ]
    shown = run(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in [start, *asked]]))[1:]
    for output in shown:
        assert {"div"} < tags_in(output["text/html"]) <= TAGS
    text, html = shown[0]["text/plain"], shown[0]["text/html"]
    assert max(map(len, text.splitlines())) <= 120
    assert text.index("<b>$a$") < text.index("idle")
    assert "&lt;b&gt;$a$" in html
