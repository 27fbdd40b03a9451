"""Run a fitted forecaster on from the end of its series."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.forecast.backtests import free_runs, spread_origins
from orthoecho.forecast.folds import Window
from orthoecho.stages import Average, Floor, Onset
from orthoecho.stages.base import PREDICTION_NOISE, Running, State, layers_of, walk


class LimitWarning(UserWarning):
    """A free run has gone where its model is held at a limit, or levels off."""


@dataclass(frozen=True)
class Ending:
    """A model, and the last rows of its series, which end before ``time``."""

    average: Average
    recent: Floats
    time: int

    def running(self, known: Floats | None = None) -> Running:
        """Ready for the row at ``time``; or else after other rows, which take the next times."""
        if known is None:
            (running := self.average.start(PREDICTION_NOISE)).restore(self._state)
            return running
        time = self.time + len(known)
        onsets = (stage.n_rows for stage in walk((self.average,)) if isinstance(stage, Onset))
        if 0 < len(known) <= max(onsets, default=0) and known.shape[1] == self.average.n_variables:
            # With no input to pull it back, a run that the onset's guesses throw off stays off.
            # So lend the reservoir a likely past.
            known = np.vstack([self._likely_past(known), known])
        return self.average.warmed_up(known, time, PREDICTION_NOISE)

    def follow(self, inputs: Floats) -> Floats:
        """A row of the variables for each row of outside inputs, which may have no columns."""
        return run_free(self.running(), self.average.n_variables, inputs)

    def simulate(self, known: Floats, inputs: Floats) -> Floats:
        """``follow``, after other known rows."""
        return run_free(self.running(known), self.average.n_variables, inputs)

    def backtest(self, later: Floats, horizon: int, floor: Floor) -> Floats:
        """Forecast less truth, from origins in the rows that follow."""
        count, start = self.average.n_variables, len(self.recent)
        if horizon == 1:
            return (floor.apply(self.running().apply(later)) - later[:, :count])[:, None]
        series = np.vstack([self.recent, later])
        window = Window(series, spread_origins(start, len(series), horizon))
        errors = free_runs(self.average.members, count, window, horizon, self.time - start)
        return np.maximum(
            errors, floor.floors - series[window.origins[:, None] + np.arange(horizon), :count]
        )

    @cached_property
    def _state(self) -> State:
        """The warm-up takes longer than most forecasts, so it runs once."""
        return self.average.warmed_up(self.recent, self.time, PREDICTION_NOISE).state

    def _likely_past(self, known: Floats) -> Floats:
        """What came before the rows most like these, as in the method of analogues."""
        fixed, first = self.average.members[0].trend_season, self.time - len(self.recent)
        if fixed.weights is None or fixed.weights.shape[1] != known.shape[1]:
            return self.recent[: _analogue(self.recent, known)]
        past = fixed.remove(self.recent, first)
        past = past[: _analogue(past, fixed.remove(known, self.time))]
        return fixed.unscaled(past + fixed.values(self.time - len(past), len(past)))


def run_free(
    running: Running, n_variables: int, inputs: Floats, measured: Floats | float = np.nan
) -> Floats:
    """Run on over outside inputs, and say where a limit acts. What is measured is fed back."""
    rows, values = (
        np.empty((len(inputs), n_variables + inputs.shape[1])),
        np.empty((len(inputs), n_variables)),
    )
    rows[:, :n_variables], rows[:, n_variables:] = measured, inputs
    before = layers_of(running.state)[0]
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            for span, block in running.blocks(rows):
                values[span] = block
    except DivergenceError as error:
        error.args = (
            f"The free run became infinite at step {error.row + 1:,}, since the model is unstable "
            "there: shorten the run, or fit the model to rows of that size.",
        )
        raise
    if not before["n_held"] and (clock := layers_of(running.state)[0])["n_held"]:
        warn_of_limit(clock["n_held"], clock["first_held"] - before["time"])
    return values


def warn_of_limit(n_steps: int, first: int) -> None:
    """Say that so many steps of a run were held."""
    warnings.warn(
        f"The run goes far outside what the model was fitted to for {n_steps:,} step(s), first at "
        f"step {first + 1:,}. There a limit holds the model, so do not trust it.",
        LimitWarning,
        skip_file_prefixes=(str(Path(__file__).parents[1]),),
    )


def _analogue(series: Floats, stretch: Floats) -> int:
    """The row from which a series is most like a short stretch."""
    stretch, deviation = stretch[: len(series)], series.std(axis=0)
    unit, n_places = np.where(deviation > 0, deviation, np.inf), len(series) - len(stretch) + 1
    distances = np.zeros(n_places)
    for step, row in enumerate(stretch):
        distances += np.square((series[step : step + n_places] - row) / unit).sum(axis=1)
    return int(distances.argmin())
