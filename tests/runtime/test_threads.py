import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from leafbound import HonestForestRegressor
from leafbound.runtime import threads
from leafbound.runtime.blas import one_blas_thread
from leafbound.runtime.threads import blocks, read_ahead, run_all, thread_count, using_threads, writing_behind
from leafbound.trees import grower

X = np.random.default_rng(0).random((2000, 3))
y = np.sin(6 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.3, len(X))


def forest(**settings):
    return HonestForestRegressor(**{"n_estimators": 30, "n_jobs": 2, "random_state": 0} | settings)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("count", "largest", "smallest"), [(0, 5, 1), (1, 5, 9), (10, 0, 1), (100, 7, 1), (99, 50, 40)]
)
def test_blocks_cover_the_range_once(threads, count, largest, smallest):
    with using_threads(threads):
        parts = [range(count)[block] for block in blocks(count, largest, smallest)]
    assert [i for part in parts for i in part] == list(range(count))
    assert max(map(len, parts)) <= max(largest, 1)


def test_results_keep_their_order_and_tasks_start_no_threads_of_their_own():
    with using_threads(3):
        assert run_all(lambda task: (task, thread_count()), range(20)) == [(task, 1) for task in range(20)]


def test_progress_is_shown_only_when_verbose(capsys):
    forest().fit(X, y)
    assert "Growing" not in capsys.readouterr().err
    forest(verbose=True).fit(X, y)
    assert "Growing" in capsys.readouterr().err


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_with_most_trees_ungrown(monkeypatch, n_jobs):
    fitted = forest(min_samples_leaf=1, n_jobs=n_jobs).fit(X, y)
    model, grown, grow_trees, first = fitted.model_, [], grower.grow_trees, threading.Lock()

    submitted, cancelled, ranks = threading.Event(), threading.Event(), grower.rank_columns(model.sample.columns)

    class Pool(ThreadPoolExecutor):
        """Tells the threads where the main one is, so that the test does not depend on which runs faster."""

        def map(self, *arguments):
            results = super().map(*arguments)
            submitted.set()
            return results

        def shutdown(self, cancel_futures):
            super().shutdown(wait=False, cancel_futures=cancel_futures)
            cancelled.set()
            super().shutdown()

    def grow_and_interrupt(inputs, seeds, *rest):
        grow_trees(inputs, seeds, *rest)
        grown.append(len(seeds))
        if n_jobs == 1:
            signal.raise_signal(signal.SIGINT)
        if submitted.wait(120) and first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert cancelled.wait(120)

    monkeypatch.setattr(threads, "ThreadPoolExecutor", Pool)
    monkeypatch.setattr(grower, "rank_columns", lambda columns: ranks)  # It would use a pool of its own.
    monkeypatch.setattr(grower, "grow_trees", grow_and_interrupt)
    # A process started in the background inherits an ignored SIGINT.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fitted.set_params(n_estimators=5000).fit(X, y)
    signal.signal(signal.SIGINT, handler)
    assert 0 < sum(grown) < 1000
    assert fitted.model_ is model


def test_many_threads_can_ask_a_fresh_model_at_once():
    questions = [
        lambda fitted: fitted.predict(X),
        lambda fitted: fitted.predict_interval(X),
        lambda fitted: fitted.localize(X).risk,
        lambda fitted: fitted.oob_prediction_,
    ]
    calm, shared, start = forest().fit(X, y), forest().fit(X, y), threading.Barrier(12)
    expected = [question(calm) for question in questions]

    def ask(question):
        start.wait()
        return question(shared)

    with ThreadPoolExecutor(12) as pool:
        for answer, alone in zip(pool.map(ask, questions * 3), expected * 3, strict=True):
            np.testing.assert_array_equal(answer, alone)


def test_a_child_forked_while_another_thread_is_busy_can_fit_and_predict(run_python):
    done = run_python("""
        import os, signal, threading
        import numpy as np
        from leafbound import HonestForestRegressor
        from leafbound.weights.averages import Average

        X = np.random.default_rng(0).random((2000, 3))
        fit = lambda: HonestForestRegressor(30, n_jobs=2, random_state=0).fit(X, X[:, 0])
        expected, inherited = fit().predict_interval(X), fit()

        # Hold a thread in the middle of the work that a model does on first use.
        busy, begin = threading.Event(), Average.__init__
        Average.__init__ = lambda *arguments: (busy.set(), threading.Event().wait())
        threading.Thread(target=inherited.predict_interval, args=[X], daemon=True).start()
        busy.wait()
        Average.__init__ = begin

        if os.fork() == 0:
            signal.alarm(240)
            os._exit(not all(np.array_equal(each.predict_interval(X), expected) for each in (inherited, fit())))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert done.stdout.split() == ["0"]


def test_a_parallel_grid_search_equals_a_serial_one():
    serial, parallel = (
        GridSearchCV(forest(n_jobs=None), {"min_samples_leaf": [3, "auto"]}, cv=2, n_jobs=n_jobs).fit(X, y)
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])


def test_any_thread_can_hold_blas_to_one_thread():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    def held():
        with one_blas_thread:
            return counts()

    before = counts()
    with ThreadPoolExecutor(1) as pool:
        assert [held(), pool.submit(held).result(), held()] == [{1}] * 3
    assert counts() == before


def test_reading_ahead_and_writing_behind_keep_the_order_and_the_errors():
    def items():
        yield from range(50)
        raise ValueError("row 50")

    written = []

    def copy():
        with writing_behind(written.append) as write:
            for item in read_ahead(items()):
                write(item)

    with pytest.raises(ValueError, match="row 50"):
        copy()
    assert written == list(range(50))
    with pytest.raises(ZeroDivisionError), writing_behind(lambda item: 1 / item) as write:
        write(0)
