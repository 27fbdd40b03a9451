"""Recognise rows of totals, and the other summaries that close a table."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from orthoecho.core.arrays import Flags, Floats
from orthoecho.tables.cells import DATE, NUMBER, cell_type
from orthoecho.tables.columns import Table

_TOTALS = r"(sub-?|\w+ )?total[es]?( \w+)?|sum|summe|gesamt"
_TOTAL = re.compile(rf"(?im)^ *({_TOTALS}):? *$")
_SUMMARY = re.compile(
    rf"(?im)^ *({_TOTALS}|average|avg|mean|median|sd|std|stdev|min|max|count):? *$"
)
# Sums and means are often printed rounded.
_ROUNDING = 5e-3
_END_ROWS, _SHORT = 8, 1000


def without_totals(table: Table, *, anywhere: bool) -> Table:
    """Drop the rows that sum others up: labelled ones at the end or, if wanted, any.

    A label alone is not enough, since a firm may be called Total. A row with its own date is data.
    """
    if len(table) < 3:
        return table
    is_closing = _labelled(table, slice(-_END_ROWS, None), _SUMMARY)
    is_closing = np.logical_and.accumulate(is_closing[::-1])[::-1]
    # A long table has subtotals only if it ends with one, but its total may stand first.
    searched = slice(None if is_closing.any() or len(table) < _SHORT else _END_ROWS)
    is_labelled = is_closing | (anywhere and _labelled(table, searched, _TOTAL))
    is_dropped, last = np.zeros(len(table), dtype=bool), len(table) - 1
    for row in sorted({*np.flatnonzero(is_labelled)[-1000:].tolist(), *[last] * anywhere}):
        cells = {name: str(cell) for name, cell in table.frame.iloc[row].dropna().items()}
        if DATE not in map(cell_type, cells.values()):
            follows_one = is_closing[row] and is_dropped[row - 1]
            is_dropped[row] = follows_one or _sums_up(
                table, row, cells, is_labelled, is_closing[row]
            )
    if not is_dropped.any():
        return table
    first = table.where(int(is_dropped.argmax()))
    table.notes.append(f"Skipped {is_dropped.sum()} row(s) of totals, the first on {first}.")
    return table.rows(~is_dropped)


def _labelled(table: Table, rows: slice, pattern: re.Pattern[str]) -> Flags:
    """Which of some rows begin with such a word."""
    is_labelled = np.zeros(len(table), dtype=bool)
    for name in table.names[:3]:
        if (column := table.frame[name]).dtype.kind == "O":
            texts = "\n".join(map(str, (cells := column.iloc[rows]).unique().tolist()))
            if labels := [found[0] for found in pattern.finditer(texts)]:
                is_labelled[rows] |= cells.isin(labels).to_numpy()
    return is_labelled


def _sums_up(
    table: Table, row: int, cells: dict[str, str], is_labelled: Flags, is_closing: bool
) -> bool:
    """With no label, most of a row's numbers must be sums, and one alone may be chance."""
    quiet, are_sums = replace(table, notes=[]).spelled(seeks_markers=False), []
    for name in (name for name, cell in cells.items() if cell_type(cell) == NUMBER):
        with suppress(ValueError):  # A column of text.
            are_sums.append(_is_summary(quiet.numbers(name), row, is_labelled, is_closing))
            if not (are_sums[0] or is_labelled[row]):
                return False
    first = table.names[0]
    if first in cells:  # A word stands where the others begin with a date or a number.
        is_nameless = cell_type(cells[first]) != NUMBER and table.kind(first) in ("date", "number")
    else:
        is_nameless = table.frame[first].count() == len(table) - 1
    if is_labelled[row]:
        return is_nameless or 2 * sum(are_sums) >= max(len(are_sums), 1)
    return 2 * sum(are_sums) > len(are_sums) and (sum(are_sums) > 1 or is_nameless)


def _is_summary(values: Floats, row: int, is_labelled: Flags, is_closing: bool) -> bool:
    """The sum of all the other rows, or of the stretch just above or below; at the end, a mean."""
    labels, value = np.flatnonzero(is_labelled), values[row]
    others = np.delete(values, [*labels, row])
    others = others[~np.isnan(others)]
    is_far_out = abs(value) > 2.5 * np.abs(others).max(initial=0) > 0
    if not is_labelled[row]:
        return bool(is_far_out and np.isclose(others.sum(), value, 1e-3, 0))
    start, stop = (
        labels[labels < row].max(initial=-1),
        labels[labels > row].min(initial=len(values)),
    )
    stretches = others, values[start + 1 : row], values[row + 1 : stop]
    summaries = [np.nansum(part) for part in stretches if len(part) > 1]
    summaries += [others.mean()] if is_closing and len(others) else []
    return bool(
        (is_closing and is_far_out) or (value and np.isclose(summaries, value, _ROUNDING, 0).any())
    )
