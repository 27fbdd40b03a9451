"""Run a fitted model over a table's rows, arranged as its training table was."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Frame
from orthoecho.estimator.encoding import warn_of, with_command_s_names
from orthoecho.stages.base import PREDICTION_NOISE, Stages, State, has_memory, start
from orthoecho.stages.encode import Encode, Timing
from orthoecho.tables.arrangement import Arrangement, Keys, Recording, arrange
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import is_day_first
from orthoecho.tables.groups import Label
from orthoecho.tables.remarks import Guess, TableError
from orthoecho.tables.time_order import as_numbers

# A step this many times the longest in training still continues it.
_SLACK = 1.5
# A time that falls back into this first share of its recording begins another.
_NEAR_START = 0.1


def timing_of(table: Table, arrangement: Arrangement, keys: Keys) -> Timing | None:
    """What a model must remember of its table's time. None leaves it to be found anew."""
    if not arrangement.time and keys.time is None:
        return None
    day_first = end = None
    longest_step = 0.0
    if arrangement.times is not None and not arrangement.is_counted:
        if table.kind(arrangement.time[0]) == "date" and not table.spelling.date_format:
            day_first = is_day_first(table, arrangement.time[0])
        times = as_numbers(arrangement.times[arrangement.recordings[-1].rows].dropna())
        end, longest_step = float(times[-1]), float(np.diff(times).max(initial=0))
    return Timing(
        columns=arrangement.time,
        date_format=table.spelling.date_format,
        day_first=day_first,
        was_reordered=arrangement.is_reordered,
        had_repeats=bool(arrangement.count_repeats()),
        end=end,
        longest_step=longest_step,
    )


@dataclass(frozen=True)
class _Reached:
    """Where a group's latest recording stands."""

    state: State | None  # None until its rows have been run.
    row: Floats
    line: int
    first_time: float
    last_time: float


class TableRuns:
    """Each recording has a state of its own, which goes on from piece to piece.

    A lone recording goes on from ``state``, unless its times show that it does not follow the
    training data. All others start from rest.
    """

    def __init__(self, encoding: Encode, stages: Stages, state: State | None, keys: Keys) -> None:
        self._encoding, self._keys, self._n_outputs = encoding, keys, stages[-1].n_outputs
        self._running = start(stages, PREDICTION_NOISE)
        self._rest, self._trained = self._running.state, None if encoding.group else state
        self._is_series = encoding.in_time_order or has_memory(stages)
        self._fills = encoding.fills()
        self._reached: dict[Label, _Reached] = {}

    def arrange(self, table: Table) -> Arrangement:
        """The recordings of a piece. Later pieces keep the first one's time and groups."""
        if not self._is_series:
            return Arrangement([Recording((), np.arange(len(table)))])
        timing, spelling = self._encoding.timing, table.spelling
        if timing and not spelling.date_format:
            table = table.spelled(date_format=timing.date_format, is_remembered=True)
        if timing and spelling.day_first is None:
            table = table.spelled(day_first=timing.day_first)
        keys = Keys(self._time(table), self._group(table))
        inputs = [c.name for c in self._encoding.columns if c.inputs() and table.has(c.name)]
        arrangement = arrange(
            table, keys, table.locate(inputs) if inputs else table.names, "series"
        )
        if timing and self._keys.time is None:
            _check_like_training(timing, arrangement, len(table))
        self._keys = Keys(arrangement.time, keys.group or ())
        return _as_they_come(arrangement) if self._reached else arrangement

    def apply(self, table: Table, arrangement: Arrangement) -> Floats:
        """The outputs for a table's rows, in the table's order."""
        if not self._is_series:
            return self._running.apply(self._encoding.apply(table))
        recordings, begun = arrangement.recordings, self._beginnings(table, arrangement)
        befores = np.array([at.row if at else self._fills for at in begun])
        inputs = self._encoding.apply(table.rows(arrangement.order), befores, arrangement.starts)
        parts = np.split(inputs, arrangement.starts[1:])
        out = np.empty((len(table), self._n_outputs))
        for (label, rows), at, part in zip(recordings, begun, parts, strict=True):
            self._running.restore((at and at.state) or self._rest)
            out[rows] = self._running.apply(part)
            state, row = self._running.state, part[-1].copy()
            self._reached[label] = replace(self._reached[label], state=state, row=row)
        self._trained = None
        return out

    def _time(self, table: Table) -> tuple[str, ...] | None:
        timing = self._encoding.timing
        if self._keys.time is not None or timing is None:
            return None if self._keys.time is None else tuple(self._keys.time)
        if all(map(table.has, timing.columns)):
            return tuple(table.locate([*timing.columns]))
        table.notes.append(f"The table lacks the model's time, {timing.columns[0]!r}.")
        return None

    def _group(self, table: Table) -> tuple[str, ...] | None:
        if self._keys.group is not None:
            return tuple(self._keys.group)
        if (group := self._encoding.group) and all(map(table.has, group)):
            return tuple(table.locate([*group]))
        if group:
            table.notes.append(f"The table lacks {group[0]!r}, so it has no groups.")
        return None

    def _beginnings(self, table: Table, arrangement: Arrangement) -> list[_Reached | None]:
        times, begun = np.full(len(table), np.nan), []
        if arrangement.times is not None and not arrangement.is_counted:
            times = as_numbers(arrangement.times)
        for recording in arrangement.recordings:
            begun.append(at := self._begin(table, recording, times, len(arrangement.recordings)))
            first, last = recording.rows[[0, -1]]
            first_time = np.fmin(times[first], at.first_time if at else np.nan)
            line = table.frame.index[last]
            self._reached[recording.label] = _Reached(
                None, self._fills, line, first_time, times[last]
            )
        return begun

    def _begin(
        self, table: Table, recording: Recording, times: Floats, n_recordings: int
    ) -> _Reached | None:
        """What a recording goes on from, or None for rest."""
        first, time = int(recording.rows[0]), times[recording.rows[0]]
        if (at := self._reached.get(recording.label)) is not None:
            is_restart = time - at.first_time < _NEAR_START * (at.last_time - at.first_time)
            if time < at.last_time and not is_restart:
                cause = f"The time goes back on {table.where(first)}, after rows were written"
                raise TableError(cause, "sort so large a file by time", "time")
            is_divided = any(at.line < line < table.frame.index[first] for line in table.dividers)
            is_new = at.state is None or time < at.last_time or (is_divided and np.isnan(time))
            return None if is_new else at
        if self._trained is None or recording.label or n_recordings > 1:
            return None
        timing = self._encoding.timing
        # With no time on either side this is NaN, and nothing speaks against going on.
        wait = time - timing.end if timing and timing.end is not None else np.nan
        if timing and (wait < 0 or wait > _SLACK * timing.longest_step):
            note = "The first time does not follow the training data: started from rest."
            table.notes.append(Guess(note, "time", "none"))
            return None
        row = self._trained.get("last", self._fills)
        return _Reached(self._trained, row, 0, np.nan, np.nan)


