import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator, clone

import orthoecho as oe
from orthoecho.search import results, sweeping

X, y = oe.narma10(1000, random_state=0)


def classic(alpha=0, **settings):
    reservoir = oe.DelayReservoir.classic(**({"n_nodes": 21} | settings))
    return oe.ReservoirRegressor(reservoir, oe.RidgeReadout(alpha))


def n_stored(path):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        return db.execute("SELECT count(*) FROM points").fetchone()[0]
    return 0


@pytest.mark.parametrize(
    "model",
    [
        classic(),
        classic(1e-6, delay_offset=2, bias=0.2, integrator="exponential", node="tanh", phi="auto"),
        classic(1e-6, integrator="rk4", input_delays=[2]),
        classic("auto"),
    ],
)
def test_every_point_equals_its_single_fit(model):
    grid = {"beta": [0.0, 0.3, 0.9, 2.5], "reservoir__gamma": [0.01, 0.3, 1.0]}
    table = oe.sweep(model, grid, X, y, repeats=2, store=None)
    assert list(table) == ["beta", "reservoir__gamma", "seed", "nmse", "failure"]
    for beta, gamma, seed, score, _ in table.itertuples(index=False):
        single = clone(model).set_params(
            reservoir__beta=beta, reservoir__gamma=gamma, random_state=seed
        )
        expected = oe.nmse(y[750:], single.fit(X[:750], y[:750]).predict(X[750:]))
        assert score == pytest.approx(expected, rel=0.005)


def test_a_failing_point_is_recorded_and_the_rest_go_on():
    table = oe.sweep(classic(), {"theta": [0.2, 9.0]}, X, y, store=None)
    assert table.nmse.isna().tolist() == [False, True]
    assert "unstable" in table.failure[1]


def test_only_new_points_are_computed_and_nothing_else_is_reused(tmp_path, monkeypatch):
    computed, run_batch = [], sweeping.run_batch

    def counting(job, batch):
        computed.extend(batch.points)
        return run_batch(job, batch)

    def cost(model=None, betas=(0.5, 0.6), y=y, **options):
        computed.clear()
        oe.sweep(model or classic(), {"beta": betas}, X, y, store=tmp_path / "s", **options)
        return len(computed)

    monkeypatch.setattr(sweeping, "run_batch", counting)
    assert [cost(), cost(), cost(betas=[0.7, 0.5, 0.6]), cost(repeats=2)] == [2, 0, 1, 2]
    assert cost(y=y + 1e-9) == cost(classic(phi=2.1)) == cost(train_share=0.5) == 2
    assert cost(classic(node=lambda z: z / 2)) == cost(classic(node=lambda z: z / 3)) == 2


def test_another_program_s_file_is_left_alone(tmp_path):
    (tmp_path / "s").write_text("precious " * 99)
    with pytest.raises(ValueError, match="name another store"):
        oe.sweep(classic(), {"beta": [0.5]}, X, y, store=tmp_path / "s")
    assert (tmp_path / "s").read_text() == "precious " * 99


SLOW = "--task narma10 --reservoir classic --set alpha=auto --grid theta=0.1:0.9:400".split()  # noqa: SIM905


def start_and_wait_for_points(store, *options):
    command = [sys.executable, "-m", "orthoecho", "sweep", *SLOW, "--store", store, *options]
    # On many threads it could end before its first commit.
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
    while n_stored(store) < 8 and process.poll() is None:
        time.sleep(0.01)
    return process


def test_a_killed_sweep_resumes(run, tmp_path):
    with start_and_wait_for_points(tmp_path / "s") as process:
        process.send_signal(signal.SIGKILL)
    assert 0 < n_stored(tmp_path / "s") < 400
    resumed = run("sweep", *SLOW, "--store", "s", "--plot", "p.png").out
    assert resumed == run("sweep", *SLOW, "--store", "fresh").out
    assert n_stored(tmp_path / "s") == 400


