"""The cache of compiled code, tried on a copy of the runtime with one tiny kernel."""

import shutil
from pathlib import Path

import pytest

from leafbound import runtime

CALLER = """
from leafbound.middle import doubled
from leafbound.runtime.kernels import kernel

@kernel
def answer():
    return doubled()

@kernel
def one():
    return 1
"""
MIDDLE = """
from leafbound.callee import number
from leafbound.runtime.kernels import step

@step
def doubled():
    return 2 * number()
"""
CALLEE = """
from leafbound.runtime.kernels import step

@step
def number():
    return {}
"""
ASK = "from leafbound.caller import answer, one; print(answer() * one())"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "leafbound"
    shutil.copytree(Path(runtime.__file__).parent, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in {"__init__": "", "caller": CALLER, "middle": MIDDLE, "callee": CALLEE.format(21)}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def test_a_kernel_is_compiled_with_one_notice_and_again_only_when_a_callee_changes(package, run_python, tmp_path):
    def ask():
        done = run_python(ASK, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
        return int(done.stdout), done.stderr.count("compiling")

    assert ask() == (42, 1)
    assert ask() == (42, 0)
    (package / "callee.py").write_text(CALLEE.format(100))
    assert ask() == (200, 1)


def test_kernels_run_without_a_writable_cache_folder(package, run_python, tmp_path):
    # Permissions do not stop root, but nobody can make a folder where a file is.
    blocked = package / "__pycache__"
    blocked.touch()
    done = run_python(ASK, **dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked)))
    assert int(done.stdout) == 42
    assert not list(tmp_path.rglob("*.nbi"))
    assert "NUMBA_CACHE_DIR" in done.stderr
