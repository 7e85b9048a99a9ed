import numpy as np
import pyarrow as pa
import pytest

import leafbound


def test_rows_are_weighted_as_in_training_and_those_without_a_target_counted(fit, run, write, columns):
    weighted = columns | {"w": [1, 5] * 60}
    fit(weighted, "--weights w")
    assert "training table" in run("evaluate m t.csv").err
    squares = (leafbound.load("m").predict(pa.table(columns)) - columns["y"])[1:] ** 2
    columns["y"][0] = ""
    write(weighted)
    record = run("evaluate m t.csv --json").json
    assert (record["rows"], record["rows_without_target"]) == (119, 1)
    assert record["mse"] == pytest.approx(np.average(squares, weights=weighted["w"][1:]))
    write(columns)
    assert run("evaluate m t.csv --json").json["mse"] == pytest.approx(squares.mean())
    result = run("evaluate m t.csv --level 0.8")
    assert "coverage of the 80% interval" in result.out
    assert "count equally" in result.err


def test_a_model_from_python_needs_its_target_named(run, write, columns):
    X, labels = pa.table(columns).drop_columns("y"), [int(x > 0.5) for x in columns["x"]]
    model = leafbound.HonestForestClassifier(8, random_state=0).fit(X, labels)
    leafbound.save(model, "m")
    write(columns | {"y": labels})
    assert "--target" in run("evaluate m t.csv", code=1).err
    assert run("evaluate m t.csv --target y --json").json["accuracy"] == pytest.approx(model.score(X, labels))


def test_segments_and_moved_features_are_shown(fit, run, write, columns):
    fit(columns)
    write(columns | {"x": [x / 2 for x in columns["x"]], "Region": ["east", "west", "west"] * 40})
    record = run("evaluate m t.csv --by Region --json").json
    assert (record["segments"]["segment"], record["segments"]["rows"]) == (["east", "west"], [40, 80])
    assert [each["feature"] for each in record["moved"]] == ["x"]
    assert "by site" in run("evaluate m t.csv --by site").out
    assert "'county'" in run("evaluate m t.csv --by county", code=1).err


def test_a_recalibrated_model_covers_the_new_rows(fit, run, write, columns):
    fit(columns)
    write(columns | {"y": [y + 2 for y in columns["y"]]}, "new.csv")
    assert run("recalibrate m new.csv --out m2 --json").json["coverage_before"] < 0.1
    old, new = (run(f"evaluate {name} new.csv --json").json for name in ("m", "m2"))
    assert new["coverage"] == pytest.approx(0.95, abs=0.02)
    assert new["mse"] == old["mse"]


def test_wild_rows_have_their_numbers_in_the_file_in_the_report_too(run, write, columns, tmp_path):
    columns["y"][3], columns["y"][50] = "", 4321.0
    write(columns)
    record = run("fit t.csv --target y --out m --trees 8 --json").json
    assert record["method"] == "boosted"
    assert "row 52 (as numbered in the file)" in record["diagnosis"]["advice"][0]
    run("report m --test t.csv --show-rows")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(words in page for words in ("row 52 (as", "On the test table", "The least sure rows"))
