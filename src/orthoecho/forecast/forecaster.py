"""Forecast a series by running a one-step model on its own predictions."""

import copy
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from orthoecho.core.arrays import Data, Floats, Seed, index_of
from orthoecho.core.checks import check_level, check_number, draw_seed
from orthoecho.estimator.base import all_or_nothing
from orthoecho.estimator.parts import Composite, saved_part
from orthoecho.estimator.protocols import Predictor, Regularisable
from orthoecho.forecast.autoregression import WARMUP_ROWS, Autoregression, check_one_step_model
from orthoecho.forecast.backtests import HELD_OUT_SHARE, Backtest, Trial, spread_origins
from orthoecho.forecast.candidates import (
    LagSetting,
    ReservoirCandidate,
    SeasonSetting,
    lag_stage,
    offered_parts,
)
from orthoecho.forecast.equation import difference_equation
from orthoecho.forecast.floors import floor_for, held_at_floor
from orthoecho.forecast.intervals import half_widths
from orthoecho.forecast.method import Method
from orthoecho.forecast.selection import MOST_LAGS, Selection, automatic_lags
from orthoecho.forecast.series_format import (
    as_future,
    as_given,
    as_matrix,
    encoded,
    future_inputs,
    outside_inputs,
    plan_outside_inputs,
    read_series,
)
from orthoecho.forecast.smoother import Smoother
from orthoecho.forecast.time_axis import continue_index
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.polynomial.reading.by_column import PolynomialReading
from orthoecho.stages import Feedback, Floor, Lags, Smoothing, Stages, TrendSeason
from orthoecho.store.findings.forecasters import ForecasterFindings, SeriesLayout

MOST_STEPS = 10_000_000
_FEWEST_ROWS = 8
_HIGHEST_LEVEL = 0.999


