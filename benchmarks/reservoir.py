"""The delay reservoir: its kernel, its regressor and its defaults."""

import os
import tempfile
from functools import partial

import numpy as np

import orthoecho as oe
from benchmarks.echo_peers import WASHOUT, Rclib, ReservoirPy
from benchmarks.harness import duration, heading, in_new_process, ratio, row, time_and_memory, timed
from benchmarks.scalar_loop import scalar_states
from orthoecho.core.compiled.machine import bind


def _kernel_row(X, **settings):
    reservoir = oe.DelayReservoir.classic(random_state=0, **settings).fit(X)
    out = np.zeros((len(X), reservoir.n_nodes))
    theirs = timed(lambda: scalar_states(reservoir, X, out))[0]
    ours = timed(lambda: bind(reservoir.line_.start(0).machine, X, out)())[0]
    theirs_fresh, expected = timed(lambda: scalar_states(reservoir, X))
    ours_fresh, states = timed(lambda: reservoir.transform(X))
    assert np.abs(states - expected).max() < 1e-12
    steps = out.size * reservoir.oversampling
    name = ", ".join(f"{key}={value}" for key, value in settings.items())
    times = duration(theirs / steps), duration(ours / steps)
    row(name, *times, ratio(theirs, ours), ratio(theirs_fresh, ours_fresh))


def kernel():
    heading("Delay kernel", "classic, with", "scalar loop", "ours", "ratio", "with allocation")
    X = oe.narma10(100_000, random_state=0)[0]
    for n_nodes in (50, 80, 400):
        _kernel_row(X, n_nodes=n_nodes)
    for settings in (
        {"node": "tanh", "phi": 0.3},
        {"node": "mackey_glass", "exponent": 7},
        {"node": "mackey_glass", "exponent": 9.65},
        {"integrator": "heun"},
        {"integrator": "rk4"},
        {"integrator": "exponential"},
        {"mode": "separated"},
    ):
        _kernel_row(X, n_nodes=100, **settings)


def race(title, make_ours, n_nodes, n_rows):
    """Fit and predict NARMA10 beside the echo state networks."""
    X, y = oe.narma10(2 * n_rows, random_state=0)
    heading(f"{title}, {n_nodes} nodes, {n_rows:,} rows", "", "fit", "predict", "step", "NMSE")
    times = []
    for make in make_ours, ReservoirPy, Rclib:
        fit, model = timed(lambda make=make: make(n_nodes).fit(X[:n_rows], y[:n_rows]))
        predict, predicted = timed(partial(model.predict, X[n_rows:]))
        step, one = (model.stream().step, X[0]) if make is make_ours else model.stepper()
        steps = timed(lambda step=step, one=one: [step(one) for _ in range(2000)])[0]
        times.append((fit, predict, steps / 2000))
        name = "ours" if make is make_ours else make.__name__
        row(name, *map(duration, times[-1]), oe.nmse(y[n_rows + WASHOUT :], predicted[WASHOUT:]))
    row("against the faster", *map(ratio, np.min(times[1:], axis=0), times[0], strict=True), "")


def regressor():
    def make(n_nodes):
        return oe.ReservoirRegressor(oe.DelayReservoir(n_nodes), random_state=0)

    for n_nodes, n_rows in (400, 100_000), (400, 3000), (50, 3000):
        race("Delay reservoir", make, n_nodes, n_rows)
    fixed = partial(oe.ReservoirRegressor, readout=oe.RidgeReadout(1e-7), random_state=0)
    race("Delay reservoir with a fixed penalty", lambda n: fixed(oe.DelayReservoir(n)), 50, 3000)


def costs():
    heading("Memory and compilation", "work", "time", "memory above the data")
    setup = "X, y = oe.narma10(10**6, 0); model = oe.ReservoirRegressor().fit(X[:99], y[:99])"
    seconds, megabytes = time_and_memory(setup, "model.fit(X, y)")
    row("fit, 400 nodes, 1,000,000 rows", duration(seconds), f"{megabytes:.0f} MB")
    program = """
import time, numpy as np
from orthoecho import ReservoirRegressor
X, started = np.random.default_rng(0).random((99, 1)), time.perf_counter()
ReservoirRegressor().fit(X, X[:, 0]).predict(X)
print(time.perf_counter() - started)
"""
    with tempfile.TemporaryDirectory() as cache:
        for name in "first fit and predict ever", "first in each later process":
            seconds = in_new_process(program, env=os.environ | {"NUMBA_CACHE_DIR": cache})[0]
            row(name, duration(seconds), "")


def standard_tasks(seed):
    """Each task's inputs, targets and number of training rows."""
    laser = oe.load_santafe()
    return {
        "Santa Fe": (laser[:4000, None], laser[1:4001], 3000),
        "NARMA10": (*oe.narma10(6000, random_state=seed), 4000),
    }


def held_out_error(model, X, y, n_train):
    return oe.nmse(y[n_train:], model.fit(X[:n_train], y[:n_train]).predict(X[n_train:]))


def accuracy():
    heading("Untuned NMSE, median of 5 masks", "settings", "Santa Fe", "NARMA10")
    for name, model in {
        "classic, 50 nodes": oe.ReservoirRegressor(oe.DelayReservoir.classic(), oe.RidgeReadout(0)),
        "default, 50 nodes": oe.ReservoirRegressor(oe.DelayReservoir(50)),
        "default, 400 nodes": oe.ReservoirRegressor(),
    }.items():
        errors = [
            [
                held_out_error(model.set_params(random_state=s), *t)
                for t in standard_tasks(s).values()
            ]
            for s in range(5)
        ]
        row(name, *np.median(errors, axis=0))


MEASURES = [kernel, regressor, costs, accuracy]
