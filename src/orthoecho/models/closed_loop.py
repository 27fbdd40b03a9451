"""Feed a model its own predictions, in compiled code."""

from dataclasses import dataclass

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


def run_free(machine: Machine, taps: Taps, series: Floats, limits: Floats) -> None:
    """Fill in the outputs of a series from row ``reach`` on, each kept within its limits."""
    offsets = taps.columns - taps.lags * series.shape[1]
    row, out = np.empty((1, len(offsets))), np.empty((1, machine.n_outputs))
    done = _run_free(machine, series, taps.reach, offsets, limits, row, out)
    if done < len(series):
        raise DivergenceError(
            f"The free run became infinite at step {done - taps.reach + 1}: shorten the horizon, "
            "or regularise the model more."
        )
