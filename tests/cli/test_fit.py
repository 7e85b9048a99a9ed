import shlex
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import leafbound

CONCRETE = Path(__file__).parents[2] / "examples" / "concrete.csv"


def test_the_model_is_the_one_that_python_fits(fit, columns):
    shown = fit(columns, "--seed 3 --min-samples-leaf 4 --max-features 1/2").out
    X = pa.table(columns).drop_columns("y")
    expected = leafbound.HonestForestRegressor(8, min_samples_leaf=4, max_features=0.5, random_state=3)
    model = leafbound.load("m")
    assert np.array_equal(model.predict(X), expected.fit(X, columns["y"]).predict(X))
    assert model.metadata_ == {"target": "y", "source": "t.csv", "weights": None, "groups": [], "missing": []}
    assert "site  category  'north', 'south'" in shown
    assert " ".join(str(expected.diagnose()).split()) in " ".join(shown.split())


@pytest.mark.parametrize("shape", [np.zeros_like, np.sin, np.sign])
def test_auto_gives_what_its_winner_gives_when_asked_for(fit, columns, shape):
    columns["y"] = shape(6 * np.array(columns["x"]) - 3) + np.random.default_rng(1).normal(0, 0.1, 120)
    auto = fit(columns, "--method auto --json").json
    assert fit(columns, f"--method {auto['method']} --json").json == auto


def test_auto_takes_local_slopes_for_a_line(fit, columns):
    plain = fit(columns, "--json").json["diagnosis"]["oob_mse"]
    assert fit(columns, "--method auto --json").json["diagnosis"]["oob_mse"] < plain


@pytest.mark.parametrize("labels", [("north", "south"), ("no", "yes")])
@pytest.mark.parametrize(("method", "kind"), [("auto", "Boosted"), ("boosted", "Boosted"), ("plain", "Honest")])
def test_labels_get_a_classifier(fit, run, columns, labels, method, kind):
    columns["y"] = [labels[x > 0.5] for x in columns["x"]]
    record = fit(columns, f"--method {method} --json").json
    assert type(leafbound.load("m")).__name__ == f"{kind}ForestClassifier"
    assert record["classes"] == list(labels)
    assert record["diagnosis"]["auc"] > 0.95
    assert run("evaluate m t.csv --json").json["log_loss"] < 0.3


def test_numbers_can_be_the_classes_of_either_classifier(fit, columns):
    columns["y"] = [int(x > 0.5) for x in columns["x"]]
    assert fit(columns, "--method classifier --json").json["blend"]
    assert fit(columns, "--method plain-classifier --json").json["blend"] is None


def test_an_exposure_is_no_feature_and_is_remembered(fit, run, write, columns):
    years = np.arange(120) % 4 + 1
    columns |= {"years": years, "y": np.random.default_rng(0).poisson(5 * years)}
    record = fit(columns, "--method boosted --link log --exposure Years --json").json
    assert (record["exposure"], record["link"], list(record["features"])) == ("years", "log", ["x", "site"])
    assert np.mean([float(row["prediction"]) for row in run("predict m t.csv").rows]) == pytest.approx(5, rel=0.1)
    assert run("evaluate m t.csv --json").json["deviance"] < 0.6
    write(columns | {"years": [0, *years[1:]]})
    assert "Column 'years' holds 0.0 in row 2" in run("evaluate m t.csv", code=1).err


def test_ids_and_empty_columns_are_left_out_unless_kept(fit, columns):
    columns |= {"Sample ID": range(120), "remarks": [""] * 120}
    result = fit(columns, "--json")
    assert list(result.json["left_out"]) == ["Sample ID", "remarks"]
    assert "--keep 'Sample ID'" in result.err
    assert list(fit(columns, "--json --keep sample_id").json["features"]) == ["x", "site", "Sample ID"]


def test_columns_are_chosen_dropped_and_marked(fit, columns):
    columns |= {"mass, kg": [1, 2, 3] * 40, "w": [1, 2] * 60}
    assert list(fit(columns, "--json --columns x,w --group-by site").json["features"]) == ["x", "w"]
    assert list(fit(columns, "--json --drop x,w --drop", "mass, kg").json["features"]) == ["site"]
    record = fit(columns, "--json --weights w --categories", "mass, kg").json
    assert record["features"] == {"x": "number", "site": "category", "mass, kg": "category"}
    assert leafbound.load("m").model_.sample.weight is not None


