"""Feed a model its own predictions, in compiled code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from orthoecho.arrays import Floats, Integers
from orthoecho.compiled.jit import kernel
from orthoecho.compiled.machine import DivergenceError, Machine, advance
from orthoecho.models.taps import Taps


@kernel
def _run_free(
    machine: Machine,
    series: Floats,
    start: int,
    offsets: Integers,
    limits: Floats,
    row: Floats,
    out: Floats,
) -> int:
    width = series.shape[1]
    for time in range(start, len(series)):
        for index in range(len(offsets)):
            row[0, index] = series.flat[time * width + offsets[index]]
        if advance(machine, row, out) == 0:
            return time
        for output in range(out.shape[1]):
            if not np.isfinite(out[0, output]):
                return time
            series[time, output] = min(max(out[0, output], limits[0, output]), limits[1, output])
    return len(series)


def _run_in_python(
    step: Callable[[Floats], Any], taps: Taps, series: Floats, limits: Floats
) -> int:
    for time in range(taps.reach, len(series)):
        outputs = np.ravel(step(series[time - taps.lags, taps.columns]))
        if not np.isfinite(outputs).all():
            return time
        series[time, : len(outputs)] = outputs.clip(*limits)
    return len(series)


def run_free(model: Any, taps: Taps, series: Floats, limits: Floats) -> None:
    """Fill in the outputs of a series from row ``reach`` on, each kept within its limits.

    ``model`` is a machine or, failing that, a function of one row.
    """
    if isinstance(model, Machine):
        if taps.lags.min() < 0 or taps.columns.min() < 0 or taps.columns.max() >= series.shape[1]:
            raise ValueError("The lags do not fit the series.")
        offsets = taps.columns - taps.lags * series.shape[1]
        row, out = np.empty((1, len(offsets))), np.empty((1, model.n_outputs))
        limits = limits.reshape(2, model.n_outputs)
        done = _run_free(model, series, taps.reach, offsets, limits, row, out)
    else:
        done = _run_in_python(model, taps, series, limits)
    if done < len(series):
        raise DivergenceError(
            f"The free run became infinite at step {done - taps.reach + 1}: shorten the horizon, "
            "or regularise the model more."
        )
