"""The times that a calendar always lacks, such as nights, Sundays or August."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
import pandas as pd
from scipy.special import bdtr

from orthoecho.core.arrays import Index, Integers
from orthoecho.store.findings.forecasters import Closure, Cycle

_DAY_SECONDS = 86_400
_EPOCH_WEEKDAY = 3
_SIGNIFICANCE = 0.05
# A shop that is shut on Sundays may still open on this share of them.
_EXCEPTIONS = 0.1


def find_closures(dates: Index, grid: Index) -> tuple[Closure, ...]:
    """The places in each cycle that the grid has and the dates lack, too often for chance."""
    closures = []
    for cycle in get_args(Cycle) if len(grid) > len(dates) else ():
        turns, places = cycle_places(grid, cycle)
        is_seen = pd.Series(grid.isin(dates)).groupby([places, turns]).any().groupby(level=0)
        n_turns, n_seen = is_seen.size(), is_seen.sum()
        is_rare = n_seen <= _EXCEPTIONS * n_turns
        n_open = n_turns[~is_rare].sum()
        chance_of_gap = (n_open - n_seen[~is_rare].sum() + 1) / (n_open + 2)
        chance = bdtr(n_seen, n_turns, 1 - chance_of_gap)
        is_sure = (n_turns > 1) & (chance_of_gap < 0.5) & (len(n_turns) * chance < _SIGNIFICANCE)
        if len(closed := n_turns.index[is_sure & is_rare]):
            closures.append(Closure(cycle, closed.to_numpy(np.int64)))
            grid = open_dates(grid, closures[-1:])
    return tuple(closures)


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
