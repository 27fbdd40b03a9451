"""One recording is a table. Several are a list of tables, or of signals with one value a step."""

from itertools import islice

import numpy as np

from orthoecho.core.arrays import Data, Floats, is_series


def is_several(X: Data, *, n_inputs: int | None = None, y: Data = None) -> bool:
    """Tell a list of recordings from a list of rows.

    Only 1-D items of equal length can be either. The model's number of inputs settles that if it is
    known, and so do targets that are not as long. Else a list of arrays is recordings, with a
    list of targets; other forms are rows, unless they are longer than they are many.

    >>> is_several([np.zeros(9), np.ones(9)]), is_several([[0, 1], [2, 3]])
    (True, False)
    """
    is_list = isinstance(X, list | tuple) or (
        isinstance(X, np.ndarray) and (X.ndim == 3 or (X.ndim == 1 and X.dtype == object))
    )
    if not is_list or len(X) == 0 or np.ndim(X[0]) != 1:
        return is_list and len(X) > 0 and np.ndim(X[0]) == 2
    length = len(X[0])
    if any(np.ndim(item) == 1 and len(item) != length for item in X):
        return True
    if n_inputs is not None or length == 1:
        return n_inputs == 1 and length > 1
    if y is not None and any(np.shape(first)[:1] != (length,) for first in islice(y, 1)):
        return False
    are_arrays = isinstance(X[0], np.ndarray) or is_series(X[0])
    if y is None:
        return are_arrays
    return length > len(X) or (are_arrays and isinstance(y, list | tuple))


def as_table(recording: Data) -> Data:
    """One of several recordings, with a signal as a single column."""
    return np.asarray(recording)[:, None] if np.ndim(recording) == 1 else recording


def one_for_each(name: str, values: Data, n_recordings: int | None) -> list[Data]:
    """Split an argument that goes with several recordings. None is for a single one."""
    if n_recordings is None:
        return [values]
    if values is None:
        return [None] * n_recordings
    if len(values) != n_recordings:
        raise ValueError(
            f"There are {n_recordings} recordings, so {name} must be a list of as many arrays. "
            "If the list holds the rows of one recording, make it an array."
        )
    return list(values)


def joined(recordings: list[Floats]) -> Floats:
    """All the rows, without a copy where there is one recording."""
    return recordings[0] if len(recordings) == 1 else np.concatenate(recordings)
