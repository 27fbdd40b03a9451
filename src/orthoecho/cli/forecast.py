"""``orthoecho forecast``."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from orthoecho.cli.options import (
    AS_FOUND,
    AsJson,
    Columns,
    Output,
    RandomSeed,
    Reading,
    Settings,
    TableFile,
    Trials,
    Tune,
    apply_settings,
    find_columns,
)
from orthoecho.cli.output import note, print_json, print_table, working, write_csv


def forecast(
    file: TableFile,
    /,
    *,
    horizon: int,
    column: Annotated[Columns, Parameter(allow_leading_hyphen=True)] = (),
    inputs: Columns = (),
    time: Columns = (),
    model: Literal["auto", "reservoir", "polynomial"] = "auto",
    level: float = 0.9,
    output: Output = None,
    plot: Path | None = None,
    tune: Tune = False,
    trials: Trials = 60,
    settings: Settings = (),
    seed: RandomSeed = 0,
    as_json: AsJson = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Continue a series, as CSV, and show a backtest on its last fifth.

    Parameters
    ----------
    file
        A table, or - for standard input.
    horizon
        How many steps to forecast.
    column
        The series, if the table has several: a name, a position from 1, or "last". May be repeated.
    inputs
        A column of outside inputs. Give its future values in closing rows where the series is
        empty. May be repeated.
    time
        The column of dates or times, if it is not found; or several, such as year,month.
    model
        "auto" lets smoothing, a linear model and a reservoir compete.
        A polynomial prints its equation.
    level
        The probability that the interval holds.
    output
        Write the forecast to this file instead of standard output.
    plot
        Draw the forecast in this file.
    """
    from sklearn.base import clone

    import orthoecho as oe
    from orthoecho.cli.steps import forecasting
    from orthoecho.cli.steps.describing import describe
    from orthoecho.cli.steps.histories import read_history
    from orthoecho.core.checks import check_number
    from orthoecho.core.files import check_destination
    from orthoecho.forecast.forecaster import MOST_STEPS

    check_number("--horizon", horizon, 1, MOST_STEPS)
    check_number("--level", level, 0, 1, above=True)
    for path in filter(None, (output, plot)):
        check_destination(path, file)
    table = reading.read(file, [*column, *inputs, *time])
    history = read_history(table, *(find_columns(table, given) for given in (column, inputs, time)))
    note(*table.notes)
    if inputs and len(history.future) < horizon:
        raise ValueError(
            f"The inputs are known for {len(history.future)} of the {horizon} steps: add closing "
            "rows that hold them, with the series left empty."
        )
    one_step = {
        "auto": None,
        "reservoir": oe.ReservoirRegressor(degree="auto"),
        "polynomial": oe.PolynomialRegressor(),
    }
    forecaster = oe.Forecaster(one_step[model], horizon=horizon, random_state=seed)
    apply_settings(forecaster, settings)
    y, X = history.part(slice(history.split))
    if tune:
        forecaster = oe.tune(forecaster, X, y, trials=trials, random_state=seed)
    with working("Backtesting") as tell:
        early = forecaster if tune else forecaster.fit(y, X)
        figures = forecasting.backtest(early, history, horizon)
        tell("Fitting to the whole series")
        fitted = clone(forecaster).fit(history.y, history.X)
    figures = describe(fitted.saved()) | figures
    rows = forecasting.forecast_table(fitted, history, horizon, level)
    if plot:
        _draw(history.y, rows, plot)
    if output or not as_json:
        write_csv([rows], output)
    if as_json:
        print_json(figures | {"forecast": rows.to_dict("list")})
    else:
        _print_backtest(figures)


def _print_backtest(figures: dict[str, Any]) -> None:
    note(f"\n{figures['model']}", *figures.get("equation", "").splitlines())
    note(f"NMSE on the last {figures['held_out_rows']:,} rows, which were held out for this:")
    one_step, further = figures["one_step_nmse"], figures["backtest_nmse"]
    header = ["", "one step", f"1 to {figures['backtest_horizon']} steps"]
    print_table(header, [[name, one_step[name], further[name]] for name in one_step], sys.stderr)


def _draw(past: Any, rows: Any, path: Path) -> None:
    from orthoecho import plots
    from orthoecho.plots.canvas import literal

    future = rows.iloc[:, 1:].set_axis(rows.iloc[:, 0])
    figure, panels = plots.new_figure(past.shape[1], size=(10, 0.8 + 2.8 * past.shape[1]))
    for name, axes in zip(past, panels, strict=True):
        interval = future[f"{name} lower"], future[f"{name} upper"]
        plots.forecast(past[name], future[name], interval, axes)
        axes.set(xlabel=literal(past.index.name), ylabel=literal(name))
    plots.save_figure(figure, path)
