"""Find and read the times of a table's rows."""

import calendar
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from orthoecho.core.arrays import Floats, Series
from orthoecho.core.text import key
from orthoecho.tables.columns import Table
from orthoecho.tables.remarks import CellError, TableError

_TIME_NAME = re.compile(r"(t|time|date|year|day|month|step|index|sample|timestamp|seconds?)\b.*")
_DATE_NAME = re.compile(r"(date|datetime|timestamp|epoch|unix)\b.*")
_PART_NAMES = {
    "year": ("year", "yr", "yyyy", "jahr", "année", "año"),
    "quarter": ("quarter", "qtr", "quartal", "trimestre"),
    "month": ("month", "mon", "mo", "mnth", "monat", "mois", "mes"),
    "week": ("week", "wk"),
    "day": ("day", "dd", "tag", "jour", "día"),
    "hour": ("hour", "hr"),
    "minute": ("minute",),
}
_MONTHS = {name[:3].lower(): number for number, name in enumerate(calendar.month_name) if name}
_MONTHS |= {"mär": 3, "mrz": 3, "mai": 5, "okt": 10, "dez": 12}
# Two-digit years that would begin further ahead than this are of the last century.
_MOST_YEARS_AHEAD = 10
# Dates written as one number: their format, and their range.
_PACKED = ("%Y%m%d", 1800e4, 2200e4), ("%Y%m", 1800e2, 2200e2)
# Dates counted from an origin, as spreadsheets and Unix do: its unit and origin, and their range.
_COUNTED = ("D", "1899-12-30", 1e4, 8e4), ("s", "unix", 1e8, 4e9), ("ms", "unix", 1e11, 4e12)


def find_time_columns(table: Table, used: Collection[str]) -> list[str]:
    """A column of dates; else a year and its parts; else a column that rises like a time."""
    free = [name for name in table.names if name not in used]
    for name in free:
        if table.kind(name) == "date":
            return [name]
    parts = {_part(name): name for name in free if _part(name)}
    if "year" in parts and parts.keys() & {"quarter", "month", "week"}:
        with suppress(ValueError):
            # A fiscal year, or rows finer than the parts, would put the rows out of their order.
            if _is_steady(_joined_dates(table, list(parts.values()))):
                return list(parts.values())
    for name in free if len(table.names) > 1 else []:
        is_named = _is_named_time(name) or name == table.names[0]
        is_number = is_named and table.kind(name) == "number"
        with suppress(CellError):  # Codes among the numbers.
            if is_number and _is_steady(_numbered(replace(table, notes=[]), name)):
                return [name]
    return []


def _is_steady(times: Series) -> bool:
    index = pd.Index(times)
    return index.is_unique and (index.is_monotonic_increasing or index.is_monotonic_decreasing)


def oldest_first(table: Table, used: Collection[str]) -> Table:
    """Turn a table over if its dates, or a column named like a time, run backwards."""
    unnoted, names = replace(table, notes=[]), find_time_columns(table, used)
    times = read_times(unnoted, names) if names else None
    if not isinstance(times, pd.DatetimeIndex):
        names = [name for name in table.names if name not in used and _is_named_time(name)]
        names = [name for name in names if table.kind(name) == "number"][:1]
        times = pd.Index(unnoted.numbers(names[0]) if names else [])
        if not times.is_monotonic_decreasing:
            return table
    times = times.dropna()
    if (times[1:] < times[:-1]).sum() <= (times[1:] > times[:-1]).sum():
        return table
    table.notes.append(f"The times in {names[0]!r} run backwards: read from the last row.")
    return table.rows(slice(None, None, -1))


def read_times(table: Table, names: list[str]) -> Series:
    """An index of the dates or numbers in one column, or of the dates that several spell."""
    if len(names) > 1:
        table.notes.append(f"Joined {', '.join(map(repr, names))} into dates.")
        return pd.DatetimeIndex(_joined_dates(table, names), name="date")
    (name,) = names
    times = read_dates(table, name) if table.kind(name) == "date" else _numbered(table, name)
    return pd.Index(np.asarray(times), name=name)


