import tomllib
from pathlib import Path

import pytest

import leafbound

STATED = "[noise]\nmax_sd = 0.2\n[smoothness.L]\nx = 3\nsite = 1\n"


def test_the_template_certifies_only_once_it_is_filled_in(fit, run, write, columns):
    columns |= {'a "b".\x7f\nc': ["", 1, 2] * 40, "day": ["2024-01-31", "2024-03-01"] * 60, "ok": [True, False] * 60}
    write(columns | {"id": range(120)})
    run("assumptions t.csv --target y --out a.toml")
    form = Path("a.toml").read_text("utf-8")
    assert "per day; 2024-01-31 to 2024-03-01" in form
    assert list(tomllib.loads(form)["smoothness"]["L"]) == [name for name in columns if name != "y"]
    assert "not filled in" in fit(columns, "--assumptions a.toml", code=1).err

    filled = form.replace('["?", "?"]', "[0, 2]").replace('"?"', "3").replace("# day =", "day =")
    Path("a.toml").write_text(filled, "utf-8-sig")
    record = fit(columns, "--assumptions a.toml --method auto --json").json
    assert (record["method"], record["basis"]) == ("plain", "certified")
    assert leafbound.load("m").noise == leafbound.Noise(3)
    assert run("predict m t.csv").rows[0]["basis"] == "certified"
    assert "exists" in run("assumptions t.csv --target y --out a.toml", code=1).err


def test_a_classifier_states_no_noise(fit, run, write, columns):
    write(columns)
    form = run("assumptions t.csv --target site --method classifier").out
    Path("a.toml").write_text(form.replace('"?"', "2"))
    assert fit(columns, "--target site --method classifier --assumptions a.toml --json").json["basis"] == "certified"


def test_refuted_statements_get_a_plain_warning(fit, columns):
    Path("a.toml").write_text(STATED.replace("0.2", "0.001").replace("3", "0.001"))
    assert fit(columns, "--assumptions a.toml").err.startswith("Warning: ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no [smoothness]"),
        (STATED.replace("0.2", "0,2"), "line 2"),
        (STATED.replace("0.2", "true"), "max_sd"),
        (STATED.replace("site = 1", ""), "leaves out 'site'"),
        (STATED + "[domian]", "'domian'"),
        (STATED + "[domain]\nx = [0, 0.9]", "in row 7, outside"),
    ],
)
def test_faulty_statements(fit, columns, text, message):
    Path("a.toml").write_text(text)
    columns["y"][0] = ""
    assert message in fit(columns, "--assumptions a.toml", code=1).err
