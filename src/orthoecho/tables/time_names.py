"""What a column's name says of time. "Time (s)" names it; "time spent" and "T" do not."""

import re
from collections.abc import Iterable

from orthoecho.core.text import key

_UNIT = r"( ?[\[(/].*| (in )?([nuµμm]?s|sec(ond)?s?|min(ute)?s?|h|hours?|d|days?|utc|stamp|index))?"
_DATE = re.compile(rf"(\w+ )?(date|date ?time|time ?stamp|epoch|unix|ts)( time)?{_UNIT}")
_TIME = re.compile(
    rf"((elapsed |rel\w* |abs\w* )?time|elapsed|zeit|temps|tiempo"
    rf"|seconds|secs|ms|millis|micros){_UNIT}"
)
_COUNTER = re.compile(r"(time ?)?step|sample|index|tick|frame|period|season|half")
_RUNS = "run|trial|recording|experiment|sweep|episode|session"
_SOURCES = "series|shop|store|site|station|sensor|device|machine|subject|patient|ticker|id"
_SOURCES += "|region|country|city|branch|location|product|item|channel"
_NUMBERED = r"( ?(id|no\.?|number|name|#))?"
_PARTS = {
    "year": ("year", "yr", "yy", "yyyy", "jahr", "année", "año"),
    "quarter": ("quarter", "qtr", "quartal", "trimestre"),
    "month": ("month", "mon", "mo", "mnth", "monat", "mois", "mes"),
    "week": ("week", "wk"),
    "day": ("day", "dd", "tag", "jour", "día", "doy", "yday", "day_of_year"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute",),
    "second": ("second",),
}
# The counts after which each part may begin again.
CYCLES = {
    "quarter": (4,), "month": (11, 12), "week": (52, 53), "day": (6, 7, 28, 29, 30, 31, 365, 366),
    "hour": (12, 23, 24), "minute": (59, 60), "second": (59, 60),
}  # fmt: skip


def calendar_part(name: str) -> str | None:
    """The part of a date that it names, such as "month"."""
    return next((part for part, names in _PARTS.items() if key(name) in names), None)


def date_parts(names: Iterable[str]) -> dict[str, str]:
    """The column for each part of a date. "mm" is the month, or the minute once that is found."""
    parts: dict[str, str] = {}
    for name in names:
        follows = {"year": "month", "hour": "minute"}.get([None, *parts][-1] or "")
        if part := follows if key(name) == "mm" else calendar_part(name):
            parts.setdefault(part, name)
    for part, coarser in ("hour", "day"), ("minute", "hour"), ("second", "minute"):
        if coarser not in parts:
            parts.pop(part, None)
    return parts


def names_date(name: str) -> bool:
    """Whether its numbers may count from a spreadsheet's or Unix's first day."""
    return bool(_DATE.fullmatch(_words(name)))


def names_time(name: str) -> bool:
    """Whether it names a time, a date or a part of one."""
    is_symbol = re.fullmatch(f"t{_UNIT}", name.replace("_", " "))
    is_part = calendar_part(name) and key(name) != "hr"  # That may be a heart rate.
    return bool(is_symbol or is_part or _TIME.fullmatch(_words(name)) or names_date(name))


def names_other_date(name: str) -> bool:
    """Whether its dates are a fact about a row, and not when that was recorded."""
    return bool(re.search(r"birth|born|\bdob\b|\bdue\b|expir|release|founded", _words(name)))


def names_counter(name: str) -> bool:
    """Whether it counts rows, which is their time only if they are a series."""
    return bool(_COUNTER.fullmatch(_words(name)))


def names_run(name: str) -> bool:
    """Whether it tells one run of a system from another."""
    return bool(re.fullmatch(f"({_RUNS}){_NUMBERED}", _words(name)))


def names_series(name: str) -> bool:
    """Whether it tells runs apart, or the things that were recorded."""
    return bool(re.fullmatch(f"({_RUNS}|{_SOURCES}){_NUMBERED}", _words(name)))


def _words(name: str) -> str:
    return key(name).replace("_", " ")
