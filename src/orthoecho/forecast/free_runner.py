"""One way of forecasting: a pattern, a choice of lags and a one-step model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.machine import identity
from orthoecho.forecast.closed_loop import run_free
from orthoecho.forecast.pattern import Pattern
from orthoecho.forecast.taps import Taps

_WARMUP_ROWS = 2000
# A free run is held within this many half-ranges of the middle of the training values.
# A reservoir knows nothing of what lies outside them.
_REACH, _RESERVOIR_REACH = 3.0, 1.05


@dataclass(frozen=True)
class FreeRunner:
    """A series has a row for each time, with ``n_outputs`` outputs and then any outside inputs."""

    model: Any
    taps: Taps
    n_outputs: int
    pattern: Pattern
    ranges: Any = None  # Each column's least and greatest remainder, once fitted.

    def fit(self, recordings: list[Floats], most_rows: int | None = None) -> Self:
        """A fitted copy. No lag or state reaches from one recording into another.

        A reservoir sees only the last ``most_rows`` rows of each.
        """
        fitted = replace(self, pattern=self.pattern.fit(recordings[0][:, : self.n_outputs]))
        remainders = [fitted._remainder(series, 0) for series in recordings]
        first = -most_rows - self.taps.reach if most_rows and self._has_memory else 0
        X = [self.taps.rows(series[first:]) for series in remainders]
        y = [series[first:][self.taps.reach :, : self.n_outputs] for series in remainders]
        model = clone(self.model)
        model.fit(*((X, y) if self._has_memory else map(np.concatenate, (X, y))))
        seen = np.concatenate(remainders)
        return replace(fitted, model=model, ranges=np.array([seen.min(axis=0), seen.max(axis=0)]))

    def follow(self, recent: Floats, inputs: Floats, time: int) -> Floats:
        """Continue the last training recording, which ended with ``recent`` before ``time``."""
        stream = self.model.stream() if self._has_memory else None
        known = self._remainder(recent[len(recent) - self.taps.reach :], time - self.taps.reach)
        return self._run(self._machine(stream), known, inputs, time)

    def simulate(self, known: Floats, inputs: Floats, time: int) -> Floats:
        """Continue other rows, which end just before ``time``."""
        known = self._remainder(known, time - len(known))
        known = np.pad(known, [(max(0, self.taps.reach - len(known)), 0), (0, 0)], mode="edge")
        return self._run(self._machine(self._warm(known)), known, inputs, time)

    def one_step(self, series: Floats, start: int, first_time: int = 0) -> Floats:
        """Predict each row from ``start`` on, from the true rows before it."""
        remainder = self._remainder(series, first_time)
        rows = self.taps.rows(remainder[start - self.taps.reach :])
        stream = self._warm(remainder[:start])
        predicted = stream.run(rows) if stream else self.model.predict(rows)
        return self.pattern.restore(predicted.reshape(len(rows), -1), first_time + start)

    def errors(
        self, series: Floats, origins: Integers, horizon: int, first_time: int = 0
    ) -> Floats:
        """Forecast less truth, from each origin: shape (n_origins, horizon, n_outputs)."""
        remainder, reach = self._remainder(series, first_time), self.taps.reach
        runs = remainder[origins[:, None] + np.arange(-reach, horizon)]
        limits = self._limits(runs, horizon / (first_time + origins))
        stream, seen = self._warm(remainder[: origins[0]]), origins[0]
        if stream is None:
            run_free(self._machine(None), self.taps, runs, limits)
        else:
            for origin, run, own_limits in zip(origins, runs, limits, strict=True):
                stream.run(self.taps.rows(remainder[seen - reach : origin]))
                state, seen = stream.state, origin
                run_free(self._machine(stream), self.taps, run[None], own_limits[None])
                stream.restore(state)
        forecasts = self.pattern.restore_runs(
            runs[:, reach:, : self.n_outputs], first_time + origins
        )
        return forecasts - series[origins[:, None] + np.arange(horizon), : self.n_outputs]

    @property
    def _has_memory(self) -> bool:
        return hasattr(self.model, "stream")

    def _remainder(self, series: Floats, first: int) -> Floats:
        if self.pattern.is_empty:
            return series
        outputs, inputs = np.hsplit(series, [self.n_outputs])
        return np.hstack([self.pattern.remove(outputs, first), inputs])

    def _warm(self, remainder: Floats) -> Any:
        """A stream that has run from rest through the end of these rows."""
        if not self._has_memory:
            return None
        return self.model.stream(self.taps.rows(remainder[-_WARMUP_ROWS - self.taps.reach :]))

    def _machine(self, stream: Any) -> Any:
        """The compiled model or, where there is none, a function of one row."""
        if stream:
            return stream.machine if stream.is_compiled else stream.step
        if getattr(self.model, "is_linear", False):
            return self.model.after(identity(len(self.taps.lags)))
        if hasattr(self.model, "machine"):
            return self.model.machine()
        return lambda row: self.model.predict(row[None])

    def _run(self, machine: Any, known: Floats, inputs: Floats, time: int) -> Floats:
        """Run on from the known remainder, over the inputs of the rows from ``time``."""
        reach, count = self.taps.reach, self.n_outputs
        series = np.zeros((reach + len(inputs), known.shape[1]))
        series[:reach], series[reach:, count:] = known[len(known) - reach :], inputs
        runs = series[None]
        run_free(machine, self.taps, runs, self._limits(runs, np.array([len(inputs) / time])))
        return self.pattern.restore(series[reach:, :count], time)

    def _limits(self, runs: Floats, relative_lengths: Floats) -> Floats:
        """Each output's least and greatest value, in runs so many times as long as their past."""
        count, (low, high) = self.n_outputs, self.ranges
        middle, half = (low + high) / 2, (high - low) / 2
        n_halves = np.full(len(runs), _RESERVOIR_REACH if self._has_memory else _REACH)
        if getattr(self.model, "is_linear", False):  # It may carry a drift on.
            n_halves += 4 * relative_lengths
        # Larger inputs, or a start further out, than in training widen the limits in proportion.
        inputs = (
            np.abs(runs[:, :, count:] - middle[count:]) / np.where(half > 0, half, np.inf)[count:]
        )
        excess = inputs.max(axis=(1, 2), initial=1)
        start = np.abs(runs[:, : self.taps.reach, :count] - middle[:count]).max(axis=1, initial=0)
        room = n_halves[:, None] * np.maximum(np.outer(excess, half[:count]), start)
        return np.ascontiguousarray(
            np.stack([middle[:count] - room, middle[:count] + room], axis=1)
        )
