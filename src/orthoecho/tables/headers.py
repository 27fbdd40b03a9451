"""Tell a table's header, titles and units from its data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import TypeAlias

from orthoecho.core.text import MISSING, key
from orthoecho.tables.cells import is_value
from orthoecho.tables.numeric_headers import names_by_number
from orthoecho.tables.separators import mostly_values, usual_width

Row: TypeAlias = list[str]
# By line number.
Rows: TypeAlias = dict[int, Row]


@dataclass(frozen=True)
class Body:
    """What the rows that are surely data look like."""

    usual_width: int
    width: int
    value_columns: list[int]

    @classmethod
    def of(cls, rows: list[Row]) -> "Body":
        """Describe some rows."""
        width = max(map(len, rows))
        return cls(usual_width(rows), width, [i for i in range(width) if mostly_values(rows, i)])

    def count_values(self, row: Row) -> int:
        """In how many of the body's columns of values a row has one too."""
        return sum(is_value(row[column]) for column in self.value_columns if column < len(row))

    def has_words(self, row: Row) -> bool:
        """Whether a row has a word where the body has values, unlike a row of missing ones."""
        cells = [row[column] for column in self.value_columns if column < len(row)]
        return any(key(cell) not in MISSING and not is_value(cell) for cell in cells)

    def is_data(self, row: Row) -> bool:
        """Values or blanks wherever the body has values, and not just a label beside one value."""
        is_wordy = len(row) > self.usual_width and not all(map(is_value, row))
        is_filled = self.count_values(row) > 0 and not self.has_words(row)
        return is_filled and 2 * len(row) > self.usual_width and not is_wordy

    def is_title(self, row: Row) -> bool:
        """Whether a row above the data is a few words."""
        is_short = len(row) != self.width or sum(map(bool, row)) == 1
        is_words = bool(row) and not is_value(row[0]) and key(row[0]) not in MISSING
        return is_short and is_words and 2 * self.count_values(row) < len(self.value_columns)


def find_header(rows: Rows, comments: Rows, body: Body, wanted: Sequence[str]) -> int:
    """The header's line number, or 0. It may be a comment."""
    first_data = next((number for number, row in rows.items() if body.is_data(row)), max(rows))
    above = {
        number: row for number, row in sorted((rows | comments).items()) if number < first_data
    }
    fewest = min(body.usual_width, 2 * body.usual_width - 2) / 2
    full = {number: row for number, row in above.items() if _count_names(row) > fewest}
    names = {key(name) for name in wanted if not is_value(name)}
    for number, row in reversed((full or above).items()):
        if names & set(map(key, row)):
            return number
    for number, row in reversed(full.items()):
        is_bracketed = all(re.fullmatch(r"[\[(].*[\])]|-?", cell) for cell in row)
        if number - 1 in full and (is_bracketed or len(set(row)) < len(row)):
            continue  # Units, under the header.
        is_words = 2 * body.count_values(row) < max(len(body.value_columns), 1)
        fits = number in rows or len(row) == body.usual_width
        if is_words and fits and (key(row[-1]) not in MISSING or body.has_words(row)):
            return number if body.value_columns else min(full)
    candidates = [number for number in rows if number <= first_data][-2:]
    return next((n for n in candidates if names_by_number(rows, n, wanted)), 0)


def find_first_row(rows: Rows, header: int, body: Body) -> int:
    """The line on which the data begins: past any titles, or past the header and its units."""
    after = [number for number in rows if number > header]
    if not body.value_columns and len(rows) == 1:
        after = []
    elif not header:
        after = list(dropwhile(lambda number: body.is_title(rows[number]), after)) or after
    elif body.value_columns and after and _is_units(rows[after[0]]):
        after = after[1:]
    if not after:
        raise ValueError("The file has a header but no rows: check that it is the right one.")
    return after[0]


def _count_names(row: Row) -> int:
    """The cells that are filled, and an empty corner above the labels of the rows."""
    return len(row) if all(row[1:]) else sum(map(bool, row))


def _is_units(row: Row) -> bool:
    """Whether a row under the header has units or dashes, and no values."""
    is_marked = any(key(cell) not in MISSING - {"-", "–", "—"} for cell in row)
    return len(row) > 1 and is_marked and not any(map(is_value, row))
