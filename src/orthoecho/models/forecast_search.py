"""Choose how to forecast, by the error of free runs on the end of the series."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from orthoecho.arrays import Floats, Integers
from orthoecho.compiled.machine import DivergenceError
from orthoecho.models.free_runner import FreeRunner
from orthoecho.models.pattern import Pattern, strongest_period
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.models.taps import Taps
from orthoecho.readout.ridge import RidgeReadout

HELD_OUT_SHARE = 0.25
_MOST_ORIGINS, _MOST_BACKTEST_STEPS = 100, 20_000
# A later, more intricate candidate must lower the error by this share.
_MARGIN = 0.02
_FEWEST_ROWS_FOR_A_RESERVOIR = 200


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
    candidate: FreeRunner
    fitted: FreeRunner
    errors: Floats


@dataclass
class Contest:
    """Backtests candidates, and keeps the best."""

    recordings: list[Floats]
    horizon: int
    best: Trial | None = None

    @property
    def cuts(self) -> list[int]:
        """Where each recording's held-out end begins."""
        return [len(series) - int(HELD_OUT_SHARE * len(series)) for series in self.recordings]

    def enter(self, candidate: FreeRunner) -> Trial:
        """Try a candidate."""
        pairs = list(zip(self.recordings, self.cuts, strict=True))
        fitted = candidate.fit([series[:cut] for series, cut in pairs])
        errors = self._errors(fitted)
        deviation = np.concatenate(self.recordings)[:, : candidate.n_outputs].std(axis=0)
        score = _score(errors / np.where(deviation > 0, deviation, 1.0))
        trial = Trial(score, candidate, fitted, errors)
        if self.best is None or trial.score < (1 - _MARGIN) * self.best.score:
            self.best = trial
        return trial

    def enter_with_restraint(self, candidate: FreeRunner) -> None:
        """Try a candidate, and then tamer versions of it for as long as they do better."""
        trial = self.enter(candidate)
        for model in _tamer(candidate.model, trial.fitted.model):
            previous, trial = trial, self.enter(replace(candidate, model=model))
            if previous.score < min(trial.score, 0.8):
                break

    def _errors(self, fitted: FreeRunner) -> Floats:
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
    n_rows = min(contest.cuts)
    linear = contest if model is None else Contest(contest.recordings, contest.horizon)
    if model is None or len(patterns) > 1:
        for count, pattern in product(sorted({1, max(1, min(20, n_rows // 6))}), patterns):
            linear.enter(FreeRunner(RidgeReadout(), taps_for(count), n_outputs, pattern))
    chosen = patterns[0] if linear.best is None else linear.best.candidate.pattern
    if model is None and sum(contest.cuts) >= _FEWEST_ROWS_FOR_A_RESERVOIR:
        model = ReservoirRegressor(degree="auto", random_state=seed)
    if model is not None:
        taps = taps_for(automatic_lags(model, n_rows))
        for pattern in [patterns[0]] + [chosen] * (chosen is not patterns[0]):
            contest.enter_with_restraint(FreeRunner(model, taps, n_outputs, pattern))
    assert contest.best is not None
    return contest.best


def automatic_lags(model: Any, n_rows: int) -> int:
    """A reservoir has its own memory; other models need the past spelled out."""
    return 1 if hasattr(model, "stream") else max(1, min(6, n_rows // 6))
