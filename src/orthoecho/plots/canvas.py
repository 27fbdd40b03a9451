"""Making and saving figures."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from orthoecho.core.files import PathLike, atomic_write, check_destination

TRUTH, MODEL, ACCENT = "#444444", "#0072b2", "#d55e00"


def new_figure(
    n_rows: int = 1, n_columns: int = 1, size: tuple[float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """A figure that needs no screen, and its axes in reading order.

    Parameters
    ----------
    n_rows, n_columns : int
        Of panels.
    size : (width, height), optional
        In inches.

    Returns
    -------
    figure : Figure
    panels : list of Axes
    """
    figure = Figure(size or (4.2 * n_columns, 3.2 * n_rows), layout="constrained")
    return figure, [tidy(axes) for axes in figure.subplots(n_rows, n_columns, squeeze=False).flat]


def tidy(axes: Axes | None) -> Axes:
    """Style the given axes, or new ones that ``pyplot.show`` will show."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(layout="constrained")[1]
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def literal(text: object) -> str:
    """Keep users' text from being read as mathematics."""
    return str(text).replace("$", r"\$")


def check_figure_path(path: PathLike, *inputs: PathLike) -> str:
    """Refuse a path that no figure can be saved to.

    Parameters
    ----------
    path : str or path
    *inputs : str or path
        Files that must not be overwritten.

    Returns
    -------
    str
        The format, such as "png".
    """
    check_destination(path, *inputs)
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"{path} is not the name of a figure: end it in .png, .svg or .pdf.")
    return ending


def save_figure(figure: Figure, path: PathLike) -> None:
    """Save in the format that the path ends in.

    Parameters
    ----------
    figure : Figure
    path : str or path
    """
    kind = check_figure_path(path)
    with atomic_write(path) as file:
        figure.savefig(file, format=kind, dpi=130)
