"""Tables that are not text: workbooks, Parquet, NumPy and MATLAB files."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Frame
from orthoecho.tables.columns import MOST_COLUMNS, Table, check_width
from orthoecho.tables.remarks import Guess, TableError
from orthoecho.tables.spelling import Spelling

_PIECE_CELLS = 2**21


def _choose(names: list[str], chosen: str | None, what: str, notes: list[str]) -> str:
    """Pick a workbook's sheet or a MATLAB file's variable."""
    matches = [name for name in names if chosen is None or name.lower() == chosen.lower()]
    if not matches:
        raise TableError(f"There is no such {what} among {names}", option="sheet")
    if len(matches) > 1:
        notes.append(Guess(f"Read the {what} {matches[0]!r}, of {names}.", "sheet"))
    return matches[0]


def sheet_as_text(file: IO[bytes], sheet: str | None) -> tuple[IO[str], list[str]]:
    """A workbook's sheet as CSV, so that its header is found as a text table's is."""
    notes: list[str] = []
    try:
        sheets = pd.read_excel(
            file, None, header=None, dtype=object, engine="calamine", na_filter=False
        )
    except Exception as error:  # The reader has error classes of its own.
        raise TableError(f"The workbook cannot be read ({error})", "save it again") from error
    filled = [name for name, cells in sheets.items() if cells.size] or list(sheets)
    filled.sort(key=lambda name: sheets[name].shape[0] < 5 or sheets[name].shape[1] < 2)
    cells = sheets[_choose(filled, sheet, "sheet", notes)].replace(r"[\r\n]+", " ", regex=True)
    return io.StringIO(cells.to_csv(header=False, index=False, lineterminator="\n")), notes


def _parquet_frames(path: Path, sheet: str | None, notes: list[str]) -> Iterator[Frame]:
    try:
        from pyarrow import parquet
    except ImportError as error:
        raise ValueError("Reading Parquet needs pyarrow: run `pip install pyarrow`.") from error
    with parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(max(1, _PIECE_CELLS // file.metadata.num_columns)):
            yield batch.to_pandas(ignore_metadata=True)


def _array_frames(array: np.ndarray) -> Iterator[Frame]:
    if array.ndim not in (1, 2) or (array.dtype.kind not in "biuf" and not array.dtype.names):
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not rows of numbers")
    array = array[0] if array.ndim == 2 and len(array) == 1 and array.size > MOST_COLUMNS else array
    check_width(array[:1].size)
    n_rows = max(1, _PIECE_CELLS // max(array[:1].size, 1))
    for start in range(0, len(array), n_rows):
        yield pd.DataFrame(np.array(array[start : start + n_rows]))


def _npy_frames(path: Path, sheet: str | None, notes: list[str]) -> Iterator[Frame]:
    return _array_frames(np.lib.format.open_memmap(path, mode="r"))


def _matlab_frames(path: Path, sheet: str | None, notes: list[str]) -> Iterator[Frame]:
    """Vectors of the greatest length are the columns; else one matrix is the table."""
    from scipy.io import loadmat

    variables = {
        name: value
        for name, value in loadmat(path, squeeze_me=True).items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim in (1, 2)
    }
    longest = max(map(len, variables.values()), default=0)
    tallest = {name: value for name, value in variables.items() if len(value) == longest}
    if sheet is None and tallest:
        columns = {
            name if value.ndim == 1 else f"{name}{index + 1}": column
            for name, value in tallest.items()
            for index, column in enumerate(value.reshape(longest, -1).T)
        }
        if others := sorted(variables.keys() - tallest.keys()):
            notes.append(Guess(f"Left out the shorter variables {others}.", "sheet"))
        return iter([pd.DataFrame(columns)])
    return _array_frames(variables[_choose(list(variables), sheet, "numeric variable", notes)])


BINARY_READERS = {".parquet": _parquet_frames, ".npy": _npy_frames, ".mat": _matlab_frames}


def binary_pieces(path: Path, spelling: Spelling) -> Iterator[Table]:
    """Read a Parquet, NumPy or MATLAB file in pieces."""
    notes: list[str] = []
    first = 1
    try:
        for frame in BINARY_READERS[path.suffix.lower()](path, spelling.sheet, notes):
            check_width(frame.shape[1])
            has_names = not isinstance(frame.columns, pd.RangeIndex)
            names = [str(name) if has_names else "" for name in frame.columns]
            frame.index = pd.RangeIndex(first, first + len(frame))
            first += len(frame)
            yield Table.of(frame, names, has_names, spelling, notes, "row")
    except TableError:
        raise
    except Exception as error:  # Each reader has error classes of its own.
        raise TableError(f"{path} cannot be read: {str(error).rstrip('.')}") from error