def read_dates(table: Table, name: str) -> Series:
    """A column of dates, joined with a column of times of day that follows it."""
    column = table.frame[name]
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).dt.tz_localize(None)
    text = column.astype(str).where(column.notna())
    text = text.where(~table.is_missing(text.fillna("")))
    following = table.names[table.names.index(name) + 1 :][:1]
    if following and table.kind(following[0]) == "time":
        clock = table.frame[following[0]].astype(str)
        clock = clock.str.replace(r"^(\d+)\.(\d+)\.", r"\1:\2:", regex=True)
        text = text.str.replace(r"[ T]00:00:00$", "", regex=True) + " " + clock
    dates = _parse_dates(text, _is_day_first(table, name, text.dropna()))
    if dates.min().year > 1 and not text.str.contains(r"\d{4}").any():
        dates = _in_one_century(dates)
        table.notes.append(f"Took the two-digit years in {name!r} to begin in {dates.min().year}.")
    table.refuse(name, text[dates.isna() & text.notna()], "a date")
    if text.str.contains(r":\d\d(?:\.\d+)?\s*[-+]\d\d:?\d\d$").any():
        table.notes.append(f"Converted the times in {name!r} to UTC.")
    return dates


def _in_one_century(dates: Series) -> Series:
    """Let two-digit years run on without a break, from a start that is not far ahead."""
    years = np.unique(dates.dt.year.dropna() % 100)
    first = years[np.diff(years, prepend=years[-1] - 100).argmax()]
    latest = pd.Timestamp.now().year + _MOST_YEARS_AHEAD
    start = latest - (latest - first) % 100
    shifts = start + (dates.dt.year - start) % 100 - dates.dt.year
    for shift in shifts.dropna().unique():
        dates = dates.mask(shifts == shift, dates + pd.DateOffset(years=int(shift)))
    return dates


def _parse_dates(cells: Series, day_first: bool) -> Series:
    """Parse a column of text by the format of its first cell; failing that, cell by cell."""
    cells = cells.str.strip()
    first = cells.dropna().iloc[0]
    if re.fullmatch(r"(?i)\d{4}\W?w\d\d?", first):
        weeks = cells.str.replace(r"\W?[wW]", " ", regex=True)
        return pd.to_datetime(weeks + " 1", format="%G %V %u", errors="coerce")
    if re.fullmatch(r"(?i)\d{4}\W?[qm]\d\d?|q\d\W?\d{4}", first):
        years = cells.str.extract(r"(\d{4})")[0].astype(float)
        counts = cells.str.extract(r"(?i)(?:q(\d)|m(\d\d?))").astype(float)
        fields = {"year": years, "month": counts[1].fillna(3 * counts[0] - 2), "day": 1}
        return pd.to_datetime(pd.DataFrame(fields), errors="coerce")
    if re.fullmatch(r"(?i)[a-z]{3,9}\W{1,2}\d\d|\d\d\W[a-z]{3,9}", first):
        months = cells.str.extract(r"([a-zA-Z]{3})")[0]
        if (months != months.shift()).mean() > 0.5:  # So Jan-15 is no day of January.
            spelled = months + cells.str.extract(r"(\d\d)")[0]
            return pd.to_datetime(spelled, format="%b%y", errors="coerce")
    day_first = day_first and not re.match(r"\d{4}", first)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        options = {"errors": "coerce", "dayfirst": day_first, "utc": True}
        spelling = guess_datetime_format(first, dayfirst=day_first)
        dates = pd.to_datetime(cells, format=spelling or "mixed", **options)
        dates = dates.fillna(pd.to_datetime(cells[dates.isna()], format="ISO8601", **options))
        dates = dates.fillna(pd.to_datetime(cells[dates.isna()], format="mixed", **options))
    return dates.dt.tz_localize(None)


