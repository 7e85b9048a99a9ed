import numpy as np
import pytest
from trials import observational

import leafbound


def table(seed, arms=("no", "yes")):
    X, y, w = observational(seed, 300)
    return {
        **X.round(3).to_dict("list"),
        "site": (np.arange(300) // 5).tolist(),
        "w": np.array(arms)[w],
        "y": y.round(3),
    }


@pytest.mark.parametrize(("arms", "flags"), [(("no", "yes"), ""), (("<b>", "01"), "--control <b> --propensity 1/2")])
def test_a_treatment_goes_through_every_command(run, write, tmp_path, arms, flags):
    write(table(0, arms))
    write(table(1, arms), "new.csv")
    told = run(f"fit t.csv --target y --treatment w --group-by site --trees 10 --out m {flags}")
    assert "raises 'y' by an estimated" in told.out.replace("\n", " ")
    model, rows = leafbound.load("m"), run("predict m new.csv").rows
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    Q = observational(1, 300)[0].round(3)
    np.testing.assert_allclose([float(row["effect_upper"]) for row in rows], model.predict_interval(Q)[:, 1])
    judged = run("evaluate m new.csv --json").json
    assert judged["slope"]["lower"] > 0
    run("report m --test new.csv --cost 0.5")
    page = (tmp_path / "report.html").read_text("utf-8")
    for part in ("The effect of w on y", "This assumes", "Whom to treat", "costs 0.5", "In the new study"):
        assert part in page
    assert "<b>" not in page


def test_a_trial_is_certified_from_a_form(run, write, tmp_path):
    write(table(0))
    form = run("assumptions t.csv --target y --treatment w --columns a").out
    (tmp_path / "a.toml").write_text(form.replace('["?", "?"]', "[-5, 9]").replace('a = "?"', "a = 9"))
    told = run("fit t.csv --target y --treatment w --columns a --propensity 0.5 --assumptions a.toml --out m --json")
    assert (told.json["basis"], told.json["arms"]) == ("certified", ["no", "yes"])
    assert run("predict m t.csv").rows[0]["basis"] == "certified"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--control no", "--control needs --treatment"),
        ("--treatment y", "both --target and --treatment"),
        ("--treatment w --method plain", "--method plain does not go with --treatment"),
        ("--treatment w --no-rows", "Leave out --no-rows"),
        ("--treatment w --keep w", "'w' is the treatment"),
        ("--treatment w --propensity e", "no column 'e'"),
        ("--treatment gap", "Column 'gap' holds a missing value (NaN or None) in row 3"),
    ],
)
def test_flags_that_cannot_work_are_refused(run, write, flags, message):
    write(table(0) | {"gap": [1, "", *np.random.default_rng(0).integers(2, size=298)]})
    assert message in run(f"fit t.csv --target y --out m {flags}", code=1).err
