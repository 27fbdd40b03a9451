"""Size a forecast's intervals by the errors of its backtests."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri, stdtrit

from orthoecho.core.arrays import Floats
from orthoecho.forecast.runs import Ending
from orthoecho.forecast.smoother import smoothing_half_widths
from orthoecho.stages import Smoothing


def interval(ending: Ending, values: Floats, errors: Callable[[], Floats], level: float) -> Floats:
    """The lower and the upper ends about a forecast."""
    (member, *others), signs = ending.average.members, np.array([-1, 1])[:, None, None]
    if others or not isinstance(member.model, Smoothing):
        return values + signs * half_widths(errors(), 0.25 * ending.time, len(values), level)
    remainders = member.remainders(ending.recent, ending.time - len(ending.recent))
    widths = smoothing_half_widths(member.model, remainders, len(values), level)
    return member.trend_season.unscaled(member.trend_season.scaled(values) + signs * widths)


def half_widths(errors: Floats, n_tested_rows: float, horizon: int, level: float) -> Floats:
    """For each step and variable, the distance within which this share of the truths should lie.

    ``errors`` has shape (n_origins, n_steps, n_variables).
    """
    widths = np.quantile(np.abs(errors), min(1.0, level * (1 + 1 / len(errors))), axis=0)
    # Errors do not truly shrink with the step, so average each dip away.
    widths = (np.maximum.accumulate(widths) + np.minimum.accumulate(widths[::-1])[::-1]) / 2
    # Long runs overlap, so few of them are independent and their spread is less sure.
    freedom = 1 + n_tested_rows / np.arange(1, len(widths) + 1)
    tail = (1 + level) / 2
    return _extended(widths * (stdtrit(freedom, tail) / ndtri(tail))[:, None], horizon)


def _extended(widths: Floats, horizon: int) -> Floats:
    """Past the backtests' horizon, the widths grow as they did over its second half."""
    middle, steps = (len(widths) - 1) // 2, np.arange(1, horizon + 1)
    power = np.log2((widths[-1] + 1e-300) / (widths[middle] + 1e-300)).clip(0, 1)
    stretch = np.maximum(steps / len(widths), 1)[:, None] ** power
    return widths[np.minimum(steps, len(widths)) - 1] * stretch
