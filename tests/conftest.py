import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

KERNEL_FOLDERS = [Path(__file__).parent / name for name in ("trees", "weights", "learners", "uncertainty")]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent in KERNEL_FOLDERS or item.get_closest_marker("once"):
            item.add_marker(pytest.mark.kernels)


@pytest.fixture(autouse=True)
def seeded():
    """An estimator without a `random_state` follows NumPy's global one, so no test depends on luck."""
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture
def run_python(tmp_path):
    """Runs code in a new interpreter, in a scratch folder. Keywords are environment variables."""

    def run(code, **variables):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


def pytest_collection_finish():
    """The modules and tests last to the end, so the collector need not scan them again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