def test_the_suggested_flag_groups_concrete_by_mix(run):
    command = "fit --target compressive_strength --out m --trees 8 --method plain --json"
    by_row = run(command, str(CONCRETE))
    by_mix = run(command, str(CONCRETE), *shlex.split(by_row.err.splitlines()[-1]))
    assert (by_mix.json["groups"], len(by_mix.json["features"]), by_mix.err) == (427, 8, "")
    assert by_mix.json["diagnosis"]["oob_mse"] > by_row.json["diagnosis"]["oob_mse"]


def test_long_group_ids_stay_apart_and_are_no_feature(fit, columns):
    record = fit(columns | {"batch": [10**18 + i // 4 for i in range(120)]}, "--json --group-by batch").json
    assert (record["groups"], list(record["features"])) == (30, ["x", "site"])


def test_rows_without_a_target_are_counted_and_later_rows_keep_their_numbers(fit, columns):
    columns["y"][:2] = "", "NA"
    result = fit(columns, "--json")
    assert (result.json["rows"], result.json["rows_without_target"]) == (118, 2)
    assert "rows 2, 3" in result.err
    columns["w"] = [1] * 9 + [-1] + [1] * 110
    assert "Column 'w' holds -1.0 in row 11:" in fit(columns, "--weights w", code=1).err
    columns["g"] = ["a", "b"] * 59 + ["", "a"]
    assert "Column 'g', row 120" in fit(columns, "--group-by g", code=1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target site --method local-linear", "--method classifier"),
        ("--target site --link log", "--link applies to the boosted forest"),
        ("--target site --exposure x", "is taken as labels"),
        ("--method boosted --link logit", "needs y from 0 to 1"),
        ("--exposure site", "must be numbers"),
        ("--method classifier", "too many to be classes"),
        ("--target z", "no column 'z'"),
        ("--drop y", "both --target and --drop"),
        ("--drop x,site", "No column"),
        ("--weights site", "must be numbers"),
        ("--trees 0", "n_estimators"),
        ("--min-samples-leaf 1,5", "--min-samples-leaf takes a number"),
        ("--method boosted --partition grid", "--partition applies"),
        ("--assumptions absent.toml", "absent.toml: No such file"),
    ],
)
def test_mistakes_get_one_plain_message(fit, columns, flags, message):
    error = fit(columns, flags, code=1).err
    assert error.startswith("Error: ")
    assert message in error
    assert not Path("m").exists()


@pytest.mark.parametrize(("out", "message"), [("./t.csv", "overwrite"), ("no/m", "does not exist"), (".", "folder")])
def test_a_bad_output_is_refused_before_any_work(fit, columns, out, message):
    result = fit(columns, f"--out {out}", code=1)
    assert (message in result.err, result.out) == (True, "")
    assert Path("t.csv").read_text().startswith("x,site,y")


def test_the_diagnosis_wraps_at_the_terminals_width(fit, columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    verdict = fit(columns).out.split("\n\n")[2].splitlines()
    assert all(45 < len(line) <= 60 for line in verdict[:-1])
    assert len(verdict) > 2


def test_names_and_levels_reach_the_terminal_as_text(fit, columns):
    result = fit(columns | {"[red]a\x1b[2J": ["\x1b]0;t\x07", "b"] * 60, "id \x9b": range(120)})
    assert "[red]a\\x1b[2J" in result.out
    assert (result.out + result.err).replace("\n", "").isprintable()


@pytest.mark.parametrize("flags", ["--time day", "--time day --drop day"])
def test_a_time_is_checked_forward(fit, run, columns, flags):
    columns["day"] = list(range(120))
    columns["y"] = np.array(columns["y"]) + np.arange(120) / 10
    assert fit(columns, "--json").json["diagnosis"]["forward_mse"] is None
    record = fit(columns, f"{flags} --json").json
    assert ("day" in record["features"]) == ("--drop" not in flags)
    assert record["diagnosis"]["forward_mse"] > record["diagnosis"]["oob_mse"]
    run("report m --out page.html")
    assert "judged on the next tenth" in Path("page.html").read_text()


def test_fit_says_whether_the_file_holds_the_rows(fit, run, columns):
    assert "holds the training rows" in " ".join(fit(columns, "").out.split())
    whole = run("predict m t.csv --json").json
    assert "without the training rows" in " ".join(fit(columns, "--no-rows").out.split())
    for name in ("prediction", "response_upper", "mean_lower"):
        assert [row[name] for row in run("predict m t.csv --json").json] == pytest.approx([row[name] for row in whole])
