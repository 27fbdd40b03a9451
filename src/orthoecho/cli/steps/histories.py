"""Take the series out of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Data, Frame, Index, Integers
from orthoecho.core.gaps import carry_forward
from orthoecho.forecast import time_axis
from orthoecho.tables.arrangement import Arrangement, Keys, arrange
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import holds_dates
from orthoecho.tables.groups import Label
from orthoecho.tables.remarks import Guess, TableError
from orthoecho.tables.time_names import calendar_part

_FEWEST_ROWS = 10


class ShortSeriesError(TableError):
    """A series has too few rows to forecast."""


@dataclass(frozen=True)
class History:
    """Evenly spaced recordings of outputs and inputs, and the inputs that follow the last."""

    recordings: list[Frame]
    columns: list[str]
    inputs: list[str]
    future: Frame | None

    @property
    def y(self) -> Frame:
        """The outputs that a forecast continues."""
        return self.recordings[-1][self.columns]

    @property
    def split(self) -> int:
        """Where the held-out last fifth of those begins."""
        return len(self.y) - len(self.y) // 5

    def until(self, stop: int | None, *, as_arrays: bool = False) -> tuple[Data, Data]:
        """y and X as a forecaster is fitted to them, with the last recording cut short."""
        frames = [*self.recordings[:-1], self.recordings[-1].iloc[:stop]]
        y, X = (
            [frame[names].to_numpy() if as_arrays else frame[names] for frame in frames]
            for names in (self.columns, self.inputs)
        )
        y, X = (y, X) if len(frames) > 1 else (y[0], X[0])
        return y, X if self.inputs else None

    def held_out(self) -> tuple[Data, Data]:
        """y and X after the split."""
        later = replace(self, recordings=[self.recordings[-1].iloc[self.split :]])
        return later.until(None, as_arrays=True)


def read_histories(
    table: Table, columns: list[str], inputs: list[str], keys: Keys, horizon: int
) -> Iterator[tuple[Label, History]]:
    """Order, space and fill each group's series, noting each change on the table."""
    if both := set(columns) & set(inputs):
        raise ValueError(f"{both.pop()!r} cannot be both forecast and an input: choose one.")
    arrangement = arrange(table, keys, columns + inputs, "forecast")
    columns = columns or _only_series(table, {*arrangement.time, *inputs, *(keys.group or ())})
    frame = pd.DataFrame({name: table.numbers(name) for name in columns + inputs})
    times = times_of(table, arrangement, len(frame.columns), keys)
    groups: dict[Label, list[Integers]] = {}
    for label, rows in arrangement.recordings:
        groups.setdefault(label, []).append(rows)
    n_short = 0
    for label, runs in groups.items():
        own, prefix = replace(table, notes=[]), f"{', '.join(label)}: " * bool(label)
        try:
            yield label, _history(own, frame, times, runs, columns, horizon)
        except TableError as error:
            # One series that is too short or too sparse need not stop the others.
            n_short += (is_short := isinstance(error, ShortSeriesError) or error.option == "time")
            if not is_short or n_short == len(groups):
                raise TableError(prefix + error.cause, *error.args[1:]) from error
            own.notes.append(f"Made no forecast. {error.cause}.")
        table.notes.extend(prefix + note for note in own.notes)


def _only_series(table: Table, others: set[str]) -> list[str]:
    columns = [name for name in table.names if name not in others and table.kind(name) == "number"]
    if len(columns) != 1:
        names = ", ".join(map(repr, columns[:20] or table.names[:20]))
        raise ValueError(f"Say which column to forecast, with --column: one of {names}.")
    return columns


def times_of(table: Table, arrangement: Arrangement, n_used: int, keys: Keys) -> Index | None:
    """Each row's time, unless that says no more than their order does."""
    times, names = arrangement.times, arrangement.time
    if times is None:
        if keys.time is None and len(table.names) > n_used + len(keys.group or ()):
            note = "Found no time column, so took the rows as even steps."
            table.notes.append(Guess(note, "time"))
        return None
    is_part = all(map(calendar_part, names)) and not holds_dates(table, names[0])
    if is_part and not keys.time and arrangement.count_repeats():
        table.notes.append(f"Several rows share a {names[-1]!r}, so took the rows as even steps.")
        return None
    if times.hasnans:
        cause = f"Column {names[0]!r} has no time on {table.where(int(times.isna().argmax()))}"
        raise TableError(cause, "fill it in", "time")
    return times


