"""Find a text table's separator, header and first row from its opening lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orthoecho.tables.headers import Body, Rows, find_first_row, find_header
from orthoecho.tables.quoted_rows import join_quoted
from orthoecho.tables.remarks import TableError
from orthoecho.tables.separators import count_body_lines, find_separator, named_separator, split

# Only a line that begins with one of these can be a comment or a ruled line.
ASIDE_MARKS = "#%/=+|:_ -`"
_DECLARED = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#|%|//)+(?!n/a)\s*", re.IGNORECASE)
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


def find_layout(
    lines: Sequence[str], separator: str | None, header: int | None, wanted: Sequence[str]
) -> Layout:
    """Work out a layout from the opening lines.

    ``header`` is a line number, 0 for no header, or None to find out. A line that holds one of
    the ``wanted`` column names is preferred as the header.
    """
    numbered = {
        number: line.strip("\r\n")
        for number, line in zip(*join_quoted(lines, 1), strict=True)
        if line.strip(' \t\r\n,;"') and not _RULE.match(line)
    }
    if lines and (declared := _DECLARED.match(lines[0])):
        separator = separator or declared[1]
        numbered.pop(1)
    uncommented = _without_comments(numbered)
    if not uncommented:
        raise TableError("The file holds no table", "check that it is the right one")
    n_body = count_body_lines(list(uncommented.values()))
    separator = named_separator(separator or find_separator(list(uncommented.values()), n_body))
    rows = {number: split(line, separator) for number, line in uncommented.items()}
    comments = _comment_rows(numbered, rows, separator)
    body = Body.of(list(rows.values())[-n_body:])
    if header is None:
        header = find_header(rows, comments, body, wanted)
    elif header and header not in rows | comments:
        raise TableError(f"Line {header} is empty or past the opening lines", option="header")
    first_line = find_first_row(rows, header, body)
    names = (rows | comments)[header] if header else None
    if names and len(names) == body.width + 1 and names[0].endswith(":"):
        names = names[1:]  # A label before the names, such as "Data:".
    n_skipped = sum(number < first_line and number != header for number in numbered)
    return Layout(separator, names, first_line, max(len(names or []), body.width), n_skipped)


def _without_comments(lines: dict[int, str]) -> dict[int, str]:
    """Where most closing lines begin like #12, the mark is part of their first cell."""
    closing = list(lines.values())[len(lines) // 2 :]
    is_in_cells = 2 * sum(bool(re.match(r"#\w", line)) for line in closing) > len(closing)
    kept = {
        number: line
        for number, line in lines.items()
        if not _COMMENT.match(line) or (is_in_cells and re.match(r"#\S", line))
    }
    return kept or lines


def _comment_rows(lines: dict[int, str], rows: Rows, separator: str) -> Rows:
    """The cells of the comments above the last row, any of which may be the header."""
    comments = {}
    for number, line in lines.items():
        if number not in rows and number < max(rows):
            cells = split(_COMMENT.sub("", line, count=1), separator)
            # A first column named "#" makes its header look like a comment.
            comments[number] = split(line, separator) if cells[:1] == [""] else cells
    return comments
