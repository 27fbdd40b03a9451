"""Decide how a table's columns become a model's inputs, for Python and the command line alike."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Data, Floats, Frame, Series, is_frame
from orthoecho.core.checks import are_finite, require_finite
from orthoecho.core.text import BLANK, MISSING, key
from orthoecho.estimator.spellings import merged_spellings, merger_note
from orthoecho.stages.encode import CategoryColumn, Column, Encode, NumberColumn, UnusedColumn
from orthoecho.tables.cells import decimal_marks
from orthoecho.tables.columns import Table, has_column_names
from orthoecho.tables.remarks import CellError, Guess, TableError

MOST_LEVELS, MOST_STATED_LEVELS = 50, 500
_MOST_CODES = 20


def plan_encoding(
    table: Table,
    names: Iterable[str],
    categorical: Collection[str],
    in_time_order: bool,
    targets: Floats | None = None,
) -> Encode:
    """Decide how to use some columns, noting on the table those that are left out."""
    columns = tuple(_plan_column(table, name, name in categorical, targets) for name in names)
    return Encode(columns, in_time_order=in_time_order, markers=table.spelling.missing)


def _plan_column(table: Table, name: str, is_categorical: bool, targets: Floats | None) -> Column:
    kind = table.kind(name)
    if is_categorical or kind == "text" or (kind == "number" and holds_codes(table, name)):
        return _plan_categories(table, name, is_categorical, targets)
    if kind != "number":
        reason = "it is empty" if kind == "empty" else f"it holds {kind}s"
        return leave_out(table, name, reason)
    try:
        values, markers = table.marked_numbers(name)
    except CellError as error:
        option = "codes" if error.option == "missing" else error.option
        raise CellError(error.cause, error.cure, option, error.value) from error
    if (share := np.isnan(values).mean()) > 0.5:
        return leave_out(table, name, f"{share:.0%} of it is missing")
    known = values[~np.isnan(values)]
    span = float(known.min()), float(known.max())
    return NumberColumn(name, float(_medians(known)), tuple(markers), span)


def _medians(values: Floats) -> Floats:
    """Along the last axis. Asking for one rank alone is several times as fast as NumPy's median."""
    half, is_odd = divmod(values.shape[-1], 2)
    ranked = np.partition(values, half, axis=-1)
    return (
        ranked[..., half] if is_odd else ranked[..., :half].max(axis=-1) / 2 + ranked[..., half] / 2
    )


def leave_out(table: Table, name: str, reason: str) -> UnusedColumn:
    """Note why a column is no input."""
    table.notes.append(f"Left out column {name!r}: {reason}.")
    return UnusedColumn(name)


