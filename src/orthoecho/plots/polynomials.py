"""Figures of polynomial models."""

from typing import Any

import numpy as np
from matplotlib.colors import LogNorm

from orthoecho.plots.canvas import MODEL, Axes, tidy


def selection_path(path: Any, axes: Axes = None) -> Axes:
    """The share of variance that each term explains, from ``selection_path()``."""
    axes = tidy(axes)
    axes.semilogy(np.arange(1, len(path) + 1), path["error_reduction"], ".-", color=MODEL)
    axes.set(xlabel="term", ylabel="share of the variance")
    return axes


def orthogonality(features: Any, axes: Axes = None) -> Axes:
    """The size of each entry of H = PᵀP / n, which is diagonal for orthogonal columns."""
    axes, features = tidy(axes), np.asarray(features)
    sizes = np.abs(features.T @ features / len(features)).clip(1e-16)
    axes.figure.colorbar(axes.imshow(sizes, norm=LogNorm(1e-16, 1)), ax=axes, label="|H|")
    axes.set(xlabel="term", ylabel="term")
    return axes
