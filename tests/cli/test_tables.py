"""A later file is read as the training table was, on the command line and in Python."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import leafbound
from leafbound.files import sources
from leafbound.files.read import read_table

X = np.arange(120) % 60 + 10


def predicted(run, name, *flags):
    """The command's predictions, which must be Python's too."""
    answers = [float(row["prediction"]) for row in run(f"predict m {name}", *flags).rows]
    if not flags:
        model = leafbound.load("m")
        assert model.predict(read_table(name, like=model).values).tolist() == answers
    return answers


def workbook(values, shown):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for row, value in enumerate(values, 2):
        book.active.append([value, 1])
        book.active.cell(row, 1).number_format = shown
    book.save("q.xlsx")


@pytest.mark.parametrize("trained", [[f"{x}%" for x in X], X, X / 100], ids=["signs", "of 100", "of 1"])
def test_percentages_come_to_the_scale_of_training(fit, run, write, trained):
    fit({"x": trained, "y": X})
    workbook([0.2, 0.5], "0%")
    write({"x": ["20%", "50 %"]}, "q.csv")
    assert predicted(run, "q.xlsx") == predicted(run, "q.csv") == pytest.approx([20, 50], abs=2)
    assert leafbound.load("m").predict(pd.read_csv("q.csv")).tolist() == predicted(run, "q.csv")


def test_shares_where_training_had_percentages_are_refused(fit, run, write):
    fit({"x": [f"{x}%" for x in X], "y": X})
    workbook([0.2, 0.5], "General")
    assert "Column 'x' holds 0.2 in row 2: training had percentages" in run("predict m q.xlsx", code=1).err
    with pytest.raises(ValueError, match=r"'x' holds 0\.2 in row 0.*shares of 1"):
        leafbound.load("m").predict(pd.read_excel("q.xlsx", engine="openpyxl"))
    write({"x": [20, 50]}, "q.csv")
    assert predicted(run, "q.csv") == pytest.approx([20, 50], abs=2)
    write({"x": ["0.5%"]}, "q.csv")
    assert predicted(run, "q.csv")[0] < 13


def test_a_percentage_that_fits_either_scale_is_refused(fit, run, write):
    fit({"x": np.geomspace(0.01, 100, 120).round(4), "y": X})
    write({"x": ["20%"]}, "q.csv")
    assert "row 2: it is in '%', and training may have had 10% as 10 or as 0.1" in run("predict m q.csv", code=1).err


@pytest.mark.parametrize(("spelling", "other"), [("{} kg", "44 lb"), ("${}", "€44"), ("{} sq ft", "44 sq m")])
def test_another_unit_is_refused(fit, run, write, spelling, other):
    fit({"x": [spelling.format(x) for x in X], "y": X})
    model = leafbound.load("m")
    write({"x": [spelling.format(44)]}, "q.csv")
    assert predicted(run, "q.csv") == model.predict(pd.read_csv("q.csv")).tolist() == pytest.approx([44], abs=2)
    write({"x": [other]}, "q.csv")
    assert f"Column 'x', row 2: {other!r} is not in" in run("predict m q.csv", code=1).err
    for table in pd.read_csv("q.csv"), read_table("q.csv").values:
        with pytest.raises(ValueError, match=r"'x' holds .*44.* in row 0.* in training"):
            model.predict(table)


def test_the_target_keeps_its_unit(fit, run, write):
    fit({"x": X, "y": [f"{x} kg" for x in X]})
    assert run("evaluate m t.csv --json").json["rows"] == 120
    write({"x": X, "y": [f"{x} lb" for x in X]}, "q.csv")
    assert "Column 'y', row 2: '10 lb' is not in 'kg'" in run("evaluate m q.csv", code=1).err


def test_the_size_in_training_tells_thousands_from_decimals(fit, run):
    fit({"x": X * 1000, "z": X % 3 / 2, "y": X})
    Path("q.csv").write_text("x;z\n40.000;1\n25.500;0\n")
    assert predicted(run, "q.csv") == pytest.approx([40, 25.5], abs=2)
    texts = pd.read_csv("q.csv", sep=";", dtype=str)
    assert leafbound.load("m").predict(texts).tolist() == predicted(run, "q.csv")
    Path("q.csv").write_text("x;z\n40.000;0.5\n")  # The other column's point contradicts training.
    assert "Column 'x', row 2: '40.000' may have a decimal mark" in run("predict m q.csv", code=1).err
    fit({"x": X + 0.5, "y": X})
    Path("q.csv").write_text("x\tz\n40.000\t1\n")
    assert predicted(run, "q.csv") == pytest.approx([40], abs=2)


def test_dates_as_text_are_read_from_a_frame_as_from_a_file(fit, run, write):
    fit({"x": np.datetime64("2024-01-01") + X, "y": X})
    write({"x": ["Wed 31 Jan 2024", "13/02/2024", "01/03/2024", "?"]}, "q.csv")
    model = leafbound.load("m")
    assert model.predict(pd.read_csv("q.csv")).tolist() == predicted(run, "q.csv")
    assert predicted(run, "q.csv")[:3] == pytest.approx([30, 43, 60], abs=2)
    with pytest.raises(ValueError, match=r"'01/03/2024' in row 0.*the day or the month first"):
        model.predict(pd.DataFrame({"x": ["01/03/2024"]}))


def test_levels_are_found_in_other_spellings_and_unseen_ones_are_named_once(fit, run, write, monkeypatch):
    code, city = np.tile(["01234", "90210"], 60), np.repeat(["Paris", "Lyon"], 60)
    fit({"zip": code, "city": city, "y": 500 * (code == "01234") + 300 * (city == "Paris")})
    write({"zip": ["01234", "1234", "1234.0"], "city": ["Paris", "paris", "PARIS"]}, "q.csv")
    assert predicted(run, "q.csv") == leafbound.load("m").predict(pd.read_csv("q.csv")).tolist()
    assert predicted(run, "q.csv") == pytest.approx([800] * 3)
    assert run("predict m q.csv").err == "Predicted 3 rows, none unlike the training data.\n"
    monkeypatch.setattr(sources, "BLOCK_CELLS", 1)
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 1)
    write({"zip": [*["01234"] * 599, "777"], "city": ["Nice", "Lyon"] * 300}, "q.csv")
    assert run("predict m q.csv").err.splitlines()[:-1] == [
        "Note: Column 'zip' has levels that training lacked: '777'.",
        "Note: Column 'city' has levels that training lacked: 'Nice'.",
    ]


def test_classes_are_found_in_other_spellings(fit, run, write):
    fit({"x": X, "y": np.where(X > 40, "High", "Low")})
    write({"x": X, "y": np.where(X > 40, "high", "LOW")}, "q.csv")
    assert run("evaluate m q.csv --json").json["accuracy"] > 0.95


@pytest.mark.parametrize("gap", ['""', ""])
def test_an_empty_row_of_a_lone_column_is_predicted(fit, run, gap):
    fit({"x": X, "y": X})
    Path("q.csv").write_text(f"x\n20\n{gap}\n50\n\n")
    assert [(row["x"], row["outside"]) for row in run("predict m q.csv").rows] == [
        ("20", "false"),
        ("", "true"),
        ("50", "false"),
    ]


def test_long_numbers_stay_apart_in_several_group_columns(fit):
    columns = {"account": [9 * 10**18 + k // 4 for k in range(120)], "week": [1] * 120, "x": X, "y": ["", *X[1:]]}
    assert fit(columns, "--json --group-by account,week").json["groups"] == 30


def test_a_model_from_python_knows_its_target(run, write):
    write({"x": X, "load": X})
    table = pd.read_csv("t.csv")
    leafbound.save(leafbound.HonestForestRegressor(5).fit(table[["x"]], table["load"]), "m")
    assert run("evaluate m t.csv --json").json["rows"] == 120


def test_parquet_gives_one_schema_with_and_without_shards(run):
    grade = pd.Categorical.from_codes(X % 3, ["low", "mid", "high", "top"], ordered=True)
    table = pd.DataFrame({"grade": grade, "zip": np.where(X > 40, "00501", "10001"), "size": X.astype(str), "y": X})
    pq.write_to_dataset(pa.table(table).append_column("__null_dask_index__", [range(120)]), "t", ["zip"])
    fit = "fit t --target y --method plain --trees 4 --out"
    assert "Column 'size' is stored as" in run(f"{fit} parts --shards 1", code=1).err
    run(f"{fit} whole --categories size")
    run(f"{fit} parts --categories size --shards 1")
    whole, parts = (leafbound.load(name).model_.schema for name in ("whole", "parts"))
    assert (whole, whole.names) == (parts, ["grade", "size", "zip"])
    assert (whole.features[0].levels, whole.features[0].ordered) == (tuple(grade.categories), True)
    assert whole.features[2].levels == ("00501", "10001")
