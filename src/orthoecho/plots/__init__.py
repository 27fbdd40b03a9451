"""Figures. Each function takes results and optional axes, and returns Matplotlib axes."""

from orthoecho.plots.canvas import check_figure_path, new_figure, save_figure
from orthoecho.plots.fits import confusion, effect, error_against_size, residuals
from orthoecho.plots.heartbeats import ecg_strip
from orthoecho.plots.polynomials import orthogonality, selection_path
from orthoecho.plots.reservoirs import (
    bifurcation,
    capacity_by_lag,
    class_map,
    curve,
    fixed_points,
    heat_map,
    masking,
    memory_function,
)
from orthoecho.plots.series import forecast, prediction
from orthoecho.plots.systems import residual_correlation, simulation

__all__ = [
    "bifurcation",
    "capacity_by_lag",
    "check_figure_path",
    "class_map",
    "confusion",
    "curve",
    "ecg_strip",
    "effect",
    "error_against_size",
    "fixed_points",
    "forecast",
    "heat_map",
    "masking",
    "memory_function",
    "new_figure",
    "orthogonality",
    "prediction",
    "residual_correlation",
    "residuals",
    "save_figure",
    "selection_path",
    "simulation",
]
