"""Backtest a forecaster on a history, and lay out its forecast."""

from typing import Any

import numpy as np

from orthoecho.cli.steps.histories import History
from orthoecho.core.arrays import Floats, Frame
from orthoecho.forecast.backtests import spread_origins
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.readout.ridge import RidgeReadout

_BASELINE_LAGS = 20


def backtest(fitted: Forecaster, history: History, horizon: int) -> dict[str, Any]:
    """NMSE on the last fifth, of a forecaster fitted to the rest and of two baselines."""
    split, values = history.split, history.y.to_numpy()
    horizon = max(1, min(horizon, (len(values) - split) // 2))
    lags = min(_BASELINE_LAGS, split // 6)
    linear = Forecaster(RidgeReadout("auto"), lags, lags, trend=False, season=None)
    linear.fit(*history.part(slice(split)))
    variance = values[split:].var(axis=0)

    def relative(errors: Floats) -> float:
        return float(np.mean(np.square(errors) / np.where(variance > 0, variance, 1)))

    def scores(steps: int) -> dict[str, float]:
        origins = np.arange(split, len(values))
        origins = origins if steps == 1 else spread_origins(split, len(values), steps)
        naive = values[origins - 1, None] - values[origins[:, None] + np.arange(steps)]
        held_out = history.part(slice(split, None))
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
    if frame.index.dtype.kind == "f" and not np.any(frame.index % 1):
        frame.index = frame.index.astype(np.int64)
    return frame.reset_index(allow_duplicates=True)
