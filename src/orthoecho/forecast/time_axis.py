"""Put a series on even time steps, saying what was done, and continue its index."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from orthoecho.core.arrays import Frame, Index, Integers
from orthoecho.forecast.closures import cycle_places, find_closures, open_dates
from orthoecho.store.findings.forecasters import Closure, CountedEnd, DatedEnd, IndexEnd
from orthoecho.tables.remarks import TableError
from orthoecho.tables.time_order import as_numbers

# A calendar may be closed for this many steps to each that it is open.
_MOST_CLOSED = 60
_JITTER = 0.1
_DAY = pd.Timedelta(days=1)
_YEAR_DAYS = 365.2425


class _Calendar(NamedTuple):
    """The dates at even steps over an index's span, less those that it always lacks."""

    step: pd.DateOffset
    closures: tuple[Closure, ...]
    dates: Index


def is_dated(index: Index) -> bool:
    """Whether an index holds dates or periods."""
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def _calendar_step(index: Index) -> pd.DateOffset:
    """The offset between dates: in months where they fall on one day of theirs."""
    usual = (steps := index.to_series().diff()).mode()[0]
    months = round(usual / _DAY / (_YEAR_DAYS / 12))
    if usual >= 28 * _DAY and index.is_month_end.all():
        return pd.offsets.MonthEnd(months)
    if usual >= 28 * _DAY and index.day.nunique() == 1:
        return pd.offsets.MonthBegin(months) if index[0].day == 1 else pd.DateOffset(months=months)
    if usual % _DAY == pd.Timedelta(0):
        return pd.offsets.Day(usual.days)
    return to_offset(usual if (steps == usual).mean() > 0.3 else steps.median())


def _calendar(index: Index) -> _Calendar:
    if isinstance(index, pd.PeriodIndex) or _has_plain_frequency(index):
        return _calendar_by(index, index.freq)
    usual = _calendar_by(index, _calendar_step(index))
    if not usual.closures and not index.isin(usual.dates).all():
        # Mondays, Wednesdays and Fridays lie on a finer grid.
        seconds = int(np.gcd.reduce(np.diff(index.tz_localize(None).as_unit("s").asi8)))
        days, part = divmod(seconds, int(_DAY.total_seconds()))
        if 0 < _span(index) < _MOST_CLOSED * len(index) * seconds:
            finer = _calendar_by(
                index, pd.offsets.Second(seconds) if part else pd.offsets.Day(days)
            )
            if index.isin(finer.dates).all() and len(finer.dates) < 1.1 * len(index):
                return finer
        # Uneven times are laid out from the last, so that a forecast begins after it.
        return usual._replace(dates=usual.dates + (index[-1] - usual.dates[-1]))
    return usual


def _has_plain_frequency(index: Index) -> bool:
    """The name of a custom frequency leaves out its hours and holidays."""
    is_custom = isinstance(index.freq, pd.offsets.BusinessHour) or str(index.freqstr)[:1] == "C"
    return index.freq is not None and not is_custom


def _calendar_by(index: Index, step: pd.DateOffset) -> _Calendar:
    _check_gaps(index, _span(index) / np.median(np.diff(as_numbers(index))) / _MOST_CLOSED)
    spread = pd.period_range if isinstance(index, pd.PeriodIndex) else pd.date_range
    grid = spread(index[0], index[-1], freq=step, name=index.name)
    closures = find_closures(index, grid) if index.isin(grid).all() else ()
    return _Calendar(step, closures, open_dates(grid, closures))


def _span(index: Index) -> float:
    return float(np.ptp(as_numbers(index[[0, -1]])))


def _check_gaps(index: Index, n_absent: float) -> None:
    """A series that would be more invented than given is none."""
    if n_absent > len(index):
        after = index[int(np.diff(as_numbers(index)).argmax())]
        cause = f"The times lack more steps than they have, with the longest gap after {after}"
        raise TableError(cause, "mend that time or keep only the rows after it", "time")


