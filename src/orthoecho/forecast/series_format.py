"""How a user's series was given, so that forecasts come back in the same form."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Data, Floats, Index, index_of, is_frame, is_series
from orthoecho.core.checks import check_number
from orthoecho.core.recordings import is_several, one_for_each
from orthoecho.estimator.encoding import encode_rows, plain_values, plan_for_frames
from orthoecho.estimator.targets import check_targets
from orthoecho.forecast import time_axis
from orthoecho.models.stream import NamedRow
from orthoecho.stages import Encode
from orthoecho.store.findings.forecasters import SeriesLayout
from orthoecho.tables.time_names import names_counter, names_time
from orthoecho.tables.time_order import are_years, fill_one_axis


def as_matrix(values: Data, name: str, columns: Sequence[object] = ()) -> Floats:
    """Convert a series to a finite matrix, with the given columns if they are known."""
    if columns and isinstance(values, pd.DataFrame) and set(columns) <= set(values.columns):
        values = values[list(columns)]
    values = np.atleast_1d(values) if np.ndim(values) == 0 and values is not None else values
    matrix = check_targets(values, 0 if values is None else len(values), name)
    matrix = matrix.reshape(len(matrix), -1)
    if columns and matrix.shape[1] != len(columns):
        raise ValueError(f"{name} has {matrix.shape[1]} column(s), but needs {len(columns)}.")
    return matrix


def _dated(values: Data) -> Data:
    """Recognise an index of dates that pandas holds as objects or as text."""
    index = index_of(values)
    if index is not None and isinstance(index.dtype, pd.ArrowDtype) and index.dtype.kind == "M":
        return values.set_axis(pd.DatetimeIndex(index.tolist(), name=index.name))
    if index is None or len(index) < 2 or index.dtype.kind != "O" or time_axis.is_dated(index):
        return values
    if all(re.fullmatch(r"\d{4}", str(label)) for label in index):
        return values.set_axis(index.astype(int))
    if isinstance(index[0], datetime.date) or re.match(r"\d{4}-\d\d", str(index[0])):
        with suppress(ValueError):
            return values.set_axis(pd.to_datetime(index, format="ISO8601"))
    return values


def _is_time(index: Index | None) -> bool:
    """Whether an index of numbers is a time, and not just the labels that rows have kept."""
    if isinstance(index, pd.TimedeltaIndex | pd.MultiIndex):
        return isinstance(index, pd.TimedeltaIndex) or all(names_time(str(n)) for n in index.names)
    if index is None or index.dtype.kind not in "iuf" or not index.is_unique or index.hasnans:
        return False
    times, name = index.to_numpy(float), str(index.name)
    is_even = fill_one_axis(times) and (index.name or are_years(times) or np.any(times % 1))
    return bool(is_even or names_time(name) or names_counter(name))


def _at_dates(X: Data, dates: Index) -> Data:
    """Where both have times, the rows of X at these."""
    X = _dated(X)
    if not (time_axis.is_dated(index_of(X)) and time_axis.is_dated(dates)):
        is_labelled = _is_time(index_of(X)) and dates is not None and dates.isin(X.index).all()
        return X.loc[dates] if is_labelled else X
    if len(absent := dates.difference(X.index)):
        raise ValueError(f"X has no row for {absent[0]}: add it, or give X as a plain array.")
    return X if X.index.equals(dates) else X.loc[dates]


def _names(values: Data, letter: str, count: int) -> list[object]:
    if isinstance(values, pd.DataFrame):
        return list(values.columns)
    if isinstance(values, pd.Series) and values.name is not None:
        return [values.name]
    return [letter] if count == 1 else [f"{letter}{index}" for index in range(count)]


def _read_recording(
    y: Data, X: Data, outputs: Sequence[object], inputs: Sequence[object], notes: list[str]
) -> tuple[Floats, Index]:
    """A matrix of the outputs and then the inputs, at even steps of time, and its index."""
    y = _dated(y)
    series, index = as_matrix(y, "y", outputs), index_of(y)
    if inputs:
        outside = as_matrix(_at_dates(X, index), "X", inputs)
        if len(outside) != len(series):
            raise ValueError(f"y has {len(series)} rows but X has {len(outside)}: match them.")
        series = np.hstack([series, outside])
    if time_axis.is_dated(index):
        even = time_axis.regularise(pd.DataFrame(series, index), notes)
        return even.to_numpy(), even.index
    if index is not None and _is_time(index) and not index.is_monotonic_increasing:
        notes.append("Sorted the rows by time.")
        return series[index.argsort()], index.sort_values()
    return series, index


def plan_outside_inputs(X: Data) -> Encode | None:
    """The encoding of outside inputs that are DataFrames of more than numbers."""
    frames = X if isinstance(X, list | tuple) else [X]
    if not (frames and all(map(is_frame, frames))) or all(
        plain_values(f) is not None for f in frames
    ):
        return None
    return plan_for_frames(frames, in_time_order=True)


def encoded(encoding: Encode | None, X: Data, *, fills_gaps: bool = False) -> Data:
    """Outside inputs as numbers, under the same index. A gap in those to come is refused."""
    if encoding is None or X is None:
        return X
    if is_several(X, n_inputs=encoding.n_inputs):
        return [encoded(encoding, frame, fills_gaps=fills_gaps) for frame in X]
    if encoding.is_numeric and not (fills_gaps or is_frame(X)):
        return X
    rows = encode_rows(encoding if fills_gaps else encoding.refusing_gaps(), X, None, "X")
    return pd.DataFrame(rows, index_of(X), encoding.input_names)


def read_series(y: Data, X: Data, notes: list[str]) -> tuple[SeriesLayout, list[Floats]]:
    """Convert one recording or a list of them, each to a matrix of outputs and then inputs."""
    count = len(y) if is_several(y) else None
    ys, Xs = one_for_each("y", y, count), one_for_each("X", X, count)
    outputs = _names(ys[0], "y", as_matrix(ys[0], "y").shape[1])
    inputs = [] if X is None else _names(Xs[0], "u", as_matrix(Xs[0], "X").shape[1])
    recordings, index = [], None
    for values, given in zip(ys, Xs, strict=True):
        series, index = _read_recording(values, given, outputs, inputs, notes)
        recordings.append(series)
    end = None if index is None else time_axis.index_end(index)
    calendar = tuple(time_axis.calendar_periods(index, end))
    return SeriesLayout(
        tuple(outputs), tuple(inputs), np.ndim(ys[0]) == 1, end, calendar
    ), recordings


def outside_inputs(layout: SeriesLayout, X: Data, n_rows: int | None) -> Floats:
    """The outside inputs of some rows, as a matrix that may have no columns."""
    if not layout.inputs:
        if X is not None:
            raise ValueError("The forecaster was fitted without outside inputs: leave X out.")
        check_number("The number of rows", n_rows, 1, 10**8, whole=True)
        return np.empty((n_rows or 0, 0))
    if X is None:
        raise ValueError("The forecaster has outside inputs: give their values as X.")
    matrix = as_matrix(X, "X", layout.inputs)
    if n_rows is not None and len(matrix) < n_rows:
        raise ValueError(f"X has {len(matrix)} rows, but {n_rows} steps need as many.")
    return matrix[:n_rows]


def future_inputs(layout: SeriesLayout, encoding: Encode | None, X: Data, n_rows: int) -> Floats:
    """The outside inputs of the rows that follow the training series."""
    if X is not None:
        X = _at_dates(X, time_axis.continue_index(layout.index, n_rows))
    return outside_inputs(layout, encoded(encoding, X), n_rows)


def first_rows(layout: SeriesLayout, y_init: Data, inputs: Floats) -> Floats:
    """The outputs from which a simulation starts, each row with its outside inputs."""
    if np.size(y_init) == 0:
        return np.empty((0, len(layout.outputs) + len(layout.inputs)))
    start = as_matrix(y_init, "y_init", layout.outputs)
    if len(start) > len(inputs):
        raise ValueError(f"y_init has {len(start)} rows, more than the {len(inputs)} of X.")
    return np.hstack([start, inputs[: len(start)]])


def known_rows(layout: SeriesLayout, encoding: Encode | None, y: Data, X: Data) -> Floats:
    """``first_rows``, given the outside inputs of just those rows."""
    count = len(np.atleast_1d(y))
    if layout.inputs and count and (X is None or len(np.atleast_1d(X)) != count):
        raise ValueError(f"y_init has {count} row(s): give the inputs of just those as X_init.")
    inputs = outside_inputs(layout, encoded(encoding, X), count) if count else np.empty((0, 0))
    return first_rows(layout, y, inputs)


def as_row(values: Data, names: Sequence[object], what: str) -> Data:
    """One row as a table. A dict, a named tuple or a Series keeps its names, and needs these."""
    if isinstance(values, NamedRow):
        values = values._asdict()
    if is_series(values) and (set(names) <= set(values.index) or values.index.dtype.kind == "O"):
        values = values.to_dict()
    if isinstance(values, dict):
        if absent := [name for name in names if name not in values]:
            raise ValueError(f"{what} lacks {absent[0]!r}: give {', '.join(map(repr, names))}.")
        return pd.DataFrame([values])
    if np.ndim(values) > 1 and len(values) != 1:
        raise ValueError(f"{what} has {len(values)} rows: give one.")
    return values if np.ndim(values) > 1 else [[*values] if np.ndim(values) else [values]]


def input_row(layout: SeriesLayout, encoding: Encode | None, x: Data, what: str) -> Floats:
    """``outside_inputs`` of a single row."""
    names = [c.name for c in encoding.columns if c.inputs()] if encoding else layout.inputs
    row = None if x is None else as_row(x, names, what)
    return outside_inputs(layout, encoded(encoding, row), 1)


def as_point(
    layout: SeriesLayout, encoding: Encode | None, inputs: Data, outputs: Data
) -> tuple[Floats | None, Floats | None]:
    """One row's inputs and its outputs, either of which may not be given."""
    if inputs is not None:
        inputs = input_row(layout, encoding, inputs, "inputs")[0]
    if outputs is not None:
        row = as_row(outputs, layout.outputs, "outputs")
        outputs = as_matrix(row, "outputs", layout.outputs)[0]
    return inputs, outputs


def inputs_or_count(layout: SeriesLayout, encoding: Encode | None, X: Data) -> Floats:
    """``outside_inputs`` of all the rows of X, which is their number if there are no inputs."""
    if np.ndim(X) == 0 and X is not None:
        return outside_inputs(layout, None, X)
    return outside_inputs(layout, encoded(encoding, X), None)


def as_future(layout: SeriesLayout, values: Floats) -> Data:
    """``as_given``, for rows that follow the training series."""
    return as_given(layout, values, time_axis.continue_index(layout.index, len(values)))


def as_given(layout: SeriesLayout, values: Floats, index: Index | None) -> Data:
    """An array or, given an index, a pandas object."""
    if index is None:
        return values[:, 0] if layout.is_vector else values
    frame = pd.DataFrame(values, index, list(layout.outputs))
    return frame.iloc[:, 0] if layout.is_vector else frame
