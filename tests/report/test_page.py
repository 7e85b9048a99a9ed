import base64
import os
import re
import shutil
import subprocess
import warnings
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from leafbound import (
    BoostedForestClassifier,
    BoostedForestRegressor,
    Holder,
    HonestForestClassifier,
    HonestForestRegressor,
    LocalLinearForestRegressor,
    Noise,
    write_report,
)

generator = np.random.default_rng(0)
X = generator.random((240, 2))
y = 3 * X[:, 0] + 0.2 * generator.normal(size=240)
MARKUP, FORMULA = "<script>alert(1)</script>", r"$\frac$ & _温度"


class Page(HTMLParser):
    """The page's tags and visible text, and the text in its images."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.labels, self.links = [], "", [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(dict(attributes)["src"].split(",")[1]))
            self.labels += [text.text or "" for text in svg.findall(".//{*}text")]

    def handle_data(self, data):
        self.text += data if self.tags[-1:] != ["style"] else ""


def fit(kind=HonestForestRegressor, X=X, y=y, data=None, **parameters):
    with warnings.catch_warnings(action="ignore"):
        return kind(n_estimators=20, random_state=0, **parameters).fit(X, y, **(data or {}))


@pytest.fixture
def read(tmp_path):
    def write_and_read(model, title=None, **options):
        with warnings.catch_warnings(action="error"):
            write_report(model, tmp_path / "report.html", title, **options)
        return Page(tmp_path / "report.html")

    return write_and_read


@pytest.fixture(scope="module")
def awkward():
    levels = np.array([MARKUP[:8], "$a$", "long " * 40, "bell\a"])
    table = pd.DataFrame(
        {
            FORMULA: X[:, 0],
            "w" * 300: levels[np.arange(240) % 4],
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta((900 * X[:, 1]).round(), "D"),
        }
    )
    model = fit(X=table, y=y + np.arange(240) % 4 + 3 * X[:, 1])
    model.metadata_ = {"target": MARKUP, "source": "<i>table</i>.csv"}
    return model


def test_the_verdict_comes_first_and_has_the_models_figures(read):
    model = fit()
    text = read(model).text
    headings = ["What limits it", "What to do", "How far to trust this", "Error against leaf size"]
    headings += ["Approximation against sampling", "Occupancy and diameter", "Where predictions are least sure"]
    headings += ["Error and coverage by segment", "Calibration", "Which features matter", "How the prediction changes"]
    places = [text.index(part) for part in [f"misses the response by {model.oob_mse_**0.5:.3g}.", *headings]]
    assert places == sorted(places)
    assert f"would miss by {y.std():.3g}." in text
    assert f"{model.oob_score_:.0%} of the variation" in text
    assert all(step in text for step in model.diagnose().advice)


CASES = {
    "boosted": (lambda: fit(BoostedForestRegressor), "BoostedForestRegressor"),
    "boosted classes": (lambda: fit(BoostedForestClassifier, y=(3 * X[:, 0]).astype(int)), "AUC"),
    "rate": (
        lambda: fit(BoostedForestRegressor, y=np.round(np.abs(y) * 3), data={"exposure": 1 + X[:, 1]}),
        "mean Poisson deviance",
    ),
    "local linear": (lambda: fit(LocalLinearForestRegressor), "plain forest inside this model"),
    "grouped": (lambda: fit(data={"groups": np.arange(240) // 3}), "240 rows in 80 groups"),
    "weighted": (lambda: fit(data={"sample_weight": np.arange(240) % 3}), "160 weighted rows"),
    "two classes": (lambda: fit(HonestForestClassifier, y=np.where(y > 1, "<b>", "$")), "probability of “<b>”"),
    "many classes": (lambda: fit(HonestForestClassifier, y=(6 * X[:, 0]).astype(int)), "3 commonest classes of 6"),
    "one class": (lambda: fit(HonestForestClassifier, y=np.ones(240)), "constant"),
    "outputs": (lambda: fit(y=np.column_stack([np.ones(240), y])), "typical miss in output 1"),
    "two rows": (lambda: fit(X=X[:2], y=y[:2]), "little or no use"),
    "constant": (lambda: fit(y=np.ones(240)), "constant"),
    "no splits": (lambda: fit(X=np.full((240, 1), np.nan)), "No tree made a split"),
    "wide": (lambda: fit(X=np.hstack([X, np.random.default_rng(1).random((240, 1998))])), "2,000 features"),
    "levels": (
        lambda: fit(X=pd.DataFrame({"id": [f"L{k // 2}" for k in range(20_000)]}), y=np.arange(20_000) // 2 % 7),
        "one of 1,500 rows chosen at random",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_fit_has_a_page_that_claims_no_more_than_an_estimate(case, read):
    make, phrase = CASES[case]
    page = read(make())
    words = " ".join([page.text, *page.labels])
    assert phrase in page.text
    assert "estimated" in page.text
    assert not re.search(r"\b(bound|guarantee|certif|nan\b|inf\b)", words)


def test_a_certified_page_has_its_statements_and_their_check(read):
    model = fit(smoothness=Holder(3), noise=Noise(0.2))
    page = read(model)
    for sentence in (model.smoothness, model.noise, model.statement_check_, "certified to be at most"):
        assert str(sentence) in page.text
    assert "(certified band)" in page.labels


def test_refuted_statements_certify_nothing(read):
    page = read(fit(smoothness=Holder(0.01), noise=Noise(0.01)))
    assert page.text.index("Nothing on this page is certified") < page.text.index("typically misses")
    assert "certified to be" not in page.text
    assert not any("certified" in label for label in page.labels)


def test_users_text_stays_text_and_nothing_is_fetched(awkward, read):
    page = read(awkward, title=f"</title>{MARKUP}\ud800")
    assert not {"script", "i", "link", "iframe"} & set(page.tags)
    assert all(link.startswith("data:image/svg+xml;") for link in page.links)
    assert all(text in page.text for text in (f"</title>{MARKUP}", "<i>table</i>.csv", FORMULA))
    assert {FORMULA, "$a$", MARKUP[:8], f"observed {MARKUP}"} <= set(page.labels)
    assert max(map(len, page.labels)) <= 52


def test_no_training_rows_values_are_shown_unless_asked_for(read):
    table = pd.DataFrame({"x": 1000 + 8000 * X[:60, 0], "name": [f"Person{k // 2}" for k in range(60)]})
    response = np.r_[987654.0, y[1:60] + 5 * (np.arange(1, 60) // 2 % 2)]
    cells = {f"{value:.0f}" for value in table.x} | {"987654"}

    def revealed(model, **options):
        page = read(model, **options)
        words = set(re.findall(r"\w+", " ".join([page.text, *page.labels]).replace(",", "")))
        return {word for word in words if word.startswith("Person") or (word in cells and not word.endswith("0"))}

    model = fit(X=table, y=np.r_[1.0, response[1:]], min_samples_leaf=1)
    assert model.feature_importances_.min() > 0.01  # Both would have a profile.
    assert not revealed(model) | revealed(fit(X=table, y=response), test=(table, response))
    assert len(revealed(model, show_rows=True)) > 10


def test_a_test_table_gives_the_error_the_segments_and_what_moved(read):
    table = pd.DataFrame({"x": X[:, 0], MARKUP: np.where(X[:, 1] < 0.5, "<b>", "plain")})
    model, test = fit(X=table), (table[X[:, 1] < 0.6], y[X[:, 1] < 0.6] + 1)
    page, told = read(model, test=test), model.evaluate(*test, 0.9, by=MARKUP)
    assert not {"script", "b"} & set(page.tags)
    assert all(sentence in page.text for sentence in model.evaluate(*test, 0.9).verdict)
    assert [each.feature for each in told.moved] == [MARKUP]
    assert "".join(["<b>", *(cells[0] for cells in told.segments.spelled().values())]) in page.text
    with pytest.raises(TypeError, match=r"test must be \(X, y\)"):
        read(model, test=table)


def test_the_callers_style_is_neither_used_nor_changed(tmp_path):
    model = fit()
    write_report(model, tmp_path / "plain.html")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        write_report(model, tmp_path / "styled.html")
        assert all(matplotlib.rcParams[key] == before[key] for key in before if key != "backend")
    assert (tmp_path / "plain.html").read_bytes() == (tmp_path / "styled.html").read_bytes()


def test_pyplot_is_not_imported(run_python):
    code = """
        import sys, numpy as np, leafbound
        X = np.random.default_rng(0).random((60, 1))
        leafbound.write_report(leafbound.HonestForestRegressor(10, random_state=0).fit(X, X[:, 0]), "report.html")
        print("matplotlib.pyplot" in sys.modules)
    """
    assert run_python(code).stdout.strip() == "False"


def test_a_failure_leaves_the_old_page_whole(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    path, model = tmp_path / "report.html", fit(y=np.ones(240))
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_report(model, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


# The report forbids scripts, so a page around it does the measuring, in frames of each width.
MEASURE = """<!DOCTYPE html><body>
<iframe src="report.html" width="360"></iframe><iframe src="report.html" width="1200"></iframe>
<script>onload = () => document.body.replaceChildren([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, root = page.documentElement;
  const drawn = [...page.images].filter(image => image.naturalWidth > 0 && image.width > 240);
  return `drawn ${drawn.length}, overflow ${root.scrollWidth - root.clientWidth};`;
}).join(""))</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_draws_every_figure_and_nothing_overflows(awkward, read, tmp_path):
    images = read(awkward, title="W" * 200).tags.count("img")
    (tmp_path / "measure.html").write_text(MEASURE)
    switches = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    switches += ["disable-component-update", "disable-sync", "allow-file-access-from-files", "dump-dom"]
    switches += [f"user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        switches.append("no-sandbox")  # Chromium does not start as root without it.
    command = ["chromium", *(f"--{switch}" for switch in switches), (tmp_path / "measure.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert images == 9
    assert shown.count(f"drawn {images}, overflow 0;") == 2