def _is_day_first(table: Table, name: str, text: Series) -> bool:
    spellings = text.str[:10].drop_duplicates()
    parts = spellings.str.extract(r"^\s*(\d\d?)[-/.](\d\d?)[-/.]").dropna().astype(int)
    shows_day_first, shows_month_first = (parts > 12).any()
    if shows_day_first and shows_month_first:
        table.refuse(name, text[parts.index[parts[1] > 12]], "day first like the others")
    if shows_day_first or shows_month_first or (parts[0] == parts[1]).all():
        return bool(shows_day_first)
    if table.spelling.day_first is None:
        first = parts.index[parts[0] != parts[1]][0]
        raise TableError(
            f"In column {name!r}, {text[first]!r} on {table.unit} {first} may have the day or "
            "the month first",
            option="day_first",
        )
    return table.spelling.day_first


def _words(name: str) -> str:
    return key(name).replace("_", " ")


def _is_named_time(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(_words(name)) or _part(name))


def _part(name: str) -> str | None:
    return next((part for part, names in _PART_NAMES.items() if key(name) in names), None)


def _numbered(table: Table, name: str) -> Series:
    """Read numbers such as 20230131 as dates, and leave others as they are."""
    times = table.numbers(name)
    months, years = np.divmod(np.rint(1e4 * times), 1e4)
    is_month_and_year = np.all((years > 1800) & (years < 2200) & (months >= 1) & (months <= 12))
    if is_month_and_year and np.ptp(months) > 0:  # Such as 12.1960.
        times = 100 * years + months
    for spelling, low, high in _PACKED:
        if low < times.min() and times.max() < high and not np.any(times % 1):
            digits = times.astype(np.int64).astype(str)
            dates = pd.to_datetime(digits, format=spelling, errors="coerce")
            return times if dates.hasnans else dates
    for unit, origin, low, high in _COUNTED if _DATE_NAME.fullmatch(_words(name)) else ():
        if low < times.min() and times.max() < high:
            dates = pd.to_datetime(times, unit=unit, origin=origin).round(
                "s" if unit == "D" else "us"
            )
            table.notes.append(f"Read the numbers in {name!r} as dates, the first {dates[0]}.")
            return dates
    return times


def _joined_dates(table: Table, names: list[str]) -> Series:
    kinds = [_part(name) for name in names]
    if None in kinds or "year" not in kinds:
        kinds = ["year", "month", "day", "hour", "minute", "second"]
    parts = {kind: _part_numbers(table, name) for kind, name in zip(kinds, names, strict=False)}
    parts["year"] = pd.Series(parts["year"]).ffill().to_numpy()  # It is often written only once.
    quarter, week = parts.pop("quarter", 1), parts.pop("week", None)
    if week is not None and not parts.keys() >= {"month", "day"}:
        fourths = pd.to_datetime(pd.DataFrame({"year": parts["year"], "month": 1, "day": 4}))
        # An ISO year's first week holds 4 January.
        days = 7 * (week - 1) + parts.get("day", 1) - 1 - fourths.dt.day_of_week
        return fourths + pd.to_timedelta(days, "D")
    fields = pd.DataFrame({"month": 3 * quarter - 2, "day": 1} | parts)
    dates = pd.to_datetime(fields, errors="coerce")
    if dates.hasnans:
        where = table.where(int(dates.isna().argmax()))
        raise ValueError(f"The {', '.join(names)} on {where} make no date: mend that line.")
    return dates


def _part_numbers(table: Table, name: str) -> Floats:
    """Numbers, months' names, or quarters such as Q1."""
    if table.kind(name) == "number":
        return table.numbers(name)
    text = pd.Series(table.labels(name), dtype="string").str.lower()
    digits = text.str.extract(r"(\d+)")[0].astype(float)
    return text.str[:3].map(_MONTHS).fillna(digits).to_numpy(float)
