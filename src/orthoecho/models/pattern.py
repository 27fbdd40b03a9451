"""The part of a series that follows from time alone: its trend and its seasons."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import detrend

from orthoecho.arrays import Floats

_MOST_HARMONICS = 12
_MOST_FITTED_ROWS = 100_000


@dataclass(frozen=True)
class Pattern:
    """y, or its logarithm, is a line plus waves plus a remainder that is left to a model."""

    has_trend: bool = False
    periods: tuple[float, ...] = ()
    is_logarithmic: bool = False
    frequencies: tuple[float, ...] = ()
    weights: Floats | None = None

    def __str__(self) -> str:
        parts = ["a trend"] * self.has_trend + [f"a season of {p:.4g} steps" for p in self.periods]
        return " and ".join(parts) + (", on a logarithmic scale" if self.is_logarithmic else "")

    @property
    def is_empty(self) -> bool:
        """Whether it leaves the series as it is."""
        return not (self.has_trend or self.periods)

    def fit(self, y: Floats) -> Self:
        """Fit to y, of shape (n_rows, n_variables), choosing each season's harmonics by BIC."""
        if self.is_empty:
            return self
        times = np.arange(len(y))[-_MOST_FITTED_ROWS:]
        values = np.log(y[times]) if self.is_logarithmic else y[times]
        best = self._solve(times, values)[1]
        for period in self.periods:
            harmonics = np.arange(1, min(_MOST_HARMONICS, int(period / 2)) + 1) / period
            options = [
                replace(self, frequencies=(*best.frequencies, *harmonics[:count].tolist()))
                for count in range(1, len(harmonics) + 1)
            ]
            best = min((option._solve(times, values) for option in options), key=lambda o: o[0])[1]
        return best

    def remove(self, y: Floats, first: int) -> Floats:
        """The remainder of rows that begin at time ``first``."""
        if self.weights is None:
            return y
        values = np.log(y.clip(1e-300)) if self.is_logarithmic else y
        return values - self._design(first + np.arange(len(y))) @ self.weights

    def restore(self, remainder: Floats, first: int) -> Floats:
        """Undo ``remove``."""
        if self.weights is None:
            return remainder
        values = remainder + self._design(first + np.arange(len(remainder))) @ self.weights
        return np.exp(values.clip(max=700)) if self.is_logarithmic else values

    def _design(self, times: np.ndarray) -> Floats:
        angles = 2 * np.pi * np.outer(times, self.frequencies)
        line = [np.ones(len(times)), times * self.has_trend / 1000]
        return np.column_stack([*line, np.cos(angles), np.sin(angles)])

    def _solve(self, times: np.ndarray, values: Floats) -> tuple[float, Self]:
        design = self._design(times)
        weights = np.linalg.lstsq(design.T @ design, design.T @ values, rcond=1e-13)[0]
        rounding = 1e-18 * values.var(axis=0) + 1e-300
        squares = np.square(values - design @ weights).sum(axis=0) + rounding
        bic = len(times) * np.log(squares).mean() + design.shape[1] * np.log(len(times))
        return bic, replace(self, weights=weights.astype(np.float64))


def strongest_period(y: Floats) -> float | None:
    """The period of the sharpest line in a series' spectrum, if it repeats at least three times."""
    values = detrend(y[-_MOST_FITTED_ROWS:])
    count = len(values)
    power = np.square(np.abs(np.fft.rfft(values * np.hanning(count), 4 * count)))
    if count < 12 or not power.any():
        return None
    peak = 12 + int(power[12:].argmax())
    near = power[max(1, peak - 60) : peak + 60]
    if peak == 12 or power[peak] < 20 * np.median(near):
        return None
    times = np.arange(count)

    def unexplained(frequency: float) -> float:
        return Pattern(True, frequencies=(frequency,))._solve(times, values[:, None])[0]

    limits = (peak - 2) / (4 * count), min(peak + 2, 2 * count) / (4 * count)
    period = 1 / minimize_scalar(unexplained, bounds=limits, options={"xatol": 1e-3 / count}).x
    # Prefer a whole number, if the two stay in step over the series.
    cycles_apart = abs(period - round(period)) * count / period**2
    return float(round(period) if cycles_apart < 0.05 else period)
