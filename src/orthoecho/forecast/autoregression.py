"""Forecast by a one-step model of lagged values, run on its own output."""

from dataclasses import dataclass, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Data, Floats, Integers
from orthoecho.estimator.parts import part_with_memory, stages_of
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast.seasons import fit_trend_season
from orthoecho.models.stream import Stream
from orthoecho.stages import Affine, Feedback, Lags, Stages, TrendSeason
from orthoecho.stages.base import ONSET_ROW, Running, start
from orthoecho.stages.kernels.feedback import run_free

WARMUP_ROWS = 2000
# A free run is held within this many half-ranges of the middle of the training values.
# A reservoir knows nothing of what lies outside them.
_HALF_RANGES, _RESERVOIR_HALF_RANGES = 3.0, 1.05


@runtime_checkable
class StatefulModel(Predictor, Protocol):
    """A model with memory. It fits a list of recordings, and carries its state in a stream."""

    def stream(self, warmup: Data = None) -> Stream:
        """Go on from where training ended; or from rest, through the ``warmup`` rows."""


def check_one_step_model(model: Predictor) -> None:
    """Refuse a model whose memory could not be carried from one step to the next."""
    if not isinstance(model, StatefulModel) and (part := part_with_memory(model)) is not None:
        raise ValueError(
            f"Inside a {type(model).__name__}, the {type(part).__name__} would lose its memory at "
            "every step: give the forecaster a ReservoirRegressor itself, which standardises its "
            "inputs and takes any readout."
        )


