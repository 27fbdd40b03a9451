"""Forecast a series by running a one-step model on its own predictions."""

import copy
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Data, Floats, Frame, Seed
from orthoecho.core.checks import check_level, check_number, draw_seed
from orthoecho.core.progress import working_if_slow
from orthoecho.core.threads import serial_blas
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.parts import saved_part
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast import choice, runs
from orthoecho.forecast.backtests import warmup_rows
from orthoecho.forecast.candidates import (
    InputLagSetting,
    LagSetting,
    ReservoirCandidate,
    SeasonSetting,
    lags_of,
    offered_parts,
)
from orthoecho.forecast.equation import difference_equation
from orthoecho.forecast.floors import floor_for, held_at_floor
from orthoecho.forecast.intervals import interval
from orthoecho.forecast.members import check_one_step_model
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.series_format import (
    as_future,
    encoded,
    future_inputs,
    plan_outside_inputs,
    read_series,
)
from orthoecho.forecast.simulator import Simulator
from orthoecho.forecast.time_axis import continue_index
from orthoecho.forecast.titles import candidate_rows
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.stages import Floor, Stages
from orthoecho.store.findings.forecasters import (
    Candidate,
    ForecasterFindings,
    average_of,
)

MOST_STEPS = 10_000_000
_FEWEST_ROWS = 8
_HIGHEST_LEVEL = 0.999


