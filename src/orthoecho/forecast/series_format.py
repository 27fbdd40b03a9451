"""How a user's series was given, so that forecasts come back in the same form."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.checks import check_number, check_targets
from orthoecho.forecast import time_axis


def as_matrix(values: Data, name: str, columns: list[Any] | None = None) -> Floats:
    """Convert a series to a finite matrix, with the given columns if they are known."""
    if columns and isinstance(values, pd.DataFrame) and set(columns) <= set(values.columns):
        values = values[columns]
    values = np.atleast_1d(values) if np.ndim(values) == 0 and values is not None else values
    matrix = check_targets(values, 0 if values is None else len(values), name)
    matrix = matrix.reshape(len(matrix), -1)
    if columns and matrix.shape[1] != len(columns):
        raise ValueError(f"{name} has {matrix.shape[1]} column(s), but needs {len(columns)}.")
    return matrix


def _index_of(values: Data) -> Any:
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def _dated(values: Data) -> Data:
    """Recognise an index of dates that pandas holds as objects or as text."""
    index = _index_of(values)
    if index is None or len(index) < 2 or index.dtype.kind != "O" or time_axis.is_dated(index):
        return values
    if isinstance(index[0], datetime.date) or re.match(r"\d{4}-\d\d", str(index[0])):
        with suppress(ValueError):
            return values.set_axis(pd.to_datetime(index, format="ISO8601"))
    return values


def _counts_down(index: Any) -> bool:
    """Whether an index is a named time, such as the year, that runs backwards."""
    is_time = index is not None and index.name and index.dtype.kind in "iuf"
    return bool(is_time and index.is_monotonic_decreasing)


def _at_dates(X: Data, dates: Any) -> Data:
    """Where both have dates, the rows of X at these."""
    X = _dated(X)
    if not (time_axis.is_dated(_index_of(X)) and time_axis.is_dated(dates)):
        return X
    if len(absent := dates.difference(X.index)):
        raise ValueError(f"X has no row for {absent[0]}: add it, or give X as a plain array.")
    return X if X.index.equals(dates) else X.loc[dates]


def _names(values: Data, letter: str, count: int) -> list[Any]:
    if isinstance(values, pd.DataFrame):
        return list(values.columns)
    if isinstance(values, pd.Series) and values.name is not None:
        return [values.name]
    return [letter] if count == 1 else [f"{letter}{index}" for index in range(count)]


def _read_recording(
    y: Data, X: Data, outputs: list[Any], inputs: list[Any], notes: list[str]
) -> tuple[Floats, Any]:
    """A matrix of the outputs and then the inputs, at even steps of time, and its index."""
    y = _dated(y)
    series, index = as_matrix(y, "y", outputs), _index_of(y)
    if inputs:
        outside = as_matrix(_at_dates(X, index), "X", inputs)
        if len(outside) != len(series):
            raise ValueError(f"y has {len(series)} rows but X has {len(outside)}: match them.")
        series = np.hstack([series, outside])
    if time_axis.is_dated(index):
        even = time_axis.regularise(pd.DataFrame(series, index), notes)
        return even.to_numpy(), even.index
    return (series[::-1].copy(), index[::-1]) if _counts_down(index) else (series, index)


@dataclass(frozen=True)
class SeriesFormat:
    """The names of the outputs and the outside inputs, and any pandas index."""

    outputs: list[Any]
    inputs: list[Any]
    is_vector: bool
    index: dict[str, Any] | None
    calendar: list[float]  # The lengths of the day, the week and the year, if there are dates.

    @classmethod
    def read(cls, y: Data, X: Data, notes: list[str]) -> tuple[Self, list[Floats]]:
        """Convert one recording or a list of them, each to a matrix of outputs and then inputs."""
        is_several = (
            isinstance(y, list | tuple) and len(y) > 0 and len(getattr(y[0], "shape", ())) > 0
        )
        ys, Xs = (y, [None] * len(y) if X is None else X) if is_several else ([y], [X])
        if len(ys) != len(Xs):
            raise ValueError(f"y has {len(ys)} recordings, so X must be a list of as many.")
        outputs = _names(ys[0], "y", as_matrix(ys[0], "y").shape[1])
        inputs = [] if X is None else _names(Xs[0], "u", as_matrix(Xs[0], "X").shape[1])
        recordings, index = [], None
        for values, given in zip(ys, Xs, strict=True):
            series, index = _read_recording(values, given, outputs, inputs, notes)
            recordings.append(series)
        described = None if index is None else time_axis.describe_index(index)
        calendar = time_axis.calendar_periods(index)
        return cls(outputs, inputs, np.ndim(ys[0]) == 1, described, calendar), recordings

    def inputs_of(self, X: Data, n_rows: int | None) -> Floats:
        """The outside inputs of some rows, as a matrix that may have no columns."""
        if not self.inputs:
            if X is not None:
                raise ValueError("The forecaster was fitted without outside inputs: leave X out.")
            check_number("The number of rows", n_rows, 1, 10**8, whole=True)
            return np.empty((n_rows or 0, 0))
        if X is None:
            raise ValueError("The forecaster has outside inputs: give their values as X.")
        matrix = as_matrix(X, "X", self.inputs)
        if n_rows is not None and len(matrix) < n_rows:
            raise ValueError(f"X has {len(matrix)} rows, but {n_rows} steps need as many.")
        return matrix[:n_rows]

    def future_inputs(self, X: Data, n_rows: int) -> Floats:
        """The outside inputs of the rows that follow the training series."""
        dates = None if self.index is None else time_axis.continue_index(self.index, n_rows)
        return self.inputs_of(X if X is None else _at_dates(X, dates), n_rows)

    def future(self, values: Floats) -> Any:
        """Wrap rows that follow the training series."""
        index = None if self.index is None else time_axis.continue_index(self.index, len(values))
        return self.wrap(values, index)

    def wrap(self, values: Floats, index: Any) -> Any:
        """An array or, given an index, a pandas object."""
        if index is None:
            return values[:, 0] if self.is_vector else values
        frame = pd.DataFrame(values, index, self.outputs)
        return frame.iloc[:, 0] if self.is_vector else frame
