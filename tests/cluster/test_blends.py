"""Boosted and causal models in shards, and the diagnosis of any sharded model."""

import numpy as np
import pandas as pd
import pytest
from trials import causal, covered, holds, observational

from leafbound import load, save
from leafbound.cluster import ShardedBoostedRegressor, ShardedCausalForest, ShardedForestRegressor, on_cluster

dd = pytest.importorskip("dask.dataframe")

X, y, w = observational(rows=4000)
TABLE, QUERIES = X.assign(y=y, w=w), observational(seed=1, rows=300)[0]


def fit(kind, table, *columns, shards=3, **roles):
    data = dd.from_pandas(table, npartitions=3, sort=False)
    return kind(20, n_shards=shards, random_state=0).fit(data, *columns, **roles)


@pytest.fixture(scope="module")
def study():
    return fit(ShardedCausalForest, TABLE.sort_values("w", ignore_index=True), "y", "w")


def test_boosted_shards_predict_their_mean_and_cover(tmp_path):
    model, queries = fit(ShardedBoostedRegressor, TABLE, "y"), QUERIES.assign(w=1)
    shards = [load(model.model_.folder / file.name) for file in model.model_.files]
    sizes = [len(shard.oob_prediction_) for shard in shards]
    assert sum(sizes) == len(TABLE)
    expected = np.average([shard.predict(queries) for shard in shards], axis=0, weights=sizes)
    np.testing.assert_allclose(model.predict(queries), expected)
    limits = model.predict_interval(queries)
    assert covered(limits, 3 * queries.b + 2 * (queries.a > 0.5)) > 0.9
    assert np.ptp(limits, axis=1).mean() < np.ptp(shards[0].predict_interval(queries), axis=1).mean()
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_interval(queries), limits)


@pytest.mark.parametrize("kind", [ShardedForestRegressor, ShardedBoostedRegressor])
def test_the_diagnosis_finds_the_noise(kind):
    told = fit(kind, TABLE, "y").diagnose()
    assert told.noise_range[0] < 1 < told.noise_range[1]
    assert told.oob_mse == pytest.approx(1, abs=0.15)
    assert told.advice


def test_the_average_effect_is_as_sure_as_in_memory(study):
    whole = causal(X, y, w)
    for over in ("all", "treated", "overlap"):
        sharded, alone = study.average_effect(over), whole.average_effect(over)
        assert abs(sharded.estimate - alone.estimate) < alone.std_error
        assert sharded.std_error == pytest.approx(alone.std_error, rel=0.25)
    assert holds(study.diagnose().average, 1)


def test_subgroups_and_single_rows_have_their_own_effects(study):
    fifths = study.average_effect(by="a", level=0.999)
    assert holds(fifths, np.array([0, 0, 1, 2, 2]))
    assert fifths.equality_p_value < 1e-6
    assert covered(study.predict_interval(QUERIES), 2 * (QUERIES.a > 0.5)) > 0.9


def test_a_cluster_and_a_saved_folder_give_the_same_effects(study, client, tmp_path):
    expected = study.predict_table(QUERIES).to_frame()
    with on_cluster(client):
        spread = fit(ShardedCausalForest, TABLE.sort_values("w", ignore_index=True), "y", "w")
        assert spread.average_effect().estimate == study.average_effect().estimate
    save(spread, tmp_path / "model")
    pd.testing.assert_frame_equal(load(tmp_path / "model").predict_table(QUERIES).to_frame(), expected)


def test_arms_doses_and_weights():
    rng = np.random.default_rng(2)
    arm, dose, noise = rng.choice(["a", "b", "c"], len(X)), rng.normal(X.b), rng.normal(size=len(X))
    arms = fit(ShardedCausalForest, X.assign(arm=arm, y=(arm == "c") + noise), "y", "arm", control="b", shards=2)
    assert arms.arms_.tolist() == ["b", "a", "c"]
    assert holds(arms.average_effect(level=0.999), np.array([0, 1]))
    assert list(arms.diagnose()) == ["a", "c"]
    table = X.assign(dose=dose, y=X.b + dose * (X.a > 0.5) + noise, v=np.where(X.a > 0.5, 3, 1))
    assert holds(fit(ShardedCausalForest, table, "y", "dose", weights="v", shards=2).average_effect(level=0.999), 0.75)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"w": 1}, "nothing to compare"),
        ({"w": np.where(np.arange(len(w)) == 7, np.nan, w)}, "missing"),
        ({"copy": w}, "copy"),
        ({"w": np.where(np.arange(len(w)) == 7, "rare", np.where(w, "drug", "control"))}, "shard|rare"),
    ],
)
def test_a_bad_treatment_is_refused_with_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        fit(ShardedCausalForest, TABLE.assign(**change), "y", "w")
