import gc
import pickle

import numpy as np
import pandas as pd
import pytest
from trials import covered

from leafbound import Holder, Noise, load, save
from leafbound.cluster import ShardedForestRegressor, on_cluster

dd = pytest.importorskip("dask.dataframe")

QUERIES = pd.DataFrame(np.random.default_rng(9).random((200, 2)), columns=["a", "b"])
STATED = {"smoothness": Holder(4.2), "noise": Noise(1.0, "gaussian")}


def f(table):
    return (np.sin(4 * table["a"]) + table["b"]).to_numpy()


def draw(rows, seed=0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.random((rows, 2)), columns=["a", "b"])
    return table.assign(y=f(table) + generator.normal(size=rows))


def fit(table, shards=4, parts=3, roles=None, **parameters):
    data = dd.from_pandas(table, npartitions=parts, sort=False) if isinstance(table, pd.DataFrame) else table
    forest = ShardedForestRegressor(**{"n_estimators": 30, "n_shards": shards, "random_state": 0} | parameters)
    return forest.fit(data, "y", **roles or {})


def shards_of(forest):
    return [load(forest.model_.folder / file.name) for file in forest.model_.files]


def test_the_model_depends_on_neither_the_cluster_nor_the_parts(client, tasks_run, tmp_path):
    table = draw(3000)
    for number, start in enumerate(range(0, 3000, 700)):
        table[start : start + 700].to_parquet(tmp_path / f"{number}.parquet", row_group_size=100)
    local = fit(table)
    with on_cluster(client):
        spread = fit(tmp_path)
        answers = spread.predict_table(QUERIES, quantiles=[0.3]).to_frame()
    assert tasks_run("grow") == tasks_run("call") == 4
    assert spread.model_.files == local.model_.files
    pd.testing.assert_frame_equal(answers, local.predict_table(QUERIES, quantiles=[0.3]).to_frame(), check_exact=True)


@pytest.mark.parametrize("task", ["_shuffle_chunk", "grow"])
def test_a_killed_worker_changes_nothing(client, kill_worker_at, task):
    killed = kill_worker_at(task)
    with on_cluster(client):
        spread = fit(draw(2000))
    local = fit(draw(2000))
    assert killed.exists()
    assert spread.model_.files == local.model_.files
    np.testing.assert_array_equal(spread.predict_interval(QUERIES), local.predict_interval(QUERIES))


def test_a_sorted_table_is_as_accurate_as_a_shuffled_one():
    errors = np.zeros((9, 3))
    for seed in range(9):
        table = draw(8000, seed)
        for k, order in enumerate([table, table.sort_values("a"), table.sort_values("y")]):
            errors[seed, k] = np.mean((fit(order, 8, 8).predict(QUERIES) - f(QUERIES)) ** 2)
    mean = errors.mean(axis=0)
    assert mean.max() < 1.25 * mean.min()
    assert mean.max() < 0.01
    assert errors.max() < 2 * mean.max()


@pytest.mark.parametrize("stated", [{}, STATED], ids=["estimated", "certified"])
def test_intervals_cover(stated):
    new, coverage = draw(1000, 99), []
    for seed in range(3):
        table = fit(draw(6000, seed), 6, **stated).predict_table(new)
        mean, response = np.c_[table.mean_lower, table.mean_upper], np.c_[table.response_lower, table.response_upper]
        coverage.append([covered(mean, f(new)), covered(response, new["y"]), np.diff(mean).mean()])
    of_mean, of_response, width = np.mean(coverage, axis=0)
    assert of_mean >= 0.95
    assert 0.93 < of_response < 0.975
    assert width < 1