def test_a_cluster_gives_the_same_table_though_a_worker_dies(run, tmp_path):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        pids = client.run(os.getpid)
        with start_and_wait_for_points(
            tmp_path / "s", "--scheduler", cluster.scheduler_address
        ) as process:
            os.kill(next(iter(pids.values())), signal.SIGKILL)
            assert n_stored(tmp_path / "s") < 400
            remote = pd.read_csv(process.stdout)
    run("sweep", *SLOW, "--store", "local", "-o", "local.csv")
    pd.testing.assert_frame_equal(remote, pd.read_csv("local.csv"))


def test_other_models_and_tasks():
    points, labels = oe.rings([1, 2], 100, random_state=0)
    table = oe.sweep(oe.PolynomialClassifier(), {"degree": [1, 2]}, points, labels, store=None)
    assert table.accuracy[0] < 0.8 < table.accuracy[1]
    table = oe.sweep(oe.DelayReservoir(), {"n_nodes": [4, 30]}, task="memory", store=None)
    assert np.all(table.memory_capacity < [4, 30]) and table.memory_capacity.is_monotonic_increasing


@pytest.mark.parametrize(
    ("number", "message"),
    [(signal.SIGINT, "error: Interrupted.\n"), (signal.SIGTERM, "error: Stopped by SIGTERM.\n")],
)
def test_a_signal_stops_a_sweep_cleanly(number, message, tmp_path, capfd):
    # A process started in the background inherits SIGINT as ignored, unless its parent handles it.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with start_and_wait_for_points(tmp_path / "s") as process:
            process.send_signal(number)
            process.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (process.returncode, capfd.readouterr().err) == (128 + number, message)
    assert 0 < n_stored(tmp_path / "s") < 400


def test_an_interrupted_sweep_keeps_every_batch_that_ended(tmp_path, monkeypatch):
    ended, run_batch = [], sweeping.run_batch

    def interrupted(job, batch):
        if 8 in batch.rows:
            raise KeyboardInterrupt
        ended.extend(batch.rows)
        return run_batch(job, batch)

    monkeypatch.setattr(sweeping, "run_batch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        oe.sweep(classic(), {"theta": np.linspace(0.1, 1, 40)}, X, y, store=tmp_path / "s")
    assert n_stored(tmp_path / "s") == len(ended) >= 8


def test_a_change_to_a_user_s_estimator_gives_new_points(tmp_path, monkeypatch):
    class Constant(BaseEstimator):
        def __init__(self, level=0.0):
            self.level = level

        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.full(len(X), self.level)

    for expected in 1, 1, 2:
        if expected == 2:
            monkeypatch.setattr(Constant, "predict", lambda self, X: np.ones(len(X)))
        oe.sweep(Constant(), {"level": [0.3]}, X, y, store=tmp_path / "s")
        assert n_stored(tmp_path / "s") == expected


def test_an_estimator_of_no_library_is_known_by_its_parameters():
    class Plain:
        def __init__(self, level):
            self.level = level

        def __repr__(self):
            return "Plain()"

        def get_params(self, deep=True):
            return {"level": self.level}

    assert results.digest(Plain(1)) == results.digest(Plain(1)) != results.digest(Plain(2))


def test_a_stored_score_serves_only_the_computation_that_made_it(tmp_path, monkeypatch):
    def n_points():
        model = oe.ReservoirRegressor(oe.EchoStateReservoir(5))
        oe.sweep(model, {"bias": [0.1]}, X, y, store=tmp_path / "s")
        return n_stored(tmp_path / "s")

    assert n_points() == n_points() == 1
    monkeypatch.setitem(oe.EchoStateReservoir.__init__.__kwdefaults__, "leak_rate", 0.5)
    assert n_points() == 2
    monkeypatch.setattr(results, "source_digest", lambda: "other arithmetic")
    assert n_points() == 3
    monkeypatch.setattr(np, "__version__", "9.0.0")
    assert n_points() == 4
