"""Recognise a header whose names are numbers, such as years or wavelengths."""

import re
from collections.abc import Sequence

import numpy as np

from orthoecho.core.text import key
from orthoecho.tables.cells import NUMBER, is_value, parse_number
from orthoecho.tables.lines import Line

_YEAR = re.compile(r"1[789]\d\d|20\d\d|2100")
_FEWEST_ON_A_SCALE = 5


def names_by_number(lines: list[Line], wanted: Sequence[str]) -> bool:
    """Whether the first of some rows names the columns, although it holds numbers."""
    row, *below = (line.cells[: line.width] for line in lines)
    return bool(below) and (
        _holds_wanted(row, wanted)
        or _counts_columns(row, below)
        or _lists_years(row, below)
        or _marks_a_scale(row, below)
        or _stands_apart(lines)
    )


def _holds_wanted(row: list[str], wanted: Sequence[str]) -> bool:
    """Whether it has every numeric name asked for, and a name that is no column's position."""
    names = set(map(key, wanted))
    positions = {str(position) for position in range(-len(row), len(row) + 1)}
    return bool(names & set(map(key, row)) - positions) and all(
        name in map(key, row) for name in names if is_value(name)
    )


def _counts_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether it reads 0, 1, 2, …, the names that pandas writes for an array."""
    top = [cell for cell in row if cell]
    if not top or top != [str(column) for column in range(len(top))]:
        return False
    has_corner = not row[0] and all(later[:1] != [""] for later in below)
    return has_corner or (len(top) > 2 and not _are_all_whole(below))


def _lists_years(row: list[str], below: list[list[str]]) -> bool:
    """Whether its numbers are years in order, above columns that hold something else."""
    columns = [column for column, cell in enumerate(row) if is_value(cell)]
    years = [row[column] for column in columns]
    if len(years) < 2 or not all(map(_YEAR.fullmatch, years)):
        return False
    n_below = max(sum(bool(_YEAR.fullmatch("".join(r[c : c + 1]))) for r in below) for c in columns)
    return sorted(set(years)) in (years, years[::-1]) and 2 * n_below < len(below)


def _marks_a_scale(row: list[str], below: list[list[str]]) -> bool:
    """Whether it alone is evenly spaced. A few small whole numbers can be so by chance."""
    is_small = all(len(cell) < 3 for cell in row if is_value(cell)) and _are_all_whole(below)
    return not is_small and _is_evenly_spaced(row) and not any(map(_is_evenly_spaced, below))


def _stands_apart(lines: list[Line]) -> bool:
    """Whether it has whole numbers alone, each far from the fractions in its column."""
    first, *below = (line for line in lines if line.types == lines[0].types)
    columns = [i for i, kind in enumerate(first.types) if kind == NUMBER]
    for i in columns if len(below) >= _FEWEST_ON_A_SCALE else ():
        values = np.array(
            [parse_number(line.cells[i].replace(",", "."), ".") for line in below], float
        )
        is_whole = first.cells[i].isdigit() and np.mean(values % 1 > 0) > 0.5
        if not (is_whole and int(first.cells[i]) > values.max() + 2 * np.ptp(values)):
            return False
    return len(columns) > 1 and len(below) >= _FEWEST_ON_A_SCALE


def _is_evenly_spaced(row: list[str]) -> bool:
    numbers = [parse_number(cell.replace(",", "."), ".") for cell in row if is_value(cell)]
    if len(numbers) < _FEWEST_ON_A_SCALE or None in numbers:
        return False
    steps = np.diff(np.array(numbers, dtype=np.float64).clip(-1e300, 1e300))
    return bool(np.ptp(steps) < 0.1 * abs(steps.mean()))


def _are_all_whole(rows: list[list[str]]) -> bool:
    return all(cell.isdigit() for row in rows for cell in row)
