"""Read a table from a file, whole or in pieces."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from orthoecho.data.binary_tables import BINARY_READERS, binary_pieces, sheet_as_text
from orthoecho.data.cells import is_date, is_value
from orthoecho.data.columns import Table
from orthoecho.data.options import ReadOptions
from orthoecho.data.text_tables import decode, text_pieces
from orthoecho.files import PathLike

MOST_CELLS = 500_000_000
MOST_BYTES = 4 * 2**30
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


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
    table = replace(pieces[0], frame=frame.loc[:, ~is_filler])
    if _ends_in_sums(table):
        table.notes.append(f"Skipped {table.where(-1)}, which holds the columns' totals.")
        return table.rows(slice(-1))
    return table


def _ends_in_sums(table: Table) -> bool:
    """Whether most numbers in the last row are the sums of many above them, whatever its label."""
    are_sums = []
    for name, cell in table.frame.iloc[-1].dropna().items():
        with suppress(ValueError):  # A column of text.
            if is_value(str(cell)) and not is_date(str(cell)):
                values = replace(table, notes=[]).numbers(name)
                above, last = np.nan_to_num(values[:-1]), values[-1]
                is_far_out = abs(last) > 2.5 * np.abs(above).max(initial=0) > 0
                are_sums.append(is_far_out and math.isclose(above.sum(), last, rel_tol=1e-3))
    return 2 * sum(are_sums) > len(are_sums)


def read_pieces(
    path: PathLike, options: ReadOptions | None = None, wanted: Sequence[str] = ()
) -> Iterator[Table]:
    """Read a table a few megabytes at a time. The path ``-`` is standard input."""
    options, ending = options or ReadOptions(), Path(path).suffix.lower()
    with ExitStack() as stack:
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(Path(path).open("rb"))
        if ending in BINARY_READERS:
            pieces = binary_pieces(Path(path), options.sheet, options.spelling())
        elif ending in _WORKBOOKS:
            text, notes = sheet_as_text(file, options.sheet)
            pieces = text_pieces(text, replace(options, separator=","), wanted, notes)
        else:
            pieces = text_pieces(decode(file, options.encoding), options, wanted, [])
        n_rows = 0
        try:
            for piece in pieces:
                n_rows += len(piece.frame)
                if len(piece.frame):
                    yield piece
        except UnicodeError as error:
            message = f"{path} is not all in one encoding: name it with --encoding."
            raise ValueError(message) from error
    if n_rows == 0:
        raise ValueError(f"{path} has no rows: check that it is the right file.")
