"""A one-step model of lagged values, fed its own predictions where the truth is unknown."""

from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import DivergenceError, Machine, advance, assemble
from orthoecho.core.lags import lag_matrix
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages import base
from orthoecho.stages.base import Running, Stage, Stages, State
from orthoecho.stages.onset import split_onset

MOST_LAG = 100_000
# Spare rows of the history, so that it seldom slides.
_SPARE_ROWS = 256


class Lags(Record):
    """Input i of the one-step model at time t is ``series[t − lags[i], columns[i]]``."""

    lags: Annotated[Integers, Holds("inputs", 0, MOST_LAG)]
    columns: Annotated[Integers, Holds("inputs", 0)]

    def __len__(self) -> int:
        return len(self.lags)

    @cached_property
    def max_lag(self) -> int:
        """How many earlier rows are needed."""
        return int(self.lags.max())

    def names(self, columns: list[str]) -> list[str]:
        """Names such as y[t-1] and u[t]."""
        pairs = zip(self.lags, self.columns, strict=True)
        return [f"{columns[column]}[t{-lag or ''}]" for lag, column in pairs]

    def rows(self, series: Floats, which: Integers | slice = slice(None)) -> Floats:
        """The model's inputs for the times from ``max_lag`` on, or for some of those."""
        if len(series) <= self.max_lag:
            return np.empty((0, len(self)))
        which = which if isinstance(which, slice) else which[:, None]
        return np.ascontiguousarray(
            lag_matrix(series, self.max_lag)[which, self.lags, self.columns]
        )


class Loop(Stage):
    """ŷ[t] = stages(lagged y and u), within ``limits``, for the row [y[t], u[t]].

    Where y[t] is NaN, ŷ[t] takes its place. At rest, the first row stands for all before it, with
    ``level`` for what it lacks.
    """

    kind = "loop"
    lags: Lags
    stages: tuple[Stage, ...]
    n_columns: Annotated[int, Holds(low=1)]
    level: Annotated[Floats, Holds("outputs")]
    limits: Annotated[Floats, Holds("2 outputs", finite=False)]

    @property
    def n_inputs(self) -> int:
        return self.n_columns

    @property
    def n_outputs(self) -> int:
        return len(self.level)

    @property
    def inner(self) -> tuple[Stages, ...]:
        return (self.stages,)

    @property
    def compiles(self) -> bool:
        return all(stage.compiles for stage in self.stages)

    @property
    def has_memory(self) -> bool:
        return True

    def rest_states(self) -> list[State]:
        own = {"history": np.zeros((self.lags.max_lag, self.n_columns)), "has_begun": 0}
        onsets: list[State] = [{}] if split_onset(self.stages)[1] else []
        return [own, *base.rest_states(self.stages), *onsets]

    def compile(self, noise_stream: int) -> Running:
        return self.start(noise_stream)

    def start(self, noise_stream: int) -> Running:
        model, max_lag = (
            base.start(self.stages, noise_stream, wants_machine=True),
            self.lags.max_lag,
        )
        history = _History(
            values=np.zeros((2 * max_lag + _SPARE_ROWS, self.n_columns)),
            max_lag=max_lag,
            position=np.array([max_lag, 0], dtype=np.int64),
            offsets=self.lags.columns - self.lags.lags * self.n_columns,
            level=np.array(self.level),
            limits=np.array(self.limits, order="C"),
            lagged=np.empty((1, len(self.lags))),
            predicted=np.empty((1, self.n_outputs)),
        )
        memories = (_Recent(history), *model.memories, *filter(None, [model.onset]))
        if model.machine:
            parts = _Parts(history, model.machine)
            return Running.of(assemble(_advance_loop, parts, self.n_outputs), memories)

        def step_by_step(rows: Floats) -> Floats:
            rows, out = np.array(rows, order="C"), np.empty((len(rows), self.n_outputs))
            for row in range(len(rows)):
                _take(history, rows, row)
                history.predicted[:] = model.apply(history.lagged)
                if not _give(history, rows, row, out):
                    raise DivergenceError.at(row)
            return out

        return Running(step_by_step, self.n_outputs, memories)

    def check(self) -> None:
        require(
            self.stages and len(self.lags) == self.stages[0].n_inputs, "the lags miss the model"
        )
        base.check_widths(self.stages)
        require(self.stages[-1].n_outputs == self.n_outputs, "the model gives other variables")
        require(
            max(int(self.lags.columns.max()) + 1, self.n_outputs) <= self.n_columns, "few columns"
        )
        is_fed_back = self.lags.columns < self.n_outputs
        require(self.lags.lags[is_fed_back].all(), "an output is its own input")
        require((self.limits[0] <= self.limits[1]).all(), "the limits are reversed")


class _History(NamedTuple):
    values: Floats
    max_lag: int
    position: Integers  # The present row, and whether any has come since rest.
    offsets: Integers  # Of the model's inputs, from the start of the present row.
    level: Floats
    limits: Floats
    lagged: Floats
    predicted: Floats


class _Parts(NamedTuple):
    history: _History
    model: Machine


@inline
def _take(history: _History, rows: Floats, row: int) -> None:
    """Put a row into the history, and gather the model's inputs."""
    values, position, width = history.values, history.position, rows.shape[1]
    if position[0] == len(values):
        for index in range(history.max_lag * width):
            values.flat[index] = values.flat[(len(values) - history.max_lag) * width + index]
        position[0] = history.max_lag
    now = position[0]
    for column in range(width):
        values[now, column] = value = rows[row, column]
        if not position[1]:
            for earlier in range(now):
                values[earlier, column] = history.level[column] if np.isnan(value) else value
    position[1] = 1
    for index in range(len(history.offsets)):
        history.lagged[0, index] = values.flat[np.uint64(now * width + history.offsets[index])]


@inline
def _give(history: _History, rows: Floats, row: int, out: Floats) -> bool:
    """Write the prediction out, and keep it where the row has no truth. False says not finite."""
    for output in range(len(history.level)):
        value = history.predicted[0, output]
        if not np.isfinite(value):
            return False
        out[row, output] = min(max(value, history.limits[0, output]), history.limits[1, output])
        if np.isnan(rows[row, output]):
            history.values[history.position[0], output] = out[row, output]
    history.position[0] += 1
    return True


@kernel
def _advance_loop(parts: _Parts, rows: Floats, out: Floats) -> int:
    history, model = parts
    for row in range(len(rows)):
        _take(history, rows, row)
        if not (
            advance(model, history.lagged, history.predicted) and _give(history, rows, row, out)
        ):
            return row
    return len(rows)


class _Recent(NamedTuple):
    """The state is the last rows, the oldest first."""

    history: _History

    def read(self) -> State:
        values, max_lag, (now, has_begun) = self.history[:3]
        return {"history": values[now - max_lag : now].copy(), "has_begun": int(has_begun)}

    def write(self, state: State) -> None:
        values, max_lag, position = self.history[:3]
        values[:max_lag], position[0], position[1] = state["history"], max_lag, state["has_begun"]
