"""Figures of polynomial models."""

from typing import Any

import numpy as np

from orthoecho.plots.canvas import MODEL, Axes, tidy


def selection_path(path: Any, axes: Axes = None) -> Axes:
    """The share of variance that each term explains, from ``selection_path()``."""
    axes = tidy(axes)
    axes.semilogy(np.arange(1, len(path) + 1), path["error_reduction"], ".-", color=MODEL)
    axes.set(xlabel="term", ylabel="share of the variance")
    return axes
