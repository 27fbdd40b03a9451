"""Echo state networks, closed loops, NARX models and tuning, beside their peers."""

import contextlib
import io
import time
import warnings
from functools import partial

import numpy as np
import optuna
from fastcan.narx import make_narx
from sklearn.base import clone

import orthoecho as oe
from benchmarks.echo_peers import Rclib, ReservoirPy
from benchmarks.harness import duration, heading, ratio, row, timed
from benchmarks.problems import load_silverbox, melbourne_errors, silverbox_errors
from benchmarks.reservoir import held_out_error, race, standard_tasks

optuna.logging.set_verbosity(optuna.logging.ERROR)
_LYAPUNOV_STEPS = 1 / (0.906 * 0.02)


def echo_state():
    def make(n_nodes):
        return oe.ReservoirRegressor(oe.EchoStateReservoir(n_nodes), random_state=0)

    for n_nodes, n_rows in (400, 100_000), (400, 3000):
        race("Echo state network", make, n_nodes, n_rows)


def closed_loop():
    heading("1,000 steps of closed loop, 400 nodes", "ours", "rclib", "ratio")
    y = oe.mackey_glass(3000, random_state=0)
    model = oe.Forecaster(oe.ReservoirRegressor(), trend=False, season=None, random_state=0).fit(y)
    peer = Rclib(400).fit(y[:-1, None], y[1:]).model
    ours, theirs = (
        timed(partial(model.forecast, 1000))[0],
        timed(partial(peer.predict_generative, y[-1:, None], 1000))[0],
    )
    row(duration(ours), duration(theirs), ratio(theirs, ours))


def _our_narx(y, u):
    return oe.Forecaster(oe.PolynomialRegressor(degree=3, n_terms=40), 6, 6).fit(y, u).simulate


def _fastcan_narx(y, u):
    with contextlib.redirect_stdout(io.StringIO()):
        model = make_narx(u[:, None], y, 39, max_delay=6, poly_degree=3, refine_verbose=0).fit(
            u[:, None], y
        )
    return lambda u, y_init: model.predict(u[:, None], y_init=y_init[:6])


def _sysidentpy_narx(y, u):
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    def ahead(u):  # Its inputs start one step back, and this system responds at once.
        return np.append(u[1:], 0)[:, None]

    settings = {"basis_function": Polynomial(3), "estimator": LeastSquares()}
    model = FROLS(ylag=6, xlag=7, order_selection=False, n_terms=40, **settings)
    model.fit(X=ahead(u), y=y[:, None])
    return lambda u, y_init: model.predict(X=ahead(u), y=y_init[:7, None])


def narx():
    heading(
        "Silverbox: 40 cubic terms on 6 lags", "", "fit", "simulate", "multisine, mV", "arrow, mV"
    )
    (train, (y, u), _), times = load_silverbox(), []
    for name, fit in (
        ("ours", _our_narx),
        ("fastcan", _fastcan_narx),
        ("SysIdentPy", _sysidentpy_narx),
    ):
        seconds, simulate = timed(partial(fit, *train))
        times.append((seconds, timed(partial(simulate, u, y[:50]))[0]))
        row(name, *map(duration, times[-1]), *silverbox_errors(lambda *_, s=simulate: s))
    row("against the faster", *map(ratio, np.min(times[1:], axis=0), times[0], strict=True), "", "")


def _tune_peer(n_nodes, error_of, trials):
    """ReservoirPy's best settings, and the time of a trial."""

    def objective(trial):
        ranges = {
            "radius": (0.1, 1.4),
            "leak": (0.05, 1),
            "scaling": (0.005, 3),
            "ridge": (1e-11, 1e-2),
        }
        settings = {
            name: trial.suggest_float(name, *ends, log=True) for name, ends in ranges.items()
        }
        return error_of(ReservoirPy(n_nodes, **settings))

    study, started = (
        optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)),
        time.perf_counter(),
    )
    with warnings.catch_warnings(action="ignore"):
        study.optimize(objective, trials, catch=(np.linalg.LinAlgError,))
    return study.best_params, (time.perf_counter() - started) / trials