def _history(
    table: Table,
    values: Frame,
    times: Index | None,
    runs: list[Integers],
    columns: list[str],
    horizon: int,
) -> History:
    inputs, recordings = [name for name in values if name not in columns], []
    for rows in runs:
        try:
            past, n_past = even_recording(
                table, values, times, rows, columns, may_skip=rows is not runs[-1]
            )
        except ShortSeriesError as error:
            if len(runs) > 1:
                cause = f"The last of {len(runs):,} recordings is too short to forecast"
                raise ShortSeriesError(cause, None, "time") from error
            raise
        recordings += [] if past is None else [past]
    frame = _timed(values, times, rows)
    if not inputs:
        if n_past < len(frame):
            count = len(frame) - n_past
            table.notes.append(f"The last {count:,} row(s) have no value, so they are forecast.")
        return History(recordings, columns, inputs, None)
    lines = table.frame.index[rows[n_past - 1 :][: horizon + 1]]
    if times is None and (skips := np.flatnonzero(np.diff(lines) > 1)).size:
        cause = f"Line {lines[skips[0]] + 1}, among the steps to forecast, has no inputs"
        raise TableError(cause, "fill it in or remove it")
    future = _future(
        table.rows(rows[n_past:]), frame.iloc[n_past:][inputs], recordings[-1], horizon
    )
    return History(recordings, columns, inputs, future)


def even_recording(
    table: Table,
    values: Frame,
    times: Index | None,
    rows: Integers,
    columns: list[str],
    *,
    may_skip: bool = True,
) -> tuple[Frame | None, int]:
    """Some rows up to their last output, at even steps, unless they are few; and their number."""
    frame = _timed(values, times, rows)
    n_past = int(frame[columns].bfill().notna().any(axis=1).sum())
    try:
        return _filled(frame.iloc[:n_past], table.notes), n_past
    except ShortSeriesError:
        if not may_skip:
            raise
        table.notes.append(f"Skipped the recording from {table.where(rows[0])}: it is too short.")
        return None, n_past


def _timed(values: Frame, times: Index | None, rows: Integers) -> Frame:
    index = pd.RangeIndex(1, len(rows) + 1, name="step") if times is None else times[rows]
    return values.iloc[rows].set_axis(index)


def _filled(frame: Frame, notes: list[str]) -> Frame:
    """Cut off the rows before all columns have begun, space the others evenly, and fill gaps."""
    first, nothing = np.zeros(min(len(frame), 1), dtype=np.int64), np.full(1, np.nan)
    columns = {name: carry_forward(own.to_numpy(), first, nothing) for name, own in frame.items()}
    filled = pd.DataFrame(columns, frame.index)
    has_begun = filled.notna().all(axis=1)
    if (count := has_begun.sum()) < _FEWEST_ROWS:
        raise ShortSeriesError(
            f"The series has {count} usable rows", f"a backtest needs {_FEWEST_ROWS}"
        )
    if not has_begun.all():
        notes.append(f"Skipped the first {(~has_begun).sum():,} row(s), which lack values.")
    for name, column in frame.items():
        if (gaps := column[has_begun].isna()).any():
            notes.append(
                f"Filled {gaps.sum():,} missing value(s) of {name!r}, the first at "
                f"{gaps.idxmax()}, with the value before."
            )
    frame = filled[has_begun.to_numpy()]
    return frame if isinstance(frame.index, pd.RangeIndex) else time_axis.regularise(frame, notes)


def _future(table: Table, given: Frame, past: Frame, horizon: int) -> Frame:
    """The inputs of the steps to forecast. Nothing is guessed of those."""
    steps = time_axis.continue_index(time_axis.index_end(past.index), horizon)
    assert steps is not None
    places = time_axis.nearest_rows(given.index, steps, past.index)
    if len(given) < horizon and np.array_equal(places[: len(given)], np.arange(len(given))):
        cause = f"The inputs are known for {len(given)} of the {horizon} steps"
        raise TableError(cause, "add closing rows that hold them, with the series left empty")
    if places.min() < 0:
        step = f"{steps.name} {steps[places.argmin()]}"
        raise TableError(f"The inputs have no row for {step}", "add it, with the series left empty")
    if len(blanks := np.argwhere(given.iloc[places].isna())):
        row, column = places[blanks[0, 0]], given.columns[blanks[0, 1]]
        where = f"{table.where(row)} ({given.index.name} {steps[blanks[0, 0]]})"
        raise TableError(f"Column {column!r} is blank on {where}, a step to forecast", "fill it in")
    return given.iloc[places].set_axis(steps)
