"""The earlier values that a one-step model sees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.checks import check_number

_MOST_LAG = 100_000


@dataclass(frozen=True)
class Taps:
    """Which earlier values make up a model's input row.

    A series has a row for each time step, with the outputs first and then the outside inputs.
    Input ``i`` of the model at time t is ``series[t - lags[i], columns[i]]``.
    """

    lags: Integers
    columns: Integers

    @classmethod
    def of(cls, lags: Any, input_lags: Any, n_outputs: int, n_inputs: int, automatic: int) -> Self:
        """From a forecaster's settings, in which "auto" stands for ``automatic`` steps."""
        own = _lag_list("lags", lags, 1, automatic)
        outside = _lag_list("input_lags", input_lags, 0, automatic if automatic > 1 else 0)
        pairs = [(lag, column) for column in range(n_outputs) for lag in own]
        pairs += [(lag, n_outputs + column) for column in range(n_inputs) for lag in outside]
        if not pairs:
            raise ValueError("The model would have no inputs: give lags of at least 1.")
        return cls(*np.array(pairs, dtype=np.int64).T.copy())

    def names(self, columns: list[str]) -> list[str]:
        """Names such as y[t-1] and u[t]."""
        pairs = zip(self.lags, self.columns, strict=True)
        return [f"{columns[column]}[t{-lag or ''}]" for lag, column in pairs]

    @property
    def reach(self) -> int:
        """How many earlier rows are needed."""
        return int(self.lags.max())

    def rows(self, series: Floats) -> Floats:
        """The model's inputs for each time from ``reach`` on."""
        n_rows = len(series) - self.reach
        rows = np.empty((n_rows, len(self.lags)))
        for index, (lag, column) in enumerate(zip(self.lags, self.columns, strict=True)):
            rows[:, index] = series[self.reach - lag : len(series) - lag, column]
        return rows


def _lag_list(name: str, given: Any, first: int, automatic: int) -> list[int]:
    if np.ndim(given) == 0:
        check_number(name, given, 0, _MOST_LAG, whole=True, also=["auto"])
        return list(range(first, (automatic if given == "auto" else given) + 1))
    for lag in given:
        check_number(f"Each of {name}", lag, first, _MOST_LAG, whole=True)
    return sorted(set(given))
