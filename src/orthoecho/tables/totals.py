"""Recognise a closing row of totals."""

import math
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from orthoecho.tables.cells import DATE, NUMBER, cell_type
from orthoecho.tables.columns import Table

_LABEL = re.compile(r"(?i)\s*(?:grand )?(?:total[es]?|sum|summe|gesamt|average|mean):?\s*")


def without_totals(table: Table, *, is_whole: bool) -> Table:
    """Drop the last row if it is labelled as totals or, in a whole table, holds the sums.

    A row with its own date is data, whatever it holds.
    """
    cells = {name: str(cell) for name, cell in table.frame.iloc[-1].dropna().items()}
    if len(table) < 3 or DATE in map(cell_type, cells.values()):
        return table
    is_labelled = any(map(_LABEL.fullmatch, cells.values())) and _is_only_label(table)
    if not (is_labelled or (is_whole and _holds_sums(table, cells))):
        return table
    table.notes.append(f"Skipped {table.where(-1)}, which holds the columns' totals.")
    return table.rows(slice(-1))


def _is_only_label(table: Table) -> bool:
    """Whether the last row, and no other, begins with such a word."""
    opening = table.frame.dropna(axis=1, how="all").iloc[:, :2]
    has_label = opening.map(lambda cell: bool(_LABEL.fullmatch(str(cell)))).any(axis=1)
    return bool(has_label.iloc[-1] and has_label.sum() == 1)


def _holds_sums(table: Table, cells: dict[str, str]) -> bool:
    """Whether most of its numbers are sums, the first among them.

    One sum can be chance, so the row must then lack the name that the others begin with.
    """
    are_sums = []
    for name in (name for name, cell in cells.items() if cell_type(cell) == NUMBER):
        with suppress(ValueError):  # A column of text.
            values = replace(table, notes=[]).numbers(name)
            above, last = np.nan_to_num(values[:-1]), values[-1]
            is_far_out = abs(last) > 2.5 * np.abs(above).max(initial=0) > 0
            are_sums.append(is_far_out and math.isclose(above.sum(), last, rel_tol=1e-3))
            if not are_sums[0]:
                return False
    is_nameless = table.names[0] not in cells and table.frame.iloc[:-1, 0].notna().all()
    return 2 * sum(are_sums) > len(are_sums) and (sum(are_sums) > 1 or is_nameless)