def _check_like_training(timing: Timing, arrangement: Arrangement, n_rows: int) -> None:
    if timing.was_reordered and not arrangement.time:
        cause = f"The table lacks {timing.columns[0]!r}, by which the model's rows were ordered"
        raise TableError(cause, "add it", "time")
    if 5 * arrangement.count_repeats() > n_rows and not timing.had_repeats:
        raise TableError(f"Many times in {arrangement.time[0]!r} repeat", None, "repeats")


def _as_they_come(arrangement: Arrangement) -> Arrangement:
    """A later piece shows too little of a run to sort it, so it is cut wherever time goes back."""
    if not arrangement.is_reordered or arrangement.times is None:
        return arrangement
    times, recordings = as_numbers(arrangement.times), []
    for label, rows in arrangement.recordings:
        cuts = np.flatnonzero(np.diff(times[rows := np.sort(rows)]) < 0) + 1
        recordings += [Recording(label, part) for part in np.split(rows, cuts)]
    return replace(arrangement, recordings=recordings)


def predict_frame(
    encoding: Encode, stages: Stages, state: State, X: Frame, is_warmed: bool
) -> Floats:
    """``TableRuns`` for a user's DataFrame, with warnings in place of notes.

    A lone recording always goes on from a state that ``is_warmed`` up for it.
    """
    if len(X) == 0:
        raise ValueError("X has no rows: give at least one.")
    is_indexed = isinstance(X.index, pd.DatetimeIndex | pd.PeriodIndex) or any(X.index.names)
    frame = X.reset_index(allow_duplicates=True) if is_indexed else X
    table = Table.around(with_command_s_names(frame, encoding), encoding.markers)
    if is_warmed:
        timing = encoding.timing and replace(encoding.timing, end=None)
        group = encoding.group if all(map(table.has, encoding.group)) else ()
        is_lone = not group or len(table.frame[table.locate([*group])].drop_duplicates()) == 1
        encoding = replace(encoding, timing=timing, group=() if is_lone else group)
    runs = TableRuns(encoding, stages, state, Keys())
    values = runs.apply(table, runs.arrange(table))
    warn_of(table.notes)
    return values
