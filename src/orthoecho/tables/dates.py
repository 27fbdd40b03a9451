"""Read the times that one column spells, or several."""

import calendar
import operator
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise, starmap

import numpy as np
import pandas as pd
from dateutil.parser import isoparse
from pandas.tseries.api import guess_datetime_format

from orthoecho.core.arrays import Floats, Frame, Index, Integers, Series
from orthoecho.tables.cells import is_date
from orthoecho.tables.columns import Table
from orthoecho.tables.remarks import TableError
from orthoecho.tables.spelling import Spelling
from orthoecho.tables.time_names import calendar_part, date_parts, names_date

_MONTHS = {name[:3].lower(): number for number, name in enumerate(calendar.month_name) if name}
_MONTHS |= {"mär": 3, "mrz": 3, "mai": 5, "okt": 10, "dez": 12}
# A series of two-digit years begins in the hundred years up to this.
_LATEST_START = 2039
_YEARS = 1800, 2200
# Dates counted from an origin, as spreadsheets and Unix do: its unit and origin, and their range.
_COUNTED = (
    ("D", "1899-12-30", 1e4, 8e4),
    *(
        (unit, "unix", 1e8 * 1e3**power, 4e9 * 1e3**power)
        for power, unit in enumerate(("s", "ms", "us", "ns"))
    ),
)
_OFFSET = r"(?<=\d)\s*(Z|(?:UTC|GMT)|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)$"
_MONTH_AND_NUMBER = r"(?i)([a-z]{3,9}\W{1,2}\d\d?|\d\d?\W[a-z]{3,9})"
_ZONE_NAME = r"(?<=:\d\d) [A-Z]{3,4}$"
_CLOCK = r"(?i)(\d\d?)[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?\s*([ap])?"


def read_times(table: Table, names: list[str]) -> Index:
    """Dates, periods or numbers, with NaT or NaN where a row has none."""
    name = names[0]
    if holds_dates(table, name):
        times = read_dates(table, name, names[1:])
    elif len(names) > 1:
        table.notes.append(f"Joined {', '.join(map(repr, names))} into dates.")
        times, name = _joined_dates(table, names), "date"
    elif table.kind(name) in ("time", "text"):
        times, name = _counted(table, name), "step"
    else:
        times = _numbered(table, name)
    return pd.Index(times).rename(name)


def holds_dates(table: Table, name: str) -> bool:
    """Whether a column holds dates, in a usual spelling or in the one that was given."""
    if table.spelling.date_format and table.frame[name].notna().any():
        first = str(table.frame[name].dropna().iloc[0])
        if is_in_format(first, table.spelling):
            return True
    return table.kind(name) == "date"


def is_in_format(cell: str, spelling: Spelling) -> bool:
    """Whether a cell is a date in the format that was given, if one was."""
    with suppress(ValueError, re.error):
        return bool(spelling.date_format and datetime.strptime(cell.strip(), spelling.date_format))
    return False


def read_dates(table: Table, name: str, clock: Sequence[str] = ()) -> Series:
    """A column of dates, with any columns of times of day, or of hours and minutes."""
    dates = table.frame[name]
    if dates.dtype.kind != "M" and not isinstance(dates.dtype, pd.PeriodDtype):
        dates = _spelled_dates(table, name)
    elif isinstance(dates.dtype, pd.ArrowDtype):
        dates = pd.to_datetime(dates.astype(object))
    if not clock:
        return dates
    seconds = np.zeros(len(dates))
    for unit, own in zip((3600, 60, 1), clock, strict=False):
        counts = table.numbers(own) if table.kind(own) == "number" else _seconds(table, own) / unit
        if unit == 3600 and np.nanmax(counts) > 24:  # Such as 930 for half past nine.
            counts = counts // 100 + counts % 100 / 60
        seconds = seconds + unit * counts
    return dates.dt.normalize() + pd.to_timedelta(seconds, "s").round("us")


