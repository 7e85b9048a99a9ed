"""Speed and accuracy of leafbound beside its peers.

python -m benchmarks.speed [SECTION ...]
python -m benchmarks.accuracy [SECTION ...]
python -m benchmarks.effects [SECTION ...]
python -m benchmarks.sweep

Every library gets two threads, or as many as the environment variable BENCHMARK_THREADS says.
"""

import os

THREADS = int(os.environ.get("BENCHMARK_THREADS", "2"))
COMMON = {"n_jobs": THREADS, "random_state": 0}
REGRESSORS = {
    "plain": "HonestForestRegressor",
    "local_linear": "LocalLinearForestRegressor",
    "boosted": "BoostedForestRegressor",
}

# Thread pools read these when they start, and child processes inherit them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
    os.environ[variable] = str(THREADS)
