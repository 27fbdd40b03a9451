"""A fitted forecaster as a system: simulate, stream, linearise and backtest it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from orthoecho.core.arrays import Data, Floats, index_of
from orthoecho.core.checks import check_number
from orthoecho.estimator.parts import Composite
from orthoecho.forecast import runs
from orthoecho.forecast.linearisation import linearised
from orthoecho.forecast.series_format import (
    as_given,
    as_matrix,
    as_point,
    encoded,
    first_rows,
    inputs_or_count,
    known_rows,
    outside_inputs,
)
from orthoecho.forecast.stream import ForecastStream
from orthoecho.stages import Floor
from orthoecho.stages.average import HAS_FLOOR
from orthoecho.store.findings.forecasters import (
    ForecasterFindings,
    SeriesLayout,
)

if TYPE_CHECKING:
    from scipy.signal import StateSpace


class Simulator(Composite[ForecasterFindings]):
    """The part of ``Forecaster`` that knows nothing of how its model was chosen."""

    _layout: SeriesLayout
    _floor: Floor
    _means: Floats
    _ending: runs.Ending

    def simulate(self, X: Data, y_init: Data) -> Data:
        """Run free over outside inputs, from given first outputs.

        Any trend or season goes on from the end of the training series.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs), or int
            Without outside inputs, the number of rows wanted.
        y_init : array-like
            The outputs at the first rows of X. An empty list starts from rest.

        Returns
        -------
        ndarray, Series or DataFrame
            A row for each of X's, beginning with ``y_init``.
        """
        self._require_fit()
        inputs = inputs_or_count(self._layout, self._encoding, X)
        known = first_rows(self._layout, y_init, inputs)
        later = self._ending.simulate(known, inputs[len(known) :])
        return as_given(self._layout, np.vstack([known[:, : later.shape[1]], later]), index_of(X))

    def stream(self, y_init: Data = None, X_init: Data = None) -> ForecastStream:
        """Run on a row at a time, from the end of the training series or from other rows.

        Parameters
        ----------
        y_init : array-like, optional
            The first outputs, as for ``simulate``. An empty list is rest.
        X_init : array-like, optional
            The outside inputs of those rows.

        Returns
        -------
        ForecastStream
        """
        self._require_fit()
        if y_init is None and X_init is not None:
            raise ValueError("X_init holds the inputs of the rows of y_init: give both or neither.")
        known = None if y_init is None else known_rows(self._layout, self._encoding, y_init, X_init)
        state = self._ending.running(known).state | ({HAS_FLOOR: 1} if known is None else {})
        return ForecastStream(self, self._layout, state)

    def linearise(self, inputs: Data = None, outputs: Data = None, dt: float = 1.0) -> StateSpace:
        """The linear system that small deviations from an operating point obey.

        Parameters
        ----------
        inputs : array-like of shape (n_inputs,), or dict, optional
            The constant outside inputs. By default, their means in training.
        outputs : array-like of shape (n_variables,), or dict, optional
            By default, the equilibrium under those inputs; or, with a warning where there is no
            single one, their means.
        dt : float
            The length of a step.

        Returns
        -------
        scipy.signal.StateSpace
            Discrete, with the further attribute ``operating_point``: the inputs and the outputs.
        """
        self._require_fit()
        check_number("dt", dt, np.finfo(float).tiny)
        point = as_point(self._layout, self._encoding, inputs, outputs)
        return linearised(self._ending, self._means, *point, dt)

    def backtest(self, y: Data, X: Data = None, horizon: int = 1) -> Floats:
        """Forecast from origins spread over rows that follow the training series, with no refit.

        Parameters
        ----------
        y, X : as for ``fit``
            One recording.
        horizon : int
            With 1, every row is an origin.

        Returns
        -------
        ndarray of shape (n_origins, horizon, n_variables)
            Forecast less truth.
        """
        self._require_fit()
        truth = as_matrix(y, "y", self._layout.outputs)
        check_number("horizon", horizon, 1, len(truth), whole=True)
        later = np.hstack(
            [truth, outside_inputs(self._layout, encoded(self._encoding, X), len(truth))]
        )
        return self._ending.backtest(later, horizon, self._floor)
