"""Choose how to forecast, by the error of free runs on the end of the series."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.forecast.free_runner import FreeRunner
from orthoecho.forecast.pattern import Pattern, strongest_period
from orthoecho.forecast.smoother import Smoother
from orthoecho.forecast.taps import Taps
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.delay import DelayReservoir

HELD_OUT_SHARE = 0.25
_MOST_ORIGINS, _MOST_BACKTEST_STEPS = 100, 20_000
# A later, more intricate candidate must lower the error by this share.
_MARGIN = 0.02
# The logarithm of the favourite's head start, and how it fades with the horizons held out.
_LUCK, _FADING = 3.0, 1.5
# A reservoir in a trial is fitted to at most this many rows of a recording.
_MOST_TRIAL_ROWS = 15_000
MOST_LAGS = 20
_FEWEST_ROWS_FOR_A_RESERVOIR = 200
# A full reservoir is tried only if a small one has this share of the linear model's error.
_PROBE_NODES, _PROMISING = 120, 0.97


def spread_origins(
    start: int, stop: int, horizon: int, most: int = _MOST_BACKTEST_STEPS
) -> Integers:
    """Evenly spaced rows from which a whole horizon can be checked."""
    count = min(most, max(8, _MOST_BACKTEST_STEPS // horizon))
    return np.unique(np.linspace(start, stop - horizon, count).astype(np.int64))


def _score(errors: Floats) -> float:
    """One number for errors of shape (n_origins, horizon, n_outputs), in deviations."""
    # Near steps count most: far ahead in chaos, a flat line beats any true model.
    weights = np.arange(1, errors.shape[1] + 1) ** -0.5
    typical = np.exp(np.average(np.log(np.abs(errors).mean(axis=(0, 2)) + 1e-12), weights=weights))
    # Runs that stray further than a flat line would have diverged.
    return float(typical * max(1.0, np.sqrt(np.square(errors).mean())))


class Trial(NamedTuple):
    """A candidate, its fit to the rows that were not held out, and its errors on the rest."""

    score: float
    candidate: Any  # A FreeRunner or a Smoother.
    fitted: Any
    errors: Floats
    is_tamed: bool = False


@dataclass
class Contest:
    """Backtests candidates, and keeps the best."""

    recordings: list[Floats]
    horizon: int
    best: Trial | None = None
    score_to_beat: float = math.inf

    @property
    def cuts(self) -> list[int]:
        """Where each recording's held-out end begins."""
        return [len(series) - int(HELD_OUT_SHARE * len(series)) for series in self.recordings]

    def trial(self, candidate: FreeRunner | Smoother) -> Trial:
        """Fit and backtest a candidate."""
        pairs = list(zip(self.recordings, self.cuts, strict=True))
        fitted = candidate.fit([series[:cut] for series, cut in pairs], _MOST_TRIAL_ROWS)
        errors = self._errors(fitted)
        deviation = np.concatenate(self.recordings)[:, : candidate.n_outputs].std(axis=0)
        score = _score(errors / np.where(deviation > 0, deviation, 1.0))
        return Trial(score, candidate, fitted, errors)

    def enter(self, candidate: FreeRunner | Smoother) -> Trial:
        """Try a candidate, and keep it if it is clearly the best so far."""
        return self.judge(self.trial(candidate))

    def judge(self, trial: Trial) -> Trial:
        """Keep a trial if it is clearly the best so far."""
        if self.best is None or trial.score < self.score_to_beat:
            self.best, self.score_to_beat = trial, (1 - _MARGIN) * trial.score
        return trial

    def enter_favourite(self, candidate: Smoother) -> None:
        """Try a candidate that the others must beat by more than few backtests' luck."""
        n_tested = sum(map(len, self.recordings)) - sum(self.cuts)
        self.enter(candidate)
        self.score_to_beat *= math.exp(-_LUCK * (self.horizon / n_tested) ** _FADING)

    def enter_with_restraint(self, candidate: FreeRunner) -> None:
        """Try a candidate, and then tamer versions of it for as long as they do better."""
        trial = self.enter(candidate)
        for model in _tamer(candidate.model, trial.fitted.model):
            previous, trial = trial, self.trial(replace(candidate, model=model))
            self.judge(trial._replace(is_tamed=True))
            if previous.score < min(trial.score, 0.8):
                break

    def _errors(self, fitted: FreeRunner | Smoother) -> Floats:
        horizon, most = self.horizon, max(1, _MOST_ORIGINS // len(self.recordings))
        try:
            runs = [
                fitted.errors(series, spread_origins(cut, len(series), horizon, most), horizon)
                for series, cut in zip(self.recordings, self.cuts, strict=True)
                if len(series) - cut >= horizon
            ]
        except DivergenceError:
            return np.full((1, horizon, fitted.n_outputs), 1e100)
        return np.concatenate(runs)


def is_tamable(model: Any) -> bool:
    """Whether a model leaves its own regularisation open."""
    if isinstance(model, PolynomialRegressor):
        return model.n_terms == "auto"
    readout = model.readout if isinstance(model, ReservoirRegressor) else model
    return readout is None or (isinstance(readout, RidgeReadout) and readout.alpha == "auto")


def _tamer(model: Any, fitted: Any) -> Iterator[Any]:
    """What is best for one step is often too sharp to run free."""
    if not is_tamable(model):
        return
    if isinstance(model, PolynomialRegressor):
        sizes = {fitted.n_terms_ // 2, fitted.n_terms_ // 4, fitted.n_terms_ // 8} - {0, 1}
        yield from (clone(model).set_params(n_terms=size) for size in sorted(sizes)[::-1])
        yield clone(model).set_params(degree=1)
    elif isinstance(model, ReservoirRegressor):
        for factor in 1e2, 1e4, 1e6, 1e9:
            readout = RidgeReadout(factor * fitted.readout_.alpha_)
            yield clone(model).set_params(degree=fitted.degree_, readout=readout)


def candidate_patterns(
    y: Floats, trend: Any, season: Any, calendar: Sequence[float]
) -> list[Pattern]:
    """The patterns worth trying on a series, the simplest first."""
    seasons: list[tuple[float, ...]] = [tuple(np.ravel(season).tolist()) if season else ()]
    if season == "auto":
        periods = [period for period in calendar if 1.5 * period <= len(y)]
        found = strongest_period(y[:, 0])
        if found and all(abs(found / period - 1) > 0.05 for period in periods):
            periods.append(found)
        seasons = list(dict.fromkeys([(), *((period,) for period in periods), tuple(periods)]))
    trends = [False, True] if trend == "auto" else [bool(trend)]
    patterns = [Pattern(has_trend, periods) for has_trend, periods in product(trends, seasons)]
    if trend == "auto" and y.min() > 0:
        patterns += [Pattern(True, periods, is_logarithmic=True) for periods in seasons]
    return patterns


def enter_smoother(contest: Contest, patterns: list[Pattern]) -> None:
    """Enter a smoother with all the patterns' seasons, on the scale where it errs less."""
    (y,), periods = contest.recordings, max((pattern.periods for pattern in patterns), key=len)
    if len(y) < 2 * max(periods, default=0):  # The waves would leave no errors to go by.
        return
    scales = sorted({pattern.is_logarithmic for pattern in patterns})
    options = [Smoother(y.shape[1], Pattern(False, periods, scale)) for scale in scales]
    contest.enter_favourite(min(options, key=lambda smoother: smoother.fit([y]).misfit(y)))


def search(
    contest: Contest,
    model: Any,
    taps_for: Callable[[int], Taps],
    patterns: list[Pattern],
    n_outputs: int,
    seed: int,
) -> Trial:
    """Find the best candidate. With no model given, a linear one competes with reservoirs.

    ``taps_for(count)`` gives the taps, with ``count`` standing for any lags left automatic.
    """
    n_rows, linear = min(contest.cuts), None
    if model is None or len(patterns) > 1:
        linear = _best_linear(contest, taps_for, patterns, n_outputs)
        patterns = [patterns[0], linear.candidate.pattern]
        patterns = patterns[: 1 + (patterns[0] is not patterns[1])]
    if model is None and linear is not None:
        contest.judge(linear)
        model = ReservoirRegressor(degree="auto", random_state=seed)
        small = ReservoirRegressor(DelayReservoir(_PROBE_NODES), degree=2, random_state=seed)
        probes = (FreeRunner(small, taps_for(1), n_outputs, pattern) for pattern in patterns)
        is_long = sum(contest.cuts) >= _FEWEST_ROWS_FOR_A_RESERVOIR
        if not (is_long and any(_is_promising(contest.trial(probe), linear) for probe in probes)):
            patterns = []
    for pattern in patterns:
        taps = taps_for(automatic_lags(model, n_rows))
        contest.enter_with_restraint(FreeRunner(model, taps, n_outputs, pattern))
    assert contest.best is not None
    return _for_all_rows(contest.best, max(contest.cuts))


def _best_linear(
    contest: Contest, taps_for: Callable[[int], Taps], patterns: list[Pattern], n_outputs: int
) -> Trial:
    """The best pattern for a linear model of many lags, or of one if that is about as good."""
    taps = taps_for(max(1, min(MOST_LAGS, min(contest.cuts) // 6)))
    linear = Contest(contest.recordings, contest.horizon)
    for pattern in patterns:
        linear.enter(FreeRunner(RidgeReadout(), taps, n_outputs, pattern))
    assert linear.best is not None
    simple = linear.trial(replace(linear.best.candidate, taps=taps_for(1)))
    return linear.best if linear.best.score < (1 - _MARGIN) * simple.score else simple


def _is_promising(probe: Trial, linear: Trial) -> bool:
    """Whether a reservoir finds something that a linear model misses, over one step or many."""
    ours, theirs = (np.abs(trial.errors[:, 0]).mean(axis=0) for trial in (probe, linear))
    return bool(np.any(ours < _PROMISING * theirs)) or probe.score < _PROMISING * linear.score


def _for_all_rows(trial: Trial, n_rows: int) -> Trial:
    """Spare a reservoir its choice of degree, and keep a penalty in proportion to the rows."""
    model = getattr(trial.candidate, "model", None)
    if isinstance(model, ReservoirRegressor):
        model = clone(model).set_params(degree=trial.fitted.model.degree_)
        if trial.is_tamed:
            model.readout.alpha *= max(1, n_rows / _MOST_TRIAL_ROWS)
        return trial._replace(candidate=replace(trial.candidate, model=model))
    return trial


def automatic_lags(model: Any, n_rows: int) -> int:
    """A reservoir has its own memory; other models need the past spelled out."""
    return 1 if hasattr(model, "stream") else max(1, min(6, n_rows // 6))
