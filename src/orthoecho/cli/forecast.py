"""``orthoecho forecast``."""

import sys

from orthoecho.cli.options import AS_FOUND, AsJson, Output, RandomSeed, Reading, TableFile
from orthoecho.cli.output import note, print_json, print_table, write_csv


def forecast(
    file: TableFile,
    /,
    *,
    horizon: int,
    column: str | None = None,
    output: Output = None,
    seed: RandomSeed = 0,
    as_json: AsJson = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Continue a series, and report the one-step error on its last fifth.

    Parameters
    ----------
    file
        A table, or - for standard input.
    horizon
        How many steps to forecast.
    column
        The series: a name, a position from 1, or "last".
    output
        Write the forecast to this file instead of standard output.
    """
    import numpy as np
    import pandas as pd

    from orthoecho import Forecaster, ReservoirRegressor, RidgeReadout, nmse

    table = reading.read(file, [column])
    name = table.find(column or "last")
    note(*table.notes)
    y = table.numbers(name)
    split, lags = len(y) * 4 // 5, 20
    past = np.lib.stride_tricks.sliding_window_view(y[:-1], lags)
    model = ReservoirRegressor(random_state=seed).fit(y[: split - 1, None], y[1:split])
    linear = RidgeReadout().fit(past[: split - lags], y[lags:split])
    errors = {
        "model": nmse(y[split:], model.predict(y[split - 1 : -1, None])),
        "linear": nmse(y[split:], linear.predict(past[split - lags :])),
        "naive": nmse(y[split:], y[split - 1 : -1]),
    }
    values = Forecaster(random_state=seed).fit(y).forecast(horizon)
    if as_json:
        print_json({"one_step_nmse": errors, "forecast": values})
        return
    print_table(["", "one-step NMSE"], errors.items(), sys.stderr)
    write_csv([pd.DataFrame({"step": range(1, horizon + 1), name: values})], output)
