import numpy as np
import pandas as pd
import pytest

import leafbound as lb
from leafbound.features.repeats import find_repeats

RNG = np.random.default_rng(0)
X = RNG.random((700, 4))
Y = np.sin(5 * X[:, 0]) + RNG.normal(size=700)
COPIES = {"each four times": np.arange(2800) % 700, "resampled": RNG.integers(700, size=2000), "some": np.r_[:700, :90]}


def found(X, y):
    return find_repeats(np.asarray(X, float), np.asarray(y, float)[:, None])


@pytest.mark.parametrize("rows", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("y", [Y, Y > 0, Y > 2], ids=["numbers", "classes", "rare"])
def test_copies_share_a_label(rows, y):
    labels = found(X[rows], y[rows])
    np.testing.assert_array_equal(labels[:, None] == labels, rows[:, None] == rows)


def test_even_copies_are_found_among_few_levels():
    rows = COPIES["each four times"]
    assert len(np.unique(found(np.floor(3 * X[rows]), Y[rows]))) == 700


@pytest.mark.parametrize(("features", "levels"), [(3, 3), (6, 3), (11, 2), (2, 50)])
def test_rows_that_are_equal_by_chance_stay_independent(features, levels):
    rng = np.random.default_rng(0)
    D = rng.integers(levels, size=(3000, features))
    total = D.sum(axis=1) / levels
    for y in (rng.random(3000) < 0.5, rng.random(3000) < 0.02, total, total > total.mean(), rng.poisson(total)):
        assert found(D, y) is None


def test_replicates_with_their_own_responses_stay_independent():
    rows, rng = COPIES["each four times"], np.random.default_rng(1)
    assert found(X[rows], Y[rows] + rng.normal(size=2800)) is None
    assert found(X[rows], rng.random(2800) < X[rows, 0]) is None


@pytest.mark.parametrize("kind", [lb.HonestForestRegressor, lb.BoostedForestRegressor])
def test_copies_flatter_neither_the_error_nor_the_intervals(kind, tmp_path):
    rows, rng = COPIES["each four times"], np.random.default_rng(1)
    lb.save(kind(60, random_state=0).fit(X[rows], Y[rows]), tmp_path / "model")
    model, Q = lb.load(tmp_path / "model"), rng.random((2000, 4))
    scores = model.evaluate(Q, np.sin(5 * Q[:, 0]) + rng.normal(size=2000), level=0.9)
    assert scores.oob_mse == pytest.approx(scores.mse, rel=0.15)
    assert scores.coverage == pytest.approx(0.9, abs=0.03)
    assert {finding.kind: finding.figures for finding in model.diagnose().findings}["repeats"]["units"] == 700


def test_declared_groups_are_taken_as_they_are():
    rows = COPIES["some"]
    model = lb.HonestForestRegressor(10, random_state=0).fit(X[rows], Y[rows], groups=np.arange(len(rows)))
    assert not model.model_.sample.grouped


def test_the_diagnosis_names_likely_groups():
    rows, rng = COPIES["each four times"], np.random.default_rng(1)
    table = pd.DataFrame(X[rows], columns=list("abcd")).assign(age=rng.random(2800))
    forest = lb.HonestForestRegressor(10, random_state=0)
    told = forest.fit(table, Y[rows] + table["age"]).diagnose()
    assert told.findings[-1] == ("likely_groups", {"groups": 700, "columns": list("abcd")})
    assert "groups, which" not in " ".join(forest.fit(table, Y[rows] + table["age"], groups=rows).diagnose().verdict)
