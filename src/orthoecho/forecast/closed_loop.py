"""Feed a model its own predictions, in compiled code."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import kernel
from orthoecho.core.compiled.machine import DivergenceError, Machine, advance
from orthoecho.forecast.taps import Taps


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


def _run_in_python(step: Callable[[Floats], Any], taps: Taps, runs: Floats, limits: Floats) -> int:
    for series, (low, high) in zip(runs, limits, strict=True):
        for time in range(taps.reach, len(series)):
            outputs = np.ravel(step(series[time - taps.lags, taps.columns]))
            if not np.isfinite(outputs).all():
                return time
            series[time, : len(outputs)] = outputs.clip(low, high)
    return runs.shape[1]


def run_free(model: Any, taps: Taps, runs: Floats, limits: Floats) -> None:
    """Fill in the outputs of each run from row ``reach`` on, keeping them within limits.

    ``model`` is a machine or, failing that, a function of one row. ``runs`` has shape
    (n_runs, n_rows, n_columns), and ``limits`` (n_runs, 2, n_outputs).
    """
    n_runs, length, width = runs.shape
    if isinstance(model, Machine):
        if taps.lags.min() < 0 or taps.columns.min() < 0 or taps.columns.max() >= width:
            raise ValueError("The lags do not fit the series.")
        offsets = taps.columns - taps.lags * width
        loop = _Loop(model, offsets, np.empty((1, len(offsets))), np.empty((1, model.n_outputs)))
        done = _run_free(loop, runs, taps.reach, limits.reshape(n_runs, 2, model.n_outputs))
    else:
        done = _run_in_python(model, taps, runs, limits)
    if done < length:
        raise DivergenceError(
            f"The free run became infinite at step {done - taps.reach + 1}: shorten the horizon, "
            "or regularise the model more."
        )
