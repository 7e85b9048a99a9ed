"""The cache of compiled code, tried on a copy of the runtime with tiny kernels."""

import shutil
import sys
import textwrap
from pathlib import Path

import pytest

from leafbound import runtime

MODULES = {
    "__init__": "",
    "whole": "ONES = 1",
    "distant": "TENS = 1",
    "named": "import numpy as np; from leafbound.distant import TENS; TABLE = (np.array([TENS]),)",
    "kinds": "from enum import IntEnum\nclass Kind(IntEnum): HUNDREDS = 1",
    "callee": """
from leafbound.runtime.kernels import step

@step
def thousands():
    return 1
""",
    "middle": """
from leafbound import whole
from leafbound.callee import thousands
from leafbound.kinds import Kind
from leafbound.named import TABLE
from leafbound.runtime.kernels import step

@step
def digits():
    return 1000 * thousands() + 100 * Kind.HUNDREDS.value + 10 * TABLE[0][0] + whole.ONES
""",
    "caller": """
from leafbound.middle import digits
from leafbound.runtime.kernels import kernel

@kernel
def answer():
    return digits()

@kernel
def second(values):
    return values[1]

@kernel
def inverse(x):
    return 1 / x
""",
}
# Numba is slow to start, so one interpreter starts it, and each run is a fork that imports the package afresh.
RUNS = """
import multiprocessing, os, resource, sys
from pathlib import Path
import numba, numpy as np

sys.dont_write_bytecode = True
sys.stdout.reconfigure(line_buffering=True, write_through=False)  # Two runs at once must not mix their lines.
numba.njit(lambda: 0)()
forks = multiprocessing.get_context("fork")

def start(job):
    def main():
        sys.stderr = sys.stdout
        from leafbound import caller
        print(job(caller))
    child = forks.Process(target=main)
    child.start()
    return child

def run(job=lambda kernels: kernels.answer()):
    start(job).join()

def edit(module, old, new):
    path = Path("leafbound", module + ".py")
    path.write_text(path.read_text().replace(old, new))
"""
COMPILING = "leafbound: compiling for this machine; later runs reuse the result."

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The runs are forks of a process that has compiled.")


@pytest.fixture
def lines_of(tmp_path, run_python):
    """Runs a script that may use `RUNS`, and returns what its runs printed."""
    folder = tmp_path / "leafbound"
    shutil.copytree(Path(runtime.__file__).parent, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)

    def lines(script):
        places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(tmp_path / "cache"))
        return run_python(RUNS + textwrap.dedent(script), NUMBA_BOUNDSCHECK="0", **places).stdout.splitlines()

    return lines


def test_a_kernel_is_compiled_again_only_when_its_code_constants_or_options_change(lines_of):
    lines = lines_of("""
        run()
        run()
        for module in ("whole", "distant", "kinds", "callee"):
            edit(module, " 1", " 2")
            run()

        def divide(kernels):
            try:
                return kernels.inverse(0.0)
            except ZeroDivisionError:
                return "raised"

        run(divide)
        edit("runtime/kernels", '"numpy"', '"python"')
        run(divide)

        def overrun(kernels):
            try:
                return kernels.second(np.array([3, 4])[:1])
            except IndexError:
                return "checked"

        for checks in "0101":
            os.environ["NUMBA_BOUNDSCHECK"] = checks
            numba.config.reload_config()
            run(overrun)
    """)
    assert lines[:3] == [COMPILING, "1111", "1111"]
    assert lines[3:-2:2] == [COMPILING] * 8
    assert lines[4:-2:2] == ["1112", "1122", "1222", "2222", "inf", "raised", "4", "checked"]
    assert lines[-2:] == ["4", "checked"]


def test_a_full_damaged_or_unwritable_cache_costs_only_a_compilation(lines_of):
    lines = lines_of("""
        def on_a_full_disk(kernels):
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
            return kernels.answer()

        def files():
            return [path for path in Path("cache").rglob("*") if path.is_file()]

        run(on_a_full_disk)
        print(files())
        run()
        for damage in (lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(64) + b[1063:]):
            for path in files():
                path.write_bytes(damage(path.read_bytes()))
            run()
        run()

        # Permissions do not stop root, but nobody can make a folder where a file is.
        Path("cache").rename("elsewhere")
        Path("cache").touch()
        Path("leafbound/__pycache__").touch()
        run()
    """)
    assert "could not be saved (File too large)" in lines.pop(1)
    assert "NUMBA_CACHE_DIR" in lines.pop(-2)
    assert lines == [COMPILING, "1111", "[]", *[COMPILING, "1111"] * 4, "1111", "1111"]


def test_two_processes_fill_one_cold_cache_with_their_own_signatures_and_a_shared_one(lines_of):
    lines = lines_of("""
        together = forks.Barrier(2)

        def wait_before_writing(event, arguments):
            if event == "open" and arguments[1] == "w" and "/cache/" in str(arguments[0]):
                together.wait(60)

        def fill(values):
            def job(kernels):
                sys.addaudithook(wait_before_writing)
                return kernels.second(values) == values[1] and kernels.answer()
            return start(job)

        for child in [fill(np.array([0, 7])), fill(np.array([0, 0.5]))]:
            child.join()
        run(lambda kernels: (kernels.second(np.array([0, 7])), kernels.second(np.array([0, 0.5])), kernels.answer()))
    """)
    assert sorted(lines[:-1]) == ["1111", "1111", COMPILING, COMPILING]
    assert lines[-1] == "(7, 0.5, 1111)"
