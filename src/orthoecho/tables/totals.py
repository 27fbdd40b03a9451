"""Recognise a closing row of totals."""

import math
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from orthoecho.tables.cells import is_date, is_value
from orthoecho.tables.columns import Table

_LABEL = re.compile(r"(?i)\s*(?:grand )?(?:totals?|sum|average|mean):?\s*")


def without_totals(table: Table, *, is_whole: bool) -> Table:
    """Drop the last row if it is labelled as totals or, in a whole table, holds the sums."""
    if not (_is_labelled(table) or (is_whole and _holds_sums(table))):
        return table
    table.notes.append(f"Skipped {table.where(-1)}, which holds the columns' totals.")
    return table.rows(slice(-1))


def _is_labelled(table: Table) -> bool:
    """Whether the last row, and no other, begins with such a word."""
    if len(table) < 3 or not any(_LABEL.fullmatch(str(cell)) for cell in table.frame.iloc[-1]):
        return False
    opening = table.frame.dropna(axis=1, how="all").iloc[:, :2]
    has_label = opening.map(lambda cell: bool(_LABEL.fullmatch(str(cell)))).any(axis=1)
    return bool(has_label.iloc[-1] and has_label.sum() == 1)


def _holds_sums(table: Table) -> bool:
    """Whether most numbers in the last row are the sums of many above them."""
    are_sums = []
    for name, cell in table.frame.iloc[-1].dropna().items():
        with suppress(ValueError):  # A column of text.
            if is_value(str(cell)) and not is_date(str(cell)):
                values = replace(table, notes=[]).numbers(name)
                above, last = np.nan_to_num(values[:-1]), values[-1]
                is_far_out = abs(last) > 2.5 * np.abs(above).max(initial=0) > 0
                are_sums.append(is_far_out and math.isclose(above.sum(), last, rel_tol=1e-3))
    return 2 * sum(are_sums) > len(are_sums)
