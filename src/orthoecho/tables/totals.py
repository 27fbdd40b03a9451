"""Recognise rows of totals and other summaries."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from orthoecho.core.arrays import Flags, Floats
from orthoecho.tables.cells import DATE, NUMBER, cell_type
from orthoecho.tables.columns import Table

_LABEL = re.compile(
    r"(?i)\s*(?:(?:\w+ )?(?:sub-?)?total[es]?(?: \w+)?|sum|summe|gesamt|average|avg|mean|median"
    r"|sd|std|stdev|min|max|count):?\s*"
)
# Sums and means are often printed rounded.
_ROUNDING = 5e-3
_CLOSING_ROWS, _MOST_SEARCHED = 8, 100_000


def without_totals(table: Table, *, anywhere: bool) -> Table:
    """Drop the rows that sum others up: at the end or, if wanted, anywhere.

    A label alone is not enough, since a firm may be called Total. A row with its own date is data.
    """
    if len(table) < 3:
        return table
    is_labelled = _labelled(table, len(table) if anywhere and len(table) < _MOST_SEARCHED else 0)
    is_dropped = np.zeros(len(table), dtype=bool)
    suspects = [
        *np.flatnonzero(is_labelled),
        *[len(table) - 1] * (anywhere and not is_labelled[-1]),
    ]
    for row in suspects:
        cells = {name: str(cell) for name, cell in table.frame.iloc[row].dropna().items()}
        if DATE not in map(cell_type, cells.values()):
            is_closing = is_labelled[row:].all() and is_dropped[row - 1]
            is_dropped[row] = is_closing or _sums_up(table, row, cells, is_labelled)
    if not is_dropped.any():
        return table
    first = table.where(int(is_dropped.argmax()))
    table.notes.append(f"Skipped {is_dropped.sum()} row(s) of totals, the first on {first}.")
    return table.rows(~is_dropped)


def _labelled(table: Table, n_searched: int) -> Flags:
    """Which of the last rows begin with such a word."""
    is_labelled, last = (
        np.zeros(len(table), dtype=bool),
        slice(-max(n_searched, _CLOSING_ROWS), None),
    )
    for name in table.names[:3]:
        if (column := table.frame[name]).dtype.kind == "O":
            labels = [cell for cell in column.iloc[last].unique() if _LABEL.fullmatch(str(cell))]
            is_labelled[last] |= column.iloc[last].isin(labels).to_numpy() if labels else False
    # A word that most rows begin with is a category.
    return is_labelled if 2 * is_labelled.sum() <= len(table) else np.zeros_like(is_labelled)


def _sums_up(table: Table, row: int, cells: dict[str, str], is_labelled: Flags) -> bool:
    """With no label, most of a row's numbers must be sums, and one alone may be chance."""
    quiet, are_sums = replace(table, notes=[]).spelled(seeks_markers=False), []
    for name in (name for name, cell in cells.items() if cell_type(cell) == NUMBER):
        with suppress(ValueError):  # A column of text.
            are_sums.append(_is_summary(quiet.numbers(name), row, is_labelled))
            if not (are_sums[0] or is_labelled[row]):
                return False
    first = table.names[0]
    # Where the others begin with a date or a number, a word or a gap there is no row's.
    is_nameless = cell_type(cells.get(first, "")) != NUMBER and table.kind(first) in (
        "date",
        "number",
    )
    is_nameless = is_nameless or (
        first not in cells and table.frame[first].count() == len(table) - 1
    )
    if is_labelled[row]:
        return is_nameless or 2 * sum(are_sums) >= max(len(are_sums), 1)
    return 2 * sum(are_sums) > len(are_sums) and (sum(are_sums) > 1 or is_nameless)


def _is_summary(values: Floats, row: int, is_labelled: Flags) -> bool:
    """Of all the other rows, or of the stretch just above or below."""
    labels = np.flatnonzero(is_labelled)
    start, stop = (
        labels[labels < row].max(initial=-1) + 1,
        labels[labels > row].min(initial=len(values)),
    )
    value, everything = values[row], np.delete(values, [*labels, row])
    is_far_out = abs(value) > 2.5 * np.abs(np.nan_to_num(everything)).max(initial=0) > 0
    if not is_labelled[row]:
        return bool(is_far_out and np.isclose(np.nansum(everything), value, 1e-3, 0))
    stretches = [
        part[~np.isnan(part)] for part in (everything, values[start:row], values[row + 1 : stop])
    ]
    summaries = [f(part) for part in stretches if len(part) > 1 for f in (np.sum, np.mean)]
    return bool(is_far_out or np.isclose(summaries, value, _ROUNDING, 0).any())
