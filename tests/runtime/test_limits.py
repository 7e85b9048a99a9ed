import sys

import numpy as np
import proclimits
import psutil
import pytest

from leafbound import BoostedForestClassifier, HonestForestClassifier, HonestForestRegressor
from leafbound.runtime import limits
from leafbound.runtime.limits import LIMITS, check_limit, check_memory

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


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has control groups.")
@pytest.mark.parametrize(
    ("membership", "kind", "limit", "usage", "unlimited"),
    [
        ("4:memory", "cgroup cgroup rw,memory", "memory.limit_in_bytes", "memory.usage_in_bytes", 2**63 - 4096),
        ("0:", "cgroup2 cgroup2 rw", "memory.max", "memory.current", "max"),
    ],
    ids=["v1", "v2"],
)
def test_the_cap_of_an_enclosing_control_group_counts(
    tmp_path, monkeypatch, request, membership, kind, limit, usage, unlimited
):
    cap = psutil.Process().memory_info().rss + 2**28
    for group, value in {"pod": cap, "pod/job": unlimited}.items():
        (folder := tmp_path / group).mkdir()
        (folder / limit).write_text(str(value))
        (folder / usage).write_text(str(cap))  # Cached files have filled it.
        (folder / "memory.stat").write_text("inactive_file 0\ntotal_inactive_file 0\n")
    for name, line in {"CGROUP": f"{membership}:/pod/job", "MOUNTINFO": f"2 1 0:3 / {tmp_path} rw - {kind}"}.items():
        (tmp_path / name).write_text(line)
        monkeypatch.setattr(f"proclimits._cgroup._PROC_SELF_{name}", tmp_path / name)
    proclimits.clear_cache()
    request.addfinalizer(proclimits.clear_cache)
    check_memory(2**27, "A small job", "")
    with pytest.raises(MemoryError, match=r"needs about 0.5 GiB, and 0.[23] GiB is free"):
        check_memory(2**29, "A large job", "")


@pytest.mark.parametrize("kind", [HonestForestClassifier, BoostedForestClassifier])
def test_many_classes_are_refused_before_their_indicators_are_made(kind, monkeypatch):
    monkeypatch.setattr(limits, "_available_bytes", lambda: 6 * 2**30)
    with pytest.raises(MemoryError, match="Fitting 1,000 classes on 200,000 rows"):
        kind().fit(np.arange(200_000.0)[:, None], np.arange(200_000) % 1000)


def test_many_outputs_are_refused_before_they_are_shuffled(monkeypatch):
    monkeypatch.setattr(limits, "_available_bytes", lambda: 2**26)
    with pytest.raises(MemoryError, match="1,000 outputs"):
        HonestForestRegressor().fit(np.arange(3000.0)[:, None], np.zeros((3000, 1000)))
