"""Read a text table in pieces. The libraries decode and parse."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import IO, cast

import pandas as pd
from charset_normalizer import from_bytes

from orthoecho.core.arrays import Frame
from orthoecho.core.text import key
from orthoecho.tables.cells import PARSED_AS_MISSING, is_value
from orthoecho.tables.columns import Table, check_width
from orthoecho.tables.dates import is_in_format
from orthoecho.tables.layout import Layout, find_layout
from orthoecho.tables.lines import SPACES, WIDE_SPACES, split
from orthoecho.tables.quoted_rows import Records, join_quoted
from orthoecho.tables.remarks import Guess, TableError
from orthoecho.tables.sieve import Sieve
from orthoecho.tables.spelling import Spelling

_PIECE_BYTES = 2**23
_OPENING_LINES = 2000
_LONGEST_CELL_LINES = 200
_LONGEST_LINE = 2**20
# In order of preference: nearly any bytes are valid cp1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_NOT_ASCII = bytes(range(0x80, 0x100))
_CONTROL = re.compile(r"[\x00-\x08]")


def decode(file: IO[bytes], encoding: str | None) -> IO[str]:
    """A binary file as text."""
    buffered = io.BufferedReader(cast(io.RawIOBase, file), _PIECE_BYTES)
    opening = buffered.peek().rstrip(_NOT_ASCII)  # It must not end within a character.
    if encoding is None:
        # A table is no prose, so how untidy its text looks must rule nothing out.
        matches = from_bytes(opening, cp_isolation=_ENCODINGS, threshold=math.inf)
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default=None)
    if encoding is None:
        raise _not_text()
    try:
        return io.TextIOWrapper(buffered, encoding)
    except LookupError as error:
        raise TableError(f"The encoding {encoding!r} is unknown", option="encoding") from error


def _not_text() -> TableError:
    return TableError(
        "The file is in a binary format that orthoecho does not read",
        "save it as CSV, a workbook, Parquet, .npy, .npz or .mat",
        "text",
    )


def text_pieces(
    text: IO[str],
    spelling: Spelling,
    wanted: Sequence[str],
    verbatim: Sequence[str],
    notes: list[str],
) -> Iterator[Table]:
    """Find the table in a text, and read it a few megabytes at a time."""
    number, opening = _opening(text, spelling.header)
    layout = find_layout(opening, number, spelling.separator, spelling.header, wanted)
    width, beside = layout.columns()
    check_width(width)
    _note_layout(layout, beside, spelling, notes)
    sample = [cell for row in layout.rows for cell in row.cells]
    spelling = spelling.informed_by(sample, prefers_comma=layout.separator == ";")
    names = [*(layout.header.cells if layout.header else []), *[""] * width][:width]
    kept, last = (
        {key(name) for given in verbatim for name in (given, *given.split(","))},
        [*layout.block.rows[-1].cells, *[""] * width],
    )
    as_text = [
        i
        for i, name in enumerate(names)
        if kept & {key(name), str(i + 1), f"c{i + 1}"} or is_in_format(last[i], spelling)
    ]
    sieve, table = Sieve(layout, width, bool(spelling.header), notes), None
    lines = _closed(opening[sieve.first_line - number :] + text.readlines(_PIECE_BYTES), text)
    number = sieve.first_line
    while lines and not sieve.has_ended:
        following = _closed(text.readlines(_PIECE_BYTES), text)
        rows = join_quoted(lines, number)
        if len(rows.texts) < len(lines):
            first = next(n for n, text in zip(*rows, strict=True) if "\n" in text[:-1])
            notes.append(f"A quoted cell runs over several lines, the first from line {first}.")
        rows = sieve.rows(rows, is_last=not following)
        if rows.texts:
            frame = _parse(rows, layout, width, spelling, as_text)
            if table is None:
                table = Table.of(frame, names, bool(layout.header), spelling, notes, "line")
                table = replace(table, dividers=sieve.dividers)
            yield table.holding(frame).without([table.names[column] for column in beside])
        number, lines = number + len(lines), following


def _opening(text: IO[str], header: int | None) -> tuple[int, list[str]]:
    """The number of a line, which is the header's if that is known, and the lines from it on."""
    first, lines, size = header or 1, [], 0
    for line in islice(iter(lambda: text.readline(_LONGEST_LINE), ""), first - 1, None):
        lines.append(line)
        size += len(line)
        if len(lines) == _OPENING_LINES or size > 8 * _LONGEST_LINE:
            break
    top = "".join(lines[:50])
    if _LONGEST_LINE in map(len, lines) or 100 * len(_CONTROL.findall(top)) > len(top):
        raise _not_text()
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    return first, _closed(lines, text)


