"""Wall-clock time of calls and of commands."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from time import perf_counter

LEAFBOUND = Path(sys.executable).with_name("leafbound")


def once(call: Callable[[], object]) -> float:
    """Seconds for one run."""
    start = perf_counter()
    call()
    return perf_counter() - start


def best(call: Callable[[], object], budget: float = 1.5) -> float:
    """Seconds for the fastest of the runs that start within the budget, so a long job runs once."""
    times = [once(call)]
    spent = times[0]
    while spent < budget and len(times) < 1000:
        times.append(once(call))
        spent += times[-1]
    return min(times)


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    """Run a command with extra environment variables, and return what it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, env={**os.environ, **(env or {})}, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout
