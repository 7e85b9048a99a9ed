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
