"""How a user's series was given, so that forecasts come back in the same form."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from orthoecho.arrays import Data, Floats
from orthoecho.checks import check_number, check_targets
from orthoecho.data import time_axis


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


def _by_time(values: Data) -> Data:
    """Recognise an index of dates that pandas holds as objects or text, or of falling numbers."""
    if not hasattr(values, "iloc") or len(values) < 2 or time_axis.is_dated(values.index):
        return values
    index = values.index
    if index.dtype.kind in "iuf":
        return values.sort_index() if index.name and index.is_monotonic_decreasing else values
    if isinstance(index[0], datetime.date) or re.match(r"\d{4}-\d\d", str(index[0])):
        with suppress(ValueError):
            return values.set_axis(pd.to_datetime(index, format="ISO8601"))
    return values


def _at_dates(X: Data, dates: Any) -> Data:
    """Where both have dates, the rows of X at these."""
    X = _by_time(X)
    if not (hasattr(X, "iloc") and time_axis.is_dated(X.index) and time_axis.is_dated(dates)):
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
            isinstance(y, list | tuple) and len(y) > 0 and hasattr(y[0], "shape") and y[0].shape
        )
        ys, Xs = (y, [None] * len(y) if X is None else X) if is_several else ([y], [X])
        if len(ys) != len(Xs):
            raise ValueError(f"y has {len(ys)} recordings, so X must be a list of as many.")
        outputs = _names(ys[0], "y", as_matrix(ys[0], "y").shape[1])
        inputs = [] if X is None else _names(Xs[0], "u", as_matrix(Xs[0], "X").shape[1])
        recordings, index = [], None
        for values, given in zip(ys, Xs, strict=True):
            if hasattr(given, "iloc") or given is None:
                ordered = _by_time(values)
                is_turned = (
                    hasattr(values, "iloc")
                    and ordered.index.dtype.kind in "iuf"
                    and ordered is not values
                )
                values, given = (
                    ordered,
                    given.iloc[::-1] if is_turned and given is not None else given,
                )
                given = _at_dates(given, values.index if hasattr(values, "iloc") else None)
            series = as_matrix(values, "y", outputs)
            if inputs:
                outside = as_matrix(given, "X", inputs)
                if len(outside) != len(series):
                    raise ValueError(
                        f"y has {len(series)} rows but X has {len(outside)}: match them."
                    )
                series = np.hstack([series, outside])
            index = values.index if hasattr(values, "iloc") else None
            if time_axis.is_dated(index):
                even = time_axis.regularise(pd.DataFrame(series, index), notes)
                series, index = even.to_numpy(), even.index
            recordings.append(series)
        described = None if index is None else time_axis.describe_index(index)
        is_vector = np.ndim(ys[0]) == 1
        return cls(
            outputs, inputs, is_vector, described, time_axis.calendar_periods(index)
        ), recordings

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
