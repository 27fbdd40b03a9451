"""The part of a series that follows from time alone: its trend and its seasons."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import spans

_MOST_HARMONICS = 12
_MOST_FITTED_ROWS = 100_000


def harmonics(period: float) -> list[float]:
    """The frequencies that a season of this many steps may hold."""
    return [count / period for count in range(1, min(_MOST_HARMONICS, int(period / 2)) + 1)]


@dataclass(frozen=True)
class Pattern:
    """y, or its logarithm, is a line plus waves plus a remainder that is left to a model."""

    has_trend: bool = False
    periods: tuple[float, ...] = ()
    is_logarithmic: bool = False
    frequencies: tuple[float, ...] = ()
    weights: Floats | None = None

    def phrase(self) -> str:
        """What to add to a model's description."""
        parts = ["a trend"] * self.has_trend + [f"a season of {p:.4g} steps" for p in self.periods]
        taken = f", after taking out {' and '.join(parts)}" if parts else ""
        return taken + ", on a logarithmic scale" * self.is_logarithmic

    @property
    def is_empty(self) -> bool:
        """Whether it leaves the series as it is."""
        return not (self.has_trend or self.periods)

    def fit(self, y: Floats) -> Self:
        """Fit to y, of shape (n_rows, n_variables), choosing each season's harmonics by BIC."""
        if self.is_empty:
            return self
        times = np.arange(len(y))[-_MOST_FITTED_ROWS:]
        offered = [harmonics(period) for period in self.periods]
        frequencies = [frequency for season in offered for frequency in season]
        offset = (values := self.scaled(y[times])).mean(axis=0)
        rows = np.hstack(
            [replace(self, frequencies=tuple(frequencies)).design(times), values - offset]
        )
        solve = partial(_solve, rows.T @ rows, len(frequencies), len(times))
        kept: list[int] = []
        for start, season in zip(accumulate(map(len, offered), initial=0), offered, strict=False):
            options = [[*kept, *range(start, start + n)] for n in range(1, len(season) + 1)]
            kept = min(options, key=lambda waves: solve(waves)[0])
        weights = solve(kept)[1]
        weights[0] += offset
        return replace(self, frequencies=tuple(frequencies[i] for i in kept), weights=weights)

    def scaled(self, y: Floats) -> Floats:
        """y on the pattern's scale."""
        return np.log(y.clip(1e-300)) if self.is_logarithmic else y

    def remove(self, y: Floats, first: int) -> Floats:
        """The remainder of rows that begin at time ``first``."""
        return y if self.weights is None else self.scaled(y) - self._values(first, len(y))

    def restore(self, remainder: Floats, first: int) -> Floats:
        """Undo ``remove``."""
        return self.restore_runs(remainder[None], np.array([first]))[0]

    def restore_runs(self, remainders: Floats, firsts: Integers) -> Floats:
        """``restore`` for shape (n_runs, n_rows, n_variables), with the runs in time order."""
        if self.weights is None:
            return remainders
        rows = (firsts - firsts[0])[:, None] + np.arange(remainders.shape[1])
        values = remainders + self._values(firsts[0], rows.max() + 1)[rows]
        return np.exp(values.clip(max=700)) if self.is_logarithmic else values

    def design(self, times: Integers) -> Floats:
        """The constant, the line, the cosines and the sines, at each time."""
        angles = 2 * np.pi * np.outer(times, self.frequencies)
        line = [np.ones(len(times)), times * self.has_trend / 1000]
        return np.column_stack([*line, np.cos(angles), np.sin(angles)])

    def _values(self, first: int, count: int) -> Floats:
        assert self.weights is not None
        values = np.empty((count, self.weights.shape[1]))
        for span in spans(0, count, len(self.weights)):
            values[span] = self.design(first + np.arange(span.start, span.stop)) @ self.weights
        return values


def _solve(gram: Floats, n_offered: int, n_rows: int, waves: list[int]) -> tuple[float, Any]:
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
    line = Pattern(has_trend=True).fit(y[-count:, None])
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
        rows = np.column_stack([Pattern(True, frequencies=(frequency,)).design(times), values])
        return _solve(rows.T @ rows, 1, count, [0])[0]

    limits = (peak - 2) / (4 * count), min(peak + 2, 2 * count) / (4 * count)
    period = 1 / minimize_scalar(unexplained, bounds=limits, options={"xatol": 1e-3 / count}).x
    # Prefer a whole number, if the two stay in step over the series.
    cycles_apart = abs(period - round(period)) * count / period**2
    return float(round(period) if cycles_apart < 0.05 else period)