def _even_index(index: Index) -> tuple[Index, tuple[Closure, ...]]:
    if is_dated(index):
        calendar = _calendar(index)
        _check_gaps(index, len(calendar.dates) - len(index))
        return calendar.dates, calendar.closures
    gaps = np.diff(index.to_numpy(float))
    step = np.median(gaps)
    _check_gaps(index, gaps.sum() / step - len(index))
    # Times are often printed rounded, so take the step from the whole span.
    counts = np.rint(gaps / step)
    is_on_grid = counts.min() >= 1 and np.abs(gaps / step - counts).max() < 0.1
    n_steps = round(counts.sum() if is_on_grid else gaps.sum() / step)
    even = np.linspace(index[0], index[-1], 1 + n_steps)
    if is_on_grid:
        even[np.append(0, np.cumsum(counts)).astype(np.int64)] = index
    is_whole = not np.any(even % 1) and np.abs(even).max() < 2**53
    return pd.Index(even.astype(np.int64) if is_whole else even, name=index.name), ()


def _snapped_to_months(index: Index, notes: list[str]) -> Index:
    """Move monthly dates that wander, as last working days do, to their month's edge."""
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 3 or index.day.nunique() == 1:
        return index
    steps = index.to_series().diff() / _DAY
    is_monthly = steps.min() > 24 and steps.median() > 29 and np.ptp(index.day) < 8
    if not is_monthly or index.is_month_end.all():
        return index
    notes.append("Moved each date to its month's first or last day.")
    starts = index.normalize() - pd.to_timedelta(index.day - 1, "D")
    return (starts + pd.offsets.MonthEnd(0) if index[0].day > 15 else starts).rename(index.name)


