"""Find what separates the cells of a text table."""

import csv
import re
from collections import Counter
from itertools import takewhile
from typing import NamedTuple

from orthoecho.core.text import MISSING, key
from orthoecho.tables.cells import decimal_marks, is_value
from orthoecho.tables.remarks import TableError

SPACES, WIDE_SPACES = r"\s+", r"\s{2,}"
_SEPARATORS = ("\t", ";", "|", ",", SPACES, WIDE_SPACES)
_NO_SEPARATOR = "\x1f"
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES, " ": SPACES, "none": _NO_SEPARATOR}
_PLAIN_NUMBERS = re.compile(r"[-+\d\s.,;eE]*\d[\s,;]*")


class _Merit(NamedTuple):
    """How well a separator explains some lines. The first field counts most."""

    evenness: int  # 1 if the rows are even enough, 0 if not, and −1 if it never occurs.
    has_values: bool = False
    has_header: bool = False


def split(line: str, separator: str) -> list[str]:
    """A line's cells, less padding and empty cells at the end."""
    line = line.replace("\n", " ")
    if separator == WIDE_SPACES:
        cells = re.split(separator, line.strip())
    else:
        if separator == SPACES:
            line, separator = line.strip().replace("\t", " "), " "
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:  # A cell too long for it, as a wide row is with the wrong separator.
            cells = line.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def named_separator(name: str) -> str:
    """The separator that a user names."""
    separator = _SEPARATOR_NAMES.get(name, name)
    if len(separator) != 1 and separator not in _SEPARATORS:
        raise TableError(f"{name!r} is no separator", option="separator")
    return separator


def usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells."""
    return Counter(map(len, rows)).most_common(1)[0][0]


def mostly_values(rows: list[list[str]], column: int) -> bool:
    """Whether most of a column's cells that are not missing are numbers, dates or times."""
    cells = [row[column] for row in rows if column < len(row) and key(row[column]) not in MISSING]
    return 2 * sum(map(is_value, cells)) > len(cells)


def count_body_lines(lines: list[str]) -> int:
    """How many closing lines are surely data: half, or fewer under a long preamble."""
    n_plain = len(list(takewhile(_PLAIN_NUMBERS.fullmatch, reversed(lines))))
    half = (len(lines) + 1) // 2
    return min(n_plain, half) if n_plain >= 3 else half


def find_separator(lines: list[str], n_body: int) -> str:
    """The separator that leaves the most cells as values, in rows of even width."""
    body = lines[-n_body:]
    if all(map(_is_one_number, body)) and any("," in line for line in body):
        return _comma_or_none(lines)
    merits = {mark: _merit(mark, lines, n_body) for mark in (*_SEPARATORS, _NO_SEPARATOR)}
    for separator in _SEPARATORS[:3]:  # These never stand inside a number or a date.
        merit = merits[separator]
        if merit.evenness == 1 and (merit.has_values or _is_rectangle(lines, separator)):
            return separator
    best = max(merits, key=merits.__getitem__)
    is_doubtful_comma = best == "," and not merits[best].has_header
    if is_doubtful_comma and merits[SPACES].evenness == 1 and _has_decimal_commas(body):
        return SPACES
    return best


def _merit(separator: str, lines: list[str], n_body: int) -> _Merit:
    rows = [split(line, separator) for line in lines]
    body, is_none = rows[-n_body:], separator == _NO_SEPARATOR
    width = usual_width(body)
    is_trailing = all(line.rstrip().endswith(separator) for line in lines[-n_body:])
    if width < 2 and not (is_none or is_trailing):
        return _Merit(-1)
    has_values = any(mostly_values(body[:20], column) for column in range(width))
    has_header = any(len(row) == width and not any(map(is_value, row)) for row in rows[:20])
    # Rows that end in empty cells are uneven too, so spaces need more evidence than the rest.
    is_even = has_values and sum(len(row) == width for row in body) >= 0.9 * len(body)
    is_plausible = is_even or separator not in (SPACES, WIDE_SPACES)
    return _Merit(int(is_plausible), has_values, has_header and not is_none)


def _is_rectangle(lines: list[str], separator: str) -> bool:
    """Whether every line has as many cells, which is all that shows a table of text alone."""
    widths = {len(split(line, separator)) for line in lines}
    return len(widths) == 1 and widths != {1} and len(lines) > 2


def _is_one_number(line: str) -> bool:
    return bool(decimal_marks(line.strip().strip('"')))


def _comma_or_none(lines: list[str]) -> str:
    """Lines such as 1,5 may be one column or two. A heading tells which."""
    if headings := [line for line in lines if not _is_one_number(line)]:
        return "," if len(split(headings[-1], ",")) > 1 else _NO_SEPARATOR
    if all(len(split(line, ",")) > 1 for line in lines):
        raise TableError(
            f"A line such as {lines[-1].strip()!r} may be two columns or one number with a "
            "decimal comma",
            option="separator",
        )
    return _NO_SEPARATOR


def _has_decimal_commas(lines: list[str]) -> bool:
    return all(is_value(cell) and cell[-1] != "," for line in lines for cell in line.split())
