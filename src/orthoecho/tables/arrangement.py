"""The one way from a table's rows to recordings: group them, find their time, and order them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Index, Integers
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import holds_dates, read_times
from orthoecho.tables.groups import (
    Label,
    blank_group,
    column_of_blocks,
    columns_between_series,
    group_rows,
)
from orthoecho.tables.remarks import Guess, TableError
from orthoecho.tables.time_names import CYCLES, calendar_part, names_counter, names_run, names_time
from orthoecho.tables.time_order import (
    Change,
    Runs,
    are_years,
    as_numbers,
    fill_one_axis,
    in_time_order,
    is_even,
)

# Independent rows may be in any order, and share a time. A series needs its order, and a forecast
# its very dates.
Use: TypeAlias = Literal["rows", "series", "forecast"]

# A column of whole numbers that begins again sooner than this may count the days of a month.
_LONGEST_CYCLE = 31


class Keys(NamedTuple):
    """The columns that were said to be the time and the groups. None leaves that to be found."""

    time: Sequence[str] | None = None
    group: Sequence[str] | None = None


class Recording(NamedTuple):
    """The positions of rows that follow each other in time, and their group."""

    label: Label
    rows: Integers


@dataclass(frozen=True)
class Arrangement:
    """A table's recordings, and the time by which they were ordered."""

    recordings: list[Recording]
    time: tuple[str, ...] = ()
    times: Index | None = None  # Of each row, in the table's order.
    change: Change = "none"

    @property
    def is_reordered(self) -> bool:
        """Whether any recording's rows are in another order than the table's."""
        return self.change != "none"

    @property
    def order(self) -> Integers:
        """The rows' positions, one recording after another."""
        return np.concatenate([recording.rows for recording in self.recordings])

    @property
    def starts(self) -> Integers:
        """Where each recording begins in that order."""
        return np.cumsum([0, *(len(recording.rows) for recording in self.recordings[:-1])])

    def has_repeats(self) -> bool:
        """Whether a recording has several rows for one time."""
        return self.times is not None and any(
            self.times[recording.rows].has_duplicates for recording in self.recordings
        )


class _Candidate(NamedTuple):
    names: list[str]
    evidence: Literal["given", "dates", "parts", "name", "steps"]


def arrange(table: Table, keys: Keys, measured: Collection[str], use: Use) -> Arrangement:
    """Note on the table what was done. The ``measured`` columns are no time and no group."""
    try:
        return _arrange(table, keys, measured, use)
    except TableError as error:
        if error.option != "day_first" or use == "forecast":
            raise
        # For the order alone, 01/02/2024 may be read either way if that changes nothing.
        one, other = (
            _arrange(table.spelled(day_first=first), keys, measured, use) for first in (True, False)
        )
        if not np.array_equal(one.order, other.order):
            raise
        return replace(one, times=None)


def _arrange(table: Table, keys: Keys, measured: Collection[str], use: Use) -> Arrangement:
    used, is_series = {*measured, *(keys.group or ())}, use != "rows"
    for is_exact in False, True:  # Labels that differ in case are two where their times collide.
        noted = replace(table, notes=[])
        groups = group_rows(noted, keys.group or (), is_exact=is_exact)
        if is_series and (rows := blank_group(groups)) is not None:
            raise TableError(f"The row on {table.where(rows[0])} has no group", "fill it in")
        is_merged, found = bool(noted.notes), _first_time(noted, keys, groups, used, is_series)
        if not (is_merged and found and found.has_repeats()):
            break
    table.notes.extend(noted.notes)
    if found:
        return found
    name = column_of_blocks(table, used) if is_series and keys.group is None else None
    if name and (names_run(name) or use == "forecast"):
        cause = f"Column {name!r} divides the rows into what may be several series"
        raise TableError(cause, option="series", value=name)
    parts = ((label, part) for label, rows in groups.items() for part in _divided(table, rows))
    return Arrangement([*starmap(Recording, parts)])


