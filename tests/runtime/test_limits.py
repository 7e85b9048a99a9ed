import sys

import numpy as np
import pytest

from leafbound import HonestForestClassifier, HonestForestRegressor
from leafbound.runtime.limits import LIMITS, check_limit

X = np.random.default_rng(0).random((1001, 2))


@pytest.mark.parametrize("kind", LIMITS)
def test_a_limit_itself_is_allowed_and_one_more_is_not(kind):
    check_limit(kind, LIMITS[kind])
    with pytest.raises(ValueError, match=f"{LIMITS[kind] + 1:,} {kind}"):
        check_limit(kind, LIMITS[kind] + 1)


@pytest.mark.parametrize(
    ("kind", "forest", "X", "y"),
    [
        ("rows", HonestForestRegressor(), np.broadcast_to(0.0, (LIMITS["rows"] + 1, 50)), [0]),
        ("columns", HonestForestRegressor(), np.broadcast_to(0.0, (10**6, LIMITS["columns"] + 1)), [0]),
        ("trees", HonestForestRegressor(LIMITS["trees"] + 1), X, X[:, 0]),
        ("outputs", HonestForestRegressor(), X[:4], np.zeros((4, LIMITS["outputs"] + 1))),
        ("classes", HonestForestClassifier(), X, np.arange(LIMITS["classes"] + 1)),
    ],
)
def test_a_fit_past_a_limit_is_refused(kind, forest, X, y):
    with pytest.raises(ValueError, match=f"{kind}.* past the limit"):
        forest.fit(X, y)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on address space.")
def test_jobs_too_large_for_a_memory_cap_are_refused_with_their_size(run_python):
    done = run_python("""
        import resource
        import numpy as np, psutil
        from leafbound import HonestForestClassifier, HonestForestRegressor

        np.random.seed(0)
        X = np.random.default_rng(0).random((100_000, 2))
        y, labels = X[:, 0], np.arange(len(X)) % 1000
        forest = HonestForestRegressor(2000, min_samples_leaf=500, n_jobs=1).fit(X[:5000], y[:5000])
        cap = psutil.Process().memory_info().vms + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        jobs = [
            lambda: HonestForestRegressor(50_000, min_samples_leaf=5, n_jobs=1).fit(X, y),
            lambda: HonestForestClassifier(n_jobs=1).fit(X, labels),
            lambda: HonestForestClassifier(min_samples_leaf=1, n_jobs=1).fit(X[:5000], labels[:5000]).predict(X[:1]),
            lambda: forest.weights(X),
            lambda: forest.leaves(X),
            lambda: forest.apply(X),
        ]
        for job in jobs:
            try:
                print(job())
            except MemoryError as error:
                print(error)
        print(forest.predict(X[:3]).shape)
    """)
    *refusals, afterwards = done.stdout.splitlines()
    assert [line for line in refusals if "GiB is free" not in line] == []
    assert afterwards == "(3,)"