@pytest.mark.parametrize("partition", ["auto", "cart"])
def test_the_certificate_is_that_of_the_whole_forests_weights(partition):
    """The oracle builds wᵢ ∝ nₖvᵢαᵢ row by row, from each shard's leaves."""
    table = draw(1500)
    table["g"], table["v"] = np.arange(1500) // 3, np.exp(3 * table["a"]) * (np.arange(1500) % 7 > 0)
    forest = fit(table, 3, roles={"weights": "v", "groups": "g"}, partition=partition, **STATED)
    queries, mass = QUERIES[:20], np.zeros((20, len(table)))
    row_of = {a: row for row, a in enumerate(table["a"])}
    seen = []
    for shard in shards_of(forest):
        rows, trees = np.array([row_of[a] for a in shard.model_.sample.X[:, 0]]), shard.model_.forest
        seen.append(set(table["g"][rows]))
        for query, leaves in enumerate(shard.apply(queries) + trees.leaf_bounds[:-1]):
            for leaf in leaves:
                members = rows[trees.members[trees.member_bounds[leaf] : trees.member_bounds[leaf + 1]]]
                mass[query, members] += len(rows) * table["v"].to_numpy()[members] / len(members)
    assert sum(map(len, seen)) == len(set.union(*seen)) == 500
    w = mass / mass.sum(axis=1, keepdims=True)
    rho = 4.2 * np.linalg.norm(queries.to_numpy()[:, None] - table[["a", "b"]].to_numpy(), axis=2)
    found = forest.localize(queries)
    np.testing.assert_allclose(found.prediction, w @ table["y"])
    np.testing.assert_allclose(forest.predict(queries), found.prediction)
    np.testing.assert_allclose(found.approximation, (w * rho).sum(axis=1) ** 2)
    np.testing.assert_allclose(found.sampling, (w.reshape(20, -1, 3).sum(axis=2) ** 2).sum(axis=1))
    np.testing.assert_allclose(found.bias_shares.sum(axis=1), 1)
    assert found.basis == "certified"
    assert (found.risk <= found.tree_bound).all()
    assert (found.tree_bound <= found.leaf_bound).all()


def test_one_shard_answers_as_its_own_forest_does():
    forest = fit(draw(2000), 1)
    (shard,) = shards_of(forest)
    queries = QUERIES * 1.2
    pd.testing.assert_frame_equal(forest.localize(queries).to_frame(), shard.localize(queries).to_frame())
    np.testing.assert_allclose(forest.predict_interval(queries), shard.predict_interval(queries))
    assert forest.oob_mse_ == pytest.approx(shard.oob_mse_)


def test_leaves_are_smaller_than_a_shard_would_choose_alone():
    forest = fit(draw(16_000), 8, **STATED, partition="median")
    sample = (shard := shards_of(forest)[0]).model_.sample
    assert forest.min_samples_leaf_ < shard.fit(sample.X, sample.y[:, 0]).min_samples_leaf_


def test_rare_heavy_rows_count_in_full():
    table = draw(8000)
    table["y"] = (np.arange(8000) % 100 == 0) * 1.0
    table["v"] = 1 + 98 * table["y"]
    forest = fit(table, 32, roles={"weights": "v"}, min_samples_leaf=20)
    assert forest.predict(QUERIES).mean() == pytest.approx(0.5, abs=0.06)


def test_one_schema_holds_every_parts_levels(tmp_path):
    for year, level in enumerate(["low", None, "high"]):
        part = draw(600, year).assign(kind=level, day=pd.Timestamp("2020-01-01"), gap=None if year == 0 else 1.5)
        (tmp_path / f"year={year}").mkdir()
        part.assign(y=part["y"] + 5 * year).sort_values("y").to_parquet(tmp_path / f"year={year}" / "part.parquet")
    forest = fit(tmp_path, 3)
    schema = forest.model_.schema
    assert schema.names == ["a", "b", "kind", "day", "gap", "year"]
    assert [feature.kind for feature in schema.features[2:]] == ["category", "date", "number", "number"]
    assert schema.features[2].levels == ("high", "low", None)
    assert all(shard.model_.schema == schema for shard in shards_of(forest))
    found = forest.localize(part.assign(year=2, kind=["high", "new"] * 300))
    assert np.mean(found.prediction[::2] - f(part)[::2]) == pytest.approx(10, abs=0.3)
    assert found.outside[1::2].all()
    assert found.outside[::2].mean() < 0.05