class Forecaster(Simulator):
    """y[t] = model(y[t − 1], …, y[t − lags], X[t], …, X[t − input_lags]), run on its own output.

    What is left automatic is searched, by the error of free runs on held-out windows. The best
    candidates are averaged, fitted to all the rows, and checked to run as their trials did. With
    ``PolynomialRegressor`` this is sparse NARX identification.

    Parameters
    ----------
    model : regressor, optional
        By default, exponential smoothing, linear models, polynomials, state-space models and
        reservoirs compete. Settings such as ``model__recall`` then change the delay reservoir.
        A ``robust`` polynomial has wild values of y replaced, with a warning.
    lags, input_lags : int, sequence of int or "auto"
        How far back the outputs and the outside inputs go, or the very lags to use. "auto" is
        searched from 1 to 336, and is 1 (0 for inputs) with a reservoir, which remembers.
        ``input_lags`` may be a dict of such settings, by the inputs' names.
    horizon : int or "auto"
        The length of the free runs that choose the model and size the intervals. For a system with
        inputs, "auto" is a whole simulation.
    trend : bool or "auto"
    season : float, sequence of float, None or "auto"
        Lengths in steps. A trend and seasons are taken out before the model sees the series.
        "auto" tries them on a single recording that has dates or no outside inputs, unless the
        model is a polynomial.
    floor : float, None or "auto"
        Forecasts and their intervals go no lower; ``simulate`` may. Where "auto" would try a
        trend, it is 0 for a variable that was never negative. A forecast that meets it warns.
    random_state : int, optional

    Attributes
    ----------
    model_ : estimator or stage
        The one-step model with the largest share. Smoothing, a state-space model and a polynomial
        in components are no estimators, and stand here as their stages.
    candidates_ : DataFrame
        What was tried, with its ``score`` and its ``share`` in the forecast.
    backtest_errors_ : ndarray of shape (n_origins, horizon, n_variables)
        Forecast less truth, on the held-out windows.
    backtest_score_ : float
        Their RMSE over the series' deviation; in a forecast, the near steps count most. Where there
        was nothing to choose, the backtest waits until it, an interval or a file is asked for.

    References
    ----------
    Jaeger and Haas (2004), "Harnessing nonlinearity: predicting chaotic systems and saving energy
    in wireless communication", Science 304, 78.

    Chen, Billings and Luo (1989), "Orthogonal least squares methods and their application to non-
    linear system identification", International Journal of Control 50, 1873.

    Assimakopoulos and Nikolopoulos (2000), "The theta model: a decomposition approach to
    forecasting", International Journal of Forecasting 16, 521.

    Examples
    --------
    >>> y = 10 + 0.1 * np.arange(120) + np.tile([0, 3, 1, -4], 30)
    >>> Forecaster(random_state=0).fit(y).forecast(4).round(1)
    array([22. , 25.1, 23.2, 18.3])
    """

    schema = ForecasterFindings
    default_parts: ClassVar = {"model": partial(ReservoirCandidate, degree="auto")}

    _choice: choice.Choice
    _held_out: choice.Backtest | choice.LaterBacktest

    def __init__(
        self,
        model: Predictor | None = None,
        lags: LagSetting = "auto",
        input_lags: InputLagSetting = "auto",
        *,
        horizon: int | str = "auto",
        trend: bool | str = "auto",
        season: SeasonSetting = "auto",
        floor: float | str | None = "auto",
        random_state: Seed = None,
    ) -> None:
        self.model = model
        self.lags = lags
        self.input_lags = input_lags
        self.horizon = horizon
        self.trend = trend
        self.season = season
        self.floor = floor
        self.random_state = random_state

    @all_or_nothing
    def fit(self, y: Data, X: Data = None) -> Self:
        """Fit to a series.

        Parameters
        ----------
        y : array-like of shape (n_rows,) or (n_rows, n_variables), or a list of arrays
            Missing or uneven dates in a pandas index are filled in, with a warning.
        X : array-like of shape (n_rows,) or (n_rows, n_inputs), or a list of them, optional
            Outside inputs, which must also be known for the rows to forecast. A DataFrame may hold
            text and categories, and gaps in these rows.

        Returns
        -------
        self
        """
        self._encoding = plan_outside_inputs(X)
        recordings = self._read(y, X)
        self._floor = floor_for(
            self.floor, recordings[0][:, : len(self._layout.outputs)], self._is_plain(recordings)
        )
        with working_if_slow() as tell, serial_blas():
            self._choice, self._held_out = choice.choose(self._problem(recordings), tell)
        return self._keep_end(recordings)

    def refit(self, y: Data, X: Data = None) -> Self:
        """A copy that keeps all that this one chose, and its backtest, fitted to other rows.

        Parameters
        ----------
        y, X : as for ``fit``

        Returns
        -------
        Forecaster
        """
        self._require_fit()
        other = copy.copy(self)
        recordings = other._read(y, X)
        had, has = ((len(one._layout.outputs), len(one._layout.inputs)) for one in (self, other))
        if had != has:
            raise ValueError(
                f"The forecaster has {had[0]} variable(s) and {had[1]} input(s), not {has[0]} and "
                f"{has[1]}: call fit instead."
            )
        with serial_blas():
            other._choice = choice.refit(other._problem(recordings), self._choice)
        return other._keep_end(recordings)

    @property
    def model_(self) -> Any:
        """The leading model: its estimator if it is one, and else its stage."""
        self._require_fit()
        average, estimator, _ = self._choice
        return average.members[0].model if estimator is None else estimator

    @property
    def candidates_(self) -> Frame:
        """What was tried."""
        return pd.DataFrame(candidate_rows(self._candidates()))

    @property
    def backtest_score_(self) -> float:
        """The relative error of the held-out free runs."""
        return self._backtest().score

    @property
    def backtest_errors_(self) -> Floats:
        """The errors of the held-out free runs."""
        return self._backtest().errors

    def forecast(self, horizon: int, X: Data = None) -> Data:
        """Continue the (last) training series.

        Parameters
        ----------
        horizon : int
            How many steps.
        X : array-like of shape (horizon, n_inputs), optional
            The outside inputs of those rows.

        Returns
        -------
        ndarray, Series or DataFrame, as y was
        """
        values = self._continue(horizon, X)
        return as_future(self._layout, held_at_floor(values, self._floor, self._layout.outputs))

    def forecast_interval(
        self, horizon: int, X: Data = None, level: float = 0.9
    ) -> tuple[Data, Data]:
        """An interval about the forecast.

        Parameters
        ----------
        horizon, X : as for ``forecast``
        level : float
            The share of the values that it should hold.

        Returns
        -------
        lower, upper : shaped as the forecast
        """
        check_level("level", level)
        values, level = (
            np.maximum(self._continue(horizon, X), self._floor.floors),
            min(level, _HIGHEST_LEVEL),
        )
        ends = interval(self._ending, values, lambda: self.backtest_errors_, level)
        lower, upper = np.maximum(ends, self._floor.floors)
        return as_future(self._layout, lower), as_future(self._layout, upper)

    def equation(self, digits: int | None = 5) -> str:
        """A linear or a polynomial model's difference equation.

        Parameters
        ----------
        digits : int or None
            Of each coefficient. None gives all.

        Returns
        -------
        str
            A line for each variable.
        """
        model = self.model_
        saved = model.saved() if isinstance(model, PolynomialRegressor) else None
        if text := difference_equation(
            self._choice.average, saved, self._layout, self._ending.recent, digits
        ):
            return text
        raise ValueError(
            "Only a single linear or sparse polynomial model has an equation: "
            "use model=RidgeReadout() or PolynomialRegressor()."
        )

    def _numeric_stages(self) -> Stages:
        return self._choice.average, self._floor

    def _findings(self) -> ForecasterFindings:
        model = None if self._choice.estimator is None else saved_part(self._choice.estimator)
        series = self._layout, self.n_rows_, self._ending.recent, self._means
        return ForecasterFindings(model, *series, *self._backtest(), self._candidates())

    def _adopt(
        self, stages: Stages, findings: ForecasterFindings, parts: Sequence[Predictor]
    ) -> None:
        floor = stages[-1]
        assert isinstance(floor, Floor)
        self._choice = choice.Choice(
            average_of(stages), next(iter(parts), None), findings.candidates
        )
        self._floor, self._layout = floor, findings.layout
        continue_index(self._layout.index, 1)  # Only pandas can tell whether it is sound.
        self.n_rows_, self._means = findings.n_rows, findings.means
        self._ending = runs.Ending(self._choice.average, findings.recent, findings.n_rows)
        self._held_out = choice.Backtest(findings.backtest_score, findings.backtest_errors)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_rows_" in vars(self)

    def _read(self, y: Data, X: Data) -> list[Floats]:
        notes: list[str] = []
        self._layout, recordings = read_series(
            y, encoded(self._encoding, X, fills_gaps=True), notes
        )
        for note in notes:
            warnings.warn(note, stacklevel=4)
        return recordings

    def _problem(self, recordings: list[Floats]) -> Problem:
        check_number("horizon", self.horizon, 1, MOST_STEPS, whole=True, also=["auto"])
        layout, model, is_plain = self._layout, self.part("model"), self._is_plain(recordings)
        check_one_step_model(model)
        lags_for = partial(lags_of, self.lags, self.input_lags, layout.inputs)
        needed = max(_FEWEST_ROWS, 2 * lags_for(1, 1, 1).max_lag + 2)
        if (shortest := min(lengths := [*map(len, recordings)])) < needed:
            which = f"Recording {lengths.index(shortest)}" if lengths[1:] else "A series"
            raise ValueError(f"{which} of {shortest} rows is too short: it needs {needed}.")
        is_open = isinstance(model, ReservoirCandidate)
        # A given model that draws nothing should give the same fit each time.
        seed = draw_seed(self.random_state) if is_open or self.random_state is not None else 0
        if is_open:
            model = model.regressor(seed)
        options = offered_parts(self.trend, self.season, is_plain, recordings, layout)
        is_undriven = len(recordings) == 1 and not layout.inputs
        is_free = is_open and isinstance(self.lags, str)
        return Problem(
            recordings, len(layout.outputs), model, is_open, lags_for, seed,
            may_drift=is_plain or is_undriven or not options[-1].is_empty,
            may_drop_lags=is_free,
            may_smooth=is_free and self.trend == "auto" and is_plain and not layout.inputs,
            options=tuple(options),
            horizon=None if isinstance(self.horizon, str) else int(self.horizon),
        )  # fmt: skip

    def _keep_end(self, recordings: list[Floats]) -> Self:
        self.n_rows_, self._means = len(recordings[-1]), np.concatenate(recordings).mean(axis=0)
        recent = recordings[-1][-warmup_rows(self._choice.average.members) :].copy()
        self._ending = runs.Ending(self._choice.average, recent, self.n_rows_)
        return self

    def _backtest(self) -> choice.Backtest:
        self._require_fit()
        held_out = self._held_out
        return held_out.backtest if isinstance(held_out, choice.LaterBacktest) else held_out

    def _candidates(self) -> tuple[Candidate, ...]:
        self._require_fit()
        held_out = self._held_out
        return (
            held_out.candidates
            if isinstance(held_out, choice.LaterBacktest)
            else self._choice.candidates
        )

    def _continue(self, horizon: int, X: Data) -> Floats:
        self._require_fit()
        check_number("horizon", horizon, 1, MOST_STEPS, whole=True)
        return self._ending.follow(future_inputs(self._layout, self._encoding, X, horizon))

    def _is_plain(self, recordings: list[Floats]) -> bool:
        """Tell a record of amounts over time from a system that is to be identified."""
        is_driven = self._layout.inputs and not self._layout.calendar
        return not (is_driven or len(recordings) > 1 or isinstance(self.model, PolynomialRegressor))
