"""``orthoecho forecast``."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from orthoecho.cli.options import (
    AS_FOUND,
    AsJson,
    Columns,
    Method,
    Output,
    RandomSeed,
    Reading,
    Settings,
    TableFile,
    Time,
    Trials,
    Tune,
    apply_settings,
    find_columns,
    find_keys,
    one_step_model,
)
from orthoecho.cli.output import note, print_json, print_table, write_csv
from orthoecho.cli.reports import HELD_OUT, equation_lines, is_readable, print_backtest
from orthoecho.core.progress import working

_MOST_PANELS = 12


def forecast(
    file: TableFile,
    /,
    *,
    horizon: int,
    column: Annotated[Columns, Parameter(allow_leading_hyphen=True)] = (),
    inputs: Columns = (),
    group: Columns = (),
    time: Time = (),
    model: Method = "auto",
    level: float = 0.9,
    output: Output = None,
    save: Path | None = None,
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
    group
        A column that tells several series apart, each of which gets its own model. May be repeated.
    level
        The probability that the interval holds.
    output
        Write the forecast to this file instead of standard output.
    save
        Save the model of a single series to this file, for `predict` and `export`.
    plot
        Draw the forecast in this file.
    """
    import pandas as pd

    import orthoecho as oe
    from orthoecho.cli.steps import forecasting
    from orthoecho.cli.steps.histories import read_histories
    from orthoecho.core.checks import check_level, check_number
    from orthoecho.core.files import check_destination
    from orthoecho.forecast.forecaster import MOST_STEPS

    check_number("--horizon", horizon, 1, MOST_STEPS)
    check_level("--level", level)
    if output:
        check_destination(output, file)
    if save:
        check_destination(save, file, *filter(None, [output]))
    if plot:
        from orthoecho.plots import check_figure_path

        check_figure_path(plot, file, *filter(None, [output, save]))
    table = reading.read(file, [*column, *inputs, *time], group)
    columns, keys = (
        [find_columns(table, given) for given in (column, inputs)],
        find_keys(table, time, group),
    )
    histories = dict(read_histories(table, columns[0], columns[1], keys, horizon))
    if save and len(histories) > 1:
        raise ValueError(
            f"A model file holds one series' model, and the table has {len(histories):,} series: "
            "give one series' rows, or leave --save out."
        )
    note(*table.notes)
    forecaster = oe.Forecaster(one_step_model(model), horizon=horizon, random_state=seed)
    apply_settings(forecaster, settings)
    job = partial(
        forecasting.forecast_history, forecaster, horizon, level, trials * tune, bool(save)
    )
    outcomes: dict[str, forecasting.Outcome] = {}
    with working("Fitting") as tell:
        for label, outcome in zip(
            histories, forecasting.on_the_cores(job, [*histories.values()]), strict=True
        ):
            for name, value in reversed([*zip(keys.group or (), label, strict=True)]):
                outcome.rows.insert(0, name, value, allow_duplicates=True)
            outcomes[", ".join(label)] = outcome
            tell(f"Fitted {len(outcomes):,} of {len(histories):,} series")
    note(
        *(
            f"{label}: " * bool(label) + text
            for label, own in outcomes.items()
            for text in own.notes
        )
    )
    rows = pd.concat([outcome.rows for outcome in outcomes.values()])
    figures = {label: outcome.figures for label, outcome in outcomes.items()}
    if save:
        (outcome,) = outcomes.values()
        assert outcome.model
        oe.save(outcome.model, save, notes={"is_series": True, "figures": outcome.figures})
        note(f"Saved the model to {save}.")
    if plot:
        _draw([history.y for history in histories.values()], outcomes, len(keys.group or ()), plot)
    if output or not as_json:
        write_csv([rows], output)
    if as_json:
        print_json(
            ({"groups": figures} if keys.group else figures[""])
            | {"forecast": rows.to_dict("list")}
        )
    elif keys.group:
        _print_groups(figures)
    else:
        _print_backtest(figures[""])


def _print_groups(groups: dict[str, dict[str, Any]]) -> None:
    note(f"\nNMSE over the horizon on each series' last fifth, {HELD_OUT}:")
    rows = ([label, *own["backtest_nmse"].values()] for label, own in groups.items())
    print_table(["", "model", "linear", "naive"], rows, sys.stderr)
    note("", *(f"{label}: {_in_short(own)}" for label, own in groups.items()))


def _in_short(figures: dict[str, Any]) -> str:
    return str(figures["equation" if is_readable(figures.get("equation")) else "model"])


def _print_backtest(figures: dict[str, Any]) -> None:
    note(f"\n{figures['model']}", *equation_lines(figures))
    print_backtest(figures, sys.stderr)


def _draw(pasts: list[Any], outcomes: dict[str, Any], n_labels: int, path: Path) -> None:
    from orthoecho import plots
    from orthoecho.plots.canvas import literal

    series = [
        (label, past[name], outcome.rows.iloc[:, n_labels:])
        for past, (label, outcome) in zip(pasts, outcomes.items(), strict=True)
        for name in past
    ]
    if len(series) > _MOST_PANELS:
        note(f"Drew the first {_MOST_PANELS} of the {len(series):,} series.")
    n_panels = min(len(series), _MOST_PANELS)
    figure, panels = plots.new_figure(n_panels, size=(10, 0.8 + 2.8 * n_panels))
    for (label, past, rows), axes in zip(series, panels, strict=False):
        future, name = rows.iloc[:, 1:].set_axis(rows.iloc[:, 0]), past.name
        plots.forecast(past, future[name], (future[f"{name} lower"], future[f"{name} upper"]), axes)
        axes.set(xlabel=literal(past.index.name), ylabel=literal(name), title=literal(label))
    plots.save_figure(figure, path)
