"""Figures of time series."""

import numpy as np

from orthoecho.arrays import Data
from orthoecho.plots.canvas import ACCENT, MODEL, TRUTH, Axes, tidy


def prediction(truth: Data, predicted: Data, axes: Axes = None) -> Axes:
    """A series, its prediction and the error between them."""
    axes, truth, predicted = tidy(axes), np.ravel(truth), np.ravel(predicted)
    axes.plot(truth, color=TRUTH, linewidth=0.8, label="true")
    axes.plot(predicted, ".", color=MODEL, markersize=3.5, label="predicted")
    axes.plot(predicted - truth, color=ACCENT, linewidth=1, label="error")
    axes.set(xlabel="step", xlim=(0, max(len(truth) - 1, 1)))
    axes.margins(y=0.15)
    axes.legend(ncols=3, frameon=False, loc="upper left")
    return axes