def test_a_discrete_response_keeps_its_values():
    table = draw(3000)
    answers = fit(table.assign(y=(table["y"] > 1) * 1.0)).predict_table(QUERIES, 0.999, quantiles=[0.5], exceed=[0.5])
    assert set(answers.quantiles[0.5]) == {0, 1}
    assert answers.mean_lower.min() == 0
    np.testing.assert_array_equal(answers.quantiles[0.5] == 1, answers.exceedances[0.5] > 0.5)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": lambda t: t["y"].mask(t.index == 130)}, {}, "In partition 1: Column 'y' holds a missing .* row 30"),
        ({"v": -1.0}, {"roles": {"weights": "v"}}, "cannot be negative"),
        ({"v": 0.0}, {"roles": {"weights": "v"}}, "Every weight in 'v' is zero"),
        ({}, {"roles": {"groups": "site"}}, "groups names 'site'"),
        ({}, {"roles": {"features": ["a", "y"]}}, "cannot also be a feature"),
        ({"g": 1}, {"roles": {"groups": "g"}}, "fewer than two groups"),
        ({}, {"shards": 0}, "n_shards"),
        ({}, {"shards": 20_000}, "past the limit"),
        ({}, {"min_samples_leaf": 200}, "cannot be met"),
        ({"a": lambda t: t["a"].mask(t.index == 250, 7)}, {"shards": 1, "domain": (0, 1)}, "in row 250, outside"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(change, options, message, tmp_path):
    roles = options.get("roles", {}) | {"workspace": tmp_path}
    with pytest.raises(ValueError, match=message):
        fit(draw(300).assign(**change), **options | {"roles": roles})
    assert not list(tmp_path.iterdir())


def test_files_that_disagree_are_refused(tmp_path):
    draw(50).to_parquet(tmp_path / "0.parquet")
    draw(50).assign(b="text").to_parquet(tmp_path / "1.parquet")
    with pytest.raises(
        ValueError, match=r"1\.parquet .*other files.*Field b has incompatible types: double vs .*string"
    ):
        fit(tmp_path)
    draw(50).drop(columns="b").to_parquet(tmp_path / "1.parquet")
    with pytest.raises(ValueError, match=r"1\.parquet: There is no column 'b'"):
        fit(tmp_path)
    (tmp_path / "1.parquet").write_text("a,b,y")
    with pytest.raises(ValueError, match=r"1\.parquet"):
        fit(tmp_path)


def test_the_workspace_lives_as_long_as_the_estimator(tmp_path):
    (workspace := tmp_path / "work").mkdir()
    forest = fit(draw(300), roles={"workspace": workspace})
    with pytest.raises(TypeError, match=r"leafbound\.save"):
        pickle.dumps(forest)
    save(forest, tmp_path / "model")
    assert len(list(workspace.glob("*/*"))) == 5  # four shards, and their rivals
    del forest
    gc.collect()
    assert not list(workspace.iterdir())


def test_a_filtered_frame_of_mixed_types_keeps_its_groups_whole():
    table = draw(900).assign(site=np.repeat(list("uvw"), 300), who=np.arange(900) % 50, stamp=2**60 + np.arange(900))
    table = table.astype({"site": "category", "who": str}).assign(count=pd.array([1, None, 3] * 300, "Int64"))
    data = dd.from_pandas(table, npartitions=6)
    forest = fit(
        data[data["site"] != "u"], 3, roles={"groups": ["site", "who"], "features": ["site", "stamp", "count"]}
    )
    assert forest.model_.schema.features[0].levels == ("v", "w")
    samples = [shard.model_.sample for shard in shards_of(forest)]
    assert sum(sample.unit_count for sample in samples) == 100
    assert len(np.unique(np.concatenate([sample.X[:, 1] for sample in samples]))) == 600
