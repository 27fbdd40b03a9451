"""Feed a model its own predictions, in compiled code."""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import kernel
from orthoecho.core.compiled.machine import DivergenceError, Machine, advance
from orthoecho.stages.base import Running
from orthoecho.stages.forecasting import Lags


class _Loop(NamedTuple):
    """A model that takes its input row from flat offsets in a run."""

    machine: Machine
    offsets: Integers
    row: Floats
    out: Floats


@kernel
def _run_free(loop: _Loop, runs: Floats, start: int, limits: Floats) -> int:
    machine, offsets, row, out = loop
    _, length, width = runs.shape
    for run in range(len(runs)):
        for time in range(start, length):
            for index in range(len(offsets)):
                row[0, index] = runs.flat[(run * length + time) * width + offsets[index]]
            if advance(machine, row, out) == 0:
                return time
            for output in range(out.shape[1]):
                value = out[0, output]
                if not np.isfinite(value):
                    return time
                low, high = limits[run, 0, output], limits[run, 1, output]
                runs[run, time, output] = min(max(value, low), high)
    return length


def _run_in_python(model: Running, lags: Lags, runs: Floats, limits: Floats) -> int:
    for series, (low, high) in zip(runs, limits, strict=True):
        for time in range(lags.max_lag, len(series)):
            outputs = model.apply(series[time - lags.lags, lags.columns][None])[0]
            if not np.isfinite(outputs).all():
                return time
            series[time, : len(outputs)] = outputs.clip(low, high)
    return runs.shape[1]


def run_free(model: Running, lags: Lags, runs: Floats, limits: Floats) -> None:
    """Fill in the outputs of each run from row ``max_lag`` on, keeping them within limits.

    ``runs`` has shape (n_runs, n_rows, n_columns), and ``limits`` (n_runs, 2, n_outputs).
    """
    _, length, width = runs.shape
    if machine := model.machine:
        offsets = lags.columns - lags.lags * width
        row, out = np.empty((1, len(offsets))), np.empty((1, machine.n_outputs))
        done = _run_free(_Loop(machine, offsets, row, out), runs, lags.max_lag, limits)
    else:
        done = _run_in_python(model, lags, runs, limits)
    if done < length:
        raise DivergenceError(
            f"The free run became infinite at step {done - lags.max_lag + 1}: shorten the horizon, "
            "or regularise the model more."
        )
