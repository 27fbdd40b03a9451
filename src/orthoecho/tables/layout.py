"""Find a text table's separator, header and first row from its opening lines."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, pairwise
from typing import Literal

from orthoecho.core.text import key
from orthoecho.tables.blocks import Block
from orthoecho.tables.cells import EMPTY, WORD, decimal_marks
from orthoecho.tables.headers import as_names, find_header, holds
from orthoecho.tables.lines import (
    COMMENT,
    MARK,
    NO_SEPARATOR,
    RULE,
    SPACES,
    WIDE_SPACES,
    Line,
    is_blank,
    named_separator,
)
from orthoecho.tables.numeric_headers import names_by_number
from orthoecho.tables.quoted_rows import join_quoted
from orthoecho.tables.remarks import TableError

# How many characters each explains: the first three never stand inside a number or a date.
_SEPARATORS = {"\t": 4, ";": 4, "|": 4, ",": 1, SPACES: 0, WIDE_SPACES: 0, NO_SEPARATOR: 0}
_HEADER_WORTH = 3
_DECLARED = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_FIRST_LOOK = 40


@dataclass(frozen=True)
class Layout:
    """Where a table is in its text."""

    separator: str
    block: Block
    header: Line | None
    above: list[Line]  # The lines before the first row.
    rows: list[Line]  # Those from it on, as far as they were looked at.

    @property
    def merit(self) -> float:
        """How much of the text it explains."""
        alike = [row for row in self.rows if len(row.cells) == self.block.n_cells]
        is_named = self.header and 2 * self.header.n_filled >= len(self.block.filled)
        return self.block.worth(alike) * (_HEADER_WORTH if is_named else 1)

    @cached_property
    def heading(self) -> set[str]:
        """The lines of words above the rows, which another run may repeat."""
        is_telling = self.block.width > 1 and self.block.value_columns
        return {line.text for line in self.above if is_telling and WORD in line.types}

    def columns(self) -> tuple[int, list[int]]:
        """How many columns there are, and which of them hold notes beside the rows."""
        block, named = self.block, range(self.header.width if self.header else 0)
        own, rows = [*block.filled, *named] or [0], [*filter(block.has_row, self.rows)]
        beyond = max((row.width for row in rows), default=0)
        notes: list[int] = []
        for edge, side in (min(own), range(min(own))), (max(own), range(max(own) + 1, beyond)):
            types = [row.types[side.start : side.stop] for row in rows] if side else []
            # Under no header, a sparse column is data unless its cells all stand at the top.
            is_at_top = "".join(types[:3]).strip(EMPTY) and not "".join(types[-5:]).strip(EMPTY)
            is_sparse = not (self.header or is_at_top)
            # Beside a column of text, more text may be a cell that a stray separator has cut.
            is_beside_text = edge in block.filled and edge not in block.value_columns
            if WORD in "".join(types) and not (is_sparse or is_beside_text):
                notes += side
        widest = max(row.width for row in block.rows)
        return max(widest, *(column + 1 for column in own + notes)), notes

    def judge(self, line: Line) -> Literal["row", "comment", "text"]:
        """What a line is that stands among the rows."""
        block, text = self.block, line.text
        if (
            COMMENT.match(text)
            or RULE.match(text)
            or (MARK.match(text) and line.width < block.width)
        ):
            return "comment"
        values, words = block.tally(line)
        is_unlike = len(line.cells) != block.n_cells or line.n_filled == 1 < len(block.filled)
        is_unlike = is_unlike or line.cells[0].endswith(":")
        is_words = block.begins_with_label(line) or (words and not values)
        return "text" if text in self.heading or (is_unlike and is_words) else "row"


def find_layout(
    lines: Sequence[str],
    first: int,
    separator: str | None,
    header: int | None,
    wanted: Sequence[str],
) -> Layout:
    """Work out a layout from the opening lines, of which the first has the number ``first``.

    ``header`` is a line number, 0 for no header, or None to find out. A line that holds one of
    the ``wanted`` column names is preferred as the header.
    """
    texts = {
        number: text.strip("\r\n")
        for number, text in zip(*join_quoted(lines, first), strict=True)
        if not (is_blank(text) or RULE.match(text))
    }
    if declared := _DECLARED.match(texts.get(1, "")):
        separator = separator or declared[1]
        del texts[1]
    if header and header not in texts:
        raise TableError(f"Line {header} is empty or past the end", option="header")
    if all(COMMENT.match(text) or number == header for number, text in texts.items()):
        raise TableError("The file holds no table", "check that it is the right one")
    # A short look is enough, if the rows that it finds are still there at the end.
    for some in dict([*texts.items()][:_FIRST_LOOK]), texts:
        marks = [named_separator(separator)] if separator else _separators_in(some)
        layouts = [*filter(None, (_lay_out(some, mark, header, wanted) for mark in marks))]
        best = max(layouts, key=lambda layout: layout.merit, default=None)
        if best and (len(some) == len(texts) or _goes_on(best, texts)):
            break
    if best is None:
        raise TableError("The file has a header but no rows", "check that it is the right one")
    if not separator and best.separator == "," and not best.header:
        _refuse_lone_decimals(best)
    return best


def _separators_in(texts: dict[int, str]) -> list[str]:
    joined = "\n".join(texts.values())
    signs = {SPACES: r"\S[ \t]+\S", WIDE_SPACES: r"\S[ \t]{2,}\S", NO_SEPARATOR: "", "|": r"\|"}
    return [mark for mark in _SEPARATORS if re.search(signs.get(mark, mark), joined)]


def _goes_on(layout: Layout, texts: dict[int, str]) -> bool:
    later = [*texts.items()][len(texts) // 2 :: len(texts) // 8]
    return all(layout.block.resembles(Line.of(*pair, layout.separator)) for pair in later)


def _lay_out(
    texts: dict[int, str], separator: str, given: int | None, wanted: Sequence[str]
) -> Layout | None:
    lines = [Line.of(number, text, separator) for number, text in texts.items()]
    names = set(map(key, wanted))
    plain = [line for line in lines if not COMMENT.match(line.text) and line.number != given]
    if not plain:
        return None
    block = Block(_first_table(plain) if given else plain, _SEPARATORS.get(separator, 4))
    first = plain[0].number if given else _first_row(plain, block, names)
    header = as_names(lines[0], block, separator, names) if given else None
    if given and block.value_columns:
        first = next((line.number for line in plain if block.has_row(line)), first)
    above = [line for line in lines if line.number < first]
    rows = [line for line in plain if line.number >= first]
    if given is None:
        header = find_header(above, first, block, separator, names)
    while above and block.value_columns and _is_early_row(above[-1], header, block):
        rows.insert(0, above.pop())
    if given is None and (
        not block.value_columns or (not header and names_by_number(rows, wanted))
    ):
        above.append(header := as_names(rows.pop(0), block, separator, names))
    return Layout(separator, block, header, above, rows) if rows else None


def _is_early_row(line: Line, header: Line | None, block: Block) -> bool:
    """Under a header, a row may lack its values or have a stray word. Else it may be a title."""
    if header is None:
        return block.is_gap(line) and not (line.n_filled == 1 and WORD in line.types)
    is_stray = (
        len(line.cells) == block.n_cells and 0 < block.tally(line).values >= block.tally(line).words
    )
    return (
        line.number > header.number
        and not MARK.match(line.text)
        and (is_stray or block.is_gap(line))
    )


def _first_table(lines: list[Line]) -> list[Line]:
    """The lines before the first that stands apart from values, and holds words alone."""
    for index, (before, line) in enumerate(pairwise(lines), 1):
        is_words = line.n_filled == line.types.count(WORD)
        if is_words and line.number > before.number + 1 and before.types.strip(WORD):
            return lines[:index]
    return lines


def _first_row(lines: list[Line], block: Block, names: Set[str]) -> int:
    """Go up from the block, also past text that divides its rows, to the table's first."""
    if not block.value_columns:
        titled = dropwhile(
            lambda row: 2 * (row.n_filled + block.has_corner(row)) <= block.n_cells, lines
        )
        return next((row for row in titled if len(row.cells) == block.n_cells), lines[0]).number
    first = lines.index(next(filter(block.has_row, block.rows), block.run[0]))
    for index in reversed(range(first)):
        line, earlier = lines[index], lines[:index]
        if block.resembles(line) or (index == first - 1 and block.has_row(line)):
            first = index
        # The rows above a header are a preamble's, unless they have a header too.
        elif holds(line, names) and not any(holds(other, names) for other in earlier):
            break
        elif _is_words(line, block) and line.number - 1 not in (other.number for other in earlier):
            first_words = next(other for other in lines if _is_words(other, block))
            if first_words is line:
                break
    return lines[first].number


def _is_words(line: Line, block: Block) -> bool:
    return line.types.startswith(WORD * block.width)


def _refuse_lone_decimals(layout: Layout) -> None:
    if all(decimal_marks(row.text) and "," in row.text for row in layout.rows):
        raise TableError(
            f"A line such as {layout.rows[-1].text.strip()!r} may be two columns or one number "
            "with a decimal comma",
            option="separator",
        )