def holds_codes(table: Table, name: str) -> bool:
    """Whether a few numbers share a column with recurring words, as in 1, 2, 3+."""
    if table.frame[name].dtype.kind in "iuf":
        return False
    counts = pd.Series(table.labels(name)).value_counts()
    if len(counts) > min(_MOST_CODES, len(table) // 5):
        return False
    return bool(sum(count for cell, count in counts.items() if not decimal_marks(cell)) >= 3)


def _plan_categories(table: Table, name: str, is_stated: bool, targets: Floats | None) -> Column:
    codes, spellings = table.categories(name)
    # A user who has declared the levels has told them apart.
    is_settled = table.frame[name].dtype == "category" and is_stated
    is_settled = is_settled or len(set(map(key, spellings))) > MOST_STATED_LEVELS + 1
    taken = spellings if is_settled else merged_spellings(codes, spellings, targets)
    counts = Counter[str]()
    for level, count in zip(taken, np.bincount(codes).tolist(), strict=False):
        counts[level] += count
    levels = sorted(+counts, key=lambda level: (key(level), level))
    if is_stated and len(levels) > MOST_STATED_LEVELS:
        cause = (
            f"Column {name!r} has {len(levels):,} values, over the limit of {MOST_STATED_LEVELS}"
        )
        raise TableError(f"{cause} categories", "group them, or leave it out")
    if not is_stated and len(levels) > min(MOST_LEVELS, max(2, len(table) // 2)):
        reason = f"its {len(levels):,} different texts look like identifiers"
        table.notes.append(Guess(f"Left out column {name!r}: {reason}.", "categorical"))
        return UnusedColumn(name)
    table.notes.extend(merger_note(name, spellings, taken))
    # pandas reads a level such as "None" as a gap, so that stands in for empty cells.
    blanks = [BLANK] if BLANK in levels else [level for level in levels if key(level) in MISSING]
    values = table.frame[name].dropna().iloc[:1].tolist()
    return CategoryColumn(
        name=name,
        levels=tuple(levels),
        shares=np.array([counts[level] for level in levels]) / len(table),
        n_skipped=int(len(levels) == 2),
        blank=levels.index(blanks[0]) if blanks else None,
        is_text=not (values and isinstance(values[0], int | float)),
    )


def plan_for_frames(
    frames: Sequence[Frame], *, in_time_order: bool, more_rows_follow: bool = False
) -> Encode:
    """``plan_encoding`` for all the columns of DataFrames, with warnings in place of notes.

    If more rows are to be learned, a ``category`` column keeps the levels that these lack.
    """
    frame = frames[0] if len(frames) == 1 else pd.concat(frames)
    if 0 in frame.shape:
        raise ValueError(f"X is empty, with the shape {frame.shape}: give it rows and columns.")
    is_named = has_column_names(frame) and frame.columns.astype(str).is_unique
    names = [*map(str, frame.columns)] if is_named else [f"x{i}" for i in range(frame.shape[1])]
    if (values := plain_values(frame)) is not None:
        numbers = tuple(map(NumberColumn, names, _medians(values.T).tolist(), strict=True))
        return Encode(numbers, is_named, in_time_order)
    stated = [names[i] for i, kind in enumerate(frames[0].dtypes) if kind == "category"]
    frame = frame.set_axis(names, axis=1)
    table = Table.around(frame.astype({n: float for n in names if frame[n].dtype.kind == "b"}))
    encoding = plan_encoding(table, names, stated, in_time_order)
    if not encoding.inputs:
        raise ValueError(f"X has no column that a model can use. {' '.join(table.notes[:3])}")
    warn_of(table.notes)
    columns = encoding.columns
    if more_rows_follow:
        columns = tuple(_with_declared_levels(column, frame[column.name]) for column in columns)
    return replace(encoding, columns=columns, is_named=is_named)


def _with_declared_levels(column: Column, values: Series) -> Column:
    if not (isinstance(column, CategoryColumn) and values.dtype == "category"):
        return column
    declared = Table.around(values.cat.categories.to_frame(name="level")).categories("level")[1]
    unseen = [level for level in declared[:-1] if level not in column.levels]
    levels, shares = (*column.levels, *unseen), np.pad(column.shares, (0, len(unseen)))
    return replace(column, levels=levels, shares=shares, n_skipped=int(len(levels) == 2))


def encode_rows(encoding: Encode, X: Data, before: Floats | None, name: str) -> Floats:
    """Apply an encoding to a DataFrame, or to an array with its columns."""
    frame = X if is_frame(X) else pd.DataFrame(np.array(X, dtype=object)).infer_objects()
    if is_frame(X) and encoding.is_named:
        frame = with_command_s_names(frame, encoding)
    else:
        if np.ndim(X) != 2 or frame.shape[1] != encoding.n_inputs:
            raise ValueError(
                f"{name} has the shape {np.shape(X)}, but the model takes rows of "
                f"{encoding.n_inputs} features: {', '.join(encoding.names[:20])}."
            )
        frame = frame.set_axis(encoding.wanted, axis=1)
    if len(frame) == 0:
        raise ValueError(f"{name} has no rows: give at least one.")
    is_plain = encoding.is_numeric and not encoding.has_markers
    is_plain = is_plain and frame.columns.tolist() == encoding.wanted
    if is_plain and (values := plain_values(frame, name)) is not None:
        return values
    table = Table.around(frame, encoding.markers)
    rows = encoding.apply(table, before)
    warn_of(table.notes)
    return rows


def with_command_s_names(frame: Frame, encoding: Encode) -> Frame:
    """Name the columns as the command does, where pandas reads the same header otherwise."""
    if not has_column_names(frame):
        is_whole = frame.shape[1] == encoding.n_inputs
        order = ", ".join(encoding.names[:20]) if is_whole else "c1, c2, …"
        warn_of([f"X has no column names, so its columns were taken as {order}."])
        return frame.set_axis(encoding.names, axis=1) if is_whole else frame
    renamed = {}
    for label in set(frame.columns) - set(encoding.names):
        if found := re.fullmatch(r"Unnamed: (\d+)|(.+)\.(\d+)", str(label)):
            unnamed, repeated, count = found.groups()
            renamed[label] = f"c{int(unnamed) + 1}" if unnamed else f"{repeated} ({int(count) + 1})"
    return frame.rename(columns=renamed) if renamed else frame


def plain_values(frame: Frame, name: str = "X") -> Floats | None:
    """The numbers of a frame that has nothing else, and so needs no look at each column."""
    if not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in set(frame.dtypes)):
        return None
    values = frame.to_numpy(np.float64)
    if are_finite(values):
        return values
    return None if np.isnan(values).any() else require_finite(values, name, frame.columns.tolist())


def warn_of(notes: list[str]) -> None:
    """Of the reader's options Python has none, but a column can be given a type."""
    for note in dict.fromkeys(notes):
        if not isinstance(note, Guess):
            warnings.warn(note, stacklevel=5)
        elif note.option == "categorical":
            warnings.warn(f"{note} To use it, give it the dtype 'category'.", stacklevel=5)
