"""Exponential smoothing: the forecaster to beat on a short or a wandering series.

Each variable's forecast is the mean of two filters' (a level that drifts at half the series'
slope, and a level with a damped trend), with the seasons taken out first.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import stdtrit

from orthoecho.core.arrays import Floats
from orthoecho.forecast.seasons import harmonics
from orthoecho.stages import Smoothing, TrendSeason
from orthoecho.stages.smoothing import Filters, one_step_errors

# Rows of (gain, the trend's gain over that, the trend's persistence), for each of the two filters.
_GAINS = (0.03, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
_LEVELS = np.array([(gain, 0.0, 0.0) for gain in _GAINS])
_TRENDS = np.array(list(product(_GAINS, (0.01, 0.05, 0.15, 0.4), (0.8, 0.9, 0.95, 0.98))))
_SEASONS_REMEMBERED = 6
_SLOPE_DOUBT, _MOST_WIDENING = 0.7, 2.0
_FITTED_ROWS, _FILTERED_ROWS, _NOISE_ROWS = 20_000, 2000, 200


def fit_smoothing(fixed: TrendSeason, series: Floats) -> tuple[TrendSeason, Smoothing]:
    """Fit the seasons, and then the filters to what they leave."""
    y = series[-_FITTED_ROWS:]
    first = len(series) - len(y)
    waves = {round(f, 12): f for period in fixed.periods for f in harmonics(period)}
    fixed = replace(fixed, frequencies=tuple(waves.values()))
    weights = np.zeros((2, y.shape[1]))
    if waves:
        weights = np.transpose([_seasons(fixed, v, first) for v in fixed.scaled(y).T])
    fixed = replace(fixed, weights=weights)
    remainder = fixed.remove(y, first)[-_FILTERED_ROWS:]
    filters = np.hstack([_best_filters(values) for values in remainder.T])
    errors = one_step_errors(filters, remainder.repeat(2, axis=1))[-_NOISE_ROWS:]
    freedom = max(len(y) - 2 - 2 * len(waves), len(y) / 3) / len(y)
    return fixed, Smoothing(filters, np.sqrt(np.square(errors).mean(axis=0) / freedom), len(y))


def misfit(fixed: TrendSeason, y: Floats) -> float:
    """The logarithm of the one-step errors' size in y's own units, to compare scales by."""
    units = np.log(y[-_NOISE_ROWS:]).mean() if fixed.is_logarithmic else 0.0
    return float(np.log(fit_smoothing(fixed, y)[1].deviations + 1e-300).mean() + units)


def smoothing_half_widths(
    stage: Smoothing, remainder: Floats, horizon: int, level: float
) -> Floats:
    """About the forecast that follows these rows."""
    running = stage.start(0)
    running.apply(remainder)
    named, steps, state = Filters(*stage.filters), np.arange(1, horizon + 1)[:, None], running.state
    paths = (
        state["level"] + steps * named.drift + state["trend"] * np.cumsum(named.p**steps, axis=0)
    )
    variances = error_variances(stage, horizon) + paths.reshape(horizon, -1, 2).var(axis=-1)
    variances += np.square(stage.slope_doubt * named.first_trend[1::2] * steps)
    return stdtrit(stage.n_rows / 2, (1 + level) / 2) * np.sqrt(variances)


def error_variances(stage: Smoothing, horizon: int) -> Floats:
    """At each step and for each variable, by the filters' own model of their errors."""
    named, steps = Filters(*stage.filters), np.arange(1, horizon + 1)[:, None]
    # An error moves the forecast j steps later by this much. The slope is uncertain too.
    echoes = np.square(named.a * (1 + named.b * np.cumsum(named.p**steps, axis=0)))
    growth = 1 + np.cumsum(echoes, axis=0) - echoes + (named.a * steps) ** 2 / stage.n_rows
    return np.asarray((stage.deviations**2 * growth).reshape(horizon, -1, 2).mean(axis=-1))


def calibrated(stage: Smoothing, errors: Floats) -> Smoothing:
    """With intervals as much wider as its held-out errors, on its own scale, were than it says."""
    expected = np.sqrt(error_variances(stage, errors.shape[1])) + 1e-300
    ratios = np.sqrt(
        np.nanmean(np.square(np.minimum(np.abs(errors), 10 * expected) / expected), axis=(0, 1))
    )
    widening = ratios.clip(1, _MOST_WIDENING)
    deviations, doubt = stage.deviations * widening.repeat(2), _SLOPE_DOUBT * widening.mean()
    return replace(stage, deviations=deviations, slope_doubt=float(doubt))


def _slope(y: Floats) -> float:
    times = np.arange(len(y)) - (len(y) - 1) / 2
    return float(times @ y / (times @ times))


def _best_filters(y: Floats) -> Floats:
    """The filter of each kind with the least one-step error, side by side."""
    slope, best = _slope(y), []
    for grid, drift, trend in (_LEVELS, slope / 2, 0.0), (_TRENDS, 0.0, slope):
        filters = np.vstack([grid.T, np.tile([[drift], [trend]], len(grid))])
        best.append(
            filters[:, np.square(one_step_errors(filters, y[:, None])).sum(axis=0).argmin()]
        )
    return np.transpose(best)


def _seasons(fixed: TrendSeason, y: Floats, first: int) -> Floats:
    """The weights of a stage's waves in y, each shrunk as far as noise could explain it.

    Both sides are filtered first, so that a wandering level does not pass for a slow wave.
    """
    design, fits = fixed.design(first + np.arange(len(y))), []
    design[:, 1] = np.arange(len(y)) / len(y)
    columns = np.column_stack([design[:, 1:], y])
    # Seasons change their shape, so the later ones count more.
    roots = np.exp(-np.arange(len(y))[::-1] / (2 * _SEASONS_REMEMBERED * max(fixed.periods)))
    for gain in 0.05, 0.3, 1.0:
        filters = np.zeros((5, columns.shape[1]))
        filters[0] = gain
        changes = (one_step_errors(filters, columns) * roots[:, None])[1:]
        gram = changes.T @ changes
        weights = np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=1e-10)[0]
        fits.append((np.square(changes[:, -1] - changes[:, :-1] @ weights).sum(), weights, gram))
    squares, weights, gram = min(fits, key=lambda fit: fit[0])
    sizes = gram.diagonal()[1:-1].reshape(2, -1)
    freedoms = (sizes > 1e-9).sum(axis=0)  # The fastest wave has no sine.
    n_rows = np.sum(roots**2) ** 2 / np.sum(roots**4)
    noise = freedoms * squares / max(n_rows - 2 - freedoms.sum(), 1)
    waves = weights[1:].reshape(2, -1)
    powers = (np.square(waves) * sizes).sum(axis=0) + 1e-300
    shares = (1 - noise / powers).clip(0) / 2 + max(0, 1 - noise.sum() / powers.sum()) / 2
    return np.append([0.0, 0.0], waves * shares)
