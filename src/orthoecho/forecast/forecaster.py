"""Forecast a series by running a one-step model on its own predictions."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import all_or_nothing, check_number, draw_seed
from orthoecho.forecast import search as search
from orthoecho.forecast.free_runner import FreeRunner
from orthoecho.forecast.intervals import half_widths
from orthoecho.forecast.pattern import Pattern
from orthoecho.forecast.series_format import SeriesFormat, as_matrix
from orthoecho.forecast.smoother import Smoother
from orthoecho.forecast.taps import Taps
from orthoecho.models.parts import Composite
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.polynomial.formula import variable

MOST_STEPS = 10_000_000
_FEWEST_ROWS = 8
_HIGHEST_LEVEL = 0.999
_KEPT_ROWS = 2000


class Forecaster(Composite):
    """y[t] = model(y[t − 1], …, y[t − lags], X[t], …, X[t − input_lags]), run on its own output.

    What is left automatic is chosen by the error of free runs on the last quarter of the series;
    the winner is then fitted to all of it. With ``PolynomialRegressor`` this is sparse NARX
    identification.

    Parameters
    ----------
    model : regressor, optional
        By default, exponential smoothing, a linear model and a delay reservoir compete.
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
        Forecasts and their intervals go no lower; ``simulate`` may.
        Where "auto" would try a trend, it is 0 for a
        variable that was never negative.
    random_state : int, optional

    Attributes
    ----------
    model_ : the fitted one-step model
    backtest_errors_ : ndarray of shape (n_origins, horizon, n_variables)
        Forecast less truth, on the held-out quarter.
    backtest_score_ : float
        Their mean size over the series' deviation, the near steps counting most.

    Examples
    --------
    >>> y = 10 + 0.1 * np.arange(120) + np.tile([0, 3, 1, -4], 30)
    >>> Forecaster(random_state=0).fit(y).forecast(4).round(1)
    array([22. , 25.1, 23.2, 18.3])
    """

    _default_parts: ClassVar = {"model": ReservoirRegressor}

    def __init__(
        self,
        model: Any = None,
        lags: int | Sequence[int] | str = "auto",
        input_lags: int | Sequence[int] | str = "auto",
        *,
        horizon: int | str = "auto",
        trend: bool | str = "auto",
        season: Any = "auto",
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
            Outside inputs, which must also be known for the rows to forecast.
        """
        notes: list[str] = []
        self.format_, recordings = SeriesFormat.read(y, X, notes)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        shortest, n_outputs = min(map(len, recordings)), len(self.format_.outputs)
        taps_for = partial(Taps.of, self.lags, self.input_lags, n_outputs, len(self.format_.inputs))
        model = None if self.model is None else self.part("model")
        needed = max(_FEWEST_ROWS, 2 * taps_for(1).reach + 2)
        if shortest < needed:
            raise ValueError(f"A series of {shortest} rows is too short: these lags need {needed}.")
        contest = search.Contest(recordings, self._horizon(max(map(len, recordings))))
        patterns = self._patterns(recordings, contest.cuts[0])
        self._contest: Any = None
        if model is None or len(patterns) > 1 or search.is_tamable(model):
            seed = draw_seed(self.random_state)
            if self._may_smooth(recordings):
                search.enter_smoother(contest, patterns)
            best = search.search(contest, model, taps_for, patterns, n_outputs, seed)
            candidate, self._backtest = best.candidate, (best.score, best.errors)
        else:
            # There is nothing to choose, so the backtest can wait until it is asked for.
            taps = taps_for(search.automatic_lags(model, shortest))
            candidate, self._contest = FreeRunner(model, taps, n_outputs, patterns[0]), contest
        self.floors_ = self._floors(recordings)
        self.runner_ = candidate.fit(recordings)
        self.n_rows_ = len(recordings[-1])
        self.recent_ = recordings[-1][-_KEPT_ROWS - taps_for(search.MOST_LAGS).reach :].copy()
        return self

    @property
    def model_(self) -> Any:
        """The fitted one-step model, or the smoother that beat them all."""
        return getattr(self.runner_, "model", self.runner_)

    @property
    def backtest_score_(self) -> float:
        """The relative error of the held-out free runs."""
        return self._held_out()[0]

    @property
    def backtest_errors_(self) -> Floats:
        """The errors of the held-out free runs."""
        return self._held_out()[1]

    def forecast(self, horizon: int, X: Data = None) -> Any:
        """Continue the (last) training series. X holds the outside inputs of those rows."""
        return self.format_.future(self._continue(horizon, X))

    def forecast_interval(
        self, horizon: int, X: Data = None, level: float = 0.9
    ) -> tuple[Any, Any]:
        """The ends of an interval about the forecast that should hold this share of the values."""
        check_number("level", level, 0, 1, above=True)
        values, n_tested = self._continue(horizon, X), search.HELD_OUT_SHARE * self.n_rows_
        level = min(level, _HIGHEST_LEVEL)
        if isinstance(self.runner_, Smoother):
            ends = self.runner_.interval(self.recent_, horizon, self.n_rows_, level)
        else:
            widths = half_widths(self.backtest_errors_, n_tested, horizon, level)
            ends = np.array([values - widths, values + widths])
        lower, upper = map(self.format_.future, np.maximum(ends, self.floors_))
        return lower, upper

    def simulate(self, X: Data, y_init: Data) -> Any:
        """Run free over outside inputs, from given first outputs.

        ``y_init`` holds the outputs at the first rows of X, and begins the result. Without
        outside inputs, X is the number of rows wanted. Any trend or season goes on from the end
        of the training series.
        """
        check_is_fitted(self)
        is_count = np.ndim(X) == 0 and X is not None
        inputs = self.format_.inputs_of(None if is_count else X, X if is_count else None)
        start = as_matrix(y_init, "y_init", self.format_.outputs)
        if len(start) > len(inputs):
            raise ValueError(f"y_init has {len(start)} rows, more than the {len(inputs)} of X.")
        known, time = np.hstack([start, inputs[: len(start)]]), self.n_rows_ + len(start)
        values = np.vstack([start, self.runner_.simulate(known, inputs[len(start) :], time)])
        return self.format_.wrap(values, getattr(X, "index", None) if hasattr(X, "iloc") else None)

    def backtest(self, y: Data, X: Data = None, horizon: int = 1) -> Floats:
        """Errors of forecasts from origins spread over rows that follow the training series.

        Nothing is refitted. Returns forecast less truth, of shape (n_origins, horizon,
        n_variables). With a horizon of 1, every row is an origin.
        """
        check_is_fitted(self)
        truth, start = as_matrix(y, "y", self.format_.outputs), len(self.recent_)
        check_number("horizon", horizon, 1, len(truth), whole=True)
        later = np.hstack([truth, self.format_.inputs_of(X, len(truth))])
        series, first_time = np.vstack([self.recent_, later]), self.n_rows_ - start
        if horizon == 1:
            errors = (self.runner_.one_step(series, start, first_time) - truth)[:, None]
            return np.maximum(errors, self.floors_ - truth[:, None])
        origins = search.spread_origins(start, len(series), horizon)
        truths = truth[origins[:, None] - start + np.arange(horizon)]
        errors = self.runner_.errors(series, origins, horizon, first_time)
        return np.maximum(errors, self.floors_ - truths)

    def equation(self, digits: int | None = 5) -> str:
        """A polynomial model's difference equation, one line for each variable."""
        check_is_fitted(self)
        if not isinstance(self.model_, PolynomialRegressor):
            raise ValueError("Only a polynomial has an equation: use model=PolynomialRegressor().")
        names = [variable(str(name)) for name in self.format_.outputs + self.format_.inputs]
        formulas = self.model_.formula(digits, self.runner_.taps.names(names))
        lines = [f"{name}[t] = {formula}" for name, formula in zip(names, formulas, strict=False)]
        remark = self.runner_.pattern.phrase().removeprefix(",")
        return "\n".join(lines + [f"#{remark}"] * bool(remark))

    def __getstate__(self) -> dict[str, Any]:
        if hasattr(self, "runner_"):
            self._held_out()  # Rather than save the whole series.
        return dict(vars(self))

    def _held_out(self) -> tuple[float, Floats]:
        check_is_fitted(self)
        if (contest := self._contest) is not None:
            trial = contest.trial(self.runner_)
            self._backtest, self._contest = (trial.score, trial.errors), None
        return self._backtest

    def _continue(self, horizon: int, X: Data) -> Floats:
        check_is_fitted(self)
        check_number("horizon", horizon, 1, MOST_STEPS, whole=True)
        values = self.runner_.follow(
            self.recent_, self.format_.future_inputs(X, horizon), self.n_rows_
        )
        return np.maximum(values, self.floors_)

    def _horizon(self, n_rows: int) -> int:
        check_number("horizon", self.horizon, 1, MOST_STEPS, whole=True, also=["auto"])
        wanted = min(50, max(6, n_rows // 20)) if isinstance(self.horizon, str) else self.horizon
        return max(1, min(wanted, int(search.HELD_OUT_SHARE * n_rows) // 2))

    def _is_plain_series(self, recordings: list[Floats]) -> bool:
        """Tell a record of amounts over time from a system that is to be identified."""
        is_driven = self.format_.inputs and not self.format_.calendar
        return not (is_driven or len(recordings) > 1 or isinstance(self.model, PolynomialRegressor))

    def _may_smooth(self, recordings: list[Floats]) -> bool:
        is_open = self.model is None and isinstance(self.lags, str) and self.trend == "auto"
        return is_open and len(recordings) == 1 and not self.format_.inputs

    def _floors(self, recordings: list[Floats]) -> Floats:
        check_number("floor", self.floor, also=["auto", None])
        least = recordings[0][:, : len(self.format_.outputs)].min(axis=0)
        if self.floor == "auto":
            return np.where((least >= 0) & self._is_plain_series(recordings), 0.0, -np.inf)
        return np.full_like(least, -np.inf if self.floor is None else self.floor)

    def _patterns(self, recordings: list[Floats], cut: int) -> list[Pattern]:
        for period in [] if self.season in (None, "auto") else np.ravel(self.season).tolist():
            check_number("season", period, 2, also=["auto", None])
        if self.trend not in (True, False, "auto"):
            raise ValueError(f"trend must be True, False or 'auto', not {self.trend!r}.")
        is_plain = self._is_plain_series(recordings)
        trend = False if self.trend == "auto" and not is_plain else self.trend
        season = None if self.season == "auto" and not is_plain else self.season
        if (trend or season) and len(recordings) > 1:
            raise ValueError("A trend or a season needs a single recording: leave them out.")
        y = recordings[0][:, : len(self.format_.outputs)]
        patterns = search.candidate_patterns(y[:cut], trend, season, self.format_.calendar)
        return [pattern for pattern in patterns if not pattern.is_logarithmic or y.min() > 0]
