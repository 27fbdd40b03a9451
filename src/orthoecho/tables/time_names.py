"""What a column's name says of time. "Time (s)" names it; "time spent" and "T" do not."""

import re

from orthoecho.core.text import key

_UNIT = r"( ?[\[(/].*| (in )?([nuµμm]?s|sec(ond)?s?|min(ute)?s?|h|hours?|d|days?|utc|stamp|index))?"
_DATE = re.compile(rf"(date|date ?time|time ?stamp|epoch|unix)( time)?{_UNIT}")
_TIME = re.compile(
    rf"((elapsed |rel\w* |abs\w* )?time|elapsed|zeit|temps|tiempo|seconds|secs){_UNIT}"
)
_COUNTER = re.compile(r"(time ?)?step|sample|index|tick|frame|period")
_RUN = re.compile(r"(run|trial|recording|experiment|sweep|episode|session)( ?(id|no\.?|number|#))?")
_PARTS = {
    "year": ("year", "yr", "yyyy", "jahr", "année", "año"),
    "quarter": ("quarter", "qtr", "quartal", "trimestre"),
    "month": ("month", "mon", "mo", "mnth", "monat", "mois", "mes"),
    "week": ("week", "wk"),
    "day": ("day", "dd", "tag", "jour", "día"),
    "hour": ("hour", "hr"),
    "minute": ("minute",),
    "second": ("second",),
}
# How far each part counts before it begins again.
CYCLES = {"quarter": 4, "month": 12, "week": 53, "day": 31, "hour": 24, "minute": 60, "second": 60}


def calendar_part(name: str) -> str | None:
    """The part of a date that it names, such as "month"."""
    return next((part for part, names in _PARTS.items() if key(name) in names), None)


def names_date(name: str) -> bool:
    """Whether its numbers may count from a spreadsheet's or Unix's first day."""
    return bool(_DATE.fullmatch(_words(name)))


def names_time(name: str) -> bool:
    """Whether it names a time, a date or a part of one."""
    is_symbol = re.fullmatch(f"t{_UNIT}", name.replace("_", " "))
    return bool(
        is_symbol or _TIME.fullmatch(_words(name)) or names_date(name) or calendar_part(name)
    )


def names_counter(name: str) -> bool:
    """Whether it counts rows, which is their time only if they are a series."""
    return bool(_COUNTER.fullmatch(_words(name)))


def names_run(name: str) -> bool:
    """Whether it tells one run of a system from another."""
    return bool(_RUN.fullmatch(_words(name)))


def _words(name: str) -> str:
    return key(name).replace("_", " ")
