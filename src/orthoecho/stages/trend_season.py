"""The part of a series that follows from time alone."""

import warnings
from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import spans
from orthoecho.core.records import Holds, Record, require

# The ends of the logarithmic scale.
LEAST_AMOUNT, LARGEST_EXPONENT = 1e-300, 700.0


class TrendSeason(Record):
    """Each variable, or its logarithm, is a line plus waves plus a remainder for a model.

    The weights multiply 1, t / 1000 if there is a trend, and the cosines and then the sines of
    2π · frequency · t. They are None until it is fitted.
    """

    has_trend: bool = False
    periods: tuple[float, ...] = ()
    is_logarithmic: bool = False
    frequencies: tuple[float, ...] = ()
    weights: Annotated[Floats | None, Holds("terms variables")] = None
    shift: Annotated[float, Holds(low=0)] = 0.0  # Added before the logarithm.

    @property
    def is_empty(self) -> bool:
        """Whether it leaves a series as it is."""
        return not (self.has_trend or self.periods or self.is_logarithmic)

    def phrase(self) -> str:
        """What to add to a model's description."""
        parts = ["a trend"] * self.has_trend + [f"a season of {p:.4g} steps" for p in self.periods]
        taken = f", after taking out {' and '.join(parts)}" if parts else ""
        return taken + ", on a logarithmic scale" * self.is_logarithmic

    def scaled(self, y: Floats) -> Floats:
        """y on its scale."""
        return np.log((y + self.shift).clip(LEAST_AMOUNT)) if self.is_logarithmic else y

    def measured(self, y: Floats) -> Floats:
        """``scaled``, with NaN, as if it were unknown, for a value that has no logarithm."""
        if not (self.is_logarithmic and np.any(is_low := y + self.shift <= 0)):
            return self.scaled(y)
        warnings.warn(
            f"The model works on a logarithmic scale, so it took {np.count_nonzero(is_low):,} "
            f"value(s) of {0 - self.shift:g} or less as unknown. Fit it to such rows too.",
            stacklevel=2,
        )
        return np.where(is_low, np.nan, self.scaled(y))

    def remove(self, y: Floats, first: int) -> Floats:
        """The remainder of rows that begin at time ``first``."""
        return y if self.weights is None else self.measured(y) - self.values(first, len(y))

    def unscaled(self, values: Floats) -> Floats:
        """Undo ``scaled``."""
        return (
            np.exp(values.clip(max=LARGEST_EXPONENT)) - self.shift
            if self.is_logarithmic
            else values
        )

    def design(self, times: Integers) -> Floats:
        """The constant, the line, the cosines and the sines, at each time."""
        angles = 2 * np.pi * np.outer(times, self.frequencies)
        line = [np.ones(len(times)), times * self.has_trend / 1000]
        return np.column_stack([*line, np.cos(angles), np.sin(angles)])

    def check(self) -> None:
        n_terms = 2 + 2 * len(self.frequencies)
        is_fitted = self.weights is not None and len(self.weights) == n_terms
        require(is_fitted or (self.weights is None and self.is_empty), "the weights miss the waves")

    def values(self, first: int, count: int) -> Floats:
        """The line and the waves, on their scale, for so many rows from time ``first``."""
        assert self.weights is not None
        values = np.empty((count, self.weights.shape[1]))
        for span in spans(0, count, len(self.weights)):
            values[span] = self.design(first + np.arange(span.start, span.stop)) @ self.weights
        return values
