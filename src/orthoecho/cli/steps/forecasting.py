"""Fit a forecaster to each history, backtest it, and lay out its forecast."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone

from orthoecho.cli.steps.describing import describe
from orthoecho.cli.steps.histories import History
from orthoecho.cli.steps.simulating import noting
from orthoecho.core.arrays import Floats, Frame
from orthoecho.core.threads import serial_blas
from orthoecho.forecast.backtests import spread_origins
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.readout.ridge import RidgeReadout

_BASELINE_LAGS = 20
# Other processes take about this long to import the libraries.
_START_SECONDS = 2.0


class Outcome(NamedTuple):
    """A forecast, the figures of its model, and what the user should know of it."""

    rows: Frame
    figures: dict[str, Any]
    notes: list[str]
    model: Forecaster | None  # If it is to be kept.


def forecast_history(
    forecaster: Forecaster,
    horizon: int,
    level: float,
    trials: int,
    keeps_model: bool,
    history: History,
) -> Outcome:
    """Choose a model on the whole history. The backtest is of that same choice."""
    notes: list[str] = []
    with noting(notes):
        if trials:
            from orthoecho.search.tuning import tune

            y, X = history.until(history.split)
            forecaster = tune(forecaster, X, y, trials=trials, random_state=forecaster.random_state)
        fitted = clone(forecaster).fit(*history.until(None))
        figures = describe(fitted.saved()) | backtest(fitted, history, horizon)
        rows = forecast_table(fitted, history, horizon, level)
    return Outcome(rows, figures, notes, fitted if keeps_model else None)


def on_the_cores(job: Callable[[History], Outcome], histories: list[History]) -> Iterator[Outcome]:
    """Much of a small fit is Python, so the cores need processes, once enough work is left."""
    with serial_blas() as n_cores:
        pass
    for index, history in enumerate(histories):
        began = time.perf_counter()
        yield job(history)
        rest = histories[index + 1 :]
        saving = (time.perf_counter() - began) * len(rest) * (1 - 1 / n_cores)
        if index and len(rest) > 1 and saving > _START_SECONDS:  # The first loads the kernels.
            yield from Parallel(n_cores, return_as="generator")(map(delayed(job), rest))
            return


def backtest(fitted: Forecaster, history: History, horizon: int) -> dict[str, Any]:
    """NMSE on the last fifth, of a forecaster's choice fitted to the rest, and of two baselines."""
    split, values = history.split, history.y.to_numpy()
    horizon = max(1, min(horizon, (len(values) - split) // 2))
    lags = min(_BASELINE_LAGS, min(split, *map(len, history.recordings)) // 6)
    linear = Forecaster(RidgeReadout("auto"), lags, lags, trend=False, season=None)
    early, held_out = history.until(split, as_arrays=True), history.held_out()
    fitted, linear = fitted.refit(*early), linear.fit(*early)
    variance = values[split:].var(axis=0)

    def relative(errors: Floats) -> float:
        return float(np.mean(np.square(errors) / np.where(variance > 0, variance, 1)))

    def scores(steps: int) -> dict[str, float]:
        origins = np.arange(split, len(values))
        origins = origins if steps == 1 else spread_origins(split, len(values), steps)
        naive = values[origins - 1, None] - values[origins[:, None] + np.arange(steps)]
        return {
            "model": relative(fitted.backtest(*held_out, steps)),
            "linear": relative(linear.backtest(*held_out, steps)),
            "naive": relative(naive),
        }

    return {
        "held_out_rows": len(values) - split,
        "one_step_nmse": scores(1),
        "backtest_horizon": horizon,
        "backtest_nmse": scores(horizon),
    }


def forecast_table(fitted: Forecaster, history: History, horizon: int, level: float) -> Frame:
    """The forecast and its interval, with a column for the time."""
    frame = fitted.forecast(horizon, history.future)
    lower, upper = fitted.forecast_interval(horizon, history.future, level)
    for name in list(frame):
        frame[f"{name} lower"], frame[f"{name} upper"] = lower[name], upper[name]
    return frame.reset_index(allow_duplicates=True)
