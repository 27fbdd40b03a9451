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

CLASSIC, DEFAULT = oe.DelayReservoir.classic(), oe.DelayReservoir(50)
HARDWARE = oe.DelayReservoir(50, input_noise=0.01, state_noise=1e-3, input_bits=8, output_bits=10)
_SAMPLE = 100


def _time_for_a_point(model, grid, task, threads=1):
    def sweep():
        with tempfile.TemporaryDirectory() as folder:
            return oe.sweep(model, grid, task=task, store=Path(folder, "store"))

    with threadpool_limits(threads):
        seconds, table = timed(sweep, 3)
    return seconds / len(table), table


def _time_singly(model, table, score, measure):
    """The time of a single fit, the models of some points, and how far the table is from them."""
    sample = table.sample(_SAMPLE, random_state=0)
    singles = [
        clone(model).set_params(reservoir__beta=b, reservoir__gamma=g)
        for b, g in sample[["beta", "gamma"]].to_numpy()
    ]
    with threadpool_limits(1):
        seconds, expected = timed(lambda: np.array([*map(score, singles)]), 3)
    departure = np.abs(expected / sample[measure].to_numpy() - 1).max()
    assert departure < 0.01
    return seconds / _SAMPLE, singles, f"{departure:.0e}"


def _grid(top, count):
    return {"beta": np.linspace(0.1, top, count), "gamma": np.linspace(0.02, 1, count)}


def _map_row(name, reservoir, alpha, top):
    X, y, n_train = task = standard_tasks(0)["Santa Fe"]

    def by_hand(single):
        states = np.c_[scalar_states(single.reservoir_, X), np.ones(len(X))]
        weights = np.linalg.lstsq(states[100:n_train], y[100:n_train])[0]
        return oe.nmse(y[n_train:], states[n_train:] @ weights)

    model = oe.ReservoirRegressor(reservoir, oe.RidgeReadout(alpha), random_state=0)
    one, table = _time_for_a_point(model, _grid(top, 64), "santafe")
    both = _time_for_a_point(model, _grid(top, 64), "santafe", threads=2)[0]
    _, singles, departure = _time_singly(model, table, lambda m: held_out_error(m, *task), "nmse")
    with threadpool_limits(1):
        loop = timed(lambda: [*map(by_hand, singles)])[0] / _SAMPLE
        peer = timed(lambda: held_out_error(ReservoirPy(50), *task))[0]
    cells = (f"{duration(t)}, {ratio(t, one)}" for t in (loop, peer))
    ours = duration(one), f"{duration(both)}, {ratio(one, both)}"
    row(name, str(alpha), f"0.1 to {top}", *ours, *cells, departure)


def maps():
    heading(
        "A 64 × 64 map of β and γ on Santa Fe, 50 nodes: time for a point",
        *("reservoir", "alpha", "β", "one core", "two cores"),
        *("scalar loop and lstsq", "ReservoirPy", "largest departure"),
    )
    for name, reservoir in ("classic", CLASSIC), ("default", DEFAULT):
        for alpha in "auto", 1e-6, 0:
            _map_row(name, reservoir, alpha, 0.99)
    for alpha in "auto", 0:
        _map_row("classic", CLASSIC, alpha, 1.5)


def other_maps():
    heading(
        "A 16 × 16 map of β and γ, 50 nodes, one core: time for a point",
        *("work", "sweep", "single fits", "largest departure"),
    )
    santafe = standard_tasks(0)["Santa Fe"]
    scores = {
        "santafe": ("nmse", lambda m: held_out_error(m, *santafe)),
        "memory": ("memory_capacity", lambda m: oe.memory_capacity(m.part("reservoir")).total),
    }
    for name, reservoir, task in (
        ("Santa Fe, with noise and converters", HARDWARE, "santafe"),
        ("memory capacity", DEFAULT, "memory"),
    ):
        model, (measure, score) = oe.ReservoirRegressor(reservoir, random_state=0), scores[task]
        one, table = _time_for_a_point(model, _grid(0.99, 16), task)
        single, _, departure = _time_singly(model, table, score, measure)
        row(name, duration(one), f"{duration(single)}, {ratio(single, one)}", departure)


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


MEASURES = [maps, other_maps, memory]
