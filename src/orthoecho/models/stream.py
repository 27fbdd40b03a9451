"""A fitted reservoir model running on, one row or one batch at a time."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from orthoecho.core.arrays import Data, Floats, is_frame, is_series
from orthoecho.core.checks import require_finite
from orthoecho.core.compiled.machine import DivergenceError, bind
from orthoecho.estimator.targets import check_targets
from orthoecho.readout.recursive import RecursiveReadout
from orthoecho.stages.base import ONSET_ROW, PREDICTION_NOISE, Stages, State, in_series, start
from orthoecho.store.saved import Saved

if TYPE_CHECKING:
    from orthoecho.models.reservoir_regressor import ReservoirRegressor

PLAIN_ROWS = (np.ndarray, list, tuple, float, int, np.float64)


@runtime_checkable
class NamedRow(Protocol):
    """A named tuple, as ``itertuples`` gives."""

    def _asdict(self) -> dict[str, object]: ...


class Stream:
    """Carries a model's state from call to call. Get one from ``ReservoirRegressor.stream``.

    However the rows are cut into calls, the predictions equal those of one call to ``predict``.
    A call that fails leaves the state as it was, and ``save`` keeps it, noise included.

    Parameters
    ----------
    model : fitted ReservoirRegressor
    state : dict or None
        Where to start. None is rest.
    warmup : array-like of shape (n_earlier_rows, n_inputs), optional
        Rows to run first.
    """

    def __init__(self, model: ReservoirRegressor, state: State | None, warmup: Data = None) -> None:
        # A refit rebinds the model's attributes, so a shallow copy is safe from it.
        self.model = copy.copy(model)
        self._encoding, self._shape = model.encoding, model.output_shape_
        self._plain_rows = PLAIN_ROWS if self._encoding.reported.is_numeric else ()
        # The last row, which stands in for the next one's gaps.
        self._last = self._encoding.fills() if self._encoding.in_time_order else None
        self._expansion = start(model.expansion_stages(), PREDICTION_NOISE)
        self._n_inputs = self._encoding.n_outputs
        self._row = np.zeros((1, self._n_inputs))
        self._values = self._row[0].data
        # A stream whose answers begin after the onset runs without it, and never has it fitted.
        n_earlier = 0 if warmup is None else len(warmup)
        self._attach_readout(model.onset_.stages(n_earlier) if state is None else ())
        if state is not None:
            self.restore(state)
        if n_earlier:
            self.run(warmup)

    def step(self, row: Data) -> Floats | float:
        """Predict one row.

        Parameters
        ----------
        row : array-like of shape (n_inputs,), or a number
            A Series, a dict, a named tuple or a DataFrame of one row is matched by name.

        Returns
        -------
        float, or ndarray of shape (n_outputs,)
        """
        if type(row) not in self._plain_rows:
            row = self._encoded(row)
        if self._n_inputs > 1 and np.size(row) != self._n_inputs:
            raise self._wrong_size(row)
        try:
            self._row[:] = row
        except ValueError as error:
            raise self._wrong_size(row) from error
        if not math.isfinite(sum(self._values)):
            require_finite(self._row, "The input", self._encoding.input_names)
        if not self._advance_one():
            raise DivergenceError.at(0)
        if self._last is not None:
            self._last = self._row[0].copy()
        return self._out[0].copy() if self._shape else self._out.item()

    def run(self, rows: Data) -> Floats:
        """Predict several rows.

        Parameters
        ----------
        rows : array-like of shape (n_rows, n_inputs)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        if (isinstance(rows, np.ndarray) or is_frame(rows)) and rows.shape[:1] == (0,):
            return np.empty((0, *self._shape))
        with self._taking(self.model.encode(rows, before=self._last)) as inputs:
            return self.running.apply(inputs).reshape(-1, *self._shape)

    def learn(self, rows: Data, targets: Data) -> Floats | float:
        """Predict each row, and then learn from its target. It needs a ``RecursiveReadout``.

        The stream's ``model`` learns; the model that the stream came from stays as it was. After a
        start from rest, the rows of the onset are not learned, as ``fit`` leaves out its washout.

        Parameters
        ----------
        rows, targets : one row and its target, or several

        Returns
        -------
        float or ndarray
            What ``step`` or ``run`` would give, each row just before it was learned.
        """
        readout = copy.copy(self.model.readout_)
        if not isinstance(readout, RecursiveReadout):
            raise ValueError("To learn online, fit the model with readout=RecursiveReadout().")
        if is_one := np.ndim(rows) < 2:
            row = rows if type(rows) in self._plain_rows else self._encoded(rows)
            rows, targets = np.array(row, dtype=np.float64, ndmin=2), [targets]
            require_finite(rows, "The input", self._encoding.input_names)
            if rows.size != self._n_inputs:
                raise self._wrong_size(row)
        else:
            rows = self.model.encode(rows, before=self._last)
        y = check_targets(np.asarray(targets, dtype=np.float64), len(rows))
        n_early = min(self._onset_rows_left(), len(rows))
        with self._taking(rows):
            early = [self.running.apply(rows[:n_early])] if n_early else []
            blocks = self._expansion.blocks(rows, n_early)
            later = [readout.learn(block, y[span]) for span, block in blocks]
        predicted = np.concatenate([part.reshape(-1, *self._shape) for part in early + later])
        self.model.state_ = self.state
        if n_early < len(rows):
            self.model.readout_, self.model.onset_ = readout, self.model.onset_.without_gains()
            self._attach_readout()
        return predicted[0] if is_one else predicted

    @property
    def state(self) -> State:
        """A copy of the present state."""
        return self.running.state | ({} if self._last is None else {"last": self._last.copy()})

    def restore(self, state: State) -> None:
        """Go back to an earlier state.

        Parameters
        ----------
        state : dict
            What ``state`` gave.
        """
        if ONSET_ROW in state and not self.running.onset:
            self._attach_readout(self.model.onset_.stages())
        self.running.restore(state)
        if self._last is not None:
            self._last = state.get("last", self._encoding.fills())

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

    def _onset_rows_left(self) -> int:
        counted = self.running.onset.read() if self.running.onset else {}
        return self.model.onset_.n_rows - counted[ONSET_ROW] if counted else 0

    def _attach_readout(self, onset: Stages = ()) -> None:
        readout = start(self.model.readout_stages() + onset, PREDICTION_NOISE, wants_machine=True)
        self.running = running = in_series([self._expansion, readout])
        self._out = out = np.zeros((1, math.prod(self._shape)))
        row = self._row

        def advance_in_python() -> int:
            out[:] = running.apply(row)
            return 1

        self._advance_one = (
            bind(running.machine, row, out) if running.machine else advance_in_python
        )

    @contextmanager
    def _taking(self, rows: Floats) -> Iterator[Floats]:
        """Count these rows as seen, unless the work on them fails."""
        with self.running.undone_on_failure():
            yield rows
        if self._last is not None:
            self._last = rows[-1].copy()

    def _encoded(self, row: Data) -> Data:
        """A row's inputs. One that has names is matched to the model's columns by them."""
        if is_frame(row):
            return self.model.encode(row, before=self._last)
        row = row._asdict() if isinstance(row, NamedRow) and self._encoding.is_named else row
        if not (self._encoding.is_named and (is_series(row) or isinstance(row, dict))):
            return row if self._plain_rows else self.model.encode([list(row)], before=self._last)
        import pandas as pd

        is_ready = is_series(row) and row.dtype.kind == "f" and not self._encoding.has_markers
        if is_ready and row.index.tolist() == self._encoding.input_names and not row.hasnans:
            return row.to_numpy()
        return self.model.encode(pd.DataFrame([dict(row)]), before=self._last)

    def _wrong_size(self, row: Data) -> ValueError:
        return ValueError(
            f"step takes one row of {self._n_inputs} number(s), not {np.shape(row)}: "
            "use run for several rows."
        )

    def __reduce__(self) -> tuple[type, tuple[ReservoirRegressor, State]]:
        return type(self), (self.model, self.state)
