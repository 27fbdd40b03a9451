"""Find a text table's separator, header and first row from its opening lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, dropwhile, takewhile

from orthoecho.data.cells import MISSING, decimal_marks, is_value, key

SPACES, WIDE_SPACES = r"\s+", r"\s{2,}"
_SEPARATORS = ("\t", ";", "|", ",", SPACES, WIDE_SPACES)
_NO_SEPARATOR = "\x1f"
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": SPACES, " ": SPACES, "none": _NO_SEPARATOR}
_DECLARED = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#|%|//)+(?!n/a)\s*", re.IGNORECASE)
_PLAIN_NUMBERS = re.compile(r"[-+\d\s.,;eE]*\d[\s,;]*")
_RULE = re.compile(r"[-=+|:_\s]*[-=_]{3}[-=+|:_\s]*$|```")


@dataclass(frozen=True)
class Layout:
    """Where a table is in its text."""

    separator: str
    names: list[str] | None  # None without a header.
    first_line: int  # Of the data, counting from 1.
    width: int
    n_skipped: int  # Lines with text above the data, the header aside.

    def is_aside(self, line: str) -> bool:
        """Whether a line among the data is a comment or a ruled line."""
        if _COMMENT.match(line):
            return line.lstrip("#%/")[:1].isspace() or len(split(line, self.separator)) < self.width
        return bool(_RULE.match(line))


def split(line: str, separator: str) -> list[str]:
    """A line's cells, less padding and empty cells at the end."""
    if separator == WIDE_SPACES:
        cells = re.split(separator, line.strip())
    else:
        if separator == SPACES:
            line, separator = line.strip().replace("\t", " "), " "
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_layout(
    lines: Sequence[str], separator: str | None, header: int | None, wanted: Sequence[str]
) -> Layout:
    """Work out a layout from the opening lines.

    ``header`` is a line number, 0 for no header, or None to find out. A line that holds one of
    the ``wanted`` column names is preferred as the header.
    """
    numbered = {
        number: line.strip("\r\n")
        for number, line in _join_quoted(lines)
        if line.strip(' \t\r\n,;"') and not _RULE.match(line)
    }
    if lines and (declared := _DECLARED.match(lines[0])):
        separator = separator or declared[1]
        numbered.pop(1)
    uncommented = {n: line for n, line in numbered.items() if not _COMMENT.match(line)} or numbered
    if not uncommented:
        raise ValueError("The file holds no table: check that it is the right one.")
    n_body = _count_body_lines(list(uncommented.values()))
    if separator is None:
        separator = _find_separator(list(uncommented.values()), n_body)
    separator = _SEPARATOR_NAMES.get(separator, separator)
    if len(separator) != 1 and separator not in _SEPARATORS:
        raise ValueError("--separator takes one character, or tab, space or none.")

    rows = {n: split(line, separator) for n, line in uncommented.items()}
    body = list(rows.values())[-n_body:]
    width = max(map(len, body))
    numeric = [column for column in range(width) if _mostly_values(body, column)]
    comments = {
        n: split(_COMMENT.sub("", line, count=1), separator)
        for n, line in numbered.items()
        if n not in rows and n < max(rows)
    }
    # A first column named "#" makes its header look like a comment.
    comments |= {n: split(numbered[n], separator) for n, row in comments.items() if row[:1] == [""]}
    if header is None:
        header = _find_header(rows, comments, numeric, _usual_width(body), wanted)
    elif header and header not in rows | comments:
        raise ValueError(f"--header {header} is an empty line or past the opening lines.")
    after = [n for n in rows if n > header]
    if not numeric and len(rows) == 1:
        after = []
    elif not header:
        after = list(dropwhile(lambda n: _is_title(rows[n], numeric, width), after)) or after
    elif numeric and after and _is_units(rows[after[0]]):
        after = after[1:]
    if not after:
        raise ValueError("The file has a header but no rows: check that it is the right one.")
    names = (rows | comments)[header] if header else None
    if names and len(names) == width + 1 and names[0].endswith(":"):
        names = names[1:]  # A label before the names, such as "Data:".
    n_skipped = sum(n < after[0] and n != header for n in numbered)
    return Layout(separator, names, after[0], max(len(names or []), width), n_skipped)


