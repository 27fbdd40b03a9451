"""``orthoecho sweep``."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from orthoecho.cli.options import (
    AS_FOUND,
    Columns,
    Output,
    RandomSeed,
    Reading,
    ReservoirKind,
    Settings,
    Time,
    apply_settings,
    find_columns,
    find_keys,
    make_reservoir,
    parse_value,
    split_setting,
)
from orthoecho.cli.output import note, write_csv


def sweep(
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    grid: Columns,
    task: Literal["santafe", "narma10", "laser", "channel", "memory"] | None = None,
    target: Columns = (),
    ignore: Columns = (),
    group: Columns = (),
    time: Time = (),
    reservoir: ReservoirKind = "delay",
    repeats: int = 1,
    output: Output = None,
    plot: Path | None = None,
    store: Path | None = None,
    scheduler: str | None = None,
    settings: Settings = (),
    seed: RandomSeed = 0,
    reading: Reading = AS_FOUND,
) -> None:
    """Score a reservoir over a grid of parameters, as CSV. A sweep that was stopped resumes.

    Parameters
    ----------
    file
        A table, whose first three quarters train. Or give --task.
    grid
        NAME=A,B,C or NAME=FROM:TO:COUNT, with :log for even ratios. May be repeated.
    task
        A built-in task.
    target
        The table's column to predict.
    ignore
        A column that is not an input. May be repeated.
    group
        A column that tells recordings apart. Each runs from rest, and is held out whole.
    repeats
        How many masks to try at each point.
    output
        Write the table to this file instead of standard output.
    plot
        Draw a curve along the first parameter, or a map of the first two, in this file.
    store
        The file that keeps finished points. By default it is in your cache.
    scheduler
        The address of a Dask scheduler to run on.
    """
    import numpy as np

    import orthoecho as oe
    from orthoecho.cli.steps.posing import Roles, pose
    from orthoecho.core.files import check_destination

    if (file is None) == (task is None) or (file and not target):
        raise ValueError("Give either a table and its --target, or a built-in --task.")
    inputs = [path for path in (file, store) if path]
    if output:
        check_destination(output, *inputs)
    if plot:
        from orthoecho.plots import check_figure_path

        check_figure_path(plot, *inputs, *filter(None, [output]))
    data: dict[str, Any] = {}
    if file:
        table = reading.read(file, [*target, *ignore, *time], group)
        roles = Roles(
            find_columns(table, target),
            find_columns(table, ignore),
            keys=find_keys(table, time, group),
        )
        problem = pose(table, roles, "reservoir", "regress")
        note(*table.notes)
        data = problem.arguments(np.arange(len(problem.y)))
    readout = oe.RidgeReadout(0 if reservoir == "classic" else "auto")
    model = apply_settings(oe.ReservoirRegressor(make_reservoir(reservoir), readout), settings)
    axes = {name: _parse_values(name, text) for name, text in map(split_setting, grid)}
    where: dict[str, Any] = {"store": store or "auto", "scheduler": scheduler}
    results = oe.sweep(model, axes, task=task, repeats=repeats, random_state=seed, **data, **where)
    failures = results["failure"].dropna()
    if len(failures) == len(results):
        raise ValueError(f"Every point failed: {failures.iloc[0]}")
    if len(failures):
        note(f"{len(failures):,} point(s) failed; the table says why.")
    write_csv([results], output)
    if plot:
        _draw(results, list(axes), plot)


def _draw(results: Any, names: list[str], path: Path) -> None:
    from orthoecho import plots

    figure, (panel,) = plots.new_figure(size=(6.5, 4.8))
    if len(names) > 1:
        plots.heat_map(results, names[0], names[1], panel)
    else:
        plots.curve(results, names[0], panel)
    plots.save_figure(figure, path)


def _parse_values(name: str, text: str) -> list[Any]:
    import numpy as np

    if ":" not in text:
        return [*map(parse_value, text.split(","))]
    start, stop, count, *scale = map(parse_value, text.split(":") + [""] * (text.count(":") == 1))
    are_numbers = all(isinstance(end, int | float) for end in (start, stop))
    is_count = isinstance(count, int) and 0 < count <= 10**6
    if not (are_numbers and is_count and scale in ([], ["log"])):
        raise ValueError(f"Write the range of {name} as FROM:TO:COUNT, or FROM:TO:COUNT:log.")
    values = (np.geomspace if scale else np.linspace)(start, stop, count)
    if name.endswith(("n_nodes", "oversampling", "washout", "_bits")):
        return np.unique(values.round().astype(int)).tolist()
    # Rounding lets a finer grid find the points that a coarser one has stored.
    return [float(f"{value:.12g}") for value in values]