@dataclass(frozen=True)
class Autoregression:
    """A ``Method``. No lag or state reaches from one recording into another."""

    model: Predictor
    lags: Lags
    n_outputs: int
    trend_season: TrendSeason
    feedback: Feedback | None = None

    def fit(self, recordings: list[Floats], most_rows: int | None = None) -> Self:
        fixed = fit_trend_season(self.trend_season, recordings[0][:, : self.n_outputs])
        fitted, max_lag = replace(self, trend_season=fixed), self.lags.max_lag
        remainders = [fitted._remainder(series, 0) for series in recordings]
        model, has_memory = clone(self.model), isinstance(self.model, StatefulModel)
        first = -most_rows - max_lag if most_rows and has_memory else 0
        X = [self.lags.rows(series[first:]) for series in remainders]
        y = [series[first:][max_lag:, : self.n_outputs] for series in remainders]
        model.fit(*((X, y) if has_memory else map(np.concatenate, (X, y))))
        seen = np.concatenate(remainders)
        feedback = Feedback(np.array([seen.min(axis=0), seen.max(axis=0)]))
        return replace(fitted, model=model, feedback=feedback)

    def stages(self) -> Stages:
        assert self.feedback is not None
        return self.trend_season, self.lags, *self._model_stages(), self.feedback

    def follow(self, recent: Floats, inputs: Floats, time: int) -> Floats:
        max_lag = self.lags.max_lag
        known = self._remainder(recent[len(recent) - max_lag :], time - max_lag)
        return self._run(self._running(None), known, inputs, time)

    def simulate(self, recent: Floats, known: Floats, inputs: Floats, time: int) -> Floats:
        first = time - len(known)
        given = self._remainder(known, first)
        known = self._padded(given)
        model = self._running(known)
        if ONSET_ROW in model.state and given.shape[1] == self.n_outputs:
            # With no input to pull it back, a run that the onset's guesses throw off stays off.
            # So lend the reservoir a likely past.
            past = self._remainder(recent, first - len(recent))
            known = self._padded(np.vstack([past[: _analogue(past, given)], given]))
            model = self._running(known)
        return self._run(model, known, inputs, time)

    def interval(self, recent: Floats, horizon: int, time: int, level: float) -> None:
        return None

    def one_step(self, series: Floats, start: int, first_time: int = 0) -> Floats:
        remainder = self._remainder(series, first_time)
        rows = self.lags.rows(remainder[start - self.lags.max_lag :])
        predicted = self._running(remainder[:start]).apply(rows)
        return self.trend_season.restore(predicted, first_time + start)

    def errors(
        self, series: Floats, origins: Integers, horizon: int, first_time: int = 0
    ) -> Floats:
        remainder, max_lag = self._remainder(series, first_time), self.lags.max_lag
        runs = remainder[origins[:, None] + np.arange(-max_lag, horizon)]
        limits = self._limits(runs, horizon / (first_time + origins))
        model, seen = self._running(remainder[: origins[0]]), origins[0]
        if not model.memories:
            run_free(model, self.lags, runs, limits)
        else:
            for origin, run, own_limits in zip(origins, runs, limits, strict=True):
                if origin > seen:
                    model.apply(self.lags.rows(remainder[seen - max_lag : origin]))
                state, seen = model.state, origin
                run_free(model, self.lags, run[None], own_limits[None])
                model.restore(state)
        outputs = runs[:, max_lag:, : self.n_outputs]
        forecasts = self.trend_season.restore_runs(outputs, first_time + origins)
        return forecasts - series[origins[:, None] + np.arange(horizon), : self.n_outputs]

    def _model_stages(self) -> Stages:
        return stages_of(self.model, self.n_outputs)

    def _remainder(self, series: Floats, first: int) -> Floats:
        if self.trend_season.is_empty:
            return series
        outputs, inputs = np.hsplit(series, [self.n_outputs])
        return np.hstack([self.trend_season.remove(outputs, first), inputs])

    def _padded(self, known: Floats) -> Floats:
        return np.pad(known, [(max(0, self.lags.max_lag - len(known)), 0), (0, 0)], mode="edge")

    def _running(self, earlier: Floats | None) -> Running:
        """The model as training left it, or having run from rest through an earlier remainder."""
        if not isinstance(self.model, StatefulModel):
            return start(self._model_stages(), wants_machine=True)
        if earlier is None:
            return self.model.stream().running
        return self.model.stream(
            self.lags.rows(earlier[-WARMUP_ROWS - self.lags.max_lag :])
        ).running

    def _run(self, model: Running, known: Floats, inputs: Floats, time: int) -> Floats:
        """Run on from the known remainder, over the inputs of the rows from ``time``."""
        max_lag, count = self.lags.max_lag, self.n_outputs
        series = np.zeros((max_lag + len(inputs), known.shape[1]))
        series[:max_lag], series[max_lag:, count:] = known[len(known) - max_lag :], inputs
        runs = series[None]
        run_free(model, self.lags, runs, self._limits(runs, np.array([len(inputs) / time])))
        return self.trend_season.restore(series[max_lag:, :count], time)

    def _limits(self, runs: Floats, relative_lengths: Floats) -> Floats:
        """Each output's least and greatest value, in runs so many times as long as their past."""
        assert self.feedback is not None
        count, (low, high) = self.n_outputs, self.feedback.ranges
        middle, half = (low + high) / 2, (high - low) / 2
        has_memory = isinstance(self.model, StatefulModel)
        n_halves = np.full(len(runs), _RESERVOIR_HALF_RANGES if has_memory else _HALF_RANGES)
        # Asking a reservoir for its stages would make it fit its onset.
        is_linear = not has_memory and [s.kind for s in self._model_stages()] == [Affine.kind]
        if is_linear:  # It may carry a drift on.
            n_halves += 4 * relative_lengths
        # Larger inputs, or a start further out, than in training widen the limits in proportion.
        unit = np.where(half > 0, half, np.inf)[count:]
        excess = (np.abs(runs[:, :, count:] - middle[count:]) / unit).max(axis=(1, 2), initial=1)
        first = np.abs(runs[:, : self.lags.max_lag, :count] - middle[:count]).max(axis=1, initial=0)
        room = n_halves[:, None] * np.maximum(np.outer(excess, half[:count]), first)
        return np.ascontiguousarray(
            np.stack([middle[:count] - room, middle[:count] + room], axis=1)
        )


def _analogue(series: Floats, stretch: Floats) -> int:
    """The row from which a series is most like a short stretch, as in the method of analogues."""
    stretch, deviation = stretch[: len(series)], series.std(axis=0)
    unit, n_places = np.where(deviation > 0, deviation, np.inf), len(series) - len(stretch) + 1
    distances = np.zeros(n_places)
    for step, row in enumerate(stretch):
        distances += np.square((series[step : step + n_places] - row) / unit).sum(axis=1)
    return int(distances.argmin())