def _note_layout(layout: Layout, beside: list[int], spelling: Spelling, notes: list[str]) -> None:
    """The lines are counted and never quoted: they may hold personal details."""
    header = layout.header
    between = [line for line in layout.above if header and line.number > header.number]
    if count := len(layout.above) - len(between) - bool(header):
        notes.append(f"Skipped {count} line(s) above the table.")
    if between:
        notes.append(f"Skipped {len(between)} line(s) of units or text under the header.")
    if (
        header
        and len(split(header.text, layout.separator)) < len(header.cells)
        and not header.cells[0]
    ):
        notes.append("The header is a name short, so took the first column as the rows' names.")
    if beside:
        notes.append(f"Skipped {len(beside)} column(s) of notes beside the table.")
    if header and spelling.header is None and sum(map(is_value, header.cells)) > 1:
        notes.append(Guess("Took a row of numbers as the columns' names.", "header", "0"))


def _closed(lines: list[str], text: IO[str]) -> list[str]:
    """Read on, where these lines end inside a quoted cell."""
    if "".join(lines).count('"') % 2:
        for line in islice(text, _LONGEST_CELL_LINES):
            lines.append(line)
            if line.count('"') % 2:
                break
    return lines


def _parse(
    rows: Records, layout: Layout, width: int, spelling: Spelling, verbatim: list[int]
) -> Frame:
    """Parse rows into a frame indexed by line number."""
    numbers, lines = rows
    if b"\0" in (content := "".join(lines).encode()):  # The parser would cut its cell short.
        number = next(n for n, line in zip(*rows, strict=True) if "\0" in line)
        raise TableError(f"Line {number} holds a null character", "mend that line")
    engine = {"engine": "python"} if layout.separator == WIDE_SPACES else {"low_memory": False}
    # Spare columns take trailing separators, and show rows that are too long.
    columns = range(max(width, lines[0].count(layout.separator) + 1) + 2)
    markers = {column: [""] for column in columns}  # Among words, NA may be one.
    for column in set(layout.block.value_columns).difference(verbatim):
        markers[column] += [*PARSED_AS_MISSING, *spelling.missing]
    try:
        frame = pd.read_csv(
            io.BytesIO(content),
            sep=layout.separator,
            names=columns,
            decimal=spelling.decimal or ("," if spelling.prefers_comma else "."),
            na_values=markers,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            dtype=str if spelling.is_doubtful else dict.fromkeys(verbatim, str),
            **engine,
        )
    except pd.errors.ParserError as error:
        widths = [len(split(line, layout.separator)) for line in lines]
        if max(widths) <= width:
            raise _open_quote() from error
        raise _wrong_width(numbers[widths.index(max(widths))], "more", width) from error
    if len(frame) > len(numbers):
        raise _open_quote()
    frame.index = numbers[: len(frame)]
    if (is_long := frame.iloc[:, width:].notna().any(axis=1)).any():
        raise _wrong_width(is_long.idxmax(), "more", width)
    if layout.separator in (SPACES, WIDE_SPACES):  # No mark shows which cell a short row lacks.
        for number in frame.index[frame.iloc[:, layout.block.width - 1].isna()]:
            if 0 < len(split(rows.at(number), layout.separator)) < layout.block.width:
                raise _wrong_width(number, "fewer", width)
    return frame.iloc[:, :width]


def _open_quote() -> TableError:
    return TableError("A quotation mark in the file is never closed", "remove it")


def _wrong_width(line: int, comparison: str, width: int) -> TableError:
    cause = f"Line {line} has {comparison} cells than the table's {width} column(s)"
    return TableError(cause, "mend that line", "separator")
