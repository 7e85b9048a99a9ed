"""Models that are saved without their training rows."""

import json
import pickle
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from storage.saved_cases import CASES, FIXTURES, fitted, queries, training

import leafbound as lb
from leafbound.archive.container import HEADER, Reader

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore")]


def served(model, folder):
    lb.save(model, folder / "served", rows=False)
    return lb.load(folder / "served")


def assert_answers_alike(model, copy, Q):
    np.testing.assert_array_equal(*(getattr(each, "predict_proba", each.predict)(Q) for each in (model, copy)))
    whole, found = model.localize(Q), copy.localize(Q)
    np.testing.assert_array_equal(found.outside, whole.outside & (whole.outside_reason != "far from its neighbours"))
    if model.basis_ == "estimated":
        np.testing.assert_allclose(copy.predict_interval(Q), model.predict_interval(Q), rtol=1e-9)
    if hasattr(model, "predict_table"):
        limits = model.predict_interval(Q, of="response")
        np.testing.assert_allclose(copy.predict_interval(Q, of="response"), limits, rtol=1e-9)
        np.testing.assert_allclose(copy.predict_table(Q, quantiles=[0.5]).response_upper, limits[..., 1], rtol=1e-9)
    assert copy.basis_ == "estimated"


@pytest.mark.parametrize("name", CASES)
def test_it_answers_new_rows_as_the_whole_model_does(name, tmp_path):
    assert_answers_alike(fitted(name), served(fitted(name), tmp_path), queries())


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("*/*.served")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_files_of_every_version_open(saved):
    limits = lb.load(saved).predict_interval(queries(), of="response")
    np.testing.assert_allclose(limits, np.load(saved.with_suffix(".npy")), rtol=1e-9)


def test_a_model_of_format_1_can_be_served(tmp_path):
    model = lb.load(FIXTURES / "v1" / "boosted.leafbound")
    assert_answers_alike(model, served(model, tmp_path), queries())


@pytest.mark.parametrize("kind", [lb.HonestForestRegressor, lb.BoostedForestRegressor])
def test_it_keeps_its_clock_its_taming_and_its_recalibration(kind, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=460), "x": rng.random(460)})
    y = (3 * X["x"] + rng.normal(0, 0.2, 460).cumsum() + rng.normal(size=460)).to_numpy(copy=True)
    y[[50, 300]] *= 5000
    model = kind(20, random_state=0).fit(X[:400], y[:400])
    assert model.diagnose().wild
    assert np.ptp(model.predict_interval(X[400:], of="response"), axis=1).max() < 30
    assert_answers_alike(model, served(model, tmp_path), X[390:])
    model.recalibrate(X[400:440], y[400:440])
    assert_answers_alike(model, served(model, tmp_path), X[390:])


@pytest.mark.parametrize("kind", [lb.HonestForestRegressor, lb.BoostedForestRegressor])
def test_it_holds_no_training_value_but_the_ends_and_the_median(kind, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1001, 3))
    y = X[:, 0] * X[:, 1] + rng.normal(size=1001)
    served(kind(20, min_samples_leaf=2, random_state=0).fit(X, y), tmp_path)
    with ZipFile(tmp_path / "served") as archive:
        file = Reader(archive, 1 << 30)
        numbers = np.concatenate([file.integers(name) for name in file.header["arrays"]]).view(np.float64)
    assert not any(name.startswith("sample/") for name in file.header["arrays"])
    # A smooth term's knots are quantiles of its feature.
    assert np.isin(X, numbers).all(axis=1).sum() <= 1
    assert np.isin(X, numbers).mean() < 0.05
    assert np.isin(y, numbers).sum() <= 2


def test_what_needs_the_rows_says_so(tmp_path):
    copy, Q, data = served(fitted("regressor"), tmp_path), queries(), training("regressor")
    for call in (
        copy.diagnose,
        copy.predict_interval,
        lambda: copy.oob_mse_,
        lambda: copy.feature_importances_,
        lambda: copy.weights(Q),
        lambda: copy.contributions(Q),
        lambda: copy.average(Q),
        lambda: copy.profile("a"),
        lambda: copy.evaluate(data["X"], data["y"]),
        lambda: copy.recalibrate(data["X"], data["y"]),
        lambda: lb.write_report(copy, tmp_path / "page.html"),
    ):
        with pytest.raises(ValueError, match="without its training rows"):
            call()
    assert "predict" in dir(copy)


def test_it_can_be_pickled_and_saved_again(tmp_path):
    copy, Q = served(fitted("boosted"), tmp_path), queries()
    copy.metadata_ = {"note": "second"}
    lb.save(pickle.loads(pickle.dumps(copy)), tmp_path / "again")
    again = lb.load(tmp_path / "again")
    assert again.metadata_ == copy.metadata_
    np.testing.assert_array_equal(again.predict_interval(Q, of="response"), copy.predict_interval(Q, of="response"))


def test_whatever_loads_can_be_used(tmp_path):
    served(fitted("local_linear"), tmp_path)
    rng, Q, refused = np.random.default_rng(0), queries(), 0
    with ZipFile(tmp_path / "served") as source:
        members = {name: source.read(name) for name in source.namelist()}
    for name in rng.choice([name for name in members if name != HEADER and members[name]], 80):
        content = bytearray(members[name])
        content[rng.integers(len(content))] = rng.integers(256)
        with ZipFile(tmp_path / "changed", "w") as archive:
            for each, data in (members | {name: bytes(content)}).items():
                archive.writestr(each, data)
        try:
            model = lb.load(tmp_path / "changed")
        except ValueError:
            refused += 1
        else:
            assert len(model.predict_table(Q).prediction) == len(Q)
    assert refused
    assert json.loads(members[HEADER])["rows"] is False
