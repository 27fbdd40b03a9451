"""Take a series out of a table, and backtest a forecaster on it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from orthoecho.arrays import Floats
from orthoecho.data import time_axis
from orthoecho.data.cells import key
from orthoecho.data.columns import Table
from orthoecho.models.forecast_search import spread_origins
from orthoecho.models.forecaster import Forecaster
from orthoecho.readout.ridge import RidgeReadout

_TIME_NAME = re.compile(r"(t|time|date|year|day|month|step|index|sample|timestamp|seconds?)\b.*")
_FEWEST_ROWS = 20
_BASELINE_LAGS = 20


@dataclass(frozen=True)
class History:
    """Evenly spaced outputs, with any outside inputs for them and for the rows to come."""

    y: Any
    X: Any
    future: Any

    @property
    def split(self) -> int:
        """Where the held-out last fifth begins."""
        return len(self.y) - len(self.y) // 5

    def part(self, rows: slice) -> tuple[Any, Any]:
        """Some rows of y and of X."""
        return self.y.iloc[rows], None if self.X is None else self.X.iloc[rows]


def _time_column(table: Table, used: list[str]) -> str | None:
    """The first column of dates; else a steadily rising one that is first or named like a time."""
    free = [name for name in table.names if name not in used]
    for name in free:
        if table.kind(name) == "date":
            return name
    for name in free if len(table.names) > 1 else []:
        is_named = _TIME_NAME.fullmatch(key(name).replace("_", " ")) or name == table.names[0]
        if is_named and table.kind(name) == "number":
            steps = np.diff(table.numbers(name))
            if np.all(steps > 0) or np.all(steps < 0):
                return name
    return None


def _packed_dates(times: Floats) -> Any:
    """Read numbers such as 20230131 and 202301 as dates, and leave others as they are."""
    for spelling, low, high in ("%Y%m%d", 1800e4, 2200e4), ("%Y%m", 1800e2, 2200e2):
        if low < times.min() and times.max() < high and not np.any(times % 1):
            dates = pd.to_datetime(
                times.astype(np.int64).astype(str), format=spelling, errors="coerce"
            )
            return times if dates.hasnans else dates
    return times


def read_history(table: Table, columns: list[str], inputs: list[str], time: str | None) -> History:
    """Order, space and fill a table's series, noting each change on the table."""
    time = time or _time_column(table, columns + inputs)
    if not columns:
        columns = [n for n in table.names if n not in (time, *inputs) and table.kind(n) == "number"]
        if len(columns) != 1:
            names = ", ".join(map(repr, columns[:20] or table.names[:20]))
            raise ValueError(f"Say which column to forecast, with --column: one of {names}.")
    if both := set(columns) & set(inputs):
        raise ValueError(f"{both.pop()!r} cannot be both forecast and an input: choose one.")
    frame = pd.DataFrame({name: table.numbers(name) for name in columns + inputs})
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="step")
    if time:
        times = (
            table.dates(time) if table.kind(time) == "date" else _packed_dates(table.numbers(time))
        )
        frame = time_axis.regularise(
            frame.set_axis(pd.Index(np.asarray(times), name=time)), table.notes
        )
    elif len(table.names) > len(frame.columns):
        table.notes.append(
            "Found no time column, so took the first row as the oldest; --time names one."
        )
    has_begun = frame.ffill().notna().all(axis=1)
    is_past = frame[columns].bfill().notna().any(axis=1)
    if (count := (has_begun & is_past).sum()) < _FEWEST_ROWS:
        raise ValueError(f"The series has {count} usable rows: a backtest needs {_FEWEST_ROWS}.")
    if not has_begun.all():
        table.notes.append(f"Skipped the first {(~has_begun).sum():,} row(s), which lack values.")
    if not inputs and not is_past.all():
        table.notes.append(
            f"The last {(~is_past).sum():,} row(s) have no value, so they are forecast."
        )
    for name, gaps in frame[has_begun & is_past].isna().items():
        if gaps.any():
            table.notes.append(
                f"Filled {gaps.sum():,} missing value(s) of {name!r}, the first at "
                f"{gaps.idxmax()}, with the value before."
            )
    past = frame.ffill().iloc[has_begun.argmax() : is_past.sum()]
    future = frame.loc[~is_past, inputs].dropna() if inputs else None
    return History(past[columns], past[inputs] if inputs else None, future)


def backtest(fitted: Forecaster, history: History, horizon: int) -> dict[str, Any]:
    """NMSE on the last fifth, of a forecaster fitted to the rest and of two baselines."""
    split, values = history.split, history.y.to_numpy()
    horizon = max(1, min(horizon, (len(values) - split) // 2))
    lags = min(_BASELINE_LAGS, split // 6)
    linear = Forecaster(RidgeReadout("auto"), lags, lags, trend=False, season=None)
    linear.fit(*history.part(slice(split)))
    variance = values[split:].var(axis=0)

    def relative(errors: Floats) -> float:
        return float(
            (np.square(errors).mean(axis=(0, 1)) / np.where(variance > 0, variance, 1)).mean()
        )

    def scores(steps: int) -> dict[str, float]:
        origins = (
            np.arange(split, len(values))
            if steps == 1
            else spread_origins(split, len(values), steps)
        )
        naive = values[origins - 1, None] - values[origins[:, None] + np.arange(steps)]
        held_out = history.part(slice(split, None))
        return {
            "model": relative(fitted.backtest(*held_out, steps)),
            "linear": relative(linear.backtest(*held_out, steps)),
            "naive": relative(naive),
        }

    return {
        "held_out_rows": len(values) - split,
        "one_step_nmse": scores(1),
        "backtest_horizon": horizon,
        "backtest_nmse": scores(horizon),
    }


def forecast_table(fitted: Forecaster, history: History, horizon: int, level: float) -> Any:
    """The forecast and its interval, with a column for the time."""
    frame = fitted.forecast(horizon, history.future)
    ends = dict(
        zip(
            ("lower", "upper"),
            fitted.forecast_interval(horizon, history.future, level),
            strict=True,
        )
    )
    for name in list(frame):
        for end, values in ends.items():
            frame[f"{name} {end}"] = values[name]
    if frame.index.dtype.kind == "f" and not np.any(frame.index % 1):
        frame.index = frame.index.astype(np.int64)
    return frame.reset_index(allow_duplicates=True)
