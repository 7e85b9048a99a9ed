import joblib
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from leafbound import BoostedForestRegressor, CausalForest, Holder, HonestForestRegressor, Noise
from leafbound.cluster import on_cluster
from leafbound.runtime.workers import active_client

X = np.random.default_rng(0).random((30_000, 8))
y = np.sin(4 * X[:, 0]) + X[:, 1] + np.random.default_rng(1).normal(size=len(X))


def fit(**parameters):
    return HonestForestRegressor(120, random_state=0, **parameters).fit(X, y)


def assert_same_forest(a, b):
    for mine, theirs in zip(a.model_.forest, b.model_.forest, strict=True):
        assert mine.tobytes() == theirs.tobytes()


def test_the_forest_is_the_local_one_and_the_rows_are_sent_once(client, tasks_run, monkeypatch):
    from leafbound.trees import grower

    sent, send = [], grower.send
    monkeypatch.setattr(grower, "send", lambda client, value: sent.append(type(value)) or send(client, value))
    monkeypatch.setattr(grower, "_CELLS_WORTH_A_TASK", 5_000_000)
    with joblib.parallel_config(backend="dask", client=client):
        spread = fit()
    assert_same_forest(spread, fit())
    assert tasks_run("grow_here") > 8
    assert sent.count(grower.Plan) == 2  # The pilot and the forest.
    assert sent.count(grower.Grower) == 1


def test_a_certified_forest_through_an_address(client, tasks_run):
    stated = {"smoothness": Holder(5.0), "noise": Noise(1.1), "partition": "mondrian", "min_samples_leaf": 50}
    with on_cluster(client.scheduler.address):
        spread = fit(**stated)
    assert_same_forest(spread, fit(**stated))
    assert tasks_run("grow_here") > 1


def test_a_causal_forests_trees_are_spread_too(client, tasks_run, monkeypatch):
    monkeypatch.setattr("leafbound.trees.grower._CELLS_WORTH_A_TASK", 500_000)
    study = X[:2000], y[:2000], np.arange(2000) % 2
    with on_cluster(client):
        spread = CausalForest(40, random_state=0).fit(*study).predict_table(X[:50])
    assert tasks_run("grow_here") > 1
    assert spread.to_frame().equals(CausalForest(40, random_state=0).fit(*study).predict_table(X[:50]).to_frame())


def test_small_jobs_stay_local(client, tasks_run):
    with on_cluster(client):
        BoostedForestRegressor(20, n_jobs=1, random_state=0).fit(X[:500], y[:500])
    assert tasks_run("grow_here") == 0


def test_fits_inside_the_clusters_own_tasks_do_not_wait_for_it(client, tasks_run):
    forest = HonestForestRegressor(150, min_samples_leaf=50, random_state=0)
    with on_cluster(client):
        scores = cross_val_score(forest, X, y, cv=2, n_jobs=2)
    np.testing.assert_array_equal(scores, cross_val_score(forest, X, y, cv=2))
    assert tasks_run("grow_here") == 0


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_other_backends_keep_our_threads(client, backend):
    with joblib.parallel_config(backend=backend):
        assert active_client() is None


def test_a_killed_worker_changes_nothing(client, kill_worker_at):
    killed = kill_worker_at("_grow_here")
    with on_cluster(client):
        spread = fit(min_samples_leaf=10)
    assert killed.exists()
    assert_same_forest(spread, fit(min_samples_leaf=10))


def test_without_dask_the_error_names_the_extra(run_python):
    done = run_python("""
        import sys
        sys.modules["dask"] = sys.modules["distributed"] = None
        from leafbound.cluster import ShardedForestRegressor, on_cluster
        for call in (lambda: ShardedForestRegressor().fit("table", "y"), on_cluster(None).__enter__):
            try:
                call()
            except ImportError as error:
                print(error)
    """)
    assert done.stdout.count("the dask extra") == 2