def _without_jitter(index: Index, notes: list[str]) -> Index:
    """Move dates that stray a little from whole days, hours, minutes or seconds apart."""
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 3:
        return index
    gaps = np.diff(seconds := as_numbers(index))
    usual, by_clock = np.median(gaps), np.diff(as_numbers(index.tz_localize(None)))
    wholes = (unit * round(usual / unit) for unit in (86_400, 3600, 60, 1))
    step = next((whole for whole in wholes if abs(whole - usual) < _JITTER * usual), 0)
    if not 0 < step < 27 * 86_400 or not np.any(gaps % step) or not np.any(by_clock % step):
        return index
    strays = (seconds - seconds[-1] + step / 2) % step
    strays -= np.sort(strays)[len(strays) // 2]
    if np.abs(strays).max() > _JITTER * step:
        return index
    notes.append(f"Moved the times onto even steps, by up to {np.abs(strays).max():.3g} s.")
    first = index[0] - pd.Timedelta(seconds=round(strays[0], 6))
    counts = np.rint((seconds - seconds[0]) / step).astype(np.int64)
    return (first + pd.to_timedelta(step * counts, "s")).rename(index.name)


def regularise(frame: Frame, notes: list[str]) -> Frame:
    """Sort a frame by its index of dates or times, and give it a row for every step.

    A missing step repeats the row before it, so that nothing is taken from the future.
    """
    if frame.index.hasnans:
        raise ValueError(
            f"Row {frame.index.isna().argmax() + 1} has no time: fill it in or drop it."
        )
    if not frame.index.is_monotonic_increasing:
        notes.append("Sorted the rows by time.")
        frame = frame.sort_index(kind="stable")
    frame = frame.set_axis(_without_jitter(_snapped_to_months(frame.index, notes), notes))
    if (repeats := frame.index.duplicated()).any():
        if repeats.mean() > 0.2:
            raise TableError(
                f"Many times repeat, such as {frame.index[repeats][0]}",
                "keep one series' rows",
                "repeats",
            )
        notes.append(
            f"Averaged {repeats.sum():,} repeated time(s), first {frame.index[repeats][0]}."
        )
        frame = frame.groupby(level=0).mean()
    if len(frame) < 2:
        return frame
    even, closures = _even_index(frame.index)
    if len(closed := frame.index.difference(open_dates(frame.index, closures))):
        notes.append(
            f"Left out {len(closed):,} row(s) at times that are mostly absent, first {closed[0]}."
        )
        frame = frame.drop(closed)
    if not frame.index.isin(even).all():
        notes.append(f"The time steps are uneven: interpolated onto steps of {even[1] - even[0]}.")
        both = frame.reindex(frame.index.union(even))
        return both.interpolate("index", limit_area="inside").reindex(even)
    if len(absent := even.difference(frame.index)):
        notes.append(
            f"Filled {len(absent):,} missing time step(s), first {absent[0]}, by the one before."
        )
    return frame.reindex(even, method="ffill")


def index_end(index: Index) -> IndexEnd:
    """What continuing an even index needs."""
    if not is_dated(index):
        steps = np.diff(index) if index.dtype.kind in "iuf" and len(index) > 1 else np.zeros(1)
        if steps.min() <= 0 or np.ptp(steps) > 0.2 * steps.min():
            return CountedEnd(None, len(index) - 1, 1)
        step = steps[0] if index.dtype.kind in "iu" else steps.mean()
        return CountedEnd(index.name, index[-1:].tolist()[0], step.item())
    offset, closures, _ = _calendar(index)
    is_periods = isinstance(index, pd.PeriodIndex)
    step = (
        offset.kwds if type(offset) is pd.DateOffset else (index if is_periods else offset).freqstr
    )
    zone = None if is_periods or index.tz is None else str(index.tz)
    return DatedEnd(index.name, str(index[-1]), step, is_periods, zone, closures)


def continue_index(end: IndexEnd | None, count: int) -> Index | None:
    """The next ``count`` labels, if there is an index."""
    match end:
        case CountedEnd(name, last, step):
            digits = 9 - int(np.floor(np.log10(abs(step) or 1)))
            return pd.Index(np.round(last + step * np.arange(1, count + 1), digits), name=name)
        case DatedEnd():
            for n_steps in ((count + 1) * 4**power for power in range(12)):
                if len(dates := open_dates(_following(end, n_steps)[1:], end.closures)) >= count:
                    return dates[:count]
            raise ValueError("The calendar is never open again.")
    return None


def _following(end: DatedEnd, count: int) -> Index:
    if end.is_periods:
        return pd.period_range(end.last, periods=count, freq=end.step, name=end.name)
    start = pd.Timestamp(end.last).tz_convert(end.zone) if end.zone else end.last
    offset = pd.DateOffset(**end.step) if isinstance(end.step, dict) else end.step
    return pd.date_range(start, periods=count, freq=offset, name=end.name)


def nearest_rows(given: Index, steps: Index, past: Index) -> Integers:
    """For each step that follows the past, the position of its row among the given, or −1."""
    if given.has_duplicates:
        cause = f"The inputs have two rows for {given[given.duplicated()][0]}"
        raise TableError(cause, "keep one of them")
    tolerance = 0.4 * np.diff(as_numbers(past)).min()
    return pd.Index(as_numbers(given)).get_indexer(as_numbers(steps), "nearest", None, tolerance)


def calendar_periods(index: Index, end: IndexEnd | None) -> list[float]:
    """The lengths, in steps, of the day, the week and the year."""
    if not isinstance(end, DatedEnd) or len(index) < 2:
        return []
    dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if end.closures or end.step == "B":
        day, week, year = (
            float(np.unique(cycle_places(dates, cycle)[0], return_counts=True)[1].max())
            for cycle in ("day", "week", "year")
        )
        is_weekly = all(closure.cycle in ("day", "week") for closure in end.closures)
        periods = [day, week, week * _YEAR_DAYS / 7 if is_weekly else year]
        return [period for period in dict.fromkeys(periods) if period > 1.9]
    per_day = (len(dates) - 1) / ((dates[-1] - dates[0]) / _DAY)
    periods = [per_day, 7 * per_day, _YEAR_DAYS * per_day]
    return [round(period) if per_day < 0.04 else period for period in periods if period > 1.9]
