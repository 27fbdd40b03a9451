"""A fitted reservoir model running on, one row or one batch at a time."""

import copy
import math
from typing import Any

import numpy as np

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.checks import check_inputs, check_targets, require_finite
from orthoecho.core.compiled.machine import DivergenceError, bind, run, run_in_blocks
from orthoecho.readout.base import LinearReadout
from orthoecho.readout.recursive import RecursiveReadout
from orthoecho.reservoir.base import State

# Training takes the even noise streams.
_PREDICTION_NOISE = 1
_PLAIN_ROWS = (np.ndarray, list, tuple, float, np.float64)


class Stream:
    """Carries a model's state from call to call. Get one from ``ReservoirRegressor.stream``.

    However the rows are cut into calls, the predictions equal those of one call to ``predict``.
    A call that fails leaves the state as it was, and ``save`` keeps it, noise included.
    """

    def __init__(self, model: Any, state: State | None) -> None:
        # A refit rebinds the model's attributes, so a shallow copy is safe from it.
        self.model = copy.copy(model)
        self._restart(state)

    def step(self, row: Data) -> Any:
        """Take one row, or one number, and return its prediction."""
        if type(row) not in _PLAIN_ROWS:
            row = self._in_order(row)
        if self._n_inputs > 1 and np.size(row) != self._n_inputs:
            raise self._wrong_size(row)
        try:
            self._row[:] = row
        except ValueError as error:
            raise self._wrong_size(row) from error
        if not math.isfinite(sum(self._values)):
            require_finite(self._row, "The input", self._names)
        if not self._advance_one():
            raise DivergenceError.at(0)
        if not self.is_compiled:
            return self.model.readout_.predict(self._out)[0]
        return self._out[0].copy() if self.model.output_shape_ else self._out.item()

    def run(self, rows: Data) -> Floats:
        """Take rows of shape (n_rows, n_inputs), and return their predictions."""
        if getattr(rows, "shape", (1,))[0] == 0:
            return np.empty((0, *self.model.output_shape_))
        rows, before = check_inputs(self.model, rows, reset=False), self.state
        try:
            if self.is_compiled:
                return run(self.machine, rows).reshape(-1, *self.model.output_shape_)
            blocks = run_in_blocks(self.machine, rows)
            return np.concatenate([self.model.readout_.predict(states) for _, states in blocks])
        except BaseException:
            self.restore(before)
            raise

    def learn(self, rows: Data, targets: Data) -> Any:
        """Predict each row, and then learn from its target. It needs a ``RecursiveReadout``.

        Takes one row and its target, or several. The stream's ``model`` learns; the model that
        the stream came from stays as it was.
        """
        if not isinstance(self.model.readout_, RecursiveReadout):
            raise ValueError("To learn online, fit the model with readout=RecursiveReadout().")
        is_one = np.ndim(rows) < 2
        if is_one:
            rows, targets = np.array(self._in_order(rows), dtype=np.float64, ndmin=2), [targets]
            require_finite(rows, "The input", self._names)
            if rows.size != self._n_inputs:
                raise self._wrong_size(rows[0])
        else:
            rows = check_inputs(self.model, rows, reset=False)
        y = check_targets(np.asarray(targets, dtype=np.float64), len(rows))
        readout, before = copy.copy(self.model.readout_), self.state
        try:
            blocks = run_in_blocks(self._expansion, rows)
            predicted = np.concatenate([readout.learn(block, y[span]) for span, block in blocks])
        except BaseException:
            self.restore(before)
            raise
        self.model.readout_, self.model.state_ = readout, self.state
        self._attach_readout()
        return predicted[0] if is_one else predicted

    def restore(self, state: State) -> None:
        """Go back to a state that ``state`` gave."""
        self.model.reservoir_.restore(self._reservoir, state)

    @property
    def state(self) -> State:
        """A copy of the reservoir's present state."""
        return self.model.reservoir_.state_of(self._reservoir)

    def _restart(self, state: State | None) -> None:
        readout = self.model.readout_
        self._reservoir = self.model.reservoir_.start(state, _PREDICTION_NOISE)
        self.is_compiled = isinstance(readout, LinearReadout) and readout.is_linear
        self._expansion = self.model.expansion(self._reservoir)
        self._n_inputs = self.model.reservoir_.n_features_in_
        self._names = getattr(self.model, "feature_names_in_", None)
        self._row = np.zeros((1, self._n_inputs))
        self._values = self._row[0].data
        self._attach_readout()

    def _attach_readout(self) -> None:
        self.machine = self._expansion
        if self.is_compiled:
            self.machine = self.model.readout_.after(self._expansion)
        self._out = np.zeros((1, self.machine.n_outputs))
        self._advance_one = bind(self.machine, self._row, self._out)

    def _in_order(self, row: Data) -> Data:
        """Match a pandas row to the model's columns by name."""
        return row[self._names] if hasattr(row, "iloc") and self._names is not None else row

    def _wrong_size(self, row: Data) -> ValueError:
        return ValueError(
            f"step takes one row of {self._n_inputs} number(s), not {np.shape(row)}: "
            "use run for several rows."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "state": self.state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.model = saved["model"]
        self._restart(saved["state"])