class Forecaster(Composite[ForecasterFindings]):
    """y[t] = model(y[t − 1], …, y[t − lags], X[t], …, X[t − input_lags]), run on its own output.

    What is left automatic is chosen by the error of free runs on the last quarter of the series;
    the winner is then fitted to all of it. With ``PolynomialRegressor`` this is sparse NARX
    identification.

    Parameters
    ----------
    model : regressor, optional
        By default, exponential smoothing, a linear model and a delay reservoir compete. Settings
        such as ``model__recall`` then change that reservoir, and it still competes.
    lags, input_lags : int, sequence of int or "auto"
        How far back the outputs and the outside inputs go, or the very lags to use. "auto" is 1
        (0 for inputs) with a reservoir, which remembers, and else 6.
    horizon : int or "auto"
        The length of the free runs that choose the model and size the intervals.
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
    model_ : the fitted one-step model
    backtest_errors_ : ndarray of shape (n_origins, horizon, n_variables)
        Forecast less truth, on the held-out quarter.
    backtest_score_ : float
        Their mean size over the series' deviation, the near steps counting most. Where there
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

    _layout: SeriesLayout
    _method: Method
    _held_out: Backtest | Trial[Method]

    def __init__(
        self,
        model: Predictor | None = None,
        lags: LagSetting = "auto",
        input_lags: LagSetting = "auto",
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
        shortest, n_outputs = min(map(len, recordings)), len(self._layout.outputs)
        needed = max(_FEWEST_ROWS, 2 * self._lags(1).max_lag + 2)
        if shortest < needed:
            raise ValueError(f"A series of {shortest} rows is too short: these lags need {needed}.")
        horizon = self._horizon(max(map(len, recordings)))
        self._floor = floor_for(
            self.floor, recordings[0][:, :n_outputs], self._is_plain(recordings)
        )
        method = self._choose(Selection(recordings, n_outputs, horizon, self._lags))
        return self._fit_method(method, recordings)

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
        return other._fit_method(self._method, other._read(y, X))

    @property
    def model_(self) -> Any:
        """The fitted one-step model, or the smoother that beat them all."""
        self._require_fit()
        return self._method if self._method.model is None else self._method.model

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
        values = np.maximum(self._continue(horizon, X), self._floor.floors)
        level = min(level, _HIGHEST_LEVEL)
        ends = self._method.interval(self._recent, horizon, self.n_rows_, level)
        if ends is None:
            widths = half_widths(
                self.backtest_errors_, HELD_OUT_SHARE * self.n_rows_, horizon, level
            )
            ends = np.array([values - widths, values + widths])
        lower, upper = np.maximum(ends, self._floor.floors)
        return as_future(self._layout, lower), as_future(self._layout, upper)

    def simulate(self, X: Data, y_init: Data) -> Data:
        """Run free over outside inputs, from given first outputs.

        Any trend or season goes on from the end of the training series.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_inputs), or int
            Without outside inputs, the number of rows wanted.
        y_init : array-like
            The outputs at the first rows of X.

        Returns
        -------
        ndarray, Series or DataFrame
            A row for each of X's, beginning with ``y_init``.
        """
        self._require_fit()
        is_count = np.ndim(X) == 0 and X is not None
        given = None if is_count else encoded(self._encoding, X)
        inputs = outside_inputs(self._layout, given, X if is_count else None)
        start = as_matrix(y_init, "y_init", self._layout.outputs)
        if len(start) > len(inputs):
            raise ValueError(f"y_init has {len(start)} rows, more than the {len(inputs)} of X.")
        known, time = np.hstack([start, inputs[: len(start)]]), self.n_rows_ + len(start)
        later = self._method.simulate(self._recent, known, inputs[len(start) :], time)
        return as_given(self._layout, np.vstack([start, later]), index_of(X))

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
        truth, start = as_matrix(y, "y", self._layout.outputs), len(self._recent)
        check_number("horizon", horizon, 1, len(truth), whole=True)
        later = np.hstack(
            [truth, outside_inputs(self._layout, encoded(self._encoding, X), len(truth))]
        )
        series, first_time = np.vstack([self._recent, later]), self.n_rows_ - start
        if horizon == 1:
            errors = (self._method.one_step(series, start, first_time) - truth)[:, None]
            return np.maximum(errors, self._floor.floors - truth[:, None])
        origins = spread_origins(start, len(series), horizon)
        truths = truth[origins[:, None] - start + np.arange(horizon)]
        errors = self._method.errors(series, origins, horizon, first_time)
        return np.maximum(errors, self._floor.floors - truths)

    def equation(self, digits: int | None = 5) -> str:
        """A polynomial model's difference equation.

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
        polynomial = (
            PolynomialReading.of(model.saved()) if isinstance(model, PolynomialRegressor) else None
        )
        if polynomial is None:
            raise ValueError("Only a polynomial has an equation: use model=PolynomialRegressor().")
        return difference_equation(polynomial, self._numeric_stages(), self._layout, digits)

    def _numeric_stages(self) -> Stages:
        return *self._method.stages(), self._floor

    def _findings(self) -> ForecasterFindings:
        model = None if self._method.model is None else saved_part(self._method.model)
        return ForecasterFindings(
            model, self._layout, self.n_rows_, self._recent, *self._backtest()
        )

    def _adopt(
        self, stages: Stages, findings: ForecasterFindings, parts: Sequence[Predictor]
    ) -> None:
        n_outputs = len(findings.layout.outputs)
        match stages:
            case (TrendSeason() as fixed, Smoothing() as smoothing, Floor() as floor):
                self._method = Smoother(n_outputs, fixed, smoothing)
            case (TrendSeason() as fixed, Lags() as lags, *_, Feedback() as back, Floor() as floor):
                self._method = Autoregression(parts[0], lags, n_outputs, fixed, back)
        self._floor, self._layout = floor, findings.layout
        continue_index(self._layout.index, 1)  # Only pandas can tell whether it is sound.
        self.n_rows_, self._recent = findings.n_rows, findings.recent
        self._held_out = Backtest(findings.backtest_score, findings.backtest_errors)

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

    def _lags(self, automatic: int) -> Lags:
        counts = len(self._layout.outputs), len(self._layout.inputs)
        return lag_stage(self.lags, self.input_lags, *counts, automatic)

    def _fit_method(self, method: Method, recordings: list[Floats]) -> Self:
        self._method, self.n_rows_ = method.fit(recordings), len(recordings[-1])
        self._recent = recordings[-1][-WARMUP_ROWS - self._lags(MOST_LAGS).max_lag :].copy()
        return self

    def _choose(self, selection: Selection) -> Method:
        """The method to fit to all the rows. Its backtest is kept, or else left for later."""
        model, recordings = self.part("model"), selection.recordings
        is_plain = self._is_plain(recordings)
        options = offered_parts(self.trend, self.season, is_plain, recordings, self._layout)
        check_one_step_model(model)
        if isinstance(model, ReservoirCandidate):
            is_open = isinstance(self.lags, str) and self.trend == "auto"
            if is_open and len(recordings) == 1 and not self._layout.inputs:
                selection.consider_smoothing(options)
            model.random_state = draw_seed(model.random_state)
            selection.consider_defaults(model.regressor(), options)
        elif options[1:] or (isinstance(model, Regularisable) and model.chooses_regularisation()):
            selection.consider_model(model, options)
        else:
            count = automatic_lags(model, min(map(len, recordings)))
            self._held_out = selection.trial(model, count, options[0])
            return self._held_out.candidate
        assert selection.best and selection.refit
        self._held_out = selection.best.backtest
        return selection.refit

    def _backtest(self) -> Backtest:
        self._require_fit()
        return self._held_out.backtest if isinstance(self._held_out, Trial) else self._held_out

    def _continue(self, horizon: int, X: Data) -> Floats:
        self._require_fit()
        check_number("horizon", horizon, 1, MOST_STEPS, whole=True)
        inputs = future_inputs(self._layout, self._encoding, X, horizon)
        return self._method.follow(self._recent, inputs, self.n_rows_)

    def _horizon(self, n_rows: int) -> int:
        check_number("horizon", self.horizon, 1, MOST_STEPS, whole=True, also=["auto"])
        wanted = min(50, max(6, n_rows // 20)) if isinstance(self.horizon, str) else self.horizon
        return max(1, min(wanted, int(HELD_OUT_SHARE * n_rows) // 2))

    def _is_plain(self, recordings: list[Floats]) -> bool:
        """Tell a record of amounts over time from a system that is to be identified."""
        is_driven = self._layout.inputs and not self._layout.calendar
        return not (is_driven or len(recordings) > 1 or isinstance(self.model, PolynomialRegressor))