def _join_quoted(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Number the lines, joining the few that a quoted cell spans."""
    start = 0
    while start < len(lines):
        quotes = accumulate(line.count('"') for line in lines[start : start + 10])
        length = next((n for n, count in enumerate(quotes, 1) if count % 2 == 0), 1)
        if length > 1 and not re.search(r'(^|[,;\t|])"[^"]*$', lines[start]):
            length = 1  # A mark for inches, say, opens no cell.
        yield start + 1, " ".join(line.rstrip("\r\n") for line in lines[start : start + length])
        start += length


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _mostly_values(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and key(row[column]) not in MISSING]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _count_body_lines(lines: list[str]) -> int:
    """How many closing lines are surely data: half, or fewer under a long preamble."""
    n_plain = len(list(takewhile(_PLAIN_NUMBERS.fullmatch, reversed(lines))))
    half = (len(lines) + 1) // 2
    return min(n_plain, half) if n_plain >= 3 else half


def _find_separator(lines: list[str], n_body: int) -> str:
    """The separator that leaves the most cells as values, in rows of even width."""

    def merit(separator: str) -> tuple[float, bool, bool]:
        rows = [split(line, separator) for line in lines]
        body = rows[-n_body:]
        width = _usual_width(body)
        if width < 2 and separator != _NO_SEPARATOR:
            # A trailing separator after a single column.
            is_trailing = all(line.rstrip().endswith(separator) for line in lines[-n_body:])
            if not is_trailing:
                return -1.0, False, False
        evenness = sum(len(row) == width for row in body) / len(body)
        first_rows = body[:20]
        has_values = any(_mostly_values(first_rows, column) for column in range(width))
        is_spaces = separator in (SPACES, WIDE_SPACES)
        top_fits = any(len(row) == width and not any(map(is_value, row)) for row in rows[:20])
        # Rows that end in empty cells are uneven too, so spaces need more evidence than the rest.
        is_plausible = evenness >= (0.9 if is_spaces else 0.0) and (has_values or not is_spaces)
        return float(is_plausible), has_values, top_fits and separator != _NO_SEPARATOR

    tail = lines[-n_body:]
    is_one_column = all(decimal_marks(line.strip().strip('"')) for line in tail)
    if is_one_column and any("," in line for line in tail):
        heading = [line for line in lines if not decimal_marks(line.strip().strip('"'))][-1:]
        if heading:
            return "," if len(split(heading[0], ",")) > 1 else _NO_SEPARATOR
        if all(len(split(line, ",")) > 1 for line in lines):
            raise ValueError(
                f"A line such as {tail[0].strip()!r} may be two columns or one number with a "
                "decimal comma: say which with --separator , or --separator none."
            )
        return _NO_SEPARATOR
    merits = {separator: merit(separator) for separator in (*_SEPARATORS, _NO_SEPARATOR)}
    for separator in _SEPARATORS[:3]:  # These never stand inside a number or a date.
        if merits[separator][:2] == (1.0, True):
            return separator
    best = max(merits, key=lambda separator: merits[separator])
    if best == "," and merits[SPACES][0] and _has_decimal_commas(tail) and not merits[best][2]:
        return SPACES
    return best


def _has_decimal_commas(lines: list[str]) -> bool:
    return all(is_value(cell) and cell[-1] != "," for line in lines for cell in line.split())


def _count_values(row: list[str], numeric: list[int]) -> int:
    return sum(column < len(row) and is_value(row[column]) for column in numeric)


def _is_title(row: list[str], numeric: list[int], width: int) -> bool:
    is_short = len(row) != width or sum(map(bool, row)) == 1
    is_words = bool(row) and not is_value(row[0]) and key(row[0]) not in MISSING
    return is_short and is_words and 2 * _count_values(row, numeric) < len(numeric)


def _is_units(row: list[str]) -> bool:
    """Whether a row under the header has units or dashes, and no values."""
    is_marked = any(key(cell) not in MISSING - {"-", "–", "—"} for cell in row)
    return len(row) > 1 and is_marked and not any(map(is_value, row))


def _is_data(row: list[str], numeric: list[int], width: int) -> bool:
    """Values or blanks wherever the body has values, and not just a label beside one value."""
    n_blank = sum(column >= len(row) or key(row[column]) in MISSING for column in numeric)
    n_values = _count_values(row, numeric)
    is_wordy = len(row) > width and not all(map(is_value, row))
    return (
        n_values + n_blank == len(numeric)
        and n_values > 0
        and 2 * len(row) > width
        and not is_wordy
    )


def _find_header(
    rows: dict[int, list[str]],
    comments: dict[int, list[str]],
    numeric: list[int],
    width: int,
    wanted: Sequence[str],
) -> int:
    """The header's line number, or 0."""
    data = [n for n, row in rows.items() if _is_data(row, numeric, width)]
    first_data = data[0] if data else max(rows)
    names = {key(name) for name in wanted if not is_value(name)}
    above = {n: row for n, row in sorted((rows | comments).items()) if n < first_data}
    full = {
        n: row for n, row in above.items() if 2 * sum(map(bool, row)) > min(width, 2 * width - 2)
    }
    for number, row in reversed((full or above).items()):
        if names & set(map(key, row)):
            return number
    for number, row in reversed(full.items()):
        is_bracketed = all(re.fullmatch(r"[\[(].*[\])]|-?", cell) for cell in row)
        if number - 1 in full and (is_bracketed or len(set(row)) < len(row)):
            continue  # Units, under the header.
        is_words = 2 * _count_values(row, numeric) < max(len(numeric), 1)
        if is_words and (number in rows or len(row) == width) and key(row[-1]) not in MISSING:
            return number if numeric else min(full)
    top = [cell for cell in rows[first_data] if cell]
    if len(top) > 2 and top == [str(column) for column in range(len(top))]:
        below = [cell for n, row in rows.items() if n > first_data for cell in row]
        if not all(cell.isdigit() for cell in below):
            return first_data  # The names that pandas writes for an array.
    return 0
