"""Find and fit the part of a series that follows from time alone: its trend and its seasons."""

from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
from scipy.optimize import minimize_scalar

from orthoecho.core.arrays import Floats
from orthoecho.stages import TrendSeason

_MOST_HARMONICS = 12
_MOST_FITTED_ROWS = 100_000


def harmonics(period: float) -> list[float]:
    """The frequencies that a season of this many steps may hold."""
    return [count / period for count in range(1, min(_MOST_HARMONICS, int(period / 2)) + 1)]


def fit_trend_season(stage: TrendSeason, y: Floats) -> TrendSeason:
    """Fit to y, of shape (n_rows, n_variables), choosing each season's harmonics by BIC."""
    if stage.is_empty:
        return stage
    times = np.arange(len(y))[-_MOST_FITTED_ROWS:]
    offered = [harmonics(period) for period in stage.periods]
    frequencies = [frequency for season in offered for frequency in season]
    offset = (values := stage.scaled(y[times])).mean(axis=0)
    rows = np.hstack(
        [replace(stage, frequencies=tuple(frequencies)).design(times), values - offset]
    )
    solve = partial(_solve, rows.T @ rows, len(frequencies), len(times))
    kept: list[int] = []
    for start, season in zip(accumulate(map(len, offered), initial=0), offered, strict=False):
        options = [[*kept, *range(start, start + n)] for n in range(1, len(season) + 1)]
        kept = min(options, key=lambda waves: solve(waves)[0])
    weights = solve(kept)[1]
    weights[0] += offset
    return replace(stage, frequencies=tuple(frequencies[i] for i in kept), weights=weights)


def _solve(gram: Floats, n_offered: int, n_rows: int, waves: list[int]) -> tuple[float, np.ndarray]:
    """The BIC and the weights of some waves, given the Gram matrix of the design and then y."""
    used = [0, 1, *(2 + wave for wave in waves), *(2 + n_offered + wave for wave in waves)]
    y = slice(2 + 2 * n_offered, None)
    weights = np.linalg.lstsq(gram[np.ix_(used, used)], gram[used, y], rcond=1e-13)[0]
    total = gram.diagonal()[y]
    squares = np.maximum(total - (weights * gram[used, y]).sum(axis=0), 1e-13 * total + 1e-300)
    return n_rows * np.log(squares).mean() + len(used) * np.log(n_rows), weights


def strongest_period(y: Floats) -> float | None:
    """The period of the sharpest line in a series' spectrum, if it repeats at least three times."""
    count = min(len(y), _MOST_FITTED_ROWS)
    line = fit_trend_season(TrendSeason(has_trend=True), y[-count:, None])
    values = line.remove(y[-count:, None], 0)[:, 0]
    power = np.square(np.abs(np.fft.rfft(values * np.hanning(count), 4 * count)))
    if count < 12 or not power.any():
        return None
    peak = 12 + int(power[12:].argmax())
    near = power[max(1, peak - 60) : peak + 60]
    if peak == 12 or power[peak] < 20 * np.median(near):
        return None
    times = np.arange(count)

    def unexplained(frequency: float) -> float:
        rows = np.column_stack([TrendSeason(True, frequencies=(frequency,)).design(times), values])
        return _solve(rows.T @ rows, 1, count, [0])[0]

    limits = (peak - 2) / (4 * count), min(peak + 2, 2 * count) / (4 * count)
    period = 1 / minimize_scalar(unexplained, bounds=limits, options={"xatol": 1e-3 / count}).x
    # Prefer a whole number, if the two stay in step over the series.
    cycles_apart = abs(period - round(period)) * count / period**2
    return float(round(period) if cycles_apart < 0.05 else period)
