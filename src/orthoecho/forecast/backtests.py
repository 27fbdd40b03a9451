"""Score a method by its free runs on the held-out end of each recording."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.forecast.method import Method

HELD_OUT_SHARE = 0.25
# A reservoir in a trial is fitted to at most this many rows of a recording.
MOST_TRIAL_ROWS = 15_000
_MOST_ORIGINS, _MOST_BACKTEST_STEPS = 100, 20_000


class Backtest(NamedTuple):
    """Errors of shape (n_origins, horizon, n_outputs), and one number for them."""

    score: float
    errors: Floats


@dataclass(frozen=True)
class Trial[Tried: Method]:
    """A candidate on some recordings. It is fitted and backtested when that is first asked for."""

    candidate: Tried
    recordings: list[Floats]
    horizon: int

    @cached_property
    def fitted(self) -> Tried:
        """Its fit to the rows that are not held out."""
        early = [series[: split_row(series)] for series in self.recordings]
        return self.candidate.fit(early, MOST_TRIAL_ROWS)

    @cached_property
    def backtest(self) -> Backtest:
        """Its errors on the rest."""
        errors = self._errors()
        deviation = np.concatenate(self.recordings)[:, : self.candidate.n_outputs].std(axis=0)
        return Backtest(_score(errors / np.where(deviation > 0, deviation, 1.0)), errors)

    @property
    def score(self) -> float:
        """Lower is better."""
        return self.backtest.score

    def _errors(self) -> Floats:
        fitted, horizon = self.fitted, self.horizon
        most = max(1, _MOST_ORIGINS // len(self.recordings))
        try:
            runs = [
                fitted.errors(series, spread_origins(split, len(series), horizon, most), horizon)
                for series in self.recordings
                if len(series) - (split := split_row(series)) >= horizon
            ]
        except DivergenceError:
            return np.full((1, horizon, fitted.n_outputs), 1e100)
        return np.concatenate(runs)


def split_row(series: Floats) -> int:
    """Where a recording's held-out end begins."""
    return len(series) - int(HELD_OUT_SHARE * len(series))


def spread_origins(
    start: int, stop: int, horizon: int, most: int = _MOST_BACKTEST_STEPS
) -> Integers:
    """Evenly spaced rows from which a whole horizon can be checked."""
    count = min(most, max(8, _MOST_BACKTEST_STEPS // horizon))
    return np.unique(np.linspace(start, stop - horizon, count).astype(np.int64))


def _score(errors: Floats) -> float:
    """One number for errors in deviations."""
    # Near steps count most: far ahead in chaos, a flat line beats any true model.
    weights = np.arange(1, errors.shape[1] + 1) ** -0.5
    typical = np.exp(np.average(np.log(np.abs(errors).mean(axis=(0, 2)) + 1e-12), weights=weights))
    # Runs that stray further than a flat line would have diverged.
    return float(typical * max(1.0, np.sqrt(np.square(errors).mean())))