def is_day_first(table: Table, name: str) -> bool | None:
    """What a column's dates show, or else what was said. None if both orders read the same."""
    text = table.frame[name].dropna().astype(str)
    spellings = text.str[:11].drop_duplicates()
    parts = spellings.str.extract(r"^\s*(\d\d?)[-/.](\d\d?)[-/.]").dropna().astype(int)
    shows_day_first, shows_month_first = (parts > 12).any()
    if shows_day_first and shows_month_first:
        table.refuse(name, text[parts.index[parts[1] > 12]], "day first like the others")
    if shows_day_first or shows_month_first:
        return bool(shows_day_first)
    if table.spelling.day_first is None and len(unlike := parts.index[parts[0] != parts[1]]):
        raise TableError(
            f"In column {name!r}, {text[unlike[0]]!r} on {table.unit} {unlike[0]} may have the "
            "day or the month first",
            option="day_first",
        )
    return table.spelling.day_first


def _spelled_dates(table: Table, name: str) -> Series:
    column = table.frame[name]
    text = column.astype(str).where(column.notna())
    text = text.where(~table.is_missing(text.fillna(""))).str.strip()
    first, local, offsets = text.dropna().iloc[0], text, None
    stated = table.spelling.date_format if is_in_format(first, table.spelling) else None
    if re.search(f"[:T].*{_OFFSET}", first) and (not stated or stated.endswith("%z")):
        local, offsets = text.str.replace(_OFFSET, "", regex=True), text.str.extract(_OFFSET)[0]
    elif not stated and re.search(_ZONE_NAME, first):  # It stays the local clock.
        local = text.str.replace(_ZONE_NAME, "", regex=True)
    ends_day = local.str.contains(" 24:00|T24:00", na=False)
    local = local.str.replace("24:00", "00:00", n=1).where(ends_day, local)
    lacks_year = not re.search("%[yYGxc]", stated) if stated else _lack_years(local)
    if stated:
        dates = pd.to_datetime(local, format=stated.removesuffix("%z").strip(), errors="coerce")
    else:
        dates = _parse_dates(table, name, "1900 " + local if lacks_year else local)
    if len(bad := text[dates.isna() & text.notna()]):
        cause = f"Column {name!r} has {bad.iloc[0][:40]!r} on {table.unit} {bad.index[0]}"
        raise TableError(f"{cause}, which is not a date", f"mend that {table.unit}", "date_format")
    lacks_century = "%y" in stated if stated else not re.search(r"\d{4}", first)
    if lacks_year:  # January then follows December.
        turns = np.unwrap(days := dates.dt.day_of_year.ffill().bfill(), period=365) - days
        dates = _years_later(dates, (turns - turns.min()) // 365)
        table.notes.append(f"The dates in {name!r} have no year, so took them to begin in 1900.")
    elif lacks_century:
        dates = _in_one_century(dates)
        table.notes.append(f"Took the two-digit years in {name!r} to begin in {dates.min().year}.")
    dates = dates + pd.to_timedelta(ends_day.astype(int), "D") if ends_day.any() else dates
    return dates if offsets is None else _in_one_zone(table, name, dates, offsets)


def _lack_years(cells: Series) -> bool:
    """Whether Jan-15 is a day of January. Its month then lasts for some rows."""
    found = re.fullmatch(_MONTH_AND_NUMBER + r"( +\d\d?:.*)?", cells.dropna().iloc[0])
    if not found or found[2]:
        return bool(found)
    months = cells.drop_duplicates().str.extract(r"([a-zA-Z]{3})")[0]  # Series may share dates.
    return bool((months != months.shift()).mean() <= 0.5)


def _parse_dates(table: Table, name: str, cells: Series) -> Series:
    """Parse a column of text by the format of its first cell; failing that, cell by cell."""
    first = cells.dropna().iloc[0]
    if re.fullmatch(r"(?i)\d{4}\W?[qm]\d\d?|q\d\W?\d{4}", first):
        years = cells.str.extract(r"(\d{4})")[0].astype(float)
        counts = cells.str.extract(r"(?i)(?:q(\d)|m(\d\d?))").astype(float)
        fields = {"year": years, "month": counts[1].fillna(3 * counts[0] - 2), "day": 1}
        return pd.to_datetime(pd.DataFrame(fields), errors="coerce")
    if re.fullmatch(_MONTH_AND_NUMBER, first):
        spelled = cells.str.extract(r"([a-zA-Z]{3})")[0] + cells.str.extract(r"(\d\d)")[0]
        return pd.to_datetime(spelled, format="%b%y", errors="coerce")
    if re.match(r"(?i)\d{4}(\W?w|-?\d{3}(t|$))", first):  # Weeks, and days of the year.
        return pd.to_datetime(cells.map(_iso_date, na_action="ignore"))
    day_first = not re.match(r"\d{4}", first) and bool(is_day_first(table, name))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        options = {"errors": "coerce", "dayfirst": day_first, "utc": True}
        spelling = guess_datetime_format(first, dayfirst=day_first) or "ISO8601"
        cells = cells.where(~cells.str.isalpha().fillna(False).astype(bool))  # Such as "today".
        dates = pd.to_datetime(cells, format=spelling, **options).dt.as_unit("us")
        for spelling in "ISO8601", "mixed":
            rest = cells[dates.isna() & cells.notna()]
            rest = rest[rest.map(is_date).astype(bool)]
            dates = dates.fillna(pd.to_datetime(rest, format=spelling, **options).dt.as_unit("us"))
    return dates.dt.tz_localize(None)


def _iso_date(cell: str) -> datetime | None:
    with suppress(ValueError):
        return isoparse(re.sub(r"[ :/]?W(\d)$", r"-W0\1", re.sub("[ :/]W", "-W", cell.upper())))
    return None


def _in_one_century(dates: Series) -> Series:
    """Let two-digit years run on without a break."""
    years = np.unique(dates.dt.year.dropna() % 100)
    first = years[np.diff(years, prepend=years[-1] - 100).argmax()]
    start = _LATEST_START - (_LATEST_START - first) % 100
    return _years_later(dates, start + (dates.dt.year - start) % 100 - dates.dt.year)


def _years_later(dates: Series, shifts: Series) -> Series:
    for shift in shifts.dropna().unique():
        dates = dates.mask(shifts == shift, dates + pd.DateOffset(years=int(shift)))
    return dates


def _in_one_zone(table: Table, name: str, local: Series, offsets: Series) -> Series:
    """Where summer time changes the offset, days are even by the clock, and hours without it."""
    spelled = offsets.fillna("Z").str.replace("UTC|GMT", "", regex=True).replace("", "Z")
    zones = {offset: isoparse(f"2000-01-01T00:00{offset}") for offset in spelled.unique()}
    shifts = pd.to_timedelta(spelled.map({text: at.utcoffset() for text, at in zones.items()}))
    universal = local - shifts
    if universal.sort_values().diff().nunique() > local.sort_values().diff().nunique():
        return local
    zone = pd.Timestamp(f"2000-01-01T00:00{spelled[universal.idxmax()]}").tz
    if len(zones) > 1:
        table.notes.append(f"Converted the times in {name!r} to {zone}, as the latest has it.")
    return universal.dt.tz_localize("UTC").dt.tz_convert(zone)


def _seconds(table: Table, name: str) -> Floats:
    """Times of day, from 00:00 to 24:00."""
    column = table.frame[name]
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    codes, spellings = pd.factorize(column.fillna("").astype(str))
    parts = pd.Series(spellings).str.extract(_CLOCK)
    hours, minutes, seconds = (parts[i].str.replace(",", ".").astype(float) for i in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["p", "P"]))
    values = (3600 * hours + 60 * minutes + seconds.fillna(0)).to_numpy(float)[codes]
    unread = column[np.isnan(values)].dropna().astype(str)
    table.refuse(name, unread[~table.is_missing(unread)], "a time of day")
    return values


