"""Take out what stands among a table's rows: empty lines, comments, text and other tables."""

from collections import defaultdict
from itertools import compress

from orthoecho.tables.cells import WORD
from orthoecho.tables.layout import Layout
from orthoecho.tables.lines import MARK, Line, is_blank
from orthoecho.tables.quoted_rows import Records
from orthoecho.tables.remarks import Guess

_NUMBER_STARTS = {first + second for first in '-"0123456789' for second in "0123456789."}


class Sieve:
    """Passes a table's rows, piece by piece, and notes the other lines."""

    def __init__(self, layout: Layout, width: int, notes: list[str]) -> None:
        self.dividers: dict[int, str] = {}  # The lines of text, by number.
        self.has_ended = False
        self._layout, self._notes = layout, notes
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
        others, row_starts, last_other = defaultdict(list), self._row_starts, -2
        for index, text in enumerate(texts):
            if text.lstrip()[:2] in row_starts and index > last_other + 1:
                continue
            if (kind := self._judge(text, after_break=index == last_other + 1)) == "end":
                self._end_at(numbers[index])
                numbers, texts = numbers[:index], texts[:index]
                break
            if kind != "row":
                others[kind].append(last_other := index)
        is_row = [True] * len(texts)
        for index in (index for indices in others.values() for index in indices):
            is_row[index] = False
        end = self._last_row(texts, is_row, others["text"]) if is_last or self.has_ended else None
        if self._keeps_blanks:
            others["empty"] = [i for i in others["empty"] if end is not None and i > end]
            for index in {*range(len(texts))}.difference(*others.values()):
                is_row[index] = True
        self.dividers |= {numbers[index]: texts[index].strip() for index in others["text"]}
        for kind, indices in others.items():
            if indices:
                first = numbers[min(indices)]
                self._notes.append(f"Skipped {len(indices):,} {kind} line(s), first line {first}.")
        if all(is_row):
            return Records(numbers, texts)
        return Records([*compress(numbers, is_row)], [*compress(texts, is_row)])

    def _judge(self, text: str, *, after_break: bool) -> str:
        if is_blank(text):
            return "row" if self._keeps_blanks and '"' in text else "empty"
        kind, start = self._layout.judge(text, after_break=after_break), text.lstrip()[:2]
        is_telling = not (is_blank(start) or start in self._heading_starts or MARK.match(start))
        if kind == "row" and is_telling:
            self._row_starts.add(start)
        return kind

    def _last_row(self, texts: list[str], is_row: list[bool], text_lines: list[int]) -> int:
        """Pass over closing words, such as a source, which stand where a row's name would."""
        for index in compress(reversed(range(len(texts))), reversed(is_row)):
            line = Line.of(index, texts[index], self._layout.separator)
            is_words = line.n_filled == 1 and WORD in line.types and " " in "".join(line.cells)
            if not (is_words and self._layout.block.value_columns):
                return index
            is_row[index] = False
            text_lines.append(index)
        return -1

    def _end_at(self, number: int) -> None:
        self.has_ended = True
        note = f"Stopped before line {number}, where another table begins."
        self._notes.append(Guess(note, "header", str(number)))
