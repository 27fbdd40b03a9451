"""The default forecaster on chaos, long records and measured systems, told only the horizon.

The protocols are those of the data's sources. Each figure is the median of five seeds.
"""

import time
import warnings

import numpy as np
import pandas as pd

import orthoecho as oe
from benchmarks.harness import duration, heading, row
from benchmarks.problems import load_silverbox
from orthoecho.data.public import data_folder

SEEDS = range(5)
_KNOWN, _STARTS, _MOST_TIMES = 300, 7, 20
_SYSTEMS = {
    "wh": "Wiener-Hammerstein, mV",
    "boucwen": "Bouc-Wen, 10⁻⁵ m",
    "tanks": "cascaded tanks, V",
    "emps": "EMPS, mm",
    "heating": "heating rig, °C",
    "f16": "F-16, three levels",
}


def fitted(y, X=None, model=None, **settings):
    """The forecaster, and the seconds that it took."""
    started = time.perf_counter()
    forecaster = oe.Forecaster(model, **settings).fit(y, X)
    return forecaster, time.perf_counter() - started


def report(label, measure):
    """``measure(seed)`` gives some figures, and then a time."""
    with warnings.catch_warnings(action="ignore"):
        results = np.array([measure(seed) for seed in SEEDS])
    spans = (f"{np.median(own):.3g} ({own.min():.2g} to {own.max():.2g})" for own in results.T[:-1])
    row(label, "; ".join(spans), duration(np.median(results[:, -1])))


def valid_times(series, per_step, seed):
    """Lyapunov times until a run's error passes 0.4 of the attractor's size: the median start's."""
    n_steps, size = round(_MOST_TIMES / per_step), np.linalg.norm(series.std(axis=0))
    forecaster, seconds = fitted(series[:5000], horizon=n_steps, random_state=seed)
    times = []
    for start in np.linspace(5000, len(series) - n_steps - _KNOWN, _STARTS).astype(int):
        truth = series[start : start + _KNOWN + n_steps]
        errors = np.linalg.norm(forecaster.simulate(len(truth), truth[:_KNOWN]) - truth, axis=1)
        times.append(np.logical_and.accumulate(errors[_KNOWN:] < 0.4 * size).sum() * per_step)
    return np.median(times), seconds


def chaos():
    heading("Chaos, from 5,000 rows", "", "valid Lyapunov times, of 20", "search")
    report("Lorenz-63", lambda s: valid_times(oe.lorenz63(12_000, random_state=s), 0.906 * 0.02, s))
    for name, title in ("rossler", "Rössler"), ("halvorsen", "Halvorsen"), ("chua", "Chua"):
        data = np.load(data_folder() / f"chaos/{name}.npz")
        report(title, lambda s, d=data: valid_times(d["series"], d["lyapunov_per_step"], s))


def _mackey_glass(seed):
    y, results = oe.mackey_glass(5100, random_state=seed), []
    for n_rows in range(1000, 5001, 100):
        forecaster, seconds = fitted(y[:n_rows], horizon=100, random_state=seed)
        results.append((oe.nmse(y[n_rows : n_rows + 100], forecaster.forecast(100)), seconds))
    return np.max(results, axis=0)


def mackey_glass():
    heading("Mackey-Glass, 100 steps", "", "NMSE", "slowest search")
    report("the worst of 41 lengths from 1,000 to 5,000", _mackey_glass)


def _santa_fe(n_rows, seed):
    y = np.loadtxt(data_folder() / "santafe/santafe_laser.txt")
    forecaster, seconds = fitted(y[:n_rows], horizon=100, random_state=seed)
    return np.mean(np.square(forecaster.backtest(y[n_rows:], horizon=100))) / y.var(), seconds


def _ett(seed):
    y = pd.read_csv(data_folder() / "ett/ETTh1.csv", index_col=0, parse_dates=True)[:14_400]
    y = (y - y[:8640].mean()) / y[:8640].std(ddof=0)
    forecaster, seconds = fitted(y[:11_520], horizon=96, random_state=seed)
    return np.mean(np.square(forecaster.backtest(y[11_520:], horizon=96))), seconds


def records():
    heading("Measured series, from some 200 later origins", "", "error", "search")
    for n_rows in 1000, 5000:
        report(
            f"Santa Fe from {n_rows:,} rows, 100 steps: NMSE", lambda s, n=n_rows: _santa_fe(n, s)
        )
    report("ETTh1, 96 steps: MSE", _ett)


def free_run_error(forecaster, y, u, n_known):
    return np.sqrt(np.mean(np.square(forecaster.simulate(u, y[:n_known]) - y)[n_known:]))


def system_errors(name, model, seed):
    data = np.load(data_folder() / f"systems/{name}.npz")
    y, u, *tests = (
        [*data[key]] if data[key].ndim == 3 else [data[key]]
        for key in ("y_train", "u_train", "y_test", "u_test")
    )
    forecaster, seconds = fitted(*((y, u) if y[1:] else (y[0], u[0])), model, random_state=seed)
    errors = (
        free_run_error(forecaster, *test, data["n_init"]) for test in zip(*tests, strict=True)
    )
    return *(data["report_scale"] * error for error in errors), seconds


def _silverbox(model, seed):
    train, *tests = load_silverbox()
    forecaster, seconds = fitted(*train, model, random_state=seed)
    return *(1000 * free_run_error(forecaster, *test, 50) for test in tests), seconds


def systems(model=None, title="Measured systems"):
    heading(title, "", "RMSE of the test's free run", "search")
    report("Silverbox, multisine and arrow, mV", lambda seed: _silverbox(model, seed))
    for name, label in _SYSTEMS.items():
        report(label, lambda seed, name=name: system_errors(name, model, seed))


def equations():
    systems(oe.PolynomialRegressor(), "The same systems, as one polynomial equation")


MEASURES = [chaos, mackey_glass, records, systems, equations]
