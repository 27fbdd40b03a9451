"""Figures. Each function takes results and optional axes, and returns Matplotlib axes."""

from orthoecho.plots.canvas import check_figure_path, new_figure, save_figure
from orthoecho.plots.heartbeats import ecg_strip
from orthoecho.plots.polynomials import selection_path
from orthoecho.plots.series import forecast, prediction

__all__ = [
    "check_figure_path",
    "ecg_strip",
    "forecast",
    "new_figure",
    "prediction",
    "save_figure",
    "selection_path",
]
