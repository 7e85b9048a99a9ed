import errno
import subprocess
import sys
from pathlib import Path

import pytest

import leafbound


def test_help_imports_nothing_heavy(run_python):
    done = run_python("""
        import sys
        from leafbound.cli import main
        assert main(["fit", "--help"]) == 0
        assert not {"numpy", "pyarrow", "rich"} & set(sys.modules)
    """)
    assert "--group-by" in done.stdout


def test_usage_and_version(run):
    assert "--target" in run("fit t.csv --out m", code=2).err
    assert run("--version").out == f"leafbound {leafbound.__version__}\n"


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (MemoryError(), 1, "Error: There is not enough memory."),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "Error: No space left on device."),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_failures_have_an_exit_code_and_no_traceback(run, monkeypatch, error, code, message):
    def fail(path):
        raise error

    monkeypatch.setattr(leafbound, "load", fail)
    assert run("predict m t.csv", code=code).err.strip() == message


def test_a_closed_pipe_is_quiet(fit, write, columns):
    fit(columns)
    write({name: values * 50 for name, values in columns.items()})
    command = [sys.executable, "-m", "leafbound", "predict", "m", "t.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"x,site,y,prediction")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 1


def test_report(fit, run, columns):
    fit(columns)
    assert "overwrite" in run("report m --out m", code=1).err
    assert run("report m --title Trial --json").json == {"report": "report.html"}
    assert "Trial" in Path("report.html").read_text("utf-8")
