import logging

import pytest


@pytest.fixture(scope="package")
def client(tmp_path_factory):
    """Two worker processes on loopback, which all the tests share. A worker that dies is replaced."""
    distributed = pytest.importorskip("distributed")
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 10}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def tasks_run(client):
    """A function that counts the tasks of a name that the cluster has finished since the test began."""

    def counts(dask_scheduler):
        return {name: prefix.state_counts["memory"] for name, prefix in dask_scheduler.task_prefixes.items()}

    before = client.run_on_scheduler(counts)

    def count(name):
        return sum(n - before.get(key, 0) for key, n in client.run_on_scheduler(counts).items() if name in key)

    return count


@pytest.fixture
def kill_worker_at(client, tmp_path):
    """Makes one worker's process end abruptly as it finishes its first task of a name. Returns the evidence."""
    from distributed import WorkerPlugin

    marker = tmp_path / "killed"

    class Death(WorkerPlugin):
        name = "death"

        def __init__(self, task):
            self.task = task

        def transition(self, key, start, finish, **_):
            import contextlib
            import os

            if start == "executing" and str(key).startswith(self.task):
                with contextlib.suppress(FileExistsError):
                    marker.touch(exist_ok=False)
                    os._exit(1)

    def arm(task):
        client.register_plugin(Death(task))
        return marker

    yield arm
    client.wait_for_workers(2, timeout=60)
    client.unregister_worker_plugin("death")
