import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import leafbound
from leafbound.files import sources

ADDED = ["prediction", "mean_lower", "mean_upper", "response_lower", "response_upper", "limited_by", "outside", "basis"]


def test_answers_follow_the_input_and_match_the_library(fit, run, write, columns):
    fit(columns)
    write({"code": ["007", "=1+1"], "site": ["south", "west"], "prediction": ["a", "b"], "x": ["0.50", "9"]}, "q.csv")
    result = run("predict m q.csv --level 0.8")
    assert list(result.rows[0]) == ["code", "site", "input_prediction", "x", *ADDED]
    assert [(row["code"], row["x"], row["outside"]) for row in result.rows] == [
        ("007", "0.50", "false"),
        ("'=1+1", "9", "true"),
    ]
    expected = leafbound.load("m").predict_table(pa.table({"x": [0.5, 9], "site": ["south", "west"]}), 0.8)
    for name in ADDED[:5]:
        assert [float(row[name]) for row in result.rows] == getattr(expected, name).tolist()
    assert result.err.splitlines() == [
        "Note: Column 'site' has levels that training lacked: 'west'.",
        "Predicted 2 rows, 1 unlike the training data (see 'outside').",
    ]


def test_one_side_quantiles_and_exceedance_in_every_format(fit, run, columns):
    fit(columns)
    command = "predict m t.csv --side lower --quantiles 0.1,0.9 --exceed -5 --exceed 50"
    assert run(command).rows[0]["mean_upper"] == ""
    rows = run(f"{command} --json").json
    assert all(row["quantile_0.1"] < row["quantile_0.9"] and row["exceed_-5"] > row["exceed_50"] for row in rows)
    assert run(f"{command} --json --out p.parquet").json["rows"] == 120
    assert [row["x"] for row in rows] == columns["x"]
    assert pq.read_table("p.parquet").to_pylist() == rows


def test_batches_change_nothing_and_a_late_error_keeps_the_old_file(fit, run, write, columns, monkeypatch):
    fit(columns)
    queries = {name: values * 8 for name, values in columns.items()}
    write(queries, "q.csv")
    whole = run("predict m q.csv").out
    monkeypatch.setattr(sources, "BLOCK_CELLS", 1)
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 1)
    run("predict m q.csv --out p.csv")
    queries["x"][-1] = "about 1"
    write(queries, "q.csv")
    assert "'x', row 961" in run("predict m q.csv --out p.csv", code=1).err
    assert Path("p.csv").read_text() == whole


def test_a_classifier_gives_each_probability_with_limits(fit, run, columns):
    fit(columns | {"y": np.where(np.array(columns["x"]) > 0.5, "NA", "EU")}, "--method classifier")
    rows = run("predict m t.csv --json").json
    assert np.mean([row["prediction"] == row["y"] for row in rows]) > 0.9
    for row in rows:
        assert 0 <= row["lower_NA"] <= row["probability_NA"] <= row["upper_NA"] <= 1
        assert row["probability_NA"] + row["probability_EU"] == pytest.approx(1)
    assert run("evaluate m t.csv --json").json["rows"] == 120
    assert "classifier" in run("predict m t.csv --quantiles 0.5", code=1).err


def test_what_stood_for_missing_in_training_still_does(fit, run, write, columns):
    fit(columns | {"x": [-999] * 20 + columns["x"][20:]}, "--missing -999")
    write({"x": [-999, ""], "site": ["north"] * 2}, "q.csv")
    coded, blank = run("predict m q.csv").rows
    assert coded | {"x": ""} == blank


def test_a_terminal_gets_no_control_codes(fit, run, columns, monkeypatch):
    fit(columns | {"note": ["\x1b[2J"] * 120}, "--drop note")
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: True)
    assert run("predict m t.csv").rows[0]["note"] == "\ufffd[2J"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m t.csv --out t.csv", "overwrite"),
        ("m t.csv --out m", "overwrite"),
        ("m t.csv --out p.xlsx", ".parquet"),
        ("m t.csv --level 95", "between 0 and 1"),
        ("m t.csv --quantiles half", "--quantiles takes a number"),
        ("t.csv m", "t.csv"),
    ],
)
def test_mistakes(fit, run, columns, arguments, message):
    fit(columns)
    result = run(f"predict {arguments}", code=1)
    assert (message in result.err, result.out) == (True, "")
