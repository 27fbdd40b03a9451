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
_MATLAB_NUMBERS = b"double", b"single", b"int", b"uint", b"logical"


def _choose(names: list[str], chosen: str | None, what: str, notes: list[str]) -> str:
    """Pick a workbook's sheet or a MATLAB file's variable."""
    matches = [name for name in names if chosen is None or name.lower() == chosen.lower()]
    matches = [chosen] if chosen in names else matches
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
            frame = batch.to_pandas(ignore_metadata=True)
            # pandas stores a period as its number, and says in the metadata of what.
            for column in (file.schema_arrow.pandas_metadata or {}).get("columns", []):
                name, kind = column["field_name"], column["numpy_type"]
                if kind.startswith("period[") and frame[name].dtype.kind in "if":
                    counts = frame[name].astype("Int64").fillna(pd.NaT.value).to_numpy(np.int64)
                    frame[name] = pd.PeriodIndex.from_ordinals(
                        counts, freq=pd.PeriodDtype(kind).freq
                    )
            yield frame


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


def _npz_frames(path: Path, sheet: str | None, notes: list[str]) -> Iterator[Frame]:
    with np.load(path) as archive:
        return _variable_frames(dict(archive), sheet, notes)


def _matlab_frames(path: Path, sheet: str | None, notes: list[str]) -> Iterator[Frame]:
    from scipy.io import matlab

    is_hdf5 = matlab.matfile_version(path)[0] == 2
    return _variable_frames(
        _hdf5_variables(path) if is_hdf5 else matlab.loadmat(path), sheet, notes
    )


def _hdf5_variables(path: Path) -> dict[str, object]:
    """MATLAB 7.3 stores each array transposed, and text as numbers of the class "char"."""
    try:
        import h5py
    except ImportError as error:
        raise ValueError("MATLAB 7.3 files need h5py: run `pip install h5py`.") from error
    with h5py.File(path) as file:
        return {
            name: item[()].T
            for name, item in file.items()
            if isinstance(item, h5py.Dataset)
            and item.attrs.get("MATLAB_class", b"").startswith(_MATLAB_NUMBERS)
            and not item.attrs.get("MATLAB_empty")
        }


def _variable_frames(
    stored: dict[str, object], sheet: str | None, notes: list[str]
) -> Iterator[Frame]:
    """Vectors of the greatest length are the columns; else one matrix is the table."""
    arrays = {name: v.squeeze() for name, v in stored.items() if isinstance(v, np.ndarray)}
    variables = {
        name: v for name, v in arrays.items() if v.dtype.kind in "biuf" and v.ndim in (1, 2)
    }
    if not variables:
        raise ValueError("it holds no vector or matrix of numbers, outside any struct or cell")
    longest = max(map(len, variables.values()))
    tallest = {name: value for name, value in variables.items() if len(value) == longest}
    if sheet is None:
        columns = {
            name if value.ndim == 1 else f"{name}{index + 1}": column
            for name, value in tallest.items()
            for index, column in enumerate(value.reshape(longest, -1).T)
        }
        if others := sorted(variables.keys() - tallest.keys()):
            notes.append(Guess(f"Left out the shorter variables {others}.", "sheet"))
        return iter([pd.DataFrame(columns)])
    return _array_frames(variables[_choose(list(variables), sheet, "numeric variable", notes)])


BINARY_READERS = {
    ".parquet": _parquet_frames,
    ".npy": _npy_frames,
    ".npz": _npz_frames,
    ".mat": _matlab_frames,
}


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