def _first_time(
    table: Table, keys: Keys, groups: dict[Label, Integers], used: set[str], is_series: bool
) -> Arrangement | None:
    """By the first time that the rows bear out.

    One that repeats gives way to a finer one, and shuffled dates to dates that are in order.
    """
    given = [_Candidate([*keys.time], "given")] if keys.time else []
    best, notes, has_dates = None, [], False
    for candidate in _candidates(table, used, is_series) if keys.time is None else given:
        if has_dates and candidate.evidence != "dates":
            break
        noted = replace(table, notes=[])
        try:
            found = _by_time(noted, candidate, groups, keys.group is None and is_series, used)
        except TableError as error:
            is_needed = given or (is_series and candidate.evidence == "dates" and not best)
            if is_needed or (error.option in ("series", "backwards") and not has_dates):
                raise
            continue
        has_dates = candidate.evidence == "dates"
        is_best = found and not (found.has_repeats() or (has_dates and found.change == "sorted"))
        if found and (is_best or not best):
            best, notes = found, noted.notes
        if is_best:
            break
    table.notes.extend(notes)
    return best


def _candidates(table: Table, used: set[str], is_series: bool) -> Iterator[_Candidate]:
    free = [name for name in table.names if name not in used]
    for name in (name for name in free if holds_dates(table, name)):
        yield _Candidate([name, *_clock(table, name, free)], "dates")
    is_stated = table.spelling.date_format and not table.spelling.is_remembered
    if is_stated and not any(holds_dates(table, name) for name in free):
        raise TableError(f"No column has dates like {table.spelling.date_format!r}", "check that")
    parts = {calendar_part(name): name for name in free if calendar_part(name)}
    if "year" in parts and parts.keys() & {"quarter", "month", "week"}:
        yield _Candidate([*parts.values()], "parts")
    for name in free if len(table.names) > 1 else []:
        is_named = names_time(name) or (is_series and names_counter(name))
        if is_named and table.kind(name) in ("number", "time"):
            yield _Candidate([name], "name")
    for name in free if is_series and len(table.names) > 1 else []:
        if table.kind(name) == "number":
            yield _Candidate([name], "steps")


def _clock(table: Table, dates: str, free: list[str]) -> list[str]:
    """The column of hours or times of day, if there is one that tells a date's rows apart."""
    for name in free:
        is_hours = calendar_part(name) == "hour" and table.kind(name) == "number"
        if table.kind(name) == "time" or (is_hours and np.nanmax(table.numbers(name)) <= 24):
            pairs = table.frame[[dates, name]].drop_duplicates()
            if pairs[dates].duplicated().any():
                return [name]
    return []


def _by_time(
    table: Table,
    candidate: _Candidate,
    groups: dict[Label, Integers],
    seeks_series: bool,
    used: set[str],
) -> Arrangement | None:
    names, evidence = candidate
    if evidence == "steps" and not _may_step_evenly(table, names[0], groups):
        return None
    index = read_times(table, names)
    times = as_numbers(index)
    runs = [
        (label, in_time_order(times, part))
        for label, rows in groups.items()
        for part in _divided(table, rows, _fill_in(table, names[0], times, rows))
    ]
    between = []
    if seeks_series and evidence != "steps":
        between = columns_between_series(table, times, {*used, *names})
    restarts = sum(len(own.rows) - 1 for _, own in runs)
    if between and not (restarts and names_run(between[0])):
        cause = f"The times in {names[0]!r} repeat for each {' and '.join(map(repr, between))}"
        raise TableError(cause, option="series", value=",".join(between))
    if not all(_bears_out(table, candidate, times, own, bool(between)) for _, own in runs):
        return None
    shown = ", ".join(map(repr, names))
    change = max((own.change for _, own in runs), key=get_args(Change).index)
    if evidence != "given":
        table.notes.append(Guess(f"Took {shown} as the time.", "time"))
    if change != "none":
        done = "sorted the rows" if change == "sorted" else "read the rows from the last"
        table.notes.append(f"The time in {shown} does not run forward, so {done}.")
    recordings = [Recording(label, rows) for label, own in runs for rows in own.rows]
    if restarts:
        second = next(own.rows[1][0] for _, own in runs if own.rows[1:])
        table.notes.append(
            f"The time restarts on {table.where(second)}: took {len(recordings):,} recordings."
        )
    return Arrangement(recordings, tuple(names), index, change)


