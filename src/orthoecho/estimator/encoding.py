"""Decide how a table's columns become a model's inputs, for Python and the command line alike."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Data, Floats, Frame, is_frame
from orthoecho.core.checks import are_finite, require_finite
from orthoecho.core.text import BLANK, MISSING, key
from orthoecho.stages.encode import CategoryColumn, Column, Encode, NumberColumn, UnusedColumn
from orthoecho.tables.cells import decimal_marks
from orthoecho.tables.columns import Table, has_column_names
from orthoecho.tables.remarks import CellError, Guess, TableError

MOST_LEVELS, MOST_STATED_LEVELS = 50, 500
_MOST_CODES = 20


def plan_encoding(
    table: Table, names: Iterable[str], categorical: Collection[str], *, in_time_order: bool
) -> Encode:
    """Decide how to use some columns, noting on the table those that are left out."""
    columns = tuple(_plan_column(table, name, name in categorical) for name in names)
    return Encode(columns, in_time_order=in_time_order, markers=table.spelling.missing)


def _plan_column(table: Table, name: str, is_categorical: bool) -> Column:
    kind = table.kind(name)
    if is_categorical or kind == "text" or (kind == "number" and holds_codes(table, name)):
        return _plan_categories(table, name, is_categorical)
    if kind != "number":
        reason = "it is empty" if kind == "empty" else f"it holds {kind}s"
        return leave_out(table, name, reason)
    try:
        values = table.numbers(name)
    except CellError as error:
        raise CellError(error.cause, error.cure, "codes") from error
    if (share := np.isnan(values).mean()) > 0.5:
        return leave_out(table, name, f"{share:.0%} of it is missing")
    return NumberColumn(name, float(_medians(values[~np.isnan(values)])))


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


def _plan_categories(table: Table, name: str, is_stated: bool) -> Column:
    codes, spellings = table.categories(name)
    counts, by_key = Counter[str](), Counter[str]()
    for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=False):
        counts[spelling] += count
        by_key[key(spelling)] += count
    levels = sorted(commonest_spellings(+counts).values(), key=key)
    if is_stated and len(levels) > MOST_STATED_LEVELS:
        cause = (
            f"Column {name!r} has {len(levels):,} values, over the limit of {MOST_STATED_LEVELS}"
        )
        raise TableError(f"{cause} categories", "group them, or leave it out")
    if not is_stated and len(levels) > min(MOST_LEVELS, max(2, len(table) // 2)):
        reason = f"its {len(levels):,} different texts look like identifiers"
        table.notes.append(Guess(f"Left out column {name!r}: {reason}.", "categorical"))
        return UnusedColumn(name)
    if others := sorted((+counts).keys() - set(levels)):
        table.notes.append(
            f"In column {name!r}, took {len(others)} spelling(s), such as {others[0]!r}, as a "
            "commoner one that differs only in case."
        )
    # pandas reads a level such as "None" as a gap, so that stands in for empty cells.
    blanks = [BLANK] if BLANK in levels else [level for level in levels if key(level) in MISSING]
    values = table.frame[name].dropna().iloc[:1].tolist()
    return CategoryColumn(
        name=name,
        levels=tuple(levels),
        shares=np.array([by_key[key(level)] for level in levels]) / len(table),
        n_skipped=int(len(levels) == 2),
        blank=levels.index(blanks[0]) if blanks else None,
        is_text=not (values and isinstance(values[0], int | float)),
    )


def commonest_spellings(counts: Counter[str]) -> dict[str, str]:
    """Each label's commonest spelling, by the form in which labels are compared."""
    return {key(label): label for label, _ in reversed(counts.most_common())}


def plan_for_frames(frames: Sequence[Frame], *, in_time_order: bool) -> Encode:
    """``plan_encoding`` for all the columns of DataFrames, with warnings in place of notes."""
    frame = frames[0] if len(frames) == 1 else pd.concat(frames)
    if 0 in frame.shape:
        raise ValueError(f"X is empty, with the shape {frame.shape}: give it rows and columns.")
    is_named = has_column_names(frame)
    names = list(frame.columns) if is_named else [f"x{i}" for i in range(frame.shape[1])]
    if (values := _plain_values(frame)) is not None:
        columns = tuple(map(NumberColumn, names, _medians(values.T).tolist()))
        return Encode(columns, is_named, in_time_order)
    stated = [names[i] for i, kind in enumerate(frames[0].dtypes) if kind == "category"]
    frame = frame.set_axis(names, axis=1)
    table = Table.around(frame.astype({n: float for n in names if frame[n].dtype.kind == "b"}))
    encoding = plan_encoding(table, names, stated, in_time_order=in_time_order)
    if not encoding.inputs:
        raise ValueError(f"X has no column that a model can use. {' '.join(table.notes[:3])}")
    _warn(table.notes)
    return replace(encoding, is_named=is_named)


def encode_rows(encoding: Encode, X: Data, before: Floats | None, name: str) -> Floats:
    """Apply an encoding to a DataFrame, or to an array with its columns."""
    frame = X if is_frame(X) else pd.DataFrame(np.array(X, dtype=object)).infer_objects()
    if not (is_frame(X) and encoding.is_named):
        if np.ndim(X) != 2 or frame.shape[1] != encoding.n_inputs:
            raise ValueError(
                f"{name} has the shape {np.shape(X)}, but the model takes rows of "
                f"{encoding.n_inputs} features: {', '.join(encoding.names[:20])}."
            )
        frame = frame.set_axis(encoding.wanted, axis=1)
    if len(frame) == 0:
        raise ValueError(f"{name} has no rows: give at least one.")
    is_plain = encoding.is_numeric and not encoding.markers
    is_plain = is_plain and frame.columns.tolist() == encoding.wanted
    if is_plain and (values := _plain_values(frame, name)) is not None:
        return values
    table = Table.around(frame, encoding.markers)
    rows = encoding.apply(table, before)
    _warn(table.notes)
    return rows


def _plain_values(frame: Frame, name: str = "X") -> Floats | None:
    """The numbers of a frame that has nothing else, and so needs no look at each column."""
    if not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in set(frame.dtypes)):
        return None
    values = frame.to_numpy(np.float64)
    if are_finite(values):
        return values
    return None if np.isnan(values).any() else require_finite(values, name, frame.columns.tolist())


def _warn(notes: list[str]) -> None:
    """Of the reader's options Python has none, but a column can be given a type."""
    for note in dict.fromkeys(notes):
        if not isinstance(note, Guess):
            warnings.warn(note, stacklevel=5)
        elif note.option == "categorical":
            warnings.warn(f"{note} To use it, give it the dtype 'category'.", stacklevel=5)
