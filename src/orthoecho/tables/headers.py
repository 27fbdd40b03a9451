"""Find a table's header: the nearest line above its rows that fits them, and is not their units."""

import re
from collections.abc import Iterator, Set

from orthoecho.core.text import key
from orthoecho.tables.blocks import Block
from orthoecho.tables.cells import DATE, EMPTY, NUMBER, WORD
from orthoecho.tables.lines import COMMENT, MARK, SPACES, WIDE_SPACES, Line, split
from orthoecho.tables.time_names import names_time

_UNIT = re.compile(
    r"[\[(].*[\])]|[-–—%#]|\S{,3}[°/·²³]\S{,4}"
    r"|[pnuµμmcdhkMG]?([smgVAWKNJTlLΩ]|Hz|Pa|Wh|Nm|bar|mol)|[CFh]"
    r"|(?i:min|rpm|pp[mb]|db\w?|psi|deg.*|rad|a\.u\.|counts|units?|percent|celsius|ft|lbf?|ksi|inch"
    r"|(milli|micro|kilo)?(sec|second|volt|amp|ampere|watt|ohm|met(er|re)|newton|gram)s?)"
)
_SENTENCE = re.compile(r"\b(the|is|are|was|were|this|below|above)\b|\w:\s+\w|( \S+){3}\w\.$")
_SMALL_WORDS = frozenset({"of", "and", "for", "by", "with"})
# No column of numbers has such a name, so it labels a detail of the recording.
_DETAIL = re.compile(r"(?i)(\w+ )?name|operator|author|owner|address|device")
# Between spaces, a name may hold a space itself, or have its unit after one.
_NAME_GAPS = r"\s{2,}|\t", r"\s+(?![\s(\[])"


def as_names(line: Line, block: Block, separator: str, names: Set[str]) -> Line:
    """A line as it would name a block's columns, with a cell over each if that can be had."""
    is_marked = bool(re.match(r"\W+\w", line.cells[0]) or COMMENT.match(line.text))
    is_marked = is_marked and key(line.cells[0]) not in names
    text = MARK.sub("", line.text, count=1) if is_marked and MARK.match(line.text) else line.text
    options = [split(text, separator)]
    if separator in (SPACES, WIDE_SPACES):
        options += [re.split(gap, text.strip()) for gap in _NAME_GAPS]
    if options[0][:1] and options[0][0].endswith(":"):
        options.append(options[0][1:])  # A label before the names, such as "Data:".
    if _has_row_names(block):
        options.append(["", *options[0]])  # R writes no name over those.
    cells = next((cells for cells in options if len(cells) == block.n_cells), options[0])
    return Line.holding(line.number, line.text, cells)


def find_header(
    above: list[Line], first_row: int, block: Block, separator: str, names: Set[str]
) -> Line | None:
    """Of the lines that could be the header, one with a wanted name comes first."""

    def rank(line: Line) -> tuple[bool, bool, int]:
        place = line.number if _is_units(line, block) else -line.number
        return not holds(line, names), bool(COMMENT.match(line.text)), place

    return min(_within_reach(above, first_row, block, separator, names), key=rank, default=None)


def _within_reach(
    above: list[Line], below: int, block: Block, separator: str, names: Set[str]
) -> Iterator[Line]:
    """Go up over units, titles and comments, and give each line that fits, until other text."""
    is_apart = is_past_prose = False
    for line, higher in zip(reversed(above), [*reversed(above[:-1]), None], strict=False):
        own = as_names(line, block, separator, names)
        is_apart, below = is_apart or line.number < below - 1, line.number
        is_asked = separator != SPACES and holds(own, names)
        if _fits(own, block, separator) and (
            is_asked or not _is_prose(own, block, separator, is_apart)
        ):
            is_detail = not is_asked and _is_detail(own, higher if is_apart else None, block)
            if is_detail or (is_past_prose and COMMENT.match(line.text)):
                return
            yield own
            # Units that repeat have names above them, even if those are numbers.
            if (
                higher
                and len(set(own.cells)) < own.n_filled == higher.n_filled
                and WORD in higher.types
            ):
                yield higher
        elif MARK.match(line.text):
            is_apart = is_apart or own.n_filled == 0
            is_past_prose = is_past_prose or not (own.n_filled < 2 or _is_units(own, block))
        elif line.n_filled == 1 < block.width or (line.n_filled > 1 and holds(higher, names)):
            is_apart = True
        elif not ((_is_units(own, block) and own.n_filled <= block.width) or block.is_gap(line)):
            return


def holds(line: Line | None, names: Set[str]) -> bool:
    """Whether a cell of a line is one of some names."""
    return line is not None and not names.isdisjoint(map(key, line.cells))


def _is_detail(line: Line, higher: Line | None, block: Block) -> bool:
    """Whether it is a label and a value, such as "Device,Watch", or ends a list of those."""
    if line.n_filled != 2 or 0 not in block.value_columns or _is_units(line, block):
        return False
    is_listed = higher is not None and higher.number == line.number - 1 and higher.n_filled == 2
    is_label = line.cells[0][:1].isupper() and not names_time(line.cells[0])
    return bool(_DETAIL.fullmatch(line.cells[0])) or (is_listed and is_label)


def _is_units(line: Line, block: Block) -> bool:
    """Whether a cell is a unit, is empty or repeats another, as names seldom do."""
    cells = [line.cells[i] for i in block.filled[:50] if i < len(line.cells)]
    return len(set(cells)) < len(cells) or any(not cell or _UNIT.fullmatch(cell) for cell in cells)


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


def _is_prose(line: Line, block: Block, separator: str, is_apart: bool) -> bool:
    """Where separators show a line to be cells, it is no prose whatever it says."""
    if block.n_cells == 1 and any(any(split(line.text, mark)[1:]) for mark in ",;\t"):
        return True
    if separator == SPACES:
        signs = [*_SENTENCE.findall(" ".join(line.cells)), *_SMALL_WORDS & set(line.cells)]
        first, *others = line.cells
        n_plain = sum(cell.isalpha() and cell.islower() and len(cell) > 2 for cell in others)
        # Away from the rows, or in a comment, a title shows by its sentence case.
        is_loose = is_apart or (bool(COMMENT.match(line.text)) and 2 * n_plain >= len(others))
        is_title = is_loose and n_plain > 0 and first.istitle() and not names_time(first)
        return is_title or 12 * len(signs) > len(line.cells)
    if line.cells[0].endswith(":") and not line.cells[line.width - 1].endswith(":"):
        return True
    if COMMENT.match(line.text) or len(line.cells) != block.n_cells:
        return bool(_SENTENCE.search(line.text))
    return block.n_cells == 1 and bool(re.search(r"\w:\s+\w| \S+ \S+\w\.$", line.text))


def _has_row_names(block: Block) -> bool:
    """Whether the first column has a name, or a number from 1, for each row."""
    labels, is_quoted = [row.cells[0] for row in block.rows], block.rows[-1].text.startswith('"')
    is_counting = all(map(str.isdigit, labels)) and "0" not in labels
    is_labels = is_quoted or (block.n_cells > 2 and (is_counting or 0 not in block.value_columns))
    return is_labels and len(set(labels)) == len(labels) and block.width == block.n_cells
