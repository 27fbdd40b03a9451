"""A fitted forecaster running on, one row or one batch at a time."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from operator import lt
from typing import TYPE_CHECKING

import numpy as np

from orthoecho.core.arrays import Data, Floats, is_frame
from orthoecho.core.compiled.machine import bind
from orthoecho.forecast.floors import held_at_floor
from orthoecho.forecast.runs import run_free, warn_of_limit
from orthoecho.forecast.series_format import as_row, input_row, inputs_or_count
from orthoecho.models.stream import PLAIN_ROWS
from orthoecho.stages import DelayLine, Floor, Stages, State
from orthoecho.stages.average import HAS_FLOOR, Clock
from orthoecho.stages.base import PREDICTION_NOISE, walk
from orthoecho.stages.encode import split_encoding
from orthoecho.store.findings.forecasters import SeriesLayout, average_of
from orthoecho.store.saved import Saved

if TYPE_CHECKING:
    from orthoecho.forecast.simulator import Simulator

# A row of larger numbers might overflow the state, which must then be put back.
_HARMLESS = 1e30


class ForecastStream:
    """Carries a forecaster's state from call to call. Get one from ``Forecaster.stream``.

    However the rows are cut into calls, the predictions equal those of one call to ``forecast``
    or, from other first rows, to ``simulate``. A call that fails leaves the state as it was, and
    ``save`` keeps it. The first row at which a limit holds the model gives a ``LimitWarning``.

    Parameters
    ----------
    model : fitted Forecaster
    layout : SeriesLayout
        Of its series.
    state : dict
        Where to start.
    """

    def __init__(self, model: Simulator, layout: SeriesLayout, state: State) -> None:
        # A refit rebinds the model's attributes, so a shallow copy is safe from it.
        self.model, self._layout = copy.copy(model), layout
        self._encoding, stages = split_encoding(model.stages_)
        average, floor = average_of(stages), stages[-1]
        assert isinstance(floor, Floor)
        runs = [member.model.start(PREDICTION_NOISE) for member in average.members]
        self._clock, self._floor, self._member = Clock(), floor, average.members[0]
        self._running, self._count = average.joined(self._clock, runs), average.n_variables
        # A lone model with no trend or season takes the row as it is, so one call advances it.
        row, out = np.zeros((1, average.n_columns)), np.zeros((1, self._count))
        machine, fixed = runs[0].machine, self._member.trend_season
        is_lone = len(runs) == 1 and fixed.weights is None and not fixed.is_logarithmic
        is_lone = is_lone and not (self._encoding and not self._encoding.is_numeric)
        # A user's node may diverge, and the state must then be put back.
        nodes = (stage.node for stage in walk(stages) if isinstance(stage, DelayLine))
        is_lone = is_lone and all(isinstance(node, str) for node in nodes)
        self._advance = bind(machine, row, out) if is_lone and machine else None
        self._y, self._x, self._out = row[0, : self._count], row[0, self._count :], out[0]
        self._y_values, self._x_values, self._values = self._y.data, self._x.data, self._out.data
        self.restore(state)

    def step(self, x: Data = None, y: Data = None) -> Floats | float:
        """Predict the next row.

        Parameters
        ----------
        x : array-like of shape (n_inputs,), or a number, optional
            Its outside inputs. A Series, a dict or a named tuple is matched by name.
        y : array-like of shape (n_variables,), or a number, optional
            Its measured outputs, which are then fed back in place of the prediction. NaN stands
            for one that is unknown.

        Returns
        -------
        float, or ndarray of shape (n_variables,)
            The prediction, made without ``y``.
        """
        if self._is_quick and self._load(x, y) and self._advance and self._advance():
            values, is_clear = self._out, True
            if self._is_bounded:
                row = [*self._values, *self._x_values]
                is_clear = all(map(lt, self._lows + row, row + self._highs, strict=True))
            if is_clear:
                self._clock.time += 1
            else:
                values = self._at_bounds()
        else:
            inputs = input_row(self._layout, self._encoding, x, "x")
            values = self._run(inputs, None if y is None else as_row(y, self._layout.outputs, "y"))[
                0
            ]
        return values.item() if self._layout.is_vector else values.copy()

    def run(self, X: Data, y: Data = None) -> Floats:
        """Predict several rows, each as ``step`` would.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs), or int
            Without outside inputs, the number of rows.
        y : array-like of shape (n_rows,) or (n_rows, n_variables), optional
            What was measured, with NaN for what was not.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_variables)
        """
        values = np.empty((0, self._count))
        if np.shape(X)[:1] != (0,) and not (type(X) is int and X == 0):
            values = self._run(inputs_or_count(self._layout, self._encoding, X), y)
        return values[:, 0] if self._layout.is_vector else values

    @property
    def n_held(self) -> int:
        """For how many of its free rows a limit has held the model."""
        return self._clock.n_held

    @property
    def state(self) -> State:
        """A copy of the present state."""
        return self._running.state | ({HAS_FLOOR: 1} if self._has_floor else {})

    def restore(self, state: State) -> None:
        """Go back to an earlier state.

        Parameters
        ----------
        state : dict
            What ``state`` gave.
        """
        self._running.restore(state)
        # A row that fails at rest leaves its mark, so the first goes the way that can be undone.
        self._has_floor, self._is_quick = HAS_FLOOR in state, False
        bounds = self._member.reach.copy()
        if self._has_floor and self._advance:
            bounds[0, : self._count] = np.maximum(bounds[0, : self._count], self._floor.floors)
        self._is_bounded = bool(np.isfinite(bounds).any())
        self._lows, self._highs = bounds.tolist()

    @property
    def stages_(self) -> Stages:
        """Its model's stages."""
        return self.model.stages_

    def saved(self) -> Saved:
        """This stream as plain records.

        Returns
        -------
        Saved
        """
        return replace(self.model.saved(), stream_state=self.state)

    def _load(self, x: Data, y: Data) -> bool:
        """Put plain numbers into the machine's row. False leaves all else to the checks."""
        if not ((x is None and not self._x.size) or _put(x, self._x, self._x_values)):
            return False
        if y is None:
            self._y.fill(np.nan)
        return y is None or _put(y, self._y, self._y_values)

    def _at_bounds(self) -> Floats:
        """Finish a quick step that may have met a limit or the floor."""
        row, clock = np.append(self._out, self._x)[None], self._clock
        clock.count(is_held := self._member.is_held(row) & np.isnan(self._y).any())
        if is_held[0] and clock.n_held == 1:
            warn_of_limit(1, 0)
        return self._floored(self._out[None])[0]

    def _run(self, inputs: Floats, y: Data) -> Floats:
        measured = np.nan if y is None else self._measured(y, len(inputs))
        with self._running.undone_on_failure():
            values = self._floored(run_free(self._running, self._count, inputs, measured))
        self._is_quick = bool(self._advance)
        return values

    def _floored(self, values: Floats) -> Floats:
        names = self._layout.outputs
        return held_at_floor(values, self._floor, names) if self._has_floor else values

    def _measured(self, y: Data, n_rows: int) -> Floats:
        names = list(self._layout.outputs)
        y = np.array(y[names] if is_frame(y) and set(names) <= set(y) else y, dtype=np.float64)
        if y.shape != (n_rows, self._count) and (self._count, y.shape) != (1, (n_rows,)):
            raise ValueError(
                f"y has the shape {y.shape}: give {self._count} number(s) for each of the "
                f"{n_rows:,} row(s)."
            )
        if np.isinf(y).any():
            raise ValueError("y is infinite: give NaN for an output that was not measured.")
        return y.reshape(n_rows, self._count)

    def __reduce__(self) -> tuple[type, tuple[Simulator, SeriesLayout, State]]:
        return type(self), (self.model, self._layout, self.state)


def _put(given: Data, target: Floats, values: memoryview) -> bool:
    """Whether these are as many moderate numbers as the target holds."""
    if type(given) not in PLAIN_ROWS or (len(target) != 1 and np.shape(given) != target.shape):
        return False
    try:
        target[:] = given
    except TypeError, ValueError:
        return False
    return math.hypot(*values) < _HARMLESS
