"""Run a forecaster's members free from origins in a series, and score their errors."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.forecast.folds import Fold, Window
from orthoecho.stages import Average, Member
from orthoecho.stages.base import PREDICTION_NOISE, has_memory
from orthoecho.stages.loop import Loop

WARMUP_ROWS = 2000
# In deviations. Smaller errors are rounding, and count as equal.
EXACT = 1e-11
_MOST_BACKTEST_STEPS, _MOST_SINGLE_STEPS = 20_000, 2000
# In deviations: what a run that became infinite counts as.
_DIVERGED = 1e30


def warmup_rows(members: Sequence[Member]) -> int:
    """How many known rows bring every member into the state that all the earlier ones would."""
    loops = [member.model for member in members if isinstance(member.model, Loop)]
    return WARMUP_ROWS + max((loop.lags.max_lag for loop in loops), default=0)


def free_runs(
    members: Sequence[Member], n_outputs: int, window: Window, horizon: int, first_time: int = 0
) -> Floats:
    """Forecast less truth: shape (n_origins, horizon, n_outputs), and NaN past the series' end."""
    series, origins = window
    errors, times = -window.truths(n_outputs, horizon), origins[:, None] + np.arange(horizon)
    for member in members:
        first = max(0, int(origins[0]) - _memory(member))
        rows = series[first : origins[-1] + horizon]
        runs = _member_runs(
            member, member.remainders(rows, first_time + first), origins - first, horizon
        )
        if (fixed := member.trend_season).weights is not None:
            values = fixed.values(first_time + origins[0], origins[-1] - origins[0] + horizon)
            runs = fixed.unscaled(runs + values[times - origins[0]])
        errors[:, :, member.variables] += member.share * runs
    return errors


def _memory(member: Member) -> int:
    model = member.model
    is_finite = isinstance(model, Loop) and not has_memory(model.stages)
    return warmup_rows([member]) - WARMUP_ROWS * is_finite


def _member_runs(member: Member, rows: Floats, origins: Integers, horizon: int) -> Floats:
    count, memory = len(member.variables), _memory(member)
    running, seen = member.model.start(PREDICTION_NOISE), 0
    unknown, runs = rows.copy(), np.zeros((len(origins), horizon, count))
    unknown[:, :count] = np.nan
    for run, origin in zip(runs, origins.tolist(), strict=True):
        running.apply(rows[max(seen, origin - memory) : origin])
        state, seen, later = running.state, origin, unknown[origin : origin + horizon]
        run[: len(later)] = running.apply(later)
        running.restore(state)
    return runs


def fold_errors(members: Sequence[Member], deviation: Floats, fold: Fold) -> Floats:
    """The errors of all a fold's runs, in deviations."""
    with suppress(DivergenceError), np.errstate(over="ignore", invalid="ignore"):
        if members:
            runs = [free_runs(members, len(deviation), one, fold.horizon) for one in fold.windows]
            return (np.concatenate(runs) / deviation).clip(-_DIVERGED, _DIVERGED)
    return fold.truths(len(deviation)) * 0 + _DIVERGED


def one_step_error(members: Sequence[Member], deviation: Floats, fold: Fold) -> float:
    """The mean size of the errors where all the earlier rows are known, in deviations."""
    if not members:
        return _DIVERGED
    sizes, count = [], _MOST_SINGLE_STEPS // len(fold.windows) + 1
    for series, origins in fold.windows:
        start, first = origins[0], max(0, origins[0] - max(map(_memory, members)))
        average = Average(tuple(members), len(deviation), series.shape[1])
        rows = series[start : start + count]
        try:
            predicted = average.warmed_up(series[first:start], start, PREDICTION_NOISE).apply(rows)
        except DivergenceError:
            return _DIVERGED
        sizes.append(np.abs(predicted - rows[:, : len(deviation)]) / deviation)
    return float(np.concatenate(sizes).mean()) + EXACT


def sensitivity(members: Sequence[Member], deviation: Floats, shocks: tuple[Fold, Fold]) -> float:
    """How far rougher inputs have moved some runs by their last quarter, in deviations."""
    calm, rough = (fold_errors(members, deviation, fold) for fold in shocks)
    runs = (
        run[~np.isnan(run[:, 0])] for run in np.abs(rough - calm) + (rough >= _DIVERGED) * _DIVERGED
    )
    ends = np.concatenate([run[3 * len(run) // 4 :] for run in runs])
    return score(ends[None], is_simulation=True)


def spread_origins(start: int, stop: int, horizon: int) -> Integers:
    """Evenly spaced rows from which a whole horizon can be checked."""
    count = max(8, _MOST_BACKTEST_STEPS // horizon)
    return np.unique(np.linspace(start, stop - horizon, count).astype(np.int64))


def score(errors: Floats, *, is_simulation: bool = False) -> float:
    """One number for errors in deviations. Of whole simulations, it is their root mean square."""
    squares = np.square(errors).mean(axis=2)
    totals, counts = np.nansum(squares, axis=0), np.count_nonzero(~np.isnan(squares), axis=0)
    overall = math.sqrt(totals.sum() / counts.sum())
    if is_simulation:
        return overall + EXACT
    # Near steps count most: far ahead in chaos, a flat line beats any true model.
    weights = np.arange(1, len(counts) + 1) ** -0.5 * counts
    typical = np.exp(weights @ np.log(np.sqrt(totals / counts.clip(1)) + EXACT) / weights.sum())
    # Runs that stray further than a flat line would have diverged.
    return float(typical * max(1.0, overall))