def _may_step_evenly(table: Table, name: str, groups: dict[Label, Integers]) -> bool:
    """A quick look at the first rows, which spares most columns a whole one."""
    first = table.rows(next(iter(groups.values()))[:_LONGEST_CYCLE])
    steps = np.diff(as_numbers(read_times(replace(first, notes=[]), [name])))
    return len(steps) > 1 and bool(np.isclose(steps, np.median(steps), 0.12, 0).mean() > 0.5)


def _bears_out(
    table: Table, candidate: _Candidate, times: Floats, runs: Runs, are_labelled: bool
) -> bool:
    """Whether a column behaves as a time. The less its name says, the more it must show."""
    (name, *_), evidence = candidate
    own = [times[rows] for rows in runs.rows]
    if evidence in ("given", "dates"):
        return True
    if evidence == "parts":  # A fiscal year's months run on in order, while its dates jump.
        steps = np.diff(times[np.sort(runs.rows[0])])
        return runs.change != "sorted" or not 0.7 < np.mean(steps > 0) < 1 - 1.5 / len(steps)
    if evidence == "name":
        is_cycle = times.max() <= CYCLES.get(calendar_part(name) or "", -np.inf)
        is_steady = runs.change != "sorted" or fill_one_axis(np.unique(own[0]))
        is_cycling = is_cycle and (len(own) > 1 or runs.change == "sorted") and not are_labelled
        return is_steady and not is_cycling and bool(np.ptp(times))
    may_restart = name == table.names[0] and (len(own[0]) > _LONGEST_CYCLE or np.any(own[0] % 1))
    if runs.change == "sorted" or (own[1:] and not may_restart):
        return False
    if not all(is_even(run, 0.12 if run.min() > 1e8 else 0.05) for run in own[: len(own) - 1 or 1]):
        return False
    if runs.change == "reversed" and not (name in table.unnamed or are_years(times)):
        cause = f"Column {name!r} falls by even steps, so the rows may run backwards in time"
        raise TableError(cause, option="backwards", value=name)
    return True


def _fill_in(table: Table, name: str, times: Floats, rows: Integers) -> Floats:
    """A row that has no time stays after the row above it, if the others are in order."""
    if (is_missing := np.isnan(times[rows])).any():
        steps = np.diff(times[rows][~is_missing])
        if is_missing.all() or steps.min(initial=0) < 0 < steps.max(initial=0):
            cause = f"Column {name!r} has no time on {table.where(rows[is_missing.argmax()])}"
            raise TableError(cause, "fill it in", "time")
        times[rows] = pd.Series(times[rows]).ffill().bfill()
    return times


def _divided(table: Table, rows: Integers, times: Floats | None = None) -> list[Integers]:
    """Cut rows at the lines of text between them, except where time simply goes on."""
    if not table.dividers or len(rows) < 2:
        return [rows]
    if times is not None and fill_one_axis(times[rows]):
        rows = rows[np.argsort(times[rows])]
    numbers = np.array(sorted(table.dividers))
    passed = np.searchsorted(numbers, table.frame.index[rows])
    is_cut = np.diff(passed) != 0
    if times is not None and len(within := (steps := np.diff(times[rows]))[~is_cut]):
        is_cut &= (steps * np.median(within) < 0) | (np.abs(steps) > 1.5 * np.abs(within).max())
    if len(lines := numbers[np.minimum(passed[:-1], passed[1:])[is_cut]]):
        listed = ", ".join(f"line {n} ({table.dividers[n][:50]!r})" for n in lines[:3])
        listed += ", …" * (len(lines) > 3)
        table.notes.append(
            f"Text divides the rows into {len(lines) + 1:,} runs: {listed}. "
            "What it says is no input: give a setting that differs between runs a column."
        )
    return [*map(np.sort, np.split(rows, np.flatnonzero(is_cut) + 1))]
