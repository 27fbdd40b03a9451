"""Which columns may be a table's time, and what the rows must show for each to be it."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import holds_dates, read_times
from orthoecho.tables.remarks import TableError
from orthoecho.tables.time_names import (
    CYCLES,
    calendar_part,
    date_parts,
    names_counter,
    names_date,
    names_time,
)
from orthoecho.tables.time_order import Runs, are_years, as_numbers, is_even, is_mostly_rising

# A column of whole numbers that begins again sooner than this may count the days of a month.
_LONGEST_CYCLE = 31
_LAST_HOUR, _LAST_CLOCK = 24, 2400


class Candidate(NamedTuple):
    """Some columns, and why they may be the time."""

    names: list[str]
    evidence: Literal["given", "dates", "parts", "name", "count", "steps"]


def candidates(table: Table, used: Set[str], is_series: bool) -> Iterator[Candidate]:
    """The strongest evidence first. What only counts the rows is a time of a series alone."""
    free = [name for name in table.names if name not in used]
    dated = [name for name in free if holds_dates(table, name)]
    if table.spelling.date_format and not (dated or table.spelling.is_remembered):
        raise TableError(f"No column has dates like {table.spelling.date_format!r}", "check that")
    for name in dated:
        yield Candidate([name, *_clock(table, name, free)], "dates")
    parts = date_parts(free)
    if "year" in parts and parts.keys() & {"quarter", "month", "week", "day"}:
        yield Candidate([*parts.values()], "parts")
    free = [name for name in free if name not in dated and len(table.names) > 1]
    yield from (Candidate([name], "name") for name in free if names_time(name))
    if is_series:
        yield from (Candidate([name], "count") for name in free if names_counter(name))
        yield from (
            Candidate([name], "steps")
            for name in free
            if table.kind(name) == "number" and not names_time(name)
        )


def _clock(table: Table, dates: str, free: list[str]) -> list[str]:
    """The times of day, or the hours and any minutes, if they tell a date's rows apart."""
    for name in free:
        is_hours = calendar_part(name) == "hour" and table.kind(name) == "number"
        if is_hours and (most := np.nanmax(hours := table.numbers(name))) > _LAST_HOUR:
            is_hours = bool(1000 < most <= _LAST_CLOCK and np.nanmax(hours % 100) < 60)
        if is_hours or table.kind(name) == "time":
            names = [name, *(other for other in free if calendar_part(other) == "minute")][:2]
            if table.frame[[dates, *names]].drop_duplicates()[dates].duplicated().any():
                return names
    return []


def may_step_evenly(table: Table, rows: Integers, name: str) -> bool:
    """A quick look at the first of some rows, which spares most columns a whole one."""
    opening = replace(table, frame=table.frame[[name]].iloc[rows[:_LONGEST_CYCLE]], notes=[])
    steps = np.diff(as_numbers(read_times(opening, [name])))
    return len(steps) > 1 and bool(np.isclose(steps, np.median(steps), 0.12, 0).mean() > 0.5)


def bears_out(
    table: Table, candidate: Candidate, times: Floats, series: Iterable[Runs], are_labelled: bool
) -> bool:
    """Whether every series' rows behave as if this were their time."""
    if candidate.evidence == "given" or not np.ptp(times):
        return candidate.evidence == "given" or len(times) == 1
    is_cycle = times.max() in CYCLES.get(calendar_part(candidate.names[0]) or "", ())
    may_wrap = is_cycle and not are_labelled
    return all(_series_bears_out(table, candidate, times, runs, may_wrap) for runs in series)


def out_of_order(name: str, *, is_dates: bool) -> TableError:
    """Refuse to sort by a time that is in doubt."""
    option = "misread" if is_dates else "order"
    return TableError(f"The rows are not in the order of {name!r}", None, option, name)


def _series_bears_out(
    table: Table, candidate: Candidate, times: Floats, runs: Runs, may_wrap: bool
) -> bool:
    (name, *_), evidence = candidate
    own, is_in_order = [times[rows] for rows in runs.rows], runs.change in ("none", "reversed")
    if evidence == "parts":  # A fiscal year's months run on in order, while its dates jump.
        return is_in_order or bool(np.mean(np.diff(times[np.sort(runs.rows[0])]) > 0) < 0.7)
    if evidence == "steps":
        return is_in_order and _steps_evenly(table, name, own, runs.change == "reversed")
    if evidence == "count":
        return runs.change != "forced"
    if may_wrap and (own[1:] or not is_in_order):
        return False
    # Dates begin again only by repeating themselves, and a count that does so once may wrap round.
    if (
        evidence == "dates"
        and own[1:]
        and len(np.unique(np.concatenate(own))) == sum(map(len, own))
    ):
        raise out_of_order(name, is_dates=True)
    is_counted = evidence == "name" and runs.change == "sorted" and not names_date(name)
    if is_counted and is_mostly_rising(times[np.sort(runs.rows[0])]) and not are_years(times):
        raise out_of_order(name, is_dates=False)
    return True


def _steps_evenly(table: Table, name: str, runs: list[Floats], is_falling: bool) -> bool:
    is_long = len(runs[0]) > _LONGEST_CYCLE or np.any(runs[0] % 1)
    if runs[1:] and not (name == table.names[0] and is_long):
        return False
    # Months, as seconds, differ by a tenth. A last run may have just begun.
    if not all(is_even(run, 0.12 if run.min() > 1e8 else 0.05) for run in runs[:-1] or runs):
        return False
    is_yearly = are_years(runs[0]) and np.median(np.diff(runs[0])) == 1
    if is_falling and not (name in table.unnamed or is_yearly):
        cause = f"Column {name!r} falls by even steps, so the rows may run backwards in time"
        raise TableError(cause, None, "order", name)
    return True
