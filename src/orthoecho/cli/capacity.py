"""``orthoecho capacity``."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from orthoecho.cli.options import (
    AS_FOUND,
    AsJson,
    Columns,
    RandomSeed,
    Reading,
    ReservoirKind,
    Settings,
    Time,
    apply_settings,
    find_columns,
    find_keys,
    make_reservoir,
)
from orthoecho.cli.output import note, print_json, print_table
from orthoecho.core.progress import working


def capacity(
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    input_column: Annotated[str | None, Parameter(name="--input")] = None,
    ignore: Columns = (),
    group: Columns = (),
    time: Time = (),
    reservoir: ReservoirKind = "delay",
    max_degree: int = 4,
    max_lag: int = 100,
    plot: Path | None = None,
    settings: Settings = (),
    seed: RandomSeed = 0,
    as_json: AsJson = False,
    reading: Reading = AS_FOUND,
) -> None:
    """Measure what a simulated reservoir, or a table of measured states, can compute.

    Parameters
    ----------
    file
        A table with the random input in one column and the states in the others.
    input_column
        The table's input column. By default, the first that is not its time.
    ignore
        A column that is no state. May be repeated.
    group
        A column that tells recordings apart, each of which is measured alone.
    max_degree
        The highest degree of the functions tried.
    max_lag
        How far back they look.
    plot
        Draw the results in this file.
    """
    if plot:
        from orthoecho.plots import check_figure_path

        check_figure_path(plot, *filter(None, [file]))
    simulated = apply_settings(make_reservoir(reservoir), settings).set_params(random_state=seed)
    sources: dict[str, tuple[Any, Any]] = {"": (simulated, None)}
    if file:
        from orthoecho.cli.steps.states import read_states

        table = reading.read(file, [input_column, *ignore, *time], group)
        driver, keys = input_column and table.find(input_column), find_keys(table, time, group)
        sources = read_states(table, driver, find_columns(table, ignore), keys)
        note(*table.notes)
    with working("Measuring"):
        measured = {label: _measure(*pair, max_degree, max_lag) for label, pair in sources.items()}
        if plot:
            _draw(measured, None if file or not _is_node(simulated) else simulated, plot)
    if as_json:
        details = {
            label: figures
            | {"memory by lag": memory.by_lag, "terms": processing.terms.to_dict("list")}
            for label, (figures, memory, processing) in measured.items()
        }
        print_json({"groups": details} if any(details) else details[""])
    else:
        columns = [figures for figures, _, _ in measured.values()]
        names = dict.fromkeys(name for figures in columns for name in figures)
        rows = ([name, *(figures.get(name, 0.0) for figures in columns)] for name in names)
        print_table(["measure", *(label or "value" for label in measured)], rows)


def _is_node(source: Any) -> bool:
    import orthoecho as oe

    return isinstance(source, oe.DelayReservoir) and source.mode == "continuous"


def _measure(
    source: Any, signal: Any, max_degree: int, max_lag: int
) -> tuple[dict[str, Any], Any, Any]:
    import orthoecho as oe

    memory = oe.memory_capacity(source, signal, max_lag=None if signal is None else max_lag)
    processing = oe.processing_capacity(source, signal, max_degree=max_degree, max_lag=max_lag)
    figures = {"memory capacity": memory.total, "processing capacity": processing.total}
    figures |= {f"of degree {degree}": value for degree, value in processing.by_degree.items()}
    figures |= {"rank of the states": processing.rank, "kernel rank": oe.kernel_rank(source)}
    if signal is None:
        figures["generalisation rank"] = oe.generalisation_rank(source)
    if _is_node(source):
        figures["Lyapunov exponent, undriven"] = oe.lyapunov_exponent(source)
    return figures, memory, processing


def _draw(measured: dict[str, tuple[Any, Any, Any]], node: Any, path: Path) -> None:
    import numpy as np

    import orthoecho as oe
    from orthoecho import plots
    from orthoecho.plots.canvas import literal

    figure, panels = plots.new_figure(len(measured) + (node is not None), 2)
    for row, (label, (_, memory, processing)) in enumerate(measured.items()):
        plots.memory_function(memory, panels[2 * row]).set_title(literal(label), loc="left")
        plots.capacity_by_lag(processing, panels[2 * row + 1])
    if node is not None:
        phases, gains = np.linspace(0, np.pi, 200), np.linspace(0.5, 3, 150)
        plots.fixed_points(oe.fixed_point_curve(node, "phi", phases), panels[2])
        plots.bifurcation(oe.bifurcation_diagram(node, "beta", gains), panels[3])
    plots.save_figure(figure, path)
