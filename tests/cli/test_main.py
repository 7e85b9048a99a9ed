import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import leafbound
from leafbound.cli.answers import answer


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


@pytest.fixture
def predict_until(fit, run, columns, monkeypatch):
    """Runs `predict --out` under this handler of a signal, which arrives while the output is being written."""

    def predict(number, handler, code):
        def answer_after_signal(*arguments):
            assert list(Path().glob(".*.partial.csv"))
            assert signal.getsignal(number) is not signal.SIG_DFL  # That would end the tests too.
            signal.raise_signal(number)
            return answer(*arguments)

        fit(columns)
        monkeypatch.setattr("leafbound.cli.answers.answer", answer_after_signal)
        earlier = signal.signal(number, handler)
        try:
            run("predict m t.csv --out out.csv", code=code)
        finally:
            assert signal.signal(number, earlier) is handler
        return sorted(path.name for path in Path().iterdir())

    return predict


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_command_that_is_told_to_stop_leaves_no_file(predict_until, number, code):
    assert predict_until(number, signal.SIG_DFL, code) == ["m", "t.csv"]


def test_a_command_under_nohup_carries_on(predict_until):
    assert predict_until(signal.SIGHUP, signal.SIG_IGN, 0) == ["m", "out.csv", "t.csv"]


def test_report(fit, run, columns):
    fit(columns)
    assert "overwrite" in run("report m --out m", code=1).err
    assert run("report m --title Trial --json").json == {"report": "report.html"}
    assert "Trial" in Path("report.html").read_text("utf-8")
