"""Take out what stands among a table's rows: empty lines, comments, text and other tables."""

import re
from collections import defaultdict
from itertools import compress

from orthoecho.tables.cells import WORD
from orthoecho.tables.layout import Layout
from orthoecho.tables.lines import MARK, Line, is_blank
from orthoecho.tables.quoted_rows import Records
from orthoecho.tables.remarks import Guess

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

    def rows(self, lines: Records, *, is_last: bool) -> Records:
        """The rows among some lines."""
        numbers, texts = lines
        others, row_starts, last_other = defaultdict[str, list[int]](list), self._row_starts, -2
        for index, text in enumerate(texts):
            if text.lstrip()[:2] in row_starts and index > last_other + 1:
                continue
            line = Line.of(numbers[index], text.strip("\r\n"), self._layout.separator)
            kind, before = self._judge(line), texts[index - 1] if index == last_other + 1 else None
            if kind == "row" and before is not None and (start := self._other_table(line, before)):
                self._end_at(start)
                end = numbers.index(start) if start in numbers else index
                numbers, texts = numbers[:end], texts[:end]
                others["text"] = [other for other in others["text"] if other < end]
                break
            if kind != "row":
                others[kind].append(last_other := index)
        is_row = [True] * len(texts)
        for index in (index for indices in others.values() for index in indices):
            is_row[index] = False
        last = self._last_row(texts, is_row, others["text"]) if is_last or self.has_ended else None
        if self._keeps_blanks:
            others["empty"] = [i for i in others["empty"] if last is not None and i > last]
            for index in {*range(len(texts))}.difference(*others.values()):
                is_row[index] = True
        self.dividers |= {numbers[index]: self._quote(texts[index]) for index in others["text"]}
        for kind, indices in others.items():
            if indices:
                first = numbers[min(indices)]
                self._notes.append(f"Skipped {len(indices):,} {kind} line(s), first line {first}.")
        if all(is_row):
            return Records(numbers, texts)
        return Records([*compress(numbers, is_row)], [*compress(texts, is_row)])

    def _quote(self, text: str) -> str:
        """Only a lone phrase is quoted: cells of a label and a value may be personal details."""
        is_phrase = text.strip("\r\n") not in self._layout.heading and not _CELLS.search(text)
        return f"({text.strip()[:50]!r})" if is_phrase else ""

    def _other_table(self, line: Line, before: str) -> int | None:
        """The line of another table's header, if this row is that or the first under it."""
        block, above = self._layout.block, Line.of(line.number - 1, before, self._layout.separator)
        if self._is_chosen and is_blank(before) and line.n_filled == line.types.count(WORD) > 1:
            return line.number if block.tally(line).words else None
        is_header = above.n_filled == above.types.count(WORD) == line.n_filled > 1
        return above.number if is_header and len(line.cells) != block.n_cells else None

    def _judge(self, line: Line) -> str:
        if is_blank(line.text):
            return "row" if self._keeps_blanks and '"' in line.text else "empty"
        kind, start = self._layout.judge(line), line.text.lstrip()[:2]
        is_telling = not (is_blank(start) or start in self._heading_starts or MARK.match(start))
        if kind == "row" and is_telling:
            self._row_starts.add(start)
        return kind

    def _last_row(self, texts: list[str], is_row: list[bool], text_lines: list[int]) -> int:
        """Pass over closing words, such as a source, which stand where a row's name would."""
        for index in compress(reversed(range(len(texts))), reversed(is_row)):
            line = Line.of(index, texts[index], self._layout.separator)
            words, block = "".join(line.cells), self._layout.block
            is_name = words.count(" ") <= max(row.cells[0].count(" ") for row in block.rows)
            is_apart = ":" in words or not is_name or (index and not is_row[index - 1])
            is_words = (
                line.n_filled == 1 and WORD in line.types and (block.width > 1 or " " in words)
            )
            if not (is_words and is_apart and block.value_columns):
                return index
            is_row[index] = False
            text_lines.append(index)
        return -1

    def _end_at(self, number: int) -> None:
        self.has_ended = True
        note = f"Stopped before line {number}, where another table begins."
        self._notes.append(Guess(note, "header", str(number)))
