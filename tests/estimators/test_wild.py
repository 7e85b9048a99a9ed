"""A few responses that carry most of the error."""

import numpy as np
import pytest

import leafbound as lb
from leafbound.uncertainty import wild

pytestmark = pytest.mark.filterwarnings("ignore::leafbound.model.FitWarning")
REGRESSORS = [lb.HonestForestRegressor, lb.LocalLinearForestRegressor, lb.BoostedForestRegressor]
TYPOS, LEVELS = [700, 20, 333], [0.05, 0.5, 0.95]
rng = np.random.default_rng(0)
X, Q = rng.random((1000, 3)), rng.random((4000, 3))


def mean(X):
    return 5 + 3 * X[:, 0] + 2 * np.sin(6 * X[:, 1])


CLEAN = mean(X) + rng.normal(size=1000)
TYPED = np.where(np.isin(np.arange(1000), TYPOS), 1000 * CLEAN, CLEAN)


def fit(y, kind=lb.HonestForestRegressor, **data):
    return kind(50, random_state=0).fit(X, y, **data)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_typos_barely_move_a_new_response_and_stay_in_the_mean(kind, tmp_path):
    clean, typed = fit(CLEAN, kind), fit(TYPED, kind)
    quantiles, limits = typed.predict_quantiles(Q, LEVELS), typed.predict_interval(Q, 0.9, of="response")
    assert np.abs(quantiles - clean.predict_quantiles(Q, LEVELS)).mean() < 0.15
    assert np.abs(limits - clean.predict_interval(Q, 0.9, of="response")).mean() < 0.15
    assert np.abs(typed.predict_exceedance(Q, 7) - clean.predict_exceedance(Q, 7)).mean() < 0.03
    assert typed.predict_exceedance(Q, 500).mean() == pytest.approx(0.003, abs=0.0015)
    assert typed.predict(Q).mean() == pytest.approx(TYPED.mean(), rel=0.35)
    table = typed.predict_table(Q[:50], 0.9, quantiles=LEVELS)
    np.testing.assert_allclose([table.response_upper, table.quantiles[0.5]], [limits[:50, 1], quantiles[:50, 1]])

    lb.save(typed, tmp_path / "model")
    loaded = lb.load(tmp_path / "model")
    assert loaded.model_.outside.tamed is not None
    np.testing.assert_array_equal(loaded.predict_quantiles(Q, LEVELS), quantiles)

    told = loaded.diagnose()
    assert told.wild.rows == tuple(sorted(TYPOS, key=lambda row: -TYPED[row]))
    assert told.wild.mse_without == pytest.approx(clean.oob_mse_, rel=0.1)
    assert told.steps[0].kind == "check_rows"
    assert all(str(row) in told.advice[0] for row in TYPOS)
    assert "new features" not in told.text()
    assert clean.model_.tamed is None


def test_the_second_fit_is_bounded_and_serves_groups_weights_and_outputs(monkeypatch, tmp_path):
    monkeypatch.setattr(wild, "TAMED_ROWS", 500)
    data = {"groups": np.arange(1000) // 2, "sample_weight": np.arange(1000) % 7}
    model = fit(np.column_stack([CLEAN, -TYPED]), **data)
    assert set(model.diagnose().wild.rows) == {20, 333}  # Row 700 has no weight.
    assert model.model_.tamed.blend.plain.sample.size in (500, 501)
    limits = model.predict_interval(level=0.9, of="response")
    assert np.ptp(limits, axis=2).mean(axis=0) == pytest.approx(3.6, abs=0.5)
    lb.save(model, tmp_path / "model")
    np.testing.assert_array_equal(lb.load(tmp_path / "model").predict_interval(level=0.9, of="response"), limits)


HEAVY = {
    "lognormal": lambda X, rng: np.exp(mean(X) / 2 + 2.5 * rng.normal(size=len(X))),
    "pareto": lambda X, rng: mean(X) * (1 + rng.pareto(0.8, len(X))),
    "spending": lambda X, rng: (rng.random(len(X)) < 0.2 + 0.3 * X[:, 0]) * 20 * rng.pareto(0.6, len(X)),
}


@pytest.mark.parametrize("name", HEAVY)
def test_real_heavy_tails_keep_their_upper_quantiles(name):
    rng = np.random.default_rng(1)
    model, y = fit(HEAVY[name](X, rng)), HEAVY[name](Q, rng)
    assert model.model_.tamed
    lower, upper = model.predict_interval(Q, 0.9, of="response").T
    assert np.mean((lower <= y) & (y <= upper)) > 0.87
    above = (y[:, None] > model.predict_quantiles(Q, [0.9, 0.99])).mean(axis=0)
    assert above == pytest.approx([0.1, 0.01], rel=0.25, abs=0.008)


@pytest.mark.parametrize(
    "y",
    [1.0 * (X[:, 2] < 0.004), (X[:, 2] < 0.03) * CLEAN, np.where(X[:, 2] < 0.015, 1000, 1) * CLEAN, np.exp(CLEAN / 2)],
    ids=["rare event", "mostly zero", "large segment", "skewed"],
)
def test_what_is_rare_or_large_for_a_reason_is_not_wild(y):
    assert fit(y).model_.tamed is None
