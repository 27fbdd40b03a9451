"""Exponential smoothing: the forecaster to beat on a short or a wandering series.

Each variable's forecast is the mean of two filters' (a level that drifts at half the series'
slope, and a level with a damped trend), with the seasons taken out first.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import kernel
from orthoecho.forecast.seasons import harmonics
from orthoecho.stages import Smoothing, Stages, TrendSeason

# Rows of (gain, the trend's gain over that, the trend's persistence), for each of the two filters.
_GAINS = (0.03, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
_LEVELS = np.array([(gain, 0.0, 0.0) for gain in _GAINS])
_TRENDS = np.array(list(product(_GAINS, (0.01, 0.05, 0.15, 0.4), (0.8, 0.9, 0.95, 0.98))))
_SEASONS_REMEMBERED = 6
_FITTED_ROWS, _FILTERED_ROWS, _NOISE_ROWS = 20_000, 2000, 200


class _Filters(NamedTuple):
    """The rows of ``Smoothing.filters``."""

    a: Floats
    b: Floats
    p: Floats
    drift: Floats
    first_trend: Floats


@kernel
def _smooth(y: Floats, settings: Floats, states: Floats, errors: Floats) -> None:
    """Run a filter down each column. ``states[t]`` has the levels and the trends before row t."""
    for t in range(len(y)):
        for i in range(y.shape[1]):
            a, b, p, drift = settings[0, i], settings[1, i], settings[2, i], settings[3, i]
            trend = p * states[t, 1, i]
            errors[t, i] = error = y[t, i] - (states[t, 0, i] + trend + drift)
            states[t + 1, 0, i], states[t + 1, 1, i] = (
                y[t, i] - (1 - a) * error,
                trend + a * b * error,
            )


def _run(filters: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The states and the one-step errors. y has a column for each filter, or one for all."""
    y = np.array(np.broadcast_to(y, (len(y), filters.shape[1])), order="C")
    states, errors = np.empty((len(y) + 1, 2, y.shape[1])), np.empty_like(y)
    named, start = _Filters(*filters), y[:3]
    slope = named.drift + named.first_trend
    states[0] = start.mean(axis=0) - slope * (len(start) + 1) / 2, named.first_trend
    _smooth(y, np.array(filters, order="C"), states, errors)
    return states, errors


def _slope(y: Floats) -> float:
    times = np.arange(len(y)) - (len(y) - 1) / 2
    return float(times @ y / (times @ times))


def _best_filters(y: Floats) -> Floats:
    """The filter of each kind with the least one-step error, side by side."""
    slope, best = _slope(y), []
    for grid, drift, trend in (_LEVELS, slope / 2, 0.0), (_TRENDS, 0.0, slope):
        filters = np.vstack([grid.T, np.tile([[drift], [trend]], len(grid))])
        best.append(filters[:, np.square(_run(filters, y[:, None])[1]).sum(axis=0).argmin()])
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
        changes = (_run(filters, columns)[1] * roots[:, None])[1:]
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


@dataclass(frozen=True)
class Smoother:
    """A ``Method`` for one recording that has no outside inputs."""

    n_outputs: int
    trend_season: TrendSeason
    smoothing: Smoothing | None = None
    model: None = None

    def __str__(self) -> str:
        return "exponential smoothing"

    def fit(self, recordings: list[Floats], most_rows: int | None = None) -> Self:
        y = recordings[0][-(most_rows or _FITTED_ROWS) :]
        first, fixed = len(recordings[0]) - len(y), self.trend_season
        waves = {round(f, 12): f for period in fixed.periods for f in harmonics(period)}
        fixed = replace(fixed, frequencies=tuple(waves.values()))
        weights = np.zeros((2, self.n_outputs))
        if waves:
            weights = np.transpose([_seasons(fixed, v, first) for v in fixed.scaled(y).T])
        fixed = replace(fixed, weights=weights)
        remainder = fixed.remove(y, first)[-_FILTERED_ROWS:]
        filters = np.hstack([_best_filters(values) for values in remainder.T])
        errors = _run(filters, remainder.repeat(2, axis=1))[1][-_NOISE_ROWS:]
        freedom = max(len(y) - 2 - 2 * len(waves), len(y) / 3) / len(y)
        deviations = np.sqrt(np.square(errors).mean(axis=0) / freedom)
        return replace(self, trend_season=fixed, smoothing=Smoothing(filters, deviations, len(y)))

    def stages(self) -> Stages:
        return self.trend_season, self._fitted

    @property
    def _fitted(self) -> Smoothing:
        assert self.smoothing is not None
        return self.smoothing

    def misfit(self, y: Floats) -> float:
        """The logarithm of the one-step errors' size in y's own units, to compare scales by."""
        units = np.log(y[-_NOISE_ROWS:]).mean() if self.trend_season.is_logarithmic else 0.0
        return float(np.log(self._fitted.deviations + 1e-300).mean() + units)

    def follow(self, recent: Floats, inputs: Floats, time: int) -> Floats:
        paths = self._paths(recent, np.array([len(recent)]), len(inputs), time - len(recent))
        return self.trend_season.restore(paths[0].mean(axis=-1), time)

    def simulate(self, recent: Floats, known: Floats, inputs: Floats, time: int) -> Floats:
        return self.follow(known, inputs, time)

    def interval(self, recent: Floats, horizon: int, time: int, level: float) -> Floats:
        paths = self._paths(recent, np.array([len(recent)]), horizon, time - len(recent))[0]
        named, steps = _Filters(*self._fitted.filters), np.arange(1, horizon + 1)[:, None]
        # An error moves the forecast j steps later by this much. The slope is uncertain too.
        echoes = named.a * (1 + named.b * np.cumsum(named.p**steps, axis=0))
        growth = (
            1
            + np.cumsum(echoes**2, axis=0)
            - echoes**2
            + (named.a * steps) ** 2 / self._fitted.n_rows
        )
        variances = (self._fitted.deviations**2 * growth).reshape(paths.shape).mean(axis=-1)
        half = stdtrit(self._fitted.n_rows / 2, (1 + level) / 2) * np.sqrt(
            variances + paths.var(axis=-1)
        )
        middle = paths.mean(axis=-1)
        return np.array(
            [self.trend_season.restore(end, time) for end in (middle - half, middle + half)]
        )

    def one_step(self, series: Floats, start: int, first_time: int = 0) -> Floats:
        paths = self._paths(series, np.arange(start, len(series)), 1, first_time)
        return self.trend_season.restore(paths[:, 0].mean(axis=-1), first_time + start)

    def errors(
        self, series: Floats, origins: Integers, horizon: int, first_time: int = 0
    ) -> Floats:
        paths = self._paths(series, origins, horizon, first_time).mean(axis=-1)
        truths = series[origins[:, None] + np.arange(horizon)]
        return self.trend_season.restore_runs(paths, first_time + origins) - truths

    def _paths(self, series: Floats, origins: Integers, horizon: int, first_time: int) -> Floats:
        """Both filters' forecasts of the remainder: shape (n_origins, horizon, n_outputs, 2)."""
        remainder = self.trend_season.remove(series[: origins[-1]], first_time).repeat(2, axis=1)
        levels, trends = _run(self._fitted.filters, remainder)[0][origins, :, None].swapaxes(0, 1)
        named, steps = _Filters(*self._fitted.filters), np.arange(1, horizon + 1)[:, None]
        paths = levels + steps * named.drift + trends * np.cumsum(named.p**steps, axis=0)
        return paths.reshape(len(origins), horizon, self.n_outputs, 2)
