"""Take a series out of a table."""

from dataclasses import dataclass

import pandas as pd

from orthoecho.core.arrays import Frame
from orthoecho.forecast import time_axis
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import find_time_columns, oldest_first, read_times

_FEWEST_ROWS = 10


@dataclass(frozen=True)
class History:
    """Evenly spaced outputs, with any outside inputs for them and for the rows to come."""

    y: Frame
    X: Frame | None
    future: Frame

    @property
    def split(self) -> int:
        """Where the held-out last fifth begins."""
        return len(self.y) - len(self.y) // 5

    def part(self, rows: slice) -> tuple[Frame, Frame | None]:
        """Some rows of y and of X."""
        return self.y.iloc[rows], None if self.X is None else self.X.iloc[rows]


def read_history(table: Table, columns: list[str], inputs: list[str], time: list[str]) -> History:
    """Order, space and fill a table's series, noting each change on the table."""
    time = time or find_time_columns(table, columns + inputs)
    table = table if time else oldest_first(table, columns + inputs)
    if not columns:
        columns = [n for n in table.names if n not in time + inputs and table.kind(n) == "number"]
        if len(columns) != 1:
            names = ", ".join(map(repr, columns[:20] or table.names[:20]))
            raise ValueError(f"Say which column to forecast, with --column: one of {names}.")
    if both := set(columns) & set(inputs):
        raise ValueError(f"{both.pop()!r} cannot be both forecast and an input: choose one.")
    frame = pd.DataFrame({name: table.numbers(name) for name in columns + inputs})
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="step")
    if time:
        frame = time_axis.regularise(frame.set_axis(read_times(table, time)), table.notes)
    elif len(table.names) > len(frame.columns):
        table.notes.append(
            "Found no time column, so took the rows as even steps; --time names one."
        )
    return _filled(frame, columns, inputs, table.notes)


def _filled(frame: Frame, columns: list[str], inputs: list[str], notes: list[str]) -> History:
    """Cut off the rows before all columns have begun and after the series ends, and fill gaps."""
    has_begun = frame.ffill().notna().all(axis=1)
    is_past = frame[columns].bfill().notna().any(axis=1)
    if (count := (has_begun & is_past).sum()) < _FEWEST_ROWS:
        raise ValueError(f"The series has {count} usable rows: a backtest needs {_FEWEST_ROWS}.")
    if not has_begun.all():
        notes.append(f"Skipped the first {(~has_begun).sum():,} row(s), which lack values.")
    if not inputs and not is_past.all():
        notes.append(f"The last {(~is_past).sum():,} row(s) have no value, so they are forecast.")
    for name, gaps in frame[has_begun & is_past].isna().items():
        if gaps.any():
            notes.append(
                f"Filled {gaps.sum():,} missing value(s) of {name!r}, the first at "
                f"{gaps.idxmax()}, with the value before."
            )
    past = frame.ffill().iloc[has_begun.argmax() : is_past.sum()]
    future = frame.loc[~is_past, inputs].dropna() if inputs else None
    return History(past[columns], past[inputs] if inputs else None, future)
