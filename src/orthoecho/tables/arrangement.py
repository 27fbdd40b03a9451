"""The one way from a table's rows to recordings: group them, find their time, and order them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Index, Integers
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import read_times
from orthoecho.tables.groups import (
    Groups,
    Label,
    column_of_series,
    columns_between_series,
    divided,
    group_rows,
)
from orthoecho.tables.remarks import Guess, TableError
from orthoecho.tables.time_columns import (
    Candidate,
    bears_out,
    candidates,
    may_step_evenly,
    out_of_order,
)
from orthoecho.tables.time_names import calendar_part, names_other_date, names_run
from orthoecho.tables.time_order import Change, as_numbers, in_time_order, is_mostly_rising

# Independent rows may be in any order, and share a time. A series needs its order, and a forecast
# its very dates.
type Use = Literal["rows", "series", "forecast"]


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
    is_counted: bool = False  # The times only number the rows, in the direction that they run.

    @property
    def order(self) -> Integers:
        """The rows' positions, one recording after another."""
        return np.concatenate([recording.rows for recording in self.recordings])

    @property
    def starts(self) -> Integers:
        """Where each recording begins in that order."""
        return np.cumsum([0, *(len(recording.rows) for recording in self.recordings[:-1])])

    @property
    def is_reordered(self) -> bool:
        """Whether any recording's rows are in another order than the table's."""
        return self.change != "none"

    def count_repeats(self) -> int:
        """How many rows have the same time as the one before them."""
        if self.times is None:
            return 0
        is_repeat = np.diff(as_numbers(self.times)[self.order], prepend=np.nan) == 0
        return int(is_repeat.sum() - is_repeat[self.starts].sum())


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
    used, names = {*measured, *(keys.group or ())}, keys.group or ()
    noted = replace(table, notes=[])
    groups = group_rows(noted, names, "all", must_label=use != "rows")
    is_merged, found = bool(noted.notes), _best_time(noted, keys, groups, used, use)
    # Labels that differ in case are one only where time bears that out, or their rows are mixed.
    if is_merged and (not found or found.count_repeats() or len(found.recordings) > len(groups)):
        noted.notes.clear()
        groups = group_rows(noted, names, "none" if found else "mixed", must_label=False)
        found = _best_time(noted, keys, groups, used, use)
    table.notes.extend(noted.notes)
    if use != "rows" and keys.group is None:
        name = column_of_series(table, used, by_name=bool(found) or use == "series")
        if name and not (found and names_run(name)):
            cause = f"Column {name!r} divides the rows into what may be several series"
            raise TableError(cause, None, "series", name)
    parts = ((label, part) for label, rows in groups.items() for part in divided(table, rows))
    return found or Arrangement([*starmap(Recording, parts)])


def _best_time(
    table: Table, keys: Keys, groups: Groups, used: set[str], use: Use
) -> Arrangement | None:
    """By the first time that the rows bear out without doubt, or else by the first at all."""
    given = [Candidate([*keys.time], "given")] if keys.time else []
    best: Arrangement | TableError | None = None
    notes, is_coarse = [], True
    for candidate in candidates(table, used, use != "rows") if keys.time is None else given:
        if not is_coarse and candidate.evidence in ("count", "steps"):
            break  # Rows can be numbered in any order.
        noted, found = replace(table, notes=[]), None
        try:
            found = _by_time(noted, candidate, groups, used, use != "rows" and keys.group != [])
        except TableError as error:
            is_plain = candidate.evidence == "dates" or error.option in ("order", "date_format")
            if given or error.option == "series":
                raise
            if best is None and is_plain and use != "rows":
                best, is_coarse = error, False
        is_sure = found and found.change != "forced" and not found.count_repeats()
        if found and (is_sure or best is None):
            best, notes = found, noted.notes
            is_coarse = candidate.evidence != "dates" and bool(calendar_part(found.time[0]))
        if is_sure:
            break
    if isinstance(best, TableError):
        raise best
    if best and best.change == "forced" and not given and not _may_sort(table, best, use):
        return None
    table.notes.extend(notes)
    return best


def _may_sort(table: Table, found: Arrangement, use: Use) -> bool:
    """Uneven times in no order may be birthdays or durations, so not all are sorted unasked."""
    assert found.times is not None
    name, times = found.time[0], as_numbers(found.times)
    is_dates = found.times.dtype.kind not in "iuf" or calendar_part(name) == "year"
    is_plain = is_dates and not names_other_date(name)
    if use == "rows":
        return is_plain
    is_shuffled = not (is_mostly_rising(times) or is_mostly_rising(-times))
    if is_plain and is_shuffled and 5 * found.count_repeats() <= len(table):
        return True
    raise out_of_order(name, is_dates=is_dates)


def _by_time(
    table: Table, candidate: Candidate, groups: Groups, used: set[str], seeks_series: bool
) -> Arrangement | None:
    names, evidence = candidate
    if evidence == "steps" and not may_step_evenly(table, next(iter(groups.values())), names[0]):
        return None
    times = as_numbers(index := read_times(table, names))
    runs = [
        (label, in_time_order(times, part))
        for label, rows in groups.items()
        for part in divided(table, rows, _fill_in(table, names[0], times, rows))
    ]
    restarts = [rows[0] for _, own in runs for rows in own.rows[1:]]
    between = []
    if seeks_series and evidence != "steps":
        between = columns_between_series(table, times, groups, {*used, *names})
    if between and not (restarts and names_run(between[0])):
        cause = f"The times in {names[0]!r} repeat for each {' and '.join(map(repr, between))}"
        raise TableError(cause, None, "series", ",".join(between))
    if not bears_out(table, candidate, times, (own for _, own in runs), bool(between)):
        return None
    recordings = [Recording(label, rows) for label, own in runs for rows in own.rows]
    change = max((own.change for _, own in runs), key=get_args(Change.__value__).index)
    shown = ", ".join(map(repr, names))
    if evidence != "given":
        table.notes.append(Guess(f"Took {shown} as the time.", "time"))
    if change != "none":
        done = "read the rows from the last" if change == "reversed" else "sorted the rows"
        table.notes.append(f"The time in {shown} does not run forward, so {done}.")
    if restarts:
        where = table.where(restarts[0])
        table.notes.append(f"The time restarts on {where}: took {len(recordings):,} recordings.")
    return Arrangement(recordings, tuple(names), index, change, index.name == "step" != names[0])


def _fill_in(table: Table, name: str, times: Floats, rows: Integers) -> Floats:
    """A row that has no time stays after the row above it, if the others are in order."""
    if (is_missing := np.isnan(times[rows])).any():
        steps = np.diff(times[rows][~is_missing])
        if is_missing.all() or steps.min(initial=0) < 0 < steps.max(initial=0):
            cause = f"Column {name!r} has no time on {table.where(rows[is_missing.argmax()])}"
            raise TableError(cause, "fill it in", "time")
        times[rows] = pd.Series(times[rows]).ffill().bfill()
    return times
