"""Read a text table in pieces. The libraries decode and parse."""

import io
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, cast

import pandas as pd
from charset_normalizer import from_bytes

from orthoecho.core.arrays import Frame
from orthoecho.core.text import key
from orthoecho.tables.cells import PARSED_AS_MISSING, is_value
from orthoecho.tables.columns import Table, check_width
from orthoecho.tables.layout import ASIDE_MARKS, Layout, find_layout
from orthoecho.tables.quoted_rows import Records, join_quoted
from orthoecho.tables.remarks import Guess, TableError
from orthoecho.tables.separators import SPACES, WIDE_SPACES, split
from orthoecho.tables.spelling import Spelling

_PIECE_BYTES = 2**23
_OPENING_LINES = 200
_LONGEST_LINE = 2**20
# In order of preference: nearly any bytes are valid cp1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NOT_ASCII = bytes(range(0x80, 0x100))


def decode(file: IO[bytes], encoding: str | None) -> IO[str]:
    """A binary file as text."""
    buffered = io.BufferedReader(cast(io.RawIOBase, file), _PIECE_BYTES)
    opening = buffered.peek().rstrip(_NOT_ASCII)  # It must not end within a character.
    try:
        if encoding is None:
            # A table is no prose, so how untidy its text looks must rule nothing out.
            matches = from_bytes(opening, cp_isolation=_ENCODINGS, threshold=math.inf)
            encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
        return io.TextIOWrapper(buffered, encoding)
    except (LookupError, ValueError) as error:
        raise TableError("The file's encoding is unknown", option="encoding") from error


def text_pieces(
    text: IO[str],
    spelling: Spelling,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    notes: list[str],
) -> Iterator[Table]:
    """Find the table in a text, and read it a few megabytes at a time."""
    opening = list(islice(iter(lambda: text.readline(_LONGEST_LINE), ""), _OPENING_LINES))
    if any(len(line) == _LONGEST_LINE or "\0" in line for line in opening):
        raise TableError("The file is not a text table", "save it as CSV", "encoding")
    opening[:1] = [line.removeprefix("\ufeff") for line in opening[:1]]
    opening = _closed(opening, text)
    layout = find_layout(opening, spelling.separator, spelling.header, wanted)
    check_width(layout.width)
    if layout.n_skipped:
        notes.append(f"Skipped {layout.n_skipped} line(s) above the table.")
    if spelling.header is None and sum(map(is_value, layout.names or [])) > 1:
        notes.append(Guess("Took a row of numbers as the columns' names.", "header", "0"))
    number, lines = layout.first_line, opening[layout.first_line - 1 :]
    sample = [cell for row in join_quoted(lines, 1).texts for cell in split(row, layout.separator)]
    spelling = spelling.informed_by(sample, prefers_comma=layout.separator == ";")
    names = (layout.names or []) + [""] * (layout.width - len(layout.names or []))
    kept = set(map(key, verbatim))
    as_text = [i for i, name in enumerate(names) if kept & {key(name), str(i + 1), f"c{i + 1}"}]
    table, lines = None, _closed(lines + text.readlines(_PIECE_BYTES), text)
    while lines:
        following = _closed(text.readlines(_PIECE_BYTES), text)
        rows = join_quoted(lines, number)
        if len(rows.texts) < len(lines):
            first = next(n for n, text in zip(*rows, strict=True) if "\n" in text[:-1])
            notes.append(f"A quoted cell runs over several lines, the first from line {first}.")
        _blank_asides(rows.texts, layout, notes)
        frame = _without_empty_rows(_parse(rows, layout, spelling, as_text), rows, notes)
        frame = frame if following else _without_footer(frame, notes)
        _refuse_short_rows(frame, rows, layout)
        if table is None:
            table = Table.of(frame, names, layout.names is not None, spelling, notes, "line")
        yield table.holding(frame)
        number, lines = number + len(lines), following


def _closed(lines: list[str], text: IO[str]) -> list[str]:
    """Read on, where these lines end inside a quoted cell."""
    if "".join(lines).count('"') % 2:
        for line in islice(text, _OPENING_LINES):
            lines.append(line)
            if line.count('"') % 2:
                break
    return lines


def _blank_asides(lines: list[str], layout: Layout, notes: list[str]) -> None:
    """Blank the comments and ruled lines in place, which keeps the lines' numbers."""
    for index, line in enumerate(lines):
        if line[0] in ASIDE_MARKS and layout.is_aside(line):
            lines[index] = "\n"
            notes.append("Skipped comment lines among the rows.")


def _parse(rows: Records, layout: Layout, spelling: Spelling, verbatim: list[int]) -> Frame:
    """Parse rows into a frame indexed by line number."""
    numbers, lines = rows
    engine = {"engine": "python"} if layout.separator == WIDE_SPACES else {"low_memory": False}
    # Spare columns take trailing separators, and show rows that are too long.
    columns = range(max(layout.width, lines[0].count(layout.separator) + 1) + 2)
    markers = [*PARSED_AS_MISSING, *spelling.missing]
    try:
        frame = pd.read_csv(
            io.BytesIO("".join(lines).encode()),
            sep=layout.separator,
            names=columns,
            decimal=spelling.decimal or ("," if spelling.prefers_comma else "."),
            na_values={column: [""] if column in verbatim else markers for column in columns},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            dtype=str if spelling.is_doubtful else dict.fromkeys(verbatim, str),
            **engine,
        )
    except pd.errors.ParserError as error:
        widths = [len(split(line, layout.separator)) for line in lines]
        if max(widths) <= layout.width:
            raise TableError("A quotation mark in the file is never closed", "remove it") from error
        raise _wrong_width(numbers[widths.index(max(widths))], "more", layout) from error
    frame.index = numbers[: len(frame)]
    if (is_long := frame.iloc[:, layout.width :].notna().any(axis=1)).any():
        raise _wrong_width(is_long.idxmax(), "more", layout)
    return frame.iloc[:, : layout.width]


def _without_empty_rows(frame: Frame, rows: Records, notes: list[str]) -> Frame:
    """A row that spells its missing values out, as NA say, is a row all the same."""
    missing = frame.index[frame.isna().all(axis=1)]
    empty = [n for n in missing if not rows.at(n).strip(' \t\r\n,;|"')]
    if not empty:
        return frame
    notes.append(f"Skipped {len(empty):,} empty row(s), the first on line {empty[0]}.")
    return frame.drop(index=empty)


def _without_footer(frame: Frame, notes: list[str]) -> Frame:
    """Drop closing lines of text such as a source."""
    cells = frame.dropna(axis=1, how="all")
    while cells.shape[1] > 1 and len(cells) > 1 and cells.iloc[-1, 1:].isna().all():
        text = cells.iloc[-1, 0]
        if not (isinstance(text, str) and " " in text.strip() and text[0].isalpha()):
            break
        notes.append(f"Skipped the closing text on line {cells.index[-1]}.")
        cells = cells.iloc[:-1]
    return frame.iloc[: len(cells)]


def _refuse_short_rows(frame: Frame, rows: Records, layout: Layout) -> None:
    """Between spaces, no mark shows which cell a short row lacks."""
    if layout.separator in (SPACES, WIDE_SPACES):
        for number in frame.index[frame.iloc[:, -1].isna()]:
            if len(split(rows.at(number), layout.separator)) < layout.width:
                raise _wrong_width(number, "fewer", layout)


def _wrong_width(line: int, comparison: str, layout: Layout) -> TableError:
    cause = f"Line {line} has {comparison} cells than the table's {layout.width} column(s)"
    return TableError(cause, "mend that line", "separator")
