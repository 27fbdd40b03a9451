"""Figures of sweeps, capacities and dynamics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from orthoecho.core.arrays import Data, Frame
from orthoecho.estimator.protocols import Classifier
from orthoecho.plots.canvas import ACCENT, MODEL, TRUTH, literal, tidy

if TYPE_CHECKING:
    from orthoecho.analysis.capacity import ProcessingCapacity
    from orthoecho.analysis.memory import MemoryCapacity
    from orthoecho.reservoir.delay import DelayReservoir


def _measure(table: Frame) -> str:
    return table.columns[-2]


def heat_map(table: Frame, x: str, y: str, axes: Axes | None = None) -> Axes:
    """A sweep's median score over two parameters. Good is bright, and failed points are blank.

    Parameters
    ----------
    table : DataFrame
        From ``sweep``.
    x, y : str
        The parameters.
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, measure = tidy(axes), _measure(table)
    grid = table.groupby([y, x])[measure].median().unstack()
    is_error = measure in ("nmse", "backtest_score")
    values = grid.to_numpy(float)
    norm = None
    if is_error and np.any(values > 0):
        least = values[values > 0].min()
        norm = LogNorm(least, max(min(np.nanmax(values), 1.0), 2 * least))
    columns, rows = np.arange(grid.shape[1]), np.arange(len(grid))
    colours = "viridis_r" if is_error else "viridis"
    mesh = axes.pcolormesh(columns, rows, values, norm=norm, cmap=colours)
    for axis, labels in (axes.xaxis, grid.columns), (axes.yaxis, grid.index):
        ticks = np.unique(np.linspace(0, len(labels) - 1, 5).round().astype(int))
        texts = [f"{v:.3g}" if isinstance(v, float) else literal(v) for v in labels[ticks]]
        axis.set_ticks(ticks, texts)
    axes.figure.colorbar(mesh, ax=axes, label=measure.replace("_", " "))
    axes.set(xlabel=literal(x), ylabel=literal(y))
    return axes


def curve(table: Frame, x: str, axes: Axes | None = None, label: str | None = None) -> Axes:
    """A sweep's median score along one parameter, and the band of the middle 80%.

    Parameters
    ----------
    table : DataFrame
        From ``sweep``.
    x : str
        The parameter.
    label : str, optional
        For the legend.
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, measure = tidy(axes), _measure(table)
    spread = table.groupby(x)[measure].quantile([0.1, 0.5, 0.9]).unstack()
    (line,) = axes.plot(spread.index, spread[0.5], ".-", label=label)
    axes.fill_between(
        spread.index, spread[0.1], spread[0.9], color=line.get_color(), alpha=0.2, lw=0
    )
    axes.set(
        xlabel=literal(x),
        ylabel=measure.replace("_", " "),
        yscale="log" if measure == "nmse" else "linear",
    )
    if label:
        axes.legend(frameon=False)
    return axes


def memory_function(
    result: MemoryCapacity, axes: Axes | None = None, label: str | None = None
) -> Axes:
    """How well each past input is recalled, from ``memory_capacity``.

    Parameters
    ----------
    result : MemoryCapacity
    label : str, optional
        For the legend.
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes = tidy(axes)
    shown = slice(np.flatnonzero(result.by_lag).max(initial=0) + 5)
    label = f"{label or 'total'}: {result.total:.1f}"
    axes.plot(result.lags[shown], result.by_lag[shown], ".-", label=label)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="lag", ylabel="memory", ylim=(-0.02, 1.05))
    axes.legend(frameon=False)
    return axes


def capacity_by_lag(result: ProcessingCapacity, axes: Axes | None = None) -> Axes:
    """Capacity by furthest lag, stacked by degree, from ``processing_capacity``.

    Parameters
    ----------
    result : ProcessingCapacity
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, table, below = tidy(axes), result.by_degree_and_lag, 0.0
    for degree, values in table.items():
        axes.bar(table.index, values, bottom=below, label=f"degree {degree}: {values.sum():.1f}")
        below = below + values.to_numpy()
    axes.locator_params("x", integer=True)
    axes.set(xlabel="furthest lag", ylabel="capacity")
    if len(table):
        axes.legend(frameon=False)
    return axes


def fixed_points(table: Frame, axes: Axes | None = None) -> Axes:
    """Stable and unstable fixed points, from ``fixed_point_curve``.

    Parameters
    ----------
    table : DataFrame
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes = tidy(axes)
    for is_stable, rows in table.groupby("stable"):
        name, colour = ("stable", MODEL) if is_stable else ("unstable", ACCENT)
        axes.plot(rows.iloc[:, 0], rows["x"], ".", color=colour, markersize=3, label=name)
    axes.set(xlabel=table.columns[0], ylabel="fixed point")
    axes.legend(frameon=False)
    return axes


def bifurcation(table: Frame, axes: Axes | None = None) -> Axes:
    """The values that the undriven node visits, from ``bifurcation_diagram``.

    Parameters
    ----------
    table : DataFrame
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes = tidy(axes)
    axes.plot(table.iloc[:, 0], table["x"], ".", color=TRUTH, markersize=0.6, alpha=0.4)
    axes.set(xlabel=table.columns[0], ylabel="x")
    return axes


def masking(reservoir: DelayReservoir, X: Data, axes: Axes | None = None) -> Axes:
    """The drive and the node's response over a few rows, for a fitted delay reservoir.

    Parameters
    ----------
    reservoir : fitted DelayReservoir
    X : array-like of shape (n_rows, n_inputs)
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes = tidy(axes)
    drive, states = reservoir.drive_values(X).ravel(), reservoir.transform(X).ravel()
    rows = np.arange(len(drive) + 1) / reservoir.n_states_
    axes.stairs(drive, rows, color=TRUTH, linewidth=0.8, baseline=None, label="γJ + bias")
    axes.plot(rows[1:], states - reservoir.rest_, ".-", color=MODEL, markersize=3, label="x − rest")
    axes.set(xlabel="row", xticks=range(len(X) + 1))
    axes.grid(axis="x")
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.25 * (high - low))
    axes.legend(ncols=2, frameon=False, loc="upper left")
    return axes


def class_map(model: Classifier, X: Data, y: Data, axes: Axes | None = None) -> Axes:
    """A classifier of two inputs over the plane: a probability for two classes, else the class.

    Parameters
    ----------
    model : fitted classifier
    X : array-like of shape (n_rows, 2)
    y : array-like of shape (n_rows,)
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, X = tidy(axes), np.asarray(X)
    sides = np.linspace(X.min(axis=0), X.max(axis=0), 140).T
    chances = model.predict_proba(np.stack(np.meshgrid(*sides), -1).reshape(-1, 2))
    codes, step = np.searchsorted(model.classes_, np.asarray(y)), max(1, len(X) // 500)
    if chances.shape[1] == 2:
        style: dict[str, Any] = {"cmap": "coolwarm", "vmin": 0, "vmax": 1}
        mesh = axes.pcolormesh(*sides, chances[:, 1].reshape(140, -1), **style)
        axes.figure.colorbar(mesh, ax=axes, label="probability")
    else:
        style = {"cmap": "tab10", "vmin": -0.5, "vmax": 9.5}
        axes.pcolormesh(*sides, chances.argmax(axis=1).reshape(140, -1), alpha=0.45, **style)
    across, up = X[::step].T
    axes.scatter(across, up, c=codes[::step], s=7, edgecolors="k", linewidths=0.2, **style)
    axes.set_aspect("equal")
    return axes
