"""Take out what stands among a table's rows: empty lines, comments, text and other tables."""

import re
from collections import Counter
from itertools import compress
from operator import itemgetter

import numpy as np

from orthoecho.tables.cells import EMPTY, WORD, parse_number
from orthoecho.tables.layout import Layout
from orthoecho.tables.lines import MARK, Line, is_blank, split
from orthoecho.tables.quoted_rows import Records
from orthoecho.tables.remarks import Guess
from orthoecho.tables.time_order import is_even

_CELLS = re.compile(r"\w\W?[,;\t|]\W?\w")
_NUMBER_STARTS = {first + second for first in '-"0123456789' for second in "0123456789."}


class Sieve:
    """Passes a table's rows, piece by piece, and notes the other lines.

    A table that ``is_chosen`` by its header ends at any other; else only at unlike rows.
    """

    def __init__(self, layout: Layout, width: int, is_chosen: bool, notes: list[str]) -> None:
        self.dividers: dict[int, str] = {}  # By number, as far as they may be quoted.
        self.has_ended = False
        self._layout, self._is_chosen, self._notes = layout, is_chosen, notes
        self.first_line = layout.rows[0].number
        # In one column an empty line is an empty cell, unless one follows every row.
        numbers = {line.number for line in (layout.header, *layout.rows) if line}
        is_spaced = len(numbers) > 3 and not any(number + 1 in numbers for number in numbers)
        self._keeps_blanks = width == 1 and not is_spaced
        if self._keeps_blanks and layout.header and layout.above[-1].number == layout.header.number:
            self.first_line = layout.header.number + 1
        # Only a line that begins unlike the rows so far needs a look.
        self._heading_starts = {text.lstrip()[:2] for text in layout.heading}
        self._row_starts = _NUMBER_STARTS - self._heading_starts
        for row in {row.text[:2]: row for row in layout.block.rows}.values():
            self._judge(row)  # It learns how they begin.

    def rows(self, lines: Records, *, is_last: bool) -> Records:
        """The rows among some lines."""
        numbers, texts = lines
        others, n_lines = self._other_lines(lines)
        if is_last or self.has_ended:
            n_lines = self._before_footer(texts[:n_lines], others)
        if self._keeps_blanks:
            others = {i: kind for i, kind in others.items() if kind != "empty" or i >= n_lines}
        for index, kind in others.items():
            if kind == "text" or (
                index + 1 not in others and self._restarts(texts[index + 1 : index + 2])
            ):
                self.dividers[numbers[index]] = self._quote(texts[index])
        for kind, count in Counter(others.values()).items():
            first = min(numbers[i] for i in others if others[i] == kind)
            self._notes.append(f"Skipped {count:,} {kind} line(s), first line {first}.")
        if not others and n_lines == len(texts):
            return lines
        is_row = [index not in others for index in range(n_lines)]
        return Records([*compress(numbers, is_row)], [*compress(texts, is_row)])

    def _other_lines(self, lines: Records) -> tuple[dict[int, str], int]:
        """What each line is that is no row, by position; and how many precede any other table."""
        others: dict[int, str] = {}
        row_starts, follows_other = self._row_starts, False
        is_plain = row_starts.issuperset(map(itemgetter(slice(2)), lines.texts))
        for index, text in enumerate([] if is_plain else lines.texts):
            if text.lstrip()[:2] in row_starts and not follows_other:
                continue
            line = Line.of(index, text.strip("\r\n"), self._layout.separator)
            if follows_other := (kind := self._judge(line)) != "row":
                others[index] = kind
            elif (end := self._other_table(line, lines.texts, others.get(index - 1))) is not None:
                self.has_ended, number = True, lines.numbers[end]
                note = f"Stopped before line {number}, where another table begins."
                self._notes.append(Guess(note, "header", str(number)))
                return {i: kind for i, kind in others.items() if i < end}, end
        return others, len(lines.texts)

    def _restarts(self, following: list[str]) -> bool:
        """Whether a comment or an empty line is followed by the table's first step again."""
        layout = self._layout
        if not following or split(following[0], layout.separator)[0] != layout.rows[0].cells[0]:
            return False
        firsts = [parse_number(row.cells[0].replace(",", "."), ".") for row in layout.rows[:6]]
        return layout.block.width > 1 and is_even(np.array(firsts, dtype=float))

    def _quote(self, text: str) -> str:
        """Only a lone phrase is quoted: cells of a label and a value may be personal details."""
        is_phrase = text.strip("\r\n") not in self._layout.heading and not _CELLS.search(text)
        return f"({text.strip()[:50]!r})" if is_phrase and not is_blank(text) else ""

    def _other_table(self, line: Line, texts: list[str], before: str | None) -> int | None:
        """The position of another table's header, if this row is that or the first under it."""
        block = self._layout.block
        if before == "empty" and self._is_chosen and line.n_filled == line.types.count(WORD) > 1:
            return line.number if block.tally(line).words else None
        if before != "text" or len(line.cells) == block.n_cells:
            return None
        above = Line.of(line.number - 1, texts[line.number - 1], self._layout.separator)
        return above.number if above.types.count(WORD) == line.n_filled > 1 else None

    def _judge(self, line: Line) -> str:
        if is_blank(line.text):
            return "row" if self._keeps_blanks and '"' in line.text else "empty"
        kind, start = self._layout.judge(line), line.text.lstrip()[:2]
        is_telling = not (is_blank(start) or start in self._heading_starts or MARK.match(start))
        if kind == "row" and is_telling:
            self._row_starts.add(start)
        return kind

    def _before_footer(self, texts: list[str], others: dict[int, str]) -> int:
        """Count the lines up to the last row. A source, say, may stand where its name would."""
        block = self._layout.block
        most_spaces = max(row.cells[0].count(" ") for row in block.rows[:-1] or block.rows)
        for index in (index for index in reversed(range(len(texts))) if index not in others):
            line = Line.of(index, texts[index], self._layout.separator)
            words = "".join(line.cells)
            is_phrase = ":" in words or words.count(" ") > most_spaces
            is_apart = is_phrase or (index - 1 in others and block.width > 1)
            if not (line.types.strip(EMPTY) == WORD and is_apart and block.value_columns):
                return index + 1
            others[index] = "text"
        return 0
