"""The contract between a forecaster and the methods that it chooses among.

A series has a row for each time, with ``n_outputs`` variables and then any outside inputs.
"""

from typing import Protocol, Self

from orthoecho.core.arrays import Floats, Integers
from orthoecho.stages import Stages, TrendSeason


class Method(Protocol):
    """One way of forecasting. It is frozen: ``fit`` gives a copy, on which the rest are called."""

    @property
    def n_outputs(self) -> int:
        """How many variables it forecasts."""

    @property
    def trend_season(self) -> TrendSeason:
        """What it takes out of the series first."""

    @property
    def model(self) -> object | None:
        """Its one-step estimator, if it has one."""

    def fit(self, recordings: list[Floats], most_rows: int | None = None) -> Self:
        """A fitted copy. A costly method may see only the last ``most_rows`` of each recording."""

    def stages(self) -> Stages:
        """What it has learned."""

    def follow(self, recent: Floats, inputs: Floats, time: int) -> Floats:
        """Continue the last training recording, which ended with ``recent`` before ``time``.

        Returns a row of outputs for each row of ``inputs``.
        """

    def simulate(self, recent: Floats, known: Floats, inputs: Floats, time: int) -> Floats:
        """``follow`` for other rows, ``known``, which take the times after ``recent``."""

    def interval(self, recent: Floats, horizon: int, time: int, level: float) -> Floats | None:
        """The lower and the upper ends about ``follow``; or None, if backtests must size them."""

    def one_step(self, series: Floats, start: int, first_time: int = 0) -> Floats:
        """Predict each row from ``start`` on, from the true rows before it."""

    def errors(
        self, series: Floats, origins: Integers, horizon: int, first_time: int = 0
    ) -> Floats:
        """Forecast less truth, from each origin: shape (n_origins, horizon, n_outputs)."""
