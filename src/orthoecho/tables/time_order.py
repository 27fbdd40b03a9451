"""Put one series' rows in time order, or find that its time restarts."""

from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Index, Integers

Change: TypeAlias = Literal["none", "reversed", "sorted"]

_FEWEST_STEPS = 4
_YEARS = 1500, 2200


class Runs(NamedTuple):
    """The positions of each run's rows, the oldest first, and what it took to put them so."""

    rows: list[Integers]
    change: Change


def as_numbers(times: Index) -> Floats:
    """Numbers as they are, and dates as seconds. A missing time is NaN."""
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.DatetimeIndex):
        return np.where(times.isna(), np.nan, times.as_unit("us").asi8 / 1e6)
    return times.to_numpy(np.float64, copy=True)


def is_even(times: Floats, tolerance: float = 0.05) -> bool:
    """Whether they keep one direction and, but for rounding and a few gaps, one step."""
    if len(steps := np.diff(times)) < _FEWEST_STEPS or not (usual := np.median(steps)):
        return False
    ratios = steps / usual
    return bool(ratios.min() > 0.5 and np.mean(np.abs(ratios - 1) <= tolerance) >= 0.9)


def are_years(times: Floats) -> bool:
    """Whether they lie where years do."""
    return bool(_YEARS[0] < times.min() and times.max() < _YEARS[1])


def fill_one_axis(times: Floats) -> bool:
    """Whether, in any order, they are the steps of one series. Months differ by a tenth."""
    return is_even(np.sort(times), 0.12)


def in_time_order(times: Floats, rows: Integers) -> Runs:
    """Order some of the rows. Stretches that each cover the same time are separate runs."""
    steps = np.diff(times[rows])
    is_reversed = (steps < 0).sum() > (steps > 0).sum()
    rows = rows[::-1] if is_reversed else rows
    runs = np.split(rows, np.flatnonzero(np.diff(times[rows]) < 0) + 1)
    is_restarting = all(_overlap(times[one], times[other]) for one, other in pairwise(runs))
    if len(runs) == 1 or (is_restarting and not fill_one_axis(times[rows])):
        return Runs(runs, "reversed" if is_reversed else "none")
    return Runs([rows[np.argsort(times[rows], kind="stable")]], "sorted")


def _overlap(one: Floats, other: Floats) -> bool:
    """Whether most of the shorter lies within the longer. A last run may have just begun."""
    shorter, longer = sorted((one, other), key=len)
    is_within = (longer[0] <= shorter) & (shorter <= longer[-1])
    is_long = len(shorter) > _FEWEST_STEPS or (len(one) > _FEWEST_STEPS and other[0] == one[0])
    return is_long and is_within.mean() > 0.5
