"""Feed a model its own predictions, in compiled code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from orthoecho.arrays import Floats, Integers
from orthoecho.compiled.jit import kernel
from orthoecho.compiled.machine import DivergenceError, Machine, advance


@dataclass(frozen=True)
class Taps:
    """Which earlier values make up a model's input row.

    A series has a row for each time step, with the outputs first and then the outside inputs.
    Input ``i`` of the model at time t is ``series[t - lags[i], columns[i]]``.
    """

    lags: Integers
    columns: Integers

    @property
    def reach(self) -> int:
        """How many earlier rows are needed."""
        return int(self.lags.max())

    def rows(self, series: Floats) -> Floats:
        """The model's inputs for each time from ``reach`` on."""
        n_rows = len(series) - self.reach
        rows = np.empty((n_rows, len(self.lags)))
        for index, (lag, column) in enumerate(zip(self.lags, self.columns, strict=True)):
            rows[:, index] = series[self.reach - lag : len(series) - lag, column]
        return rows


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
        if not (
            taps.lags.min() >= 0 and 0 <= taps.columns.min() <= taps.columns.max() < series.shape[1]
        ):
            raise ValueError("The lags do not fit the series.")
        offsets = taps.columns - taps.lags * series.shape[1]
        row, out = np.empty((1, len(offsets))), np.empty((1, model.n_outputs))
        done = _run_free(
            model, series, taps.reach, offsets, limits.reshape(2, model.n_outputs), row, out
        )
    else:
        done = _run_in_python(model, taps, series, limits)
    if done < len(series):
        raise DivergenceError(
            f"The free run became infinite at step {done - taps.reach + 1}: shorten the horizon, "
            "or regularise the model more."
        )
