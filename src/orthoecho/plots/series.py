"""Figures of time series."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from orthoecho.core.arrays import Data, Index, index_of
from orthoecho.plots.canvas import ACCENT, MODEL, TRUTH, tidy


def prediction(truth: Data, predicted: Data, axes: Axes | None = None) -> Axes:
    """A series, its prediction and the error between them.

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
    axes.plot(truth, color=TRUTH, linewidth=0.8, label="true")
    axes.plot(predicted, ".", color=MODEL, markersize=3.5, label="predicted")
    axes.plot(predicted - truth, color=ACCENT, linewidth=1, label="error")
    axes.set(xlabel="step", xlim=(0, max(len(truth) - 1, 1)))
    axes.margins(y=0.15)
    axes.legend(ncols=3, frameon=False, loc="upper left")
    return axes


def forecast(
    past: Data, future: Data, interval: tuple[Data, Data] | None = None, axes: Axes | None = None
) -> Axes:
    """The end of a series, its forecast and any interval. pandas objects keep their index.

    Parameters
    ----------
    past, future : array-like or Series
    interval : (lower, upper), optional
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, n_shown = tidy(axes), max(4 * len(future), 100)
    before, after = np.split(np.arange(len(past) + len(future)), [len(past)])
    if index_of(past) is not None and index_of(future) is not None:
        before, after = _plottable(past.index), _plottable(future.index)
    axes.plot(
        before[-n_shown:], np.asarray(past)[-n_shown:], color=TRUTH, linewidth=0.9, label="past"
    )
    marker = "." if len(future) < 20 else None
    axes.plot(
        after, np.asarray(future), color=MODEL, linewidth=1.3, marker=marker, label="forecast"
    )
    if interval is not None:
        axes.fill_between(after, *interval, color=MODEL, alpha=0.2, linewidth=0, label="interval")
    if before.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    axes.margins(x=0.01, y=0.15)
    axes.legend(ncols=3, frameon=False, loc="upper left")
    return axes


def _plottable(index: Index) -> Index:
    """Matplotlib knows no periods, and would label dates that have a zone in UTC."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index
