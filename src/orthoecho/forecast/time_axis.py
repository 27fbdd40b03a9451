"""Put a series on even time steps, saying what was done, and continue its index."""

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from orthoecho.core.arrays import Frame, Index
from orthoecho.store.findings.forecasters import CountedEnd, DatedEnd, IndexEnd
from orthoecho.tables.remarks import TableError

_MOST_STRETCH = 10
_DAY = pd.Timedelta(days=1)
_YEAR_DAYS = 365.2425


def is_dated(index: Index) -> bool:
    """Whether an index holds dates or periods."""
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def _calendar_step(index: Index) -> pd.DateOffset:
    """The offset between dates: in months where they fall on one day of theirs."""
    usual = index.to_series().diff().mode()[0]
    months = round(usual / _DAY / (_YEAR_DAYS / 12))
    if usual >= 28 * _DAY and index.is_month_end.all():
        return pd.offsets.MonthEnd(months)
    if usual >= 28 * _DAY and index.day.nunique() == 1:
        return pd.offsets.MonthBegin(months) if index[0].day == 1 else pd.DateOffset(months=months)
    if usual == _DAY and index[-1] - index[0] > 14 * _DAY and (index.day_of_week < 5).all():
        return pd.offsets.BusinessDay()
    if usual % _DAY == pd.Timedelta(0):
        return pd.offsets.Day(usual.days)
    steps = index.to_series().diff()
    return to_offset(usual if (steps == usual).mean() > 0.3 else steps.median())


def _even_index(index: Index) -> Index:
    if isinstance(index, pd.PeriodIndex):
        return pd.period_range(index[0], index[-1], name=index.name)
    gaps = np.diff(index.asi8 if is_dated(index) else index.to_numpy(float))
    step = np.median(gaps)
    if gaps.sum() / step > _MOST_STRETCH * len(index):
        raise ValueError(
            f"The times leave a long gap after {index[int(gaps.argmax())]}: mend that time, or "
            "keep only the rows after it."
        )
    if is_dated(index):
        offset = index.freq or _calendar_step(index)
        return pd.date_range(index[0], index[-1], freq=offset, name=index.name)
    # Times are often printed rounded, so take the step from the whole span.
    counts = np.rint(gaps / step)
    is_on_grid = counts.min() >= 1 and np.abs(gaps / step - counts).max() < 0.1
    n_steps = round(counts.sum() if is_on_grid else gaps.sum() / step)
    even = np.linspace(index[0], index[-1], 1 + n_steps)
    if is_on_grid:
        even[np.append(0, np.cumsum(counts)).astype(np.int64)] = index
    return pd.Index(even, name=index.name)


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
    frame = frame.set_axis(_snapped_to_months(frame.index, notes))
    if (repeats := frame.index.duplicated()).any():
        if repeats.mean() > 0.2:
            raise TableError(
                f"Many times repeat, such as {frame.index[repeats][0]}",
                "keep one series' rows",
                "time",
            )
        notes.append(
            f"Averaged {repeats.sum():,} repeated time(s), first {frame.index[repeats][0]}."
        )
        frame = frame.groupby(level=0).mean()
    if len(frame) < 2:
        return frame
    even = _even_index(frame.index)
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
    is_periods, offset = isinstance(index, pd.PeriodIndex), index.freq
    step = offset.kwds if type(offset) is pd.DateOffset else index.freqstr
    zone = None if is_periods or index.tz is None else str(index.tz)
    return DatedEnd(index.name, str(index[-1]), step, is_periods, zone)


def continue_index(end: IndexEnd | None, count: int) -> Index | None:
    """The next ``count`` labels, if there is an index."""
    match end:
        case CountedEnd(name, last, step):
            return pd.Index(np.round(last + step * np.arange(1, count + 1), 12), name=name)
        case DatedEnd(name, last, step, is_periods=True):
            return pd.period_range(last, periods=count + 1, freq=step, name=name)[1:]
        case DatedEnd(name, last, step, zone=zone):
            start = pd.Timestamp(last).tz_convert(zone) if zone else last
            offset = pd.DateOffset(**step) if isinstance(step, dict) else step
            return pd.date_range(start, periods=count + 1, freq=offset, name=name)[1:]
    return None


def calendar_periods(index: Index) -> list[float]:
    """The lengths, in steps, of the day, the week and the year."""
    if not is_dated(index) or len(index) < 2:
        return []
    dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.freqstr == "B":
        return [5.0, _YEAR_DAYS * 5 / 7]
    per_day = (len(dates) - 1) / ((dates[-1] - dates[0]) / _DAY)
    periods = [per_day, 7 * per_day, _YEAR_DAYS * per_day]
    return [round(period) if per_day < 0.04 else period for period in periods if period > 1.9]
