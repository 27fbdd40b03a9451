"""Find a table among other lines: it is the longest block of rows that agree in width and type."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from orthoecho.tables.cells import DATE, EMPTY, GAP, NUMBER, WORD
from orthoecho.tables.lines import Line

# A value explains its characters. A date counts for less, since it is known by its start alone.
_DATE_WORTH = 6
_CODE = re.compile(r"[<>≤≥~]=?\s*[-+]?[\d.,]+|[-+]?[\d.,]+[*+#]")
# What a quoted cell leaves in another, where the line was split at the wrong separator.
_CUT_QUOTE = re.compile(r'[,;|\t]"|"[,;|\t]')


class Tally(NamedTuple):
    """What a line holds in a block's columns of values."""

    values: int
    words: int


class Block:
    """What a table's rows look like, as shown by the longest run of lines that agree.

    ``separator_worth`` is how many characters a separator between two cells explains.
    """

    def __init__(self, lines: list[Line], separator_worth: float) -> None:
        self._separator_worth = separator_worth
        self.run = max(reversed([*_runs(lines)]), key=_size)
        self.n_cells = len(self.run[0].cells)
        later = lines[lines.index(self.run[0]) :]
        self.rows = [line for line in later if len(line.cells) == self.n_cells]
        self._patterns = {row.types for row in self.rows}
        # Notes beside the first rows end before the last quarter.
        closing = [row.types for row in self.rows[-max(len(self.rows) // 4, 5) :]]
        self.filled = [i for i, c in enumerate(_count(closing)) if 2 * c[EMPTY] <= len(closing)]
        self.width = max(self.filled, default=0) + 1
        counts = _count([row.types for row in self.rows])
        self.value_columns = [
            i for i in self.filled if counts[i][NUMBER] + counts[i][DATE] > counts[i][WORD]
        ] or [
            i for i, c in enumerate(counts) if c[NUMBER] + c[DATE] > c[WORD] + len(self.rows) / 20
        ]
        self._number_columns = {i for i in self.value_columns if not counts[i][DATE]}
        self._words = defaultdict(set)
        earlier = (line for line in lines[: -len(later)] if NUMBER in line.types)
        for row in [*(line for line in earlier if len(line.cells) == self.n_cells), *self.rows]:
            for i in self.value_columns if WORD in row.types else ():
                self._words[i, row.cells[i]].add(row.text)

    def worth(self, lines: list[Line]) -> float:
        """How many of some lines' characters are explained as values and separators."""
        return sum(
            sum(
                len(c) + 1 for c, kind in zip(line.cells, line.types, strict=True) if kind == NUMBER
            )
            + _DATE_WORTH * line.types.count(DATE)
            + self._separator_worth * (line.n_filled - 1)
            + 0.01
            for line in lines
            if '"' not in line.text or not any(map(_CUT_QUOTE.search, line.cells))
        )

    def tally(self, line: Line) -> Tally:
        """A code such as "<0.5", or a word that other rows have in that column, is a value too."""
        n_values = n_words = 0
        for i in self.value_columns:
            if (kind := line.types[i : i + 1]) == WORD:
                is_code = self._words.get((i, line.cells[i]), set()) - {line.text}
                kind = NUMBER if is_code or _CODE.fullmatch(line.cells[i]) else WORD
            elif kind == DATE and i in self._number_columns:
                kind = WORD
            n_values, n_words = n_values + (kind in (NUMBER, DATE)), n_words + (kind == WORD)
        return Tally(n_values, n_words)

    def begins_with_label(self, line: Line) -> bool:
        """Whether its first cell is a word, where the rows have a value or nothing."""
        first = len(line.types) - len(line.types.lstrip(EMPTY))
        is_text_column = first in self.filled and first not in self.value_columns
        return line.types[first : first + 1] == WORD and not is_text_column

    def has_corner(self, line: Line) -> bool:
        """Whether a line is words, but for an empty cell over the column that labels the rows."""
        is_words = line.types == EMPTY + WORD * (self.n_cells - 1)
        return is_words and 0 in self.filled

    def has_row(self, line: Line) -> bool:
        """Whether a line next to the rows is one too. It may have gaps, or a stray word."""
        values, words = self.tally(line)
        if len(line.cells) != self.n_cells:
            is_alike = not words and not self.begins_with_label(line)
            return is_alike and values > 0 and 2 * line.width > self.width
        return values > words or (values == words > 0 and line.types[0] != WORD)

    def resembles(self, line: Line) -> bool:
        """Whether a line is a row, even if text parts it from the others."""
        return line.types in self._patterns and self.has_row(line)

    def is_gap(self, line: Line) -> bool:
        """Whether a line is a row in which every value is missing."""
        is_dashes = set(line.cells) <= {"", "-", "–", "—"}  # As between names and rows.
        return len(line.cells) == self.n_cells and not any(self.tally(line)) and not is_dashes


def _size(run: list[Line]) -> float:
    """Its values. Prose is one cell a line, so in a table of text the further cells count."""
    types = "".join(line.types for line in run)
    return types.count(NUMBER) + types.count(DATE) + 0.1 * (types.count(WORD) - 0.99 * len(run))


def _count(types: list[str]) -> list[Counter[str]]:
    return [*map(Counter, zip(*types, strict=True))]


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    """Cut lines where one disagrees with those before it. A missing cell agrees with any."""
    run, pattern = lines[:1], lines[0].types
    for line in lines[1:]:
        merged = pattern if line.types == pattern else _merged(pattern, line.types)
        if merged is None:
            yield run
            run = []
        run.append(line)
        pattern = merged or line.types
    yield run


def _merged(pattern: str, types: str) -> str | None:
    pairs = [*zip(pattern, types, strict=False)]
    if len(pattern) != len(types) or any(a != b and not {a, b} & {EMPTY, GAP} for a, b in pairs):
        return None
    return "".join(b if a in (EMPTY, GAP) else a for a, b in pairs)
