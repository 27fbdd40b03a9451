"""Sweeps on Dask clusters that misbehave."""

import logging
import os
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module

import dask
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn.base import BaseEstimator

import orthoecho as oe
from orthoecho.search import results

X, y = oe.narma10(100, random_state=0)


@contextmanager
def running(n_workers):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # Each death costs a new process, so the scheduler is to give up at the first.
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=n_workers, **options) as cluster,
    ):
        yield cluster


def constant(poison):
    """A model that kills its process at level 2, while the file ``poison`` exists."""

    class Constant(BaseEstimator):
        def __init__(self, level=0):
            self.level = level

        def fit(self, X, y):
            if self.level == 2 and poison.exists():
                os._exit(1)
            return self

        def predict(self, X):
            return 0 * X + self.level

    return Constant()


def sweep(folder, cluster=None, n_points=10):
    grid, address = {"level": range(n_points)}, cluster and cluster.scheduler_address
    store = cluster and folder / "store"
    return oe.sweep(constant(folder / "poison"), grid, X, y, store=store, scheduler=address)


def test_only_the_point_that_kills_its_workers_fails_and_it_is_tried_again(tmp_path):
    expected = sweep(tmp_path)
    (tmp_path / "poison").touch()
    with running(1) as cluster:
        table = sweep(tmp_path, cluster)
        assert "worker died" in table.failure[2]
        assert table.nmse.dropna().equals(expected.nmse.drop(2))
        (tmp_path / "poison").unlink()
        assert sweep(tmp_path, cluster).equals(expected)


@pytest.mark.parametrize("has_one", [True, False])
def test_a_late_worker_with_another_orthoecho_is_refused(has_one, tmp_path):
    class Change(WorkerPlugin):
        def setup(self, worker):
            if has_one:
                import_module("orthoecho.core.sources").source_digest = lambda: "other"
            else:
                sys.modules.update({"orthoecho": None, "orthoecho.core.sources": None})

    class HireWhenWaiting(logging.Handler):
        def emit(self, record):
            cluster.scale(1)

    logger, hire = logging.getLogger("orthoecho"), HireWhenWaiting()
    with running(0) as cluster, Client(cluster, set_as_default=False) as client:
        client.register_plugin(Change())
        logger.addHandler(hire)
        try:
            with pytest.raises(ValueError, match=r"worker at tcp://127.0.0.1.* same version"):
                sweep(tmp_path, cluster)
        finally:
            logger.removeHandler(hire)


def test_scores_from_other_libraries_are_reported_and_not_stored(tmp_path, monkeypatch, caplog):
    kept = []
    monkeypatch.setattr(results.Results, "add", lambda self, keys, outcomes: kept.extend(keys))
    with running(1) as cluster, Client(cluster, set_as_default=False) as client:
        client.run(lambda: setattr(import_module("sklearn"), "__version__", "9.0"))
        table = sweep(tmp_path, cluster)
    assert not kept and caplog.text.count("sklearn 9.0") == 1
    assert table.equals(sweep(tmp_path))


def test_the_command_says_that_it_waits_and_that_its_scheduler_is_gone(tmp_path):
    line = f"-m orthoecho sweep --task narma10 --grid beta=0.5 --store {tmp_path}/s --scheduler"
    with running(0) as cluster:
        command = [sys.executable, *line.split(), cluster.scheduler_address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert "Waiting for a worker" in process.stderr.readline()
                cluster.close()
                errors = process.communicate(timeout=60)[1]
            finally:
                process.kill()
    assert process.returncode == 1 and "Traceback" not in errors, errors
    assert errors.splitlines()[-1].startswith("error: The Dask scheduler")
