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
    apply_settings,
    find_columns,
    make_reservoir,
)
from orthoecho.cli.output import note, print_json, print_table, working


def capacity(
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    input_column: Annotated[str, Parameter(name="--input")] = "1",
    ignore: Columns = (),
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
        The table's input column.
    ignore
        A column that is no state. May be repeated.
    max_degree
        The highest degree of the functions tried.
    max_lag
        How far back they look.
    plot
        Draw the results in this file.
    """
    import numpy as np

    import orthoecho as oe

    if plot:
        from orthoecho.plots import check_figure_path

        check_figure_path(plot, *filter(None, [file]))
    source: Any = apply_settings(make_reservoir(reservoir), settings).set_params(random_state=seed)
    signal = None
    if file:
        table = reading.read(file, [input_column, *ignore])
        others = [table.find(input_column), *find_columns(table, ignore)]
        if not (states := [table.numbers(name) for name in table.names if name not in others]):
            raise ValueError("The table has no columns of states beside the input.")
        note(*table.notes)
        source, signal = np.column_stack(states), table.numbers(others[0])
    with working("Measuring"):
        memory = oe.memory_capacity(source, signal, max_lag=max_lag if file else None)
        processing = oe.processing_capacity(source, signal, max_degree=max_degree, max_lag=max_lag)
        figures = {"memory capacity": memory.total, "processing capacity": processing.total}
        figures |= {f"of degree {degree}": value for degree, value in processing.by_degree.items()}
        figures |= {"rank of the states": processing.rank, "kernel rank": oe.kernel_rank(source)}
        is_node = isinstance(source, oe.DelayReservoir) and source.mode == "continuous"
        if not file:
            figures["generalisation rank"] = oe.generalisation_rank(source)
        if is_node:
            figures["Lyapunov exponent, undriven"] = oe.lyapunov_exponent(source)
        if plot:
            _draw(memory, processing, source if is_node else None, plot)
    if as_json:
        details = {"memory by lag": memory.by_lag, "terms": processing.terms.to_dict("list")}
        print_json(figures | details)
    else:
        print_table(["measure", "value"], figures.items())


def _draw(memory: Any, processing: Any, node: Any, path: Path) -> None:
    import numpy as np

    import orthoecho as oe
    from orthoecho import plots

    figure, panels = plots.new_figure(1 if node is None else 2, 2)
    plots.memory_function(memory, panels[0])
    plots.capacity_by_lag(processing, panels[1])
    if node is not None:
        phases, gains = np.linspace(0, np.pi, 200), np.linspace(0.5, 3, 150)
        plots.fixed_points(oe.fixed_point_curve(node, "phi", phases), panels[2])
        plots.bifurcation(oe.bifurcation_diagram(node, "beta", gains), panels[3])
    plots.save_figure(figure, path)
