"""Choose among a forecaster's candidates, by their backtests."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Floats
from orthoecho.estimator.protocols import Predictor, Regularisable
from orthoecho.forecast.autoregression import Autoregression, StatefulModel
from orthoecho.forecast.backtests import MOST_TRIAL_ROWS, Trial, split_row
from orthoecho.forecast.method import Method
from orthoecho.forecast.smoother import Smoother
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages import Lags, TrendSeason

# A later, more intricate candidate must lower the error by this share.
_MARGIN = 0.02
# The logarithm of the smoother's further margin, and how that fades with the horizons held out.
_LUCK, _FADING = 3.0, 1.5
MOST_LAGS = 20
_FEWEST_ROWS_FOR_A_RESERVOIR = 200
# A full reservoir is tried only if a small one has this share of the linear model's error.
_PILOT_NODES, _PROMISING = 120, 0.97


@dataclass
class Selection:
    """Backtests candidates in turn, and keeps the best.

    ``lags_for(count)`` gives the lags, with ``count`` standing for any that are left automatic.
    """

    recordings: list[Floats]
    n_outputs: int
    horizon: int
    lags_for: Callable[[int], Lags]
    best: Trial[Method] | None = None
    refit: Method | None = None  # The best candidate, as it is to be fitted to all the rows.
    score_to_beat: float = math.inf

    @property
    def splits(self) -> list[int]:
        """Where each recording's held-out end begins."""
        return [*map(split_row, self.recordings)]

    def trial(self, model: Predictor, count: int, fixed: TrendSeason) -> Trial[Autoregression]:
        """A one-step model with this many automatic lags."""
        candidate = Autoregression(model, self.lags_for(count), self.n_outputs, fixed)
        return Trial(candidate, self.recordings, self.horizon)

    def consider(self, trial: Trial[Method], refit: Method | None = None) -> None:
        """Keep a trial if it is clearly the best so far."""
        if self.best is None or trial.score < self.score_to_beat:
            self.best, self.refit = trial, refit or trial.candidate
            self.score_to_beat = (1 - _MARGIN) * trial.score

    def consider_smoothing(self, options: list[TrendSeason]) -> None:
        """Try it with all the seasons, on the scale where it errs less.

        The others must beat it by more than the luck of few backtests.
        """
        (y,), periods = self.recordings, max((option.periods for option in options), key=len)
        if len(y) < 2 * max(periods, default=0):  # The waves would leave no errors to go by.
            return
        scales = sorted({option.is_logarithmic for option in options})
        smoothers = [Smoother(y.shape[1], TrendSeason(False, periods, scale)) for scale in scales]
        best = min(smoothers, key=lambda smoother: smoother.fit([y]).misfit(y))
        self.consider(Trial(best, self.recordings, self.horizon))
        self.score_to_beat *= math.exp(-_LUCK * (self.horizon / (len(y) - split_row(y))) ** _FADING)

    def consider_defaults(self, reservoir: ReservoirRegressor, options: list[TrendSeason]) -> None:
        """Try a linear model and, where a small one shows promise, the reservoir."""
        linear = self._best_linear(options)
        self.consider(linear)
        options = _shortlist(options, linear)
        small = ReservoirRegressor(
            DelayReservoir(_PILOT_NODES), degree=2, random_state=reservoir.random_state
        )
        is_long = sum(self.splits) >= _FEWEST_ROWS_FOR_A_RESERVOIR
        if is_long and any(_is_promising(self.trial(small, 1, fixed), linear) for fixed in options):
            for fixed in options:
                self._consider_regularised(reservoir, fixed)

    def consider_model(self, model: Predictor, options: list[TrendSeason]) -> None:
        """Try the user's model, with the trends and seasons that suit a linear one."""
        for fixed in _shortlist(options, self._best_linear(options)) if options[1:] else options:
            self._consider_regularised(model, fixed)

    def _consider_regularised(self, model: Predictor, fixed: TrendSeason) -> None:
        """Try a model, and then more regularised ones for as long as they do better.

        What is best for one step is often too sharp to run free.
        """
        count = automatic_lags(model, min(self.splits))
        trial = self.trial(model, count, fixed)
        self.consider(trial, _for_all_rows(trial))
        fitted, growth = trial.fitted.model, max(1, max(self.splits) / MOST_TRIAL_ROWS)
        if isinstance(fitted, Regularisable) and fitted.chooses_regularisation():
            for regularised in fitted.more_regularised():
                previous, trial = trial, self.trial(regularised, count, fixed)
                self.consider(trial, _for_all_rows(trial, growth))
                if previous.score < min(trial.score, 0.8):
                    break

    def _best_linear(self, options: list[TrendSeason]) -> Trial[Autoregression]:
        """The best option for a linear model of many lags, or of one if that is about as good."""
        count = max(1, min(MOST_LAGS, min(self.splits) // 6))
        best, *others = (self.trial(RidgeReadout(), count, fixed) for fixed in options)
        for trial in others:
            best = trial if trial.score < (1 - _MARGIN) * best.score else best
        simple = self.trial(RidgeReadout(), 1, best.candidate.trend_season)
        return best if best.score < (1 - _MARGIN) * simple.score else simple


def _shortlist(options: list[TrendSeason], linear: Trial[Autoregression]) -> list[TrendSeason]:
    """The simplest option, and the linear model's."""
    return list(dict.fromkeys([options[0], linear.candidate.trend_season]))


def _is_promising(pilot: Trial[Method], linear: Trial[Method]) -> bool:
    """Whether a reservoir finds something that a linear model misses, over one step or many."""
    ours, theirs = (np.abs(trial.backtest.errors[:, 0]).mean(axis=0) for trial in (pilot, linear))
    return bool(np.any(ours < _PROMISING * theirs)) or pilot.score < _PROMISING * linear.score


def _for_all_rows(trial: Trial[Autoregression], growth: float = 1) -> Autoregression:
    """Spare a reservoir its choice of degree, and let a tried penalty grow with the rows."""
    fitted = trial.fitted.model
    if not isinstance(fitted, ReservoirRegressor):
        return trial.candidate
    model = clone(fitted).set_params(degree=fitted.degree_)
    if growth > 1:
        model.set_params(readout__alpha=growth * fitted.readout_.alpha_)
    return replace(trial.candidate, model=model)


def automatic_lags(model: Predictor, n_rows: int) -> int:
    """A reservoir has its own memory; other models need the past spelled out."""
    return 1 if isinstance(model, StatefulModel) else max(1, min(6, n_rows // 6))
