"""Turn a text's lines into rows, of which a quoted cell can make one span several."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress, pairwise, repeat
from typing import NamedTuple

import numpy as np

_OPEN_CELL = re.compile(r'(^|[,;\t| ])"([^"]|"")*+$')


class Records(NamedTuple):
    """The text of each row, and the number of the line on which it begins."""

    numbers: Sequence[int]
    texts: list[str]

    def at(self, number: int) -> str:
        """The row that begins on this line."""
        return self.texts[bisect_left(self.numbers, number)]


def join_quoted(lines: Sequence[str], first: int) -> Records:
    """Join the lines that a quoted cell spans."""
    numbers, texts, end = range(first, first + len(lines)), list(lines), -1
    if '"' in "".join(lines):
        # An odd mark opens a cell, unless it is one for inches, say.
        odd = np.flatnonzero(np.fromiter(map(str.count, lines, repeat('"')), int) % 2)
        for start, stop in pairwise(odd.tolist()):
            if start > end and _OPEN_CELL.search(lines[start]):
                texts[start : stop + 1] = ["".join(lines[start : stop + 1]), *[""] * (stop - start)]
                end = stop
    if end < 0:
        return Records(numbers, texts)
    return Records(list(compress(numbers, texts)), list(filter(None, texts)))
