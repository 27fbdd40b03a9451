"""``orthoecho identify``."""

from pathlib import Path
from typing import Annotated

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
    apply_settings,
    find_columns,
    find_keys,
    one_step_model,
)
from orthoecho.cli.output import note, print_json
from orthoecho.cli.reports import print_figures
from orthoecho.core.progress import working


def identify(
    file: TableFile,
    /,
    *,
    target: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)],
    inputs: Columns = (),
    ignore: Columns = (),
    categorical: Columns = (),
    group: Columns = (),
    time: Time = (),
    model: Method = "auto",
    output: Output = None,
    plot: Path | None = None,
    settings: Settings = (),
    seed: RandomSeed = 0,
    as_json: AsJson = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Fit a dynamic system to its inputs and output, and print the error of its simulations.

    Parameters
    ----------
    file
        A table, or - for standard input.
    target
        The output: a name, a position from 1, or "last". May be repeated.
    inputs
        An input. May be repeated. By default, all the columns but the time and the groups.
    ignore
        A column that is not an input. May be repeated.
    categorical
        An input whose values, though numbers or many, are categories. May be repeated.
    group
        A column that tells apart several experiments on the one system. May be repeated.
    output
        Save the model to this file, for `predict` and `export`.
    plot
        Draw the first target's simulation, and its one-step residuals' correlations, in this file.
    """
    from orthoecho.cli.steps import identifying
    from orthoecho.cli.steps.posing import Roles
    from orthoecho.core.files import check_destination
    from orthoecho.store import save

    if output:
        check_destination(output, file)
    if plot:
        from orthoecho.plots import check_figure_path

        check_figure_path(plot, file, *filter(None, [output]))
    system = apply_settings(identifying.as_system(one_step_model(model), seed), settings)
    if system.horizon != "auto" or system.trend or system.season:
        raise ValueError(
            "A system is judged by whole simulations, with no horizon, trend or season: leave that "
            "setting out, or use `orthoecho forecast`."
        )
    with working("Reading"):
        table = reading.read(file, [*target, *inputs, *ignore, *categorical, *time], group)
        targets, ignored, stated = (find_columns(table, n) for n in (target, ignore, categorical))
        roles = Roles(targets, ignored, stated, find_keys(table, time, group))
        data = identifying.read_experiments(table, roles, find_columns(table, inputs))
    note(*table.notes)
    notes: list[str] = []
    with working("Fitting"):
        figures, runs = identifying.identified(data, system, seed, notes)
    note(*notes)
    if output:
        kept = {"targets": targets, "figures": figures, "time_step": data.time_step}
        save(system, output, notes=kept)
        note(f"Saved the model to {output}.")
    if plot:
        from orthoecho.cli.steps.drawing import draw_system
        from orthoecho.plots import save_figure

        figure, remarks = draw_system(data, runs)
        save_figure(figure, plot)
        note(*remarks)
    if as_json:
        print_json(figures)
    else:
        print_figures(figures)
