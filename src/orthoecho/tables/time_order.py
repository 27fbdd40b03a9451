"""Put one series' rows in time order, or find that its time restarts."""

from itertools import pairwise, starmap
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Index, Integers

# Rows are "sorted" onto steps that are mostly even, and else "forced" into order.
type Change = Literal["none", "reversed", "sorted", "forced"]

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


def is_even(times: Floats, tolerance: float = 0.05, share: float = 0.9) -> bool:
    """Whether they keep one direction and, but for rounding and a few gaps, one step."""
    if len(steps := np.diff(times)) < _FEWEST_STEPS or not (usual := np.median(steps)):
        return False
    ratios = steps / usual
    return bool(ratios.min() > 0.5 and np.mean(np.abs(ratios - 1) <= tolerance) >= share)


def are_years(times: Floats) -> bool:
    """Whether they lie where years do."""
    return bool(_YEARS[0] < times.min() and times.max() < _YEARS[1])


def fill_one_axis(times: Floats) -> bool:
    """Whether, in any order, they are one series' steps. Months differ, and calendars skip."""
    return is_even(np.sort(times), 0.12, 0.6)


def in_time_order(times: Floats, rows: Integers) -> Runs:
    """Order some of the rows. Stretches that each cover the same time are separate runs."""
    steps = np.diff(times[rows])
    is_reversed = (steps < 0).sum() > (steps > 0).sum()
    rows = rows[::-1] if is_reversed else rows
    change: Change = "reversed" if is_reversed else "none"
    if not len(backs := np.flatnonzero(np.diff(times[rows]) < 0) + 1):
        return Runs([rows], change)
    by_time = rows[np.argsort(times[rows], kind="stable")]
    if fill_one_axis(times[rows]):
        # Rows that go on by another step than their sorted one may be misread, as days for years.
        ratio = np.median(np.diff(times[rows])) / np.median(np.diff(times[by_time]))
        return Runs(
            [by_time], "forced" if ratio > 1.5 and is_mostly_rising(times[rows]) else "sorted"
        )
    if is_mostly_rising(times[rows]):
        is_restart = [*starmap(_overlap, pairwise(np.split(times[rows], backs)))]
        # Sorting times that repeat, as an hour does each autumn, would shuffle their rows together.
        if any(is_restart) or not np.diff(times[by_time]).all():
            return Runs(np.split(rows, backs[is_restart]), change)
    return Runs([by_time], "forced")


def is_mostly_rising(times: Floats) -> bool:
    """Whether they run forward in stretches, unlike shuffled ones."""
    return bool((1 + _FEWEST_STEPS) * np.sum(np.diff(times) < 0) < len(times))


def _overlap(one: Floats, other: Floats) -> bool:
    """Whether a good part of the shorter lies within the longer."""
    shorter, longer = sorted((one, other), key=len)
    is_within = (longer[0] <= shorter) & (shorter <= longer[-1])
    return is_within.sum() > max(1, len(shorter) / 5) or other[0] == one[0]
