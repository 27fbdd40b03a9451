"""Forecast a series by running a one-step model on its own predictions."""

from typing import Any, ClassVar, Self

import numpy as np

from orthoecho.arrays import Data, Floats, Seed
from orthoecho.checks import check_targets
from orthoecho.models.closed_loop import Taps, run_free
from orthoecho.models.parts import Composite
from orthoecho.models.reservoir_regressor import ReservoirRegressor


class Forecaster(Composite):
    """y[t] = model(y[t − 1], …, y[t − lags])."""

    _default_parts: ClassVar = {"model": ReservoirRegressor}

    def __init__(self, model: Any = None, *, lags: int = 1, random_state: Seed = None) -> None:
        self.model = model
        self.lags = lags
        self.random_state = random_state

    def fit(self, y: Data) -> Self:
        """Fit the one-step model to a series."""
        series = check_targets(y, len(y)).reshape(-1, 1)
        self.model_ = self._fresh_part("model").fit(self._taps().rows(series), series[self.lags :])
        self.recent_ = series[-self.lags :].copy()
        self.limits_ = np.array([series.min(axis=0), series.max(axis=0)])
        return self

    def forecast(self, horizon: int) -> Floats:
        """Continue the series."""
        series = np.vstack([self.recent_, np.zeros((horizon, 1))])
        run_free(self.model_.stream().machine, self._taps(), series, self.limits_)
        return series[self.lags :, 0]

    def _taps(self) -> Taps:
        return Taps(np.arange(1, self.lags + 1), np.zeros(self.lags, dtype=np.int64))
