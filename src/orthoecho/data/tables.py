"""Read a table from a file, whole or in pieces. The libraries decode and parse."""

import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from orthoecho.data.binary_tables import BINARY_READERS, binary_pieces, check_width, sheet_as_text
from orthoecho.data.columns import Spelling, Table
from orthoecho.data.layout import SPACES, WIDE_SPACES, Layout, find_layout, split
from orthoecho.files import PathLike

MOST_CELLS = 500_000_000
MOST_BYTES = 4 * 2**30
_PIECE_BYTES = 2**23
_OPENING_LINES = 200
_LONGEST_LINE = 2**20
# In order of preference: nearly any bytes are valid cp1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_TOTAL = re.compile(r"(?i)\s*(?:grand )?(?:totals?|sum|average|mean):?\s*")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class ReadOptions:
    """What settles an ambiguous file. None means "find out"."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    missing: Sequence[str] = ()
    day_first: bool | None = None
    sheet: str | None = None
    encoding: str | None = None


def read_table(
    path: PathLike, options: ReadOptions | None = None, wanted: Sequence[str] = ()
) -> Table:
    """Read a whole table. ``wanted`` column names help to find the header."""
    if Path(path).is_file() and Path(path).stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over the 4 GiB that can be read whole: use a sample of it.")
    pieces, n_cells = [], 0
    for piece in read_pieces(path, options, wanted):
        pieces.append(piece)
        n_cells += piece.frame.size
        if n_cells > MOST_CELLS:
            raise ValueError(f"{path} has over {MOST_CELLS:,} cells: use a sample of it.")
    frame = pd.concat([piece.frame for piece in pieces])
    is_filler = frame.isna().all() & frame.columns.isin(pieces[0].unnamed)
    return replace(pieces[0], frame=frame.loc[:, ~is_filler])


def read_pieces(
    path: PathLike, options: ReadOptions | None = None, wanted: Sequence[str] = ()
) -> Iterator[Table]:
    """Read a table a few megabytes at a time. The path ``-`` is standard input."""
    options, ending = options or ReadOptions(), Path(path).suffix.lower()
    if options.decimal not in (None, ".", ","):
        raise ValueError("--decimal takes . or ,")
    spelling = Spelling(options.decimal, tuple(options.missing), options.day_first)
    with ExitStack() as stack:
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        if ending in BINARY_READERS:
            pieces = binary_pieces(Path(path), options.sheet, spelling)
        elif ending in _WORKBOOKS:
            text, notes = sheet_as_text(file, options.sheet)
            pieces = _text_pieces(text, replace(options, separator=","), wanted, spelling, notes)
        else:
            pieces = _text_pieces(_decode(file, options.encoding), options, wanted, spelling, [])
        n_rows = 0
        try:
            for piece in pieces:
                n_rows += len(piece.frame)
                if len(piece.frame):
                    yield piece
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not all in one encoding: name it with --encoding."
            ) from error
    if n_rows == 0:
        raise ValueError(f"{path} has no rows: check that it is the right file.")


def _decode(file: Any, encoding: str | None) -> IO[str]:
    buffered = io.BufferedReader(file, _PIECE_BYTES)
    if encoding is None:
        sample = buffered.peek(_PIECE_BYTES)
        if len(sample) >= _PIECE_BYTES:  # Do not end in the middle of a character.
            sample = sample[: sample.rfind(b"\n") // 4 * 4].rstrip(bytes(range(0x80, 0x100)))
        matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0)
        if not matches:
            raise ValueError("The file is not text in a known encoding: name it with --encoding.")
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    try:
        return io.TextIOWrapper(buffered, encoding)
    except LookupError as error:
        raise ValueError(f"--encoding {encoding} is unknown: try utf-8 or cp1252.") from error


def _text_pieces(
    text: IO[str], options: ReadOptions, wanted: Sequence[str], spelling: Spelling, notes: list[str]
) -> Iterator[Table]:
    opening = list(islice(iter(lambda: text.readline(_LONGEST_LINE), ""), _OPENING_LINES))
    if any(len(line) == _LONGEST_LINE or "\0" in line for line in opening):
        raise ValueError("The file is not a text table: save it as CSV, or name its --encoding.")
    opening[:1] = [line.removeprefix("\ufeff") for line in opening[:1]]
    layout = find_layout(opening, options.separator, options.header, wanted)
    check_width(layout.width)
    if layout.n_skipped:
        notes.append(f"Skipped {layout.n_skipped} line(s) above the table.")
    first = layout.first_line
    sample = [cell for line in opening[first - 1 :] for cell in split(line, layout.separator)]
    spelling = spelling.informed_by(sample, prefers_comma=layout.separator == ";")
    names = (layout.names or []) + [""] * (layout.width - len(layout.names or []))
    batches = iter(lambda: text.readlines(_PIECE_BYTES), [])
    for lines in chain([opening[first - 1 :] + next(batches, [])], batches):
        if "".join(lines).count('"') % 2:  # A quoted cell runs on into the next batch.
            lines += _through_next_quote(text)
        frame = _parse_lines(lines, first, layout, spelling, notes)
        first += len(lines)
        yield Table.of(frame, names, layout.names is not None, spelling, notes, "line")


def _through_next_quote(text: IO[str]) -> Iterator[str]:
    for line in islice(text, _OPENING_LINES):
        yield line
        if line.count('"') % 2:
            return


def _parse_lines(
    lines: list[str], first: int, layout: Layout, spelling: Spelling, notes: list[str]
) -> Any:
    """Parse lines into a frame indexed by line number, less empty rows and comments."""
    for index, line in enumerate(lines):
        if line[0] in "#%/=+|:_ -`" and layout.is_aside(line):
            lines[index] = "\n"
            notes.append("Skipped comment lines among the rows.")
    try:
        frame = pd.read_csv(
            io.StringIO("".join(lines)),
            sep=layout.separator,
            engine="python" if layout.separator == WIDE_SPACES else "c",
            # Spare columns take trailing separators, and show rows that are too long.
            names=range(max(layout.width, lines[0].count(layout.separator) + 1) + 2),
            decimal=spelling.decimal or ("," if spelling.prefers_comma else "."),
            na_values=["", "NA", "NaN", "nan", *spelling.missing],
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            dtype=str if spelling.is_doubtful else None,
            **({} if layout.separator == WIDE_SPACES else {"low_memory": False}),
        )
    except pd.errors.ParserError as error:
        widths = [len(split(line, layout.separator)) for line in lines]
        if max(widths) <= layout.width:
            raise ValueError("A quotation mark in the file is never closed: remove it.") from error
        raise _wrong_width(first + int(np.argmax(widths)), "more", layout) from error
    frame.index = pd.RangeIndex(first, first + len(frame))
    is_filled = frame.notna()
    if (is_long := is_filled.iloc[:, layout.width :].any(axis=1)).any():
        raise _wrong_width(is_long.idxmax(), "more", layout)
    is_empty = ~is_filled.any(axis=1)
    # A row that spells its missing values out is a row all the same.
    is_blank = [not lines[number - first].strip(' \t\r\n,;|"') for number in frame.index[is_empty]]
    frame = frame.drop(index=frame.index[is_empty][is_blank]).iloc[:, : layout.width]
    if any(is_blank):
        first_blank = is_empty.index[is_empty][is_blank][0]
        notes.append(f"Skipped {sum(is_blank):,} empty row(s), the first on line {first_blank}.")
    frame = _drop_footer(frame, notes)
    if layout.separator in (SPACES, WIDE_SPACES):  # No mark shows which cell a short row lacks.
        for number in frame.index[frame.iloc[:, -1].isna()]:
            if len(split(lines[number - first], layout.separator)) < layout.width:
                raise _wrong_width(number, "fewer", layout)
    return frame


def _drop_footer(frame: Any, notes: list[str]) -> Any:
    """Drop a closing row of totals, and closing lines of text such as a source."""
    if len(frame) > 2 and any(_TOTAL.fullmatch(str(cell)) for cell in frame.iloc[-1, :2]):
        labels = frame.iloc[:-1, :2].astype(str).stack()
        if not labels.str.fullmatch(_TOTAL.pattern).any():
            notes.append(f"Skipped the totals on line {frame.index[-1]}.")
            frame = frame.iloc[:-1]
    while frame.shape[1] > 1 and len(frame) > 1 and frame.iloc[-1, 1:].isna().all():
        cell = frame.iloc[-1, 0]
        if not (isinstance(cell, str) and " " in cell.strip() and cell[0].isalpha()):
            break
        notes.append(f"Skipped the closing text on line {frame.index[-1]}.")
        frame = frame.iloc[:-1]
    return frame


def _wrong_width(line: int, comparison: str, layout: Layout) -> ValueError:
    return ValueError(
        f"Line {line} has {comparison} cells than the table's {layout.width} column(s): "
        "mend that line, or name the separator with --separator."
    )