def trial_time():
    heading("A tuning trial on NARMA10, 400 nodes, mean of 40", "ours", "ReservoirPy", "ratio")
    X, y = oe.narma10(4000, random_state=0)
    ours = (
        timed(
            partial(
                oe.tune, oe.ReservoirRegressor(), X, y, trials=40, random_state=0, progress=False
            ),
            2,
        )[0]
        / 40
    )
    theirs = _tune_peer(400, lambda model: held_out_error(model, X, y, 3000), 40)[1]
    row(duration(ours), duration(theirs), ratio(theirs, ours))


def tuned_accuracy():
    title = "NMSE (trained weights), median of 5 fresh masks and NARMA10 draws"
    heading(
        title,
        "task, nodes",
        "linear readout, 200 trials",
        "degree 2, 200 trials",
        "degree auto, untuned",
    )
    for task in "NARMA10", "Santa Fe":
        X, y, n_train = standard_tasks(0)[task]
        for n_nodes in 50, 400:
            cells = []
            for degree in 1, 2, "auto":
                model = oe.ReservoirRegressor(oe.DelayReservoir(n_nodes), degree=degree)
                if degree != "auto":
                    model = clone(
                        oe.tune(
                            model,
                            X[:n_train],
                            y[:n_train],
                            trials=200,
                            random_state=0,
                            progress=False,
                        )
                    )
                errors = [
                    held_out_error(model.set_params(random_state=seed), *standard_tasks(seed)[task])
                    for seed in range(1, 6)
                ]
                delayed = ", with a delayed input" * len(model.reservoir_.input_delays)
                cells.append(f"{np.median(errors):.2g} ({model.readout_.coef_.size + 1}){delayed}")
            row(f"{task}, {n_nodes}", *cells)


def _valid_time(forecast, truth):
    """Lyapunov times until the error passes 0.4 of the attractor's size."""
    with np.errstate(all="ignore"):
        is_valid = np.linalg.norm(forecast - truth, axis=1) < 0.4 * np.linalg.norm(
            truth.std(axis=0)
        )
    return np.logical_and.accumulate(is_valid).sum() / _LYAPUNOV_STEPS


def lorenz():
    heading(
        "Lorenz-63, 5,000 rows, 400 nodes, median of 5",
        "",
        "valid Lyapunov times",
        "trained weights",
    )
    paths = [oe.lorenz63(6200, random_state=seed) / 10 - [0, 0, 2.5] for seed in range(6)]

    def peer_time(model, path, n_train, n_steps):
        model.fit(path[: n_train - 2], path[1 : n_train - 1])
        values = [model.model.run(path[n_train - 200 : n_train])[-1]]
        while len(values) < n_steps:
            values.append(model.model.step(values[-1]))
        return _valid_time(np.array(values), path[n_train : n_train + n_steps])

    settings = _tune_peer(400, lambda model: -peer_time(model, paths[0], 4000, 1000), 100)[0]
    theirs = [
        peer_time(ReservoirPy(400, **settings, seed=s), paths[s], 5000, 1200) for s in range(1, 6)
    ]
    row("ReservoirPy, 100 trials", np.median(theirs), 3 * 401)
    for name, degree, trials in (
        ("linear readout, 60 trials", 1, 60),
        ("degree 2, 60 trials", 2, 60),
    ):
        model = oe.Forecaster(
            oe.ReservoirRegressor(degree=degree), horizon=400, trend=False, season=None
        )
        model = clone(oe.tune(model, None, paths[0][:5000], trials=trials, random_state=0))
        ours = [
            _valid_time(
                model.set_params(random_state=s).fit(paths[s][:5000]).forecast(1200),
                paths[s][5000:],
            )
            for s in range(1, 6)
        ]
        row(f"ours, {name}", np.median(ours), model.model_.readout_.coef_.size + 3)


def melbourne():
    heading("Melbourne temperatures, 30-day forecasts", "", "RMSE, °C")
    for name, error in melbourne_errors().items():
        row(name, error)


MEASURES = [echo_state, closed_loop, narx, trial_time, tuned_accuracy, lorenz, melbourne]