def _counted(table: Table, name: str) -> Integers:
    """Times of day, and periods such as 2019/20, say no more than which way the rows run."""
    counts = np.arange(1, len(table) + 1)
    if table.kind(name) == "time":
        seconds = _seconds(table, name)
        rises, falls = np.mean(np.diff(seconds) >= 0), np.mean(np.diff(seconds) <= 0)
        if max(rises, falls) < 0.7:  # Shuffled, so they can only be one day's.
            return np.unique(seconds, return_inverse=True)[1] + 1
        return counts[::-1] if falls > rises else counts
    fields = [[*map(int, re.findall(r"\d+", label or ""))] for label in table.labels(name)]
    for keys in fields, [own[::-1] for own in fields]:
        for direction in 1, -1:
            if all(starmap(operator.lt, pairwise(keys[::direction]))):
                return counts[::direction]
    raise TableError(f"Column {name!r} holds no dates that are known", None, "spelling")


def _numbered(table: Table, name: str) -> Floats | Index:
    """Read numbers such as 20230131 or 2023.01 as dates, and leave others as they are."""
    times = table.numbers(name)
    if not (is_known := ~np.isnan(times)).any() or np.nanmax(np.abs(times)) > 1e19:
        return times
    known = times[is_known]
    whole, fraction, unit = np.floor(known), known % 1, 10 ** len(f"{known[0]:.0f}"[8:])
    day, clock = np.divmod(known, unit)
    part = "week" if calendar_part(name) == "week" else "month"
    spellings: list[dict[str, Floats]] = [
        {"year": day // 1e4, "month": day // 100 % 100, "day": day % 100},
        {"year": known // 100, part: known % 100},
        {"year": whole, part: 100 * fraction},
        {"year": whole, "quarter": 10 * fraction},
        {"year": 1e4 * fraction, "month": whole},
    ]
    if unit > 1:  # Hours, minutes and seconds follow.
        clock = clock * 1e6 / unit
        spellings[0] |= {"hour": clock // 1e4, "minute": clock // 100 % 100, "second": clock % 100}
    for fields in (own for own in spellings if _YEARS[0] < own["year"][0] < _YEARS[1]):
        parts = pd.DataFrame(fields, np.flatnonzero(is_known))
        is_whole = np.allclose(parts, parts.round(), 0, 1e-6) and unit in (1, 10**4, 10**6)
        if is_whole and not (dates := _dates_of(parts.round())).hasnans:
            return dates.reindex(range(len(times)))
    for step, origin, low, high in _COUNTED if names_date(name) else ():
        if low < known.min() and known.max() < high:
            dates = pd.to_datetime(times, unit=step, origin=origin)
            dates = dates.round("s" if step == "D" else "us")
            table.notes.append(f"Read the numbers in {name!r} as dates, the first {dates[0]}.")
            return dates
    return times


def _joined_dates(table: Table, names: list[str]) -> Series:
    kinds = [*date_parts(names)]
    if len(kinds) < len(names) or "year" not in kinds:
        kinds = ["year", "month", "day", "hour", "minute", "second"]
    parts = {kind: _part_numbers(table, name) for kind, name in zip(kinds, names, strict=False)}
    parts["year"] = pd.Series(parts["year"]).ffill().to_numpy()  # It is often written only once.
    dates = _dates_of(pd.DataFrame(parts))
    if dates.hasnans:
        where = table.where(int(dates.isna().argmax()))
        raise TableError(f"The {', '.join(names)} on {where} make no date", "mend that line")
    return dates


def _dates_of(parts: Frame) -> Series:
    """The dates that a year and its parts make, with NaT where they make none."""
    fields = {"month": 3 * parts.get("quarter", 1) - 2, "day": 1, **parts}
    fields.pop("quarter", None)
    week, days = fields.pop("week", None), 0
    if week is not None and not {"month", "day"} <= set(parts):
        fourths = pd.to_datetime(parts[["year"]].assign(month=1, day=4), errors="coerce")
        # An ISO year's first week holds 4 January.
        days = 7 * week.where(week.between(1, 53)) - 5 + fields["day"] - fourths.dt.day_of_week
        fields |= {"month": 1, "day": 1}
    elif "day" in parts and "month" not in parts:
        days, fields["day"] = parts["day"] - 1, 1
    return pd.to_datetime(pd.DataFrame(fields), errors="coerce") + pd.to_timedelta(days, "D")


def _part_numbers(table: Table, name: str) -> Floats:
    """Numbers, months' names, or quarters such as Q1."""
    if table.kind(name) == "number":
        return table.numbers(name)
    text = pd.Series(table.labels(name), dtype="string").str.lower()
    digits = text.str.extract(r"(\d+)")[0].astype(float)
    return text.str[:3].map(_MONTHS).fillna(digits).to_numpy(float)
