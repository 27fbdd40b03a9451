"""Find a table's header: the nearest line above its rows that fits them, and is not their units."""

import re
from collections.abc import Iterator, Sequence

from orthoecho.core.text import key
from orthoecho.tables.blocks import Block
from orthoecho.tables.cells import DATE, EMPTY, NUMBER, WORD
from orthoecho.tables.lines import COMMENT, MARK, SPACES, WIDE_SPACES, Line, split

_UNIT = re.compile(
    r"[\[(].*[\])]|[-–—%#]|.*[°/·²³].*|[pnuµμmcdhkMG]?([smgVAWKNJTlLΩ]|Hz|Pa|Wh|Nm|bar|mol)|[CFh]"
    r"|(?i:min|rpm|pp[mb]|db\w?|psi|deg.*|rad|a\.u\.|counts|units?|percent|celsius"
    r"|(milli|micro|kilo)?(sec|second|volt|amp|ampere|watt|ohm|met(er|re)|newton|gram)s?)"
)
_SENTENCE = re.compile(r"\b(the|is|are|was|were|this|below|above)\b|\w:\s+\w|( \S+){3}\w\.$")
_SMALL_WORDS = frozenset({"of", "and", "for", "by", "with"})
# Between spaces, a name may hold a space itself, or have its unit after one.
_NAME_GAPS = r"\s{2,}|\t", r"\s+(?![\s(\[])"


def as_names(line: Line, block: Block, separator: str) -> Line:
    """A line as it would name a block's columns, with a cell over each if that can be had."""
    is_marked = re.match(r"\W+\w", line.cells[0]) or COMMENT.match(line.text)
    text = MARK.sub("", line.text, count=1) if is_marked and MARK.match(line.text) else line.text
    options = [split(text, separator)]
    if separator in (SPACES, WIDE_SPACES):
        options += [re.split(gap, text.strip()) for gap in _NAME_GAPS]
    if options[0][:1] and options[0][0].endswith(":"):
        options.append(options[0][1:])  # A label before the names, such as "Data:".
    if _has_row_names(block, separator):
        options.append(["", *options[0]])  # R writes no name over those.
    cells = next((cells for cells in options if len(cells) == block.n_cells), options[0])
    return Line.holding(line.number, line.text, cells)


def find_header(
    above: list[Line], first_row: int, block: Block, separator: str, wanted: Sequence[str]
) -> Line | None:
    """Of the lines that could be the header, one with a wanted name comes first."""
    names = set(map(key, wanted))

    def rank(line: Line) -> tuple[bool, bool, int]:
        place = line.number if _is_units(line) else -line.number
        return not _holds(line, names), bool(COMMENT.match(line.text)), place

    return min(_within_reach(above, first_row, block, separator, names), key=rank, default=None)


def _within_reach(
    above: list[Line], below: int, block: Block, separator: str, names: set[str]
) -> Iterator[Line]:
    """Go up over units, titles and comments, and give each line that fits, until other text."""
    is_apart = is_past_prose = False
    for line, higher in zip(reversed(above), [*reversed(above[:-1]), None], strict=False):
        own = as_names(line, block, separator)
        is_apart, below = is_apart or line.number < below - 1, line.number
        is_asked = separator != SPACES and _holds(own, names)
        if _fits(own, block, separator) and (is_asked or not _is_prose(own, block, separator)):
            is_detail = is_apart and not is_asked and _ends_a_list(own, higher)
            if is_detail or (is_past_prose and COMMENT.match(line.text)):
                return
            yield own
        elif MARK.match(line.text):
            is_past_prose = is_past_prose or not (own.n_filled < 2 or _is_units(own))
        elif line.n_filled == 1 < block.width or (line.n_filled > 1 and _holds(higher, names)):
            is_apart = True
        elif not (_is_units(own) or block.is_gap(line)):
            return


def _holds(line: Line | None, names: set[str]) -> bool:
    return line is not None and not names.isdisjoint(map(key, line.cells))


def _ends_a_list(line: Line, higher: Line | None) -> bool:
    """Whether it follows another line of a label and a value, such as "Device,Watch"."""
    is_next = higher is not None and higher.number == line.number - 1 and higher.n_filled == 2
    return is_next and line.n_filled == 2 and not _is_units(line)


def _is_units(line: Line) -> bool:
    """Whether half of a line's cells are units, are empty or repeat another, as names seldom do."""
    cells = line.cells[: line.width]
    n_units = sum(
        not cell or bool(_UNIT.fullmatch(cell)) or cells.count(cell) > 1 for cell in cells[:50]
    )
    return 2 * n_units >= len(cells[:50])


def _fits(line: Line, block: Block, separator: str) -> bool:
    """Whether it has a cell over most columns, and words where the rows have values."""
    if separator in (SPACES, WIDE_SPACES) and len(line.cells) != block.n_cells:
        return False
    if block.n_cells == 1 and not any(map(str.isalpha, line.text)):
        return False
    if block.has_corner(line):
        return True
    over = [line.types[i : i + 1] or EMPTY for i in block.filled]
    n_named = len(over) - over.count(EMPTY) + (over[:1] == [EMPTY] and len(over) > 1)
    values, words = block.tally(line)
    is_words = words > values or (words == values and len(over) > 2 and WORD in over)
    is_text = not block.value_columns and not {NUMBER, DATE} & set(over)
    return 2 * n_named > len(over) and (is_text or (is_words and words > 0))


def _is_prose(line: Line, block: Block, separator: str) -> bool:
    """Where separators show a line to be cells, it is no prose whatever it says."""
    if block.n_cells == 1 and any(any(split(line.text, mark)[1:]) for mark in ",;\t"):
        return True
    if separator == SPACES:
        signs = [*_SENTENCE.findall(" ".join(line.cells)), *_SMALL_WORDS & set(line.cells)]
        return 12 * len(signs) > len(line.cells)
    is_cells = 1 < len(line.cells) == block.n_cells and not COMMENT.match(line.text)
    return line.cells[0].endswith(":") or (not is_cells and bool(_SENTENCE.search(line.text)))


def _has_row_names(block: Block, separator: str) -> bool:
    labels = [row.cells[0] for row in block.rows]
    is_counting = separator != "," and all(map(str.isdigit, labels)) and labels[0] == "1"
    is_text = 0 not in block.value_columns or block.rows[-1].text.startswith('"')
    return block.n_cells > 2 and len(set(labels)) == len(labels) and (is_text or is_counting)
