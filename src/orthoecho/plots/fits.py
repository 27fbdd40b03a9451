"""Figures of a model that was fitted to a table."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from orthoecho.core.arrays import Data
from orthoecho.plots.canvas import ACCENT, MODEL, TRUTH, literal, tidy
from orthoecho.polynomial.reading.effects import Effect

_MOST_MARKS = 3000
_MOST_LEVELS = 20
# With more classes, their counts and names would not fit.
_MOST_COUNTED, _MOST_NAMED = 12, 40


def label(text: object, width: int = 40, n_lines: int = 2) -> str:
    """Users' text, wrapped and cut to fit beside a panel."""
    lines = textwrap.wrap(str(text), width)
    return literal("\n".join(lines[:n_lines]) + "…" * (len(lines) > n_lines))


def effect(found: Effect, output: int = 0, axes: Axes | None = None) -> Axes:
    """A column's effect: a curve over a rug of its values, or a bar for each common category.

    Parameters
    ----------
    found : Effect
        From ``orthoecho.polynomial.reading.effects.local_effect``.
    output : int
        Which of the model's outputs.
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, points, effects = tidy(axes), found.points, found.effects[:, output]
    axes.axhline(0, color=TRUTH, linewidth=0.5)
    if points.dtype == object:
        counts = np.array([np.sum(found.seen == level) for level in points])
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        names = [f"{label(points[i], 14, 1)} ({counts[i]:,})" for i in shown]
        axes.bar(range(len(shown)), effects[shown], color=MODEL, width=0.6)
        axes.set_xticks(range(len(shown)), names, rotation=90 * (sum(map(len, names)) > 36))
        axes.use_sticky_edges = False
    else:
        axes.plot(points, effects, color=MODEL, marker="o" if len(points) <= 12 else None)
        seen = _thinned(np.unique(found.seen))
        place = axes.get_xaxis_transform()
        axes.plot(seen, np.full(len(seen), 0.02), "|", color=TRUTH, alpha=0.4, transform=place)
    axes.margins(y=0.12)
    axes.set(xlabel=label(found.name), ylabel="effect")
    return axes


def residuals(truth: Data, predicted: Data, axes: Axes | None = None) -> Axes:
    """Each row's residual against its prediction. A pattern shows what the model has missed.

    Parameters
    ----------
    truth, predicted : array-like of shape (n_rows,)
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, truth, predicted = tidy(axes), np.ravel(truth), np.ravel(predicted)
    # Of many rows some stand for all, but the worst are always drawn.
    order = np.argsort(-np.abs(truth - predicted))
    rows = np.union1d(order[:20], _thinned(np.arange(len(truth))))
    opacity = 0.7 if len(rows) < 500 else 0.35
    errors = truth[rows] - predicted[rows]
    axes.plot(predicted[rows], errors, ".", color=MODEL, markersize=5.5, alpha=opacity, mew=0)
    axes.axhline(0, color=TRUTH, linewidth=0.8)
    axes.set(xlabel="predicted", ylabel="true − predicted")
    return axes


def error_against_size(
    sizes: Data, errors: Data, model: tuple[int, float] | None = None, axes: Axes | None = None
) -> Axes:
    """What a short formula costs: the error of formulas of each size, beside the whole model's.

    Parameters
    ----------
    sizes, errors : array-like of shape (n_formulas,)
        Each formula's number of terms, and its RMSE.
    model : (n_terms, error), optional
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, errors = tidy(axes), np.asarray(errors)
    axes.semilogx(sizes, errors, ".-", color=MODEL, label="short formulas")
    if model:
        axes.axhline(model[1], color=ACCENT, linewidth=0.6, linestyle=":")
        axes.plot(*model, "o", color=ACCENT, label="the model")
    # A formula that runs wild at some row leaves the panel, or it would flatten the others.
    marks = [errors[0], np.min(errors), *(model or ())[1:]]
    low, high = min(marks), max(marks)
    if high > 20 * low > 0:
        axes.set(yscale="log", ylim=(low / 1.5, 1.5 * high))
    else:
        axes.set_ylim(0, 1.15 * high or 1)
    is_narrow = axes.get_xlim()[1] < 300
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    axes.set(xlabel="terms", ylabel="RMSE")
    axes.legend(frameon=False)
    return axes


def confusion(counts: Data, classes: Sequence[object], axes: Axes | None = None) -> Axes:
    """A confusion matrix, shaded by each cell's share of its true class.

    Parameters
    ----------
    counts : array-like of shape (n_classes, n_classes)
        A row for each true class, and a column for each predicted one.
    classes : sequence
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, counts = tidy(axes), np.asarray(counts)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.figure.colorbar(image, ax=axes, label="share of the true class", shrink=0.8)
    if len(classes) <= _MOST_NAMED:
        names = [label(name, 24, 1) for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
    if len(classes) <= _MOST_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 else TRUTH
            axes.text(column, row, f"{count:,}", color=colour, ha="center", va="center")
    axes.set(xlabel="predicted", ylabel="true")
    return axes


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // _MOST_MARKS + 1]
