"""Read a table from a file, whole or in pieces."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd

from orthoecho.core.files import PathLike
from orthoecho.tables.binary_tables import BINARY_READERS, binary_pieces, sheet_as_text
from orthoecho.tables.columns import Table
from orthoecho.tables.options import ReadOptions
from orthoecho.tables.remarks import TableError
from orthoecho.tables.spelling import Spelling
from orthoecho.tables.text_tables import decode, text_pieces
from orthoecho.tables.totals import without_totals

MOST_CELLS = 500_000_000
MOST_BYTES = 4 * 2**30
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    path: PathLike,
    options: ReadOptions | None = None,
    wanted: Sequence[str | None] = (),
    verbatim: Sequence[str] = (),
) -> Table:
    """Read a whole table. ``wanted`` column names help to find the header.

    The ``verbatim`` columns stay as they are spelled, so that shop 1.10 is not shop 1.1.
    """
    if Path(path).is_file() and Path(path).stat().st_size > MOST_BYTES:
        raise TableError(f"{path} is over the 4 GiB that can be read whole", "use a sample of it")
    table = joined(_pieces(path, options or ReadOptions(), [*filter(None, wanted)], verbatim))
    is_filler = [
        name for name in table.unnamed if table.has(name) and table.frame[name].isna().all()
    ]
    return without_totals(table.without(is_filler), anywhere=True)


def joined(pieces: Iterable[Table]) -> Table:
    """A file's pieces as one table."""
    frames, n_cells = [], 0
    for piece in pieces:
        frames.append(piece.frame)
        n_cells += piece.frame.size
        if n_cells > MOST_CELLS:
            raise TableError(f"The table has over {MOST_CELLS:,} cells", "use a sample of it")
    return replace(piece, frame=pd.concat(frames))


def read_pieces(
    path: PathLike, options: ReadOptions, wanted: Sequence[str], verbatim: Sequence[str]
) -> Iterator[Table]:
    """Read a table a few megabytes at a time."""
    pieces = _pieces(path, options, wanted, verbatim)
    piece = next(pieces)
    for following in pieces:
        yield piece
        piece = following
    yield without_totals(piece, anywhere=False)


def _pieces(
    path: PathLike, options: ReadOptions, wanted: Sequence[str], verbatim: Sequence[str]
) -> Iterator[Table]:
    """One piece or more, none empty. The path ``-`` is standard input."""
    spelling, ending = Spelling.of(options), Path(path).suffix.lower()
    with ExitStack() as stack:
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        if ending in BINARY_READERS:
            pieces = binary_pieces(Path(path), spelling)
        elif ending in _WORKBOOKS:
            text, notes = sheet_as_text(file, options.sheet)
            pieces = text_pieces(text, replace(spelling, separator=","), wanted, verbatim, notes)
        else:
            pieces = text_pieces(decode(file, options.encoding), spelling, wanted, verbatim, [])
        n_rows = 0
        try:
            for piece in pieces:
                n_rows += len(piece.frame)
                if len(piece.frame):
                    yield piece
        except UnicodeError as error:
            raise TableError(f"{path} is not all in one encoding", option="encoding") from error
    if n_rows == 0:
        raise TableError(f"{path} has no rows", "check that it is the right file")
