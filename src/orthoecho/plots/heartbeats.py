"""Figures of electrocardiograms."""

import numpy as np
from matplotlib.axes import Axes

from orthoecho.core.arrays import Floats, Frame
from orthoecho.plots.canvas import ACCENT, MODEL, TRUTH, tidy

_COLOURS = {"S": MODEL, "V": ACCENT, "F": "#009e73"}
_LINE_SECONDS, _N_LINES = 10, 6


def ecg_strip(
    signal: Floats, fs: float, beats: Frame, start: float | None = None, axes: Axes | None = None
) -> Axes:
    """A minute of ECG in lines of ten seconds, with the ectopic beats marked.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    fs : float
        The sampling rate, in hertz.
    beats : DataFrame
        With the columns ``time`` and ``label``.
    start : float, optional
        In seconds. By default, the minute with the most ectopic beats.
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, span = tidy(axes), _LINE_SECONDS * _N_LINES
    times, labels = np.asarray(beats["time"]), np.asarray(beats["label"])
    if start is None:
        start = span * float(
            np.bincount((times[labels != "N"] // span).astype(int), minlength=1).argmax()
        )
    start = max(0.0, min(start, len(signal) / fs - span))
    first = round(start * fs)
    shown = np.ma.masked_invalid(signal[first : first + round(span * fs)])
    low, high = np.quantile(shown.compressed(), [0.001, 0.999]) if shown.count() else (0, 1)
    lines, seconds = np.divmod(np.arange(len(shown)) / fs, _LINE_SECONDS)
    heights = 0.8 * ((shown - low) / ((high - low) or 1) - 0.5) - lines
    for line in np.unique(lines):
        axes.plot(seconds[lines == line], heights[lines == line], color=TRUTH, linewidth=0.7)
    for time, label in zip(times - start, labels, strict=True):
        if 0 <= time < span:
            line, second = divmod(time, _LINE_SECONDS)
            if label == "N":
                axes.plot(second, 0.47 - line, ".", color="#aaaaaa", markersize=3)
            else:
                colour = _COLOURS.get(label, ACCENT)
                axes.text(second, 0.42 - line, label, color=colour, ha="center", weight="bold")
                band = [second - 0.12, second + 0.12]
                axes.fill_between(band, -0.42 - line, 0.4 - line, color=colour, alpha=0.18, lw=0)
    ticks = np.unique(lines)
    clock = ["{:.0f}:{:02.0f}".format(*divmod(start + _LINE_SECONDS * t, 60)) for t in ticks]
    axes.set(xlim=(0, _LINE_SECONDS), xlabel="seconds", yticks=-ticks, yticklabels=clock)
    axes.set_ylim(-len(ticks) + 0.45, 0.65)
    return axes
