"""Parameter maps, beside a scalar loop and ReservoirPy."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import orthoecho as oe
from benchmarks.echo_peers import ReservoirPy
from benchmarks.harness import duration, heading, ratio, row, time_and_memory, timed
from benchmarks.reservoir import held_out_error, standard_tasks
from benchmarks.scalar_loop import scalar_states

MODEL = oe.ReservoirRegressor(oe.DelayReservoir.classic(), oe.RidgeReadout(0), random_state=0)


def _sweep(grid):
    with tempfile.TemporaryDirectory() as folder:
        return oe.sweep(MODEL, grid, task="santafe", store=Path(folder, "store"))


def maps():
    columns = (
        "β",
        "one core",
        "two cores",
        "scalar loop and lstsq",
        "ReservoirPy",
        "largest departure",
    )
    heading("A 64 × 64 map of β and γ on Santa Fe, 50 nodes: time for a point", *columns)
    X, y, n_train = task = standard_tasks(0)["Santa Fe"]
    for top in 0.99, 1.5:
        grid = {"beta": np.linspace(0.1, top, 64), "gamma": np.linspace(0.02, 1, 64)}
        both, table = timed(lambda grid=grid: _sweep(grid), 3)
        sample = table.sample(100, random_state=0)
        singles = [
            clone(MODEL).set_params(reservoir__beta=b, reservoir__gamma=g)
            for b, g in sample[["beta", "gamma"]].to_numpy()
        ]
        departure = np.abs(
            np.array([held_out_error(m, *task) for m in singles]) / sample.nmse - 1
        ).max()

        def by_hand(reservoir):
            states = np.c_[scalar_states(reservoir, X), np.ones(len(X))]
            weights = np.linalg.lstsq(states[100:n_train], y[100:n_train])[0]
            return oe.nmse(y[n_train:], states[n_train:] @ weights)

        with threadpool_limits(1):
            one = timed(lambda grid=grid: _sweep(grid), 3)[0] / len(table)
            loop = timed(lambda singles=singles: [by_hand(m.reservoir_) for m in singles])[0] / 100
            peer = timed(lambda: held_out_error(ReservoirPy(50), *task))[0]
        cells = (f"{duration(t)}, {ratio(t, one)}" for t in (loop, peer))
        both /= len(table)
        row(
            f"0.1 to {top}",
            duration(one),
            f"{duration(both)}, {ratio(one, both)}",
            *cells,
            f"{departure:.2%}",
        )


def memory():
    heading("A sweep's memory", "points", "time", "memory")
    for count in 100, 1000:
        setup = """
import tempfile
X, y = oe.narma10(400, 0)
model = oe.ReservoirRegressor(oe.DelayReservoir.classic(n_nodes=10), oe.RidgeReadout(0))
oe.sweep(model, {"beta": [0.5]}, X, y, store=None)
folder = tempfile.TemporaryDirectory()
"""
        grid = f"dict(beta=np.linspace(0.1, 0.9, 100), gamma=np.linspace(0.1, 1, {count}))"
        seconds, megabytes = time_and_memory(
            setup, f"oe.sweep(model, {grid}, X, y, store=folder.name + '/s')"
        )
        row(f"{100 * count:,}", duration(seconds), f"{megabytes:.0f} MB")


MEASURES = [maps, memory]
