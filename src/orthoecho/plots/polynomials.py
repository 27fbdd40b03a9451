"""Figures of polynomial models."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from orthoecho.core.arrays import Data, Frame
from orthoecho.plots.canvas import MODEL, tidy


def selection_path(path: Frame, axes: Axes | None = None) -> Axes:
    """The share of variance that each term explains, from ``selection_path()``.

    Parameters
    ----------
    path : DataFrame
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes = tidy(axes)
    axes.semilogy(np.arange(1, len(path) + 1), path["error_reduction"], ".-", color=MODEL)
    axes.set(xlabel="term", ylabel="share of the variance")
    return axes


def orthogonality(features: Data, axes: Axes | None = None) -> Axes:
    """The size of each entry of H = PᵀP / n, which is diagonal for orthogonal columns.

    Parameters
    ----------
    features : array-like of shape (n_rows, n_terms)
        P.
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, features = tidy(axes), np.asarray(features)
    sizes = np.abs(features.T @ features / len(features)).clip(1e-16)
    axes.figure.colorbar(axes.imshow(sizes, norm=LogNorm(1e-16, 1)), ax=axes, label="|H|")
    axes.set(xlabel="term", ylabel="term")
    return axes
