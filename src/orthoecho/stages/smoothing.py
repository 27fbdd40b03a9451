"""Exponential smoothing: a level and a trend that follow the series."""

from typing import Annotated, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import assemble
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import Running, Stage, State

FIRST_ROWS = 3


class Filters(NamedTuple):
    """The rows of ``Smoothing.filters``."""

    a: Floats
    b: Floats
    p: Floats
    drift: Floats
    first_trend: Floats


class Smoothing(Stage):
    """Predicts each variable by the mean of two filters, whose columns stand side by side.

    A filter predicts level + p · trend + drift. With e its error, or 0 where y is NaN, the level
    becomes that prediction + a e, and the trend p · trend + a b e. From rest, the level before the
    first row is fitted anew to each of the first few, and the filter goes through them again.
    """

    kind = "smoothing"
    filters: Annotated[Floats, Holds("5 filters")]
    deviations: Annotated[Floats, Holds("filters", low=0)]  # Of the one-step errors.
    n_rows: Annotated[int, Holds(low=1)]  # That it was fitted to.
    slope_doubt: Annotated[float, Holds(low=0)] = 0.0  # The share of its slope that may not last.

    def __str__(self) -> str:
        return "exponential smoothing"

    @property
    def n_inputs(self) -> int:
        return len(self.deviations) // 2

    @property
    def n_outputs(self) -> int:
        return self.n_inputs

    @property
    def has_memory(self) -> bool:
        return True

    def rest_states(self) -> list[State]:
        return [_Levels(_parts(self.filters, 2)).read()]

    def compile(self, noise_stream: int) -> Running:
        parts = _parts(self.filters, 2)
        return Running.of(assemble(_advance_filters, parts, self.n_outputs), (_Levels(parts),))

    def check(self) -> None:
        require(len(self.deviations) % 2 == 0, "each variable needs two filters")


def one_step_errors(filters: Floats, y: Floats) -> Floats:
    """Of each filter by itself. y has a column for each, or one for all."""
    y = np.array(np.broadcast_to(y, (len(y), filters.shape[1])), order="C")
    parts, predicted = _parts(filters, 1), np.empty_like(y)
    _Levels(parts).write(_state_before(filters, y))
    _advance_filters(parts, y, predicted)
    return y - predicted


def _state_before(filters: Floats, y: Floats) -> State:
    parts, first = _parts(filters, 1), y[:FIRST_ROWS]
    slope = Filters(*filters).drift + Filters(*filters).first_trend
    parts.state[0] = _first_level(first.sum(axis=0), len(first), slope)
    parts.state[2] = FIRST_ROWS
    return _Levels(parts).read()


@inline
def _first_level[Values: (float, Floats)](total: Values, n_rows: int, slope: Values) -> Values:
    """Where a line through the mean of the first rows lies, one step before them."""
    return total / n_rows - slope * (n_rows + 1) / 2


class _Parts(NamedTuple):
    filters: Floats
    n_filters: int  # Of one variable.
    state: Floats  # Rows: the levels, the trends, how many first rows have come, and those.


def _parts(filters: Floats, count: int) -> _Parts:
    state = np.zeros((3 + FIRST_ROWS, filters.shape[1]))
    state[1] = Filters(*filters).first_trend
    return _Parts(np.array(filters, order="C"), count, state)


@inline
def _advance_filter(filters: Floats, state: Floats, i: int, y: float) -> float:
    a, b, p, drift = filters[0, i], filters[1, i], filters[2, i], filters[3, i]
    trend = p * state[1, i]
    predicted: float = state[0, i] + trend + drift
    error = 0.0 if np.isnan(y) else y - predicted
    state[0, i], state[1, i] = predicted + a * error, trend + a * b * error
    return predicted


@inline
def _begin_again(filters: Floats, state: Floats, i: int, y: float) -> None:
    n_rows, total = int(state[2, i]) + 1, 0.0
    state[2, i], state[2 + n_rows, i] = n_rows, y
    for row in range(n_rows):
        total += state[3 + row, i]
    state[0, i] = _first_level(total, n_rows, filters[3, i] + filters[4, i])
    state[1, i] = filters[4, i]
    for row in range(n_rows):
        _advance_filter(filters, state, i, state[3 + row, i])


@kernel
def _advance_filters(parts: _Parts, rows: Floats, out: Floats) -> int:
    filters, count, state = parts
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            y, total = rows[row, column], 0.0
            for i in range(column * count, (column + 1) * count):
                predicted = _advance_filter(filters, state, i, y)
                if np.isnan(y):
                    state[2, i] = FIRST_ROWS
                elif 0 <= state[2, i] < FIRST_ROWS:
                    predicted = predicted if state[2, i] else y
                    _begin_again(filters, state, i, y)
                total += predicted
            out[row, column] = total / count
    return len(rows)


class _Levels(NamedTuple):
    parts: _Parts

    def read(self) -> State:
        own = self.parts.state.copy()
        return {"level": own[0], "trend": own[1], "n_first": own[2].astype(int), "first": own[3:]}

    def write(self, state: State) -> None:
        own = self.parts.state
        own[0], own[1], own[2] = state["level"], state["trend"], state["n_first"]
        own[3:] = state["first"]
