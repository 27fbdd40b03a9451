"""Split a line of text into typed cells."""

import csv
import re
from typing import NamedTuple

from orthoecho.tables.cells import EMPTY, cell_type
from orthoecho.tables.remarks import TableError

SPACES, WIDE_SPACES, NO_SEPARATOR = r"\s+", r"\s{2,}", "\x1f"
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES, " ": SPACES, "none": NO_SEPARATOR}
MARK = re.compile(r"\s*(#|%|//)+(?!n/a)", re.IGNORECASE)
COMMENT = re.compile(r"\s*(#|%|//)+(\s|$)")
RULE = re.compile(r"[-=+|:_\s]*[-=_]{3}[-=+|:_\s]*$|```")


class Line(NamedTuple):
    """A line's number, its text, its cells, and a letter for each cell's type."""

    number: int
    text: str
    cells: list[str]
    types: str

    @classmethod
    def of(cls, number: int, text: str, separator: str) -> Line:
        """Split a line at a separator."""
        return cls.holding(number, text, split(text, separator))

    @classmethod
    def holding(cls, number: int, text: str, cells: list[str]) -> Line:
        """A line that is split already."""
        return cls(number, text, cells, "".join(map(cell_type, cells)))

    @property
    def width(self) -> int:
        """How many cells it has, up to the last that is filled."""
        return len(self.types.rstrip(EMPTY))

    @property
    def n_filled(self) -> int:
        """How many cells hold anything."""
        return len(self.types) - self.types.count(EMPTY)


def split(text: str, separator: str) -> list[str]:
    """A line's cells, less their padding."""
    text = text.strip("\r\n").replace("\n", " ")
    if separator == WIDE_SPACES:
        return re.split(separator, text.strip())
    if separator == SPACES:
        text, separator = text.strip().replace("\t", " "), " "
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # A cell too long for it, as a wide row is with the wrong separator.
        cells = text.split(separator)
    return [cell.strip() for cell in cells]


def is_blank(text: str) -> bool:
    """Whether a line holds nothing but separators."""
    return not text.strip(' \t\r\n\f,;|"')


def named_separator(name: str) -> str:
    """The separator that a user names."""
    separator = _SEPARATOR_NAMES.get(name, name)
    if len(separator) != 1 and separator != SPACES:
        raise TableError(f"{name!r} is no separator", option="separator")
    return separator
