"""The stages that a forecaster puts around a one-step model, or in its place.

A series has a row for each time, with the variables to forecast first and then any outside inputs.
These stages need the time or the earlier rows, so ``orthoecho.forecast`` runs them.
"""

from functools import cached_property
from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import spans
from orthoecho.core.lags import lag_matrix
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import Stage

MOST_LAG = 100_000


class SeriesStage(Stage):
    """A stage of a forecaster."""

    @property
    def compiles(self) -> bool:
        return False


class TrendSeason(SeriesStage):
    """Each variable, or its logarithm, is a line plus waves plus a remainder for the next stages.

    The weights multiply 1, t / 1000 if there is a trend, and the cosines and then the sines of
    2π · frequency · t. They are None until it is fitted.
    """

    kind = "trend_season"
    has_trend: bool = False
    periods: tuple[float, ...] = ()
    is_logarithmic: bool = False
    frequencies: tuple[float, ...] = ()
    weights: Annotated[Floats | None, Holds("terms variables")] = None

    @property
    def is_empty(self) -> bool:
        """Whether it has neither a trend nor a season."""
        return not (self.has_trend or self.periods)

    def phrase(self) -> str:
        """What to add to a model's description."""
        parts = ["a trend"] * self.has_trend + [f"a season of {p:.4g} steps" for p in self.periods]
        taken = f", after taking out {' and '.join(parts)}" if parts else ""
        return taken + ", on a logarithmic scale" * self.is_logarithmic

    def scaled(self, y: Floats) -> Floats:
        """y on its scale."""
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

    def check(self) -> None:
        n_terms = 2 + 2 * len(self.frequencies)
        is_fitted = self.weights is not None and len(self.weights) == n_terms
        require(is_fitted or (self.weights is None and self.is_empty), "the weights miss the waves")

    def _values(self, first: int, count: int) -> Floats:
        assert self.weights is not None
        values = np.empty((count, self.weights.shape[1]))
        for span in spans(0, count, len(self.weights)):
            values[span] = self.design(first + np.arange(span.start, span.stop)) @ self.weights
        return values


class Lags(SeriesStage):
    """Input i of the one-step model at time t is ``series[t − lags[i], columns[i]]``."""

    kind = "lags"
    lags: Annotated[Integers, Holds("inputs", 0, MOST_LAG)]
    columns: Annotated[Integers, Holds("inputs", 0)]

    @property
    def n_outputs(self) -> int:
        return len(self.lags)

    @cached_property
    def max_lag(self) -> int:
        """How many earlier rows are needed."""
        return int(self.lags.max())

    def names(self, columns: list[str]) -> list[str]:
        """Names such as y[t-1] and u[t]."""
        pairs = zip(self.lags, self.columns, strict=True)
        return [f"{columns[column]}[t{-lag or ''}]" for lag, column in pairs]

    def rows(self, series: Floats) -> Floats:
        """The model's inputs for each time from ``max_lag`` on."""
        rows = np.empty((len(series) - self.max_lag, self.n_outputs))
        if len(rows):
            lagged = lag_matrix(series, self.max_lag)
            for index, (lag, column) in enumerate(zip(self.lags, self.columns, strict=True)):
                rows[:, index] = lagged[:, lag, column]
        return rows


class Feedback(SeriesStage):
    """Takes the model's outputs as the series' next row, within limits set by these ranges."""

    kind = "feedback"
    ranges: Annotated[Floats, Holds("2 columns")]  # Each column's least and greatest remainder.


class Smoothing(SeriesStage):
    """Forecasts each variable by the mean of two filters, whose columns stand side by side.

    A column holds a, b, p, the drift and the first trend. With e = y − level − p · trend − drift,
    level ← y − (1 − a) e and trend ← p · trend + a b e.
    """

    kind = "smoothing"
    filters: Annotated[Floats, Holds("5 filters")]
    deviations: Annotated[Floats, Holds("filters", low=0)]  # Of the one-step errors.
    n_rows: Annotated[int, Holds(low=1)]  # That it was fitted to.


class Floor(SeriesStage):
    """Forecasts go no lower, once the trend and seasons are back in."""

    kind = "floor"
    floors: Annotated[Floats, Holds("variables", high=1e308, finite=False)]
