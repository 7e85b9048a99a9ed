import json

import numpy as np
import pandas as pd
import pytest

import leafbound
from leafbound.cli import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["a", "b"])
    table = table.assign(y=3 * table["a"], row_id=range(2000))
    table.to_parquet("t.parquet")
    return table


def test_fit_on_a_scheduler_writes_the_local_model(table, client, tasks_run, tmp_path, monkeypatch):
    monkeypatch.setattr("leafbound.trees.grower._CELLS_WORTH_A_TASK", 1_000_000)
    fit = ["fit", "t.parquet", "--target", "y", "--method", "plain", "--out"]
    assert main([*fit, "local"]) == main([*fit, "spread", "--scheduler", client.scheduler.address]) == 0
    assert tasks_run("grow_here") > 0
    assert (tmp_path / "local").read_bytes() == (tmp_path / "spread").read_bytes()


def test_fit_in_shards_then_predict(table, client, tasks_run, capsys):
    fit = ["fit", "t.parquet", "--target", "y", "--trees", "20", "--shards", "3", "--out", "model"]
    assert main([*fit, "--json", "--scheduler", client.scheduler.address]) == 0
    assert json.loads(capsys.readouterr().out)["features"] == ["a", "b"]
    assert tasks_run("grow") == 3
    assert main(["predict", "model", "t.parquet", "--out", "answers.parquet"]) == 0
    leafbound.save(leafbound.load("model"), "copy")
    np.testing.assert_allclose(pd.read_parquet("answers.parquet")["prediction"], leafbound.load("copy").predict(table))
    assert main([*fit, "--method", "local-linear"]) == main(["report", "model"]) == 1
    assert main(["evaluate", "model", "t.parquet"]) == 1


def test_boosted_and_causal_models_in_shards(table, capsys):
    given = np.random.default_rng(1).choice(["control", "drug"], len(table))
    table.assign(arm=given, z=table["y"] + 2 * (given == "drug")).to_parquet("t.parquet")
    fit = ["fit", "t.parquet", "--columns", "a,b", "--trees", "20", "--shards", "2", "--json", "--out", "model"]
    predict = ["predict", "model", "t.parquet", "--out", "answers.csv"]
    assert main([*fit, "--target", "y", "--method", "boosted"]) == main(predict) == 0
    np.testing.assert_allclose(pd.read_csv("answers.csv")["prediction"], table["y"], atol=0.05)
    capsys.readouterr()
    assert main([*fit, "--target", "z", "--treatment", "arm", "--propensity", "0.5"]) == 0
    assert json.loads(capsys.readouterr().out)["average_effect"]["estimate"] == pytest.approx(2, abs=0.05)
    assert main(predict) == 0
    np.testing.assert_allclose(pd.read_csv("answers.csv")["effect"], 2, atol=0.1)
    assert main([*fit, "--target", "z", "--treatment", "arm", "--instrument", "row_id"]) == 1
    assert "--instrument" in capsys.readouterr().err


def test_one_machine_and_shards_take_the_same_columns_from_a_folder(table, capsys):
    table = table.assign(dose=np.where(table["b"] > 0.5, 0.5, 2), site=np.arange(2000) % 40, week=np.arange(2000) % 7)
    table.sort_values("y").to_parquet("folder", partition_cols=["dose"])
    fit = ["fit", "folder", "--target", "y", "--method", "plain", "--trees", "9", "--group-by", "site,week", "--out"]
    assert main([*fit, "whole"]) == main([*fit, "sharded", "--shards", "2"]) == 0
    whole, sharded = (leafbound.load(name).model_.schema for name in ("whole", "sharded"))
    assert whole == sharded
    assert whole.names == ["a", "b", "site", "week", "dose"]
