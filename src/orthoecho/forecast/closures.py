"""The times that a calendar always lacks, such as nights, Sundays or August."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import pandas as pd
from scipy.special import bdtr

from orthoecho.core.arrays import Flags, Index, Integers
from orthoecho.store.findings.forecasters import Closure, Cycle

_DAY_SECONDS = 86_400
_EPOCH_WEEKDAY = 3
_SIGNIFICANCE = 0.05
# A shop that is shut on Sundays may still open on this share of them.
_EXCEPTIONS = 0.1


def find_closures(dates: Index, grid: Index) -> tuple[Closure, ...]:
    """The places in each cycle that the grid has and the dates lack, too often for chance."""
    closures: list[Closure] = []
    is_seen = grid.isin(dates) if len(grid) > len(dates) else np.ones(1, dtype=bool)
    for cycle in get_args(Cycle.__value__):
        if is_seen.all():
            break
        turns, places = cycle_places(grid, cycle)
        if len(closed := _closed_places(turns, places, is_seen)):
            closures.append(Closure(cycle, closed))
            is_open = ~np.isin(places, closed)
            grid, is_seen = grid[is_open], is_seen[is_open]
    return tuple(closures)


def _closed_places(turns: Integers, places: Integers, is_seen: Flags) -> Integers:
    """Those that are absent in far more turns than the gaps elsewhere would explain."""
    distinct, codes = np.unique(places.astype(np.int64), return_inverse=True)
    visits = (turns - turns.min()) * len(distinct) + codes
    n_turns, n_seen = (
        np.bincount(np.unique(own) % len(distinct), minlength=len(distinct))
        for own in (visits, visits[is_seen])
    )
    is_rare = n_seen <= _EXCEPTIONS * n_turns
    n_open = n_turns[~is_rare].sum()
    chance_of_gap = (n_open - n_seen[~is_rare].sum() + 1) / (n_open + 2)
    chance = len(distinct) * bdtr(n_seen, n_turns, 1 - chance_of_gap)
    return distinct[is_rare & (n_turns > 1) & (chance_of_gap < 0.5) & (chance < _SIGNIFICANCE)]


def open_dates(dates: Index, closures: Sequence[Closure]) -> Index:
    """Those that fall in no closure."""
    for closure in closures:
        dates = dates[~np.isin(cycle_places(dates, closure.cycle)[1], closure.places)]
    return dates


def cycle_places(dates: Index, cycle: Cycle) -> tuple[Integers, Integers]:
    """Each date's turn of a cycle, and its place within that, by the local clock."""
    dates = dates.to_timestamp() if isinstance(dates, pd.PeriodIndex) else dates.tz_localize(None)
    if cycle == "year":
        return np.asarray(dates.year), np.asarray(dates.month)
    if cycle == "month":
        return np.asarray(12 * dates.year + dates.month), np.asarray(dates.day)
    seconds = dates.as_unit("s").asi8 + _EPOCH_WEEKDAY * _DAY_SECONDS
    return np.divmod(seconds, _DAY_SECONDS * (7 if cycle == "week" else 1))
