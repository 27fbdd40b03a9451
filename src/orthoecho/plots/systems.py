"""Figures of an identified system."""

import numpy as np
from matplotlib.axes import Axes
from scipy.signal import correlate

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.recordings import is_several
from orthoecho.plots.canvas import ACCENT, MODEL, TRUTH, tidy

_NORMAL_99 = 2.576


def simulation(truth: Data, simulated: Data, axes: Axes | None = None) -> Axes:
    """A free run over the measured output.

    Parameters
    ----------
    truth, simulated : array-like of shape (n_rows,), or a list of arrays
        Several recordings stand end to end, with a line between them.
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, recordings = tidy(axes), _recordings(truth)
    truth, simulated = np.concatenate(recordings), np.concatenate(_recordings(simulated))
    axes.plot(truth, color=TRUTH, linewidth=1.6, alpha=0.5, label="measured")
    axes.plot(simulated, color=MODEL, linewidth=0.7, label="simulated")
    for end in np.cumsum([*map(len, recordings)])[:-1]:
        axes.axvline(end - 0.5, color=TRUTH, linewidth=0.6, linestyle=":")
    axes.set(xlabel="step", xlim=(0, max(len(truth) - 1, 1)))
    axes.margins(y=0.15)
    axes.legend(ncols=2, frameon=False, loc="upper left")
    return axes


def residual_correlation(
    residuals: Data, inputs: Data = None, max_lag: int = 25, axes: Axes | None = None
) -> Axes:
    """The correlation of residual[t] with input[t − lag], or with residual[t − lag].

    The band holds 99% of the values if the residuals are white or, by Bartlett's formula, if they
    are independent of the input.

    Parameters
    ----------
    residuals : array-like of shape (n_rows,), or a list of arrays
        No lag reaches from one recording into another.
    inputs : the same, optional
        One input at those rows. Without it, the autocorrelation is drawn.
    max_lag : int
    axes : Axes, optional
        By default, new ones.

    Returns
    -------
    Axes
    """
    axes, errors = tidy(axes), _recordings(residuals)
    lags, own = np.arange(-max_lag, max_lag + 1), _correlation(errors, errors, max_lag)
    lags, values, variance = lags[lags > 0], own[lags > 0], 1.0
    if inputs is not None:
        others = _recordings(inputs)
        lags, values = np.arange(-max_lag, max_lag + 1), _correlation(errors, others, max_lag)
        # The taper keeps the estimate from going negative.
        taper = 1 - np.abs(lags) / (max_lag + 1)
        variance = float((taper * own) @ _correlation(others, others, max_lag))
    bound = _NORMAL_99 * np.sqrt(max(variance, 0) / sum(map(len, errors)))
    axes.axhspan(-bound, bound, color=MODEL, alpha=0.15, linewidth=0)
    axes.axhline(0, color=TRUTH, linewidth=0.6)
    axes.vlines(lags, 0, values, np.where(np.abs(values) > bound, ACCENT, MODEL).tolist())
    axes.set(xlabel="lag", ylabel="correlation")
    return axes


def _recordings(values: Data) -> list[Floats]:
    return [np.ravel(one).astype(float) for one in (values if is_several(values) else [values])]


def _correlation(later: list[Floats], earlier: list[Floats], max_lag: int) -> Floats:
    """At each lag from −max_lag to max_lag. It is 0 with a constant."""
    one, other = (np.concatenate(own) for own in (later, earlier))
    sums = sum(
        correlate(np.pad(a - one.mean(), max_lag), b - other.mean(), "valid")
        for a, b in zip(later, earlier, strict=True)
    )
    return np.asarray(sums / (len(one) * one.std() * other.std() or np.inf))
