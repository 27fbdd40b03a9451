"""One recording is a 2-D array. Several are a list of them."""

from typing import Any

import numpy as np

from orthoecho.core.arrays import Data, Floats
from orthoecho.core.checks import check_inputs


def is_several(X: Data) -> bool:
    """Tell a list of recordings from a list of rows."""
    is_list = isinstance(X, list | tuple) or (
        isinstance(X, np.ndarray) and (X.ndim == 3 or (X.ndim == 1 and X.dtype == object))
    )
    return is_list and len(X) > 0 and np.ndim(X[0]) == 2


def check_recordings(estimator: Any, X: Data, *, reset: bool) -> list[Floats]:
    """Convert one or several recordings to a list of finite matrices with the same columns."""
    if not is_several(X):
        return [check_inputs(estimator, X, reset=reset)]
    return [
        check_inputs(estimator, rows, reset=reset and index == 0, name=f"Recording {index} of X")
        for index, rows in enumerate(X)
    ]


def one_for_each(name: str, values: Data, X: Data) -> list[Data]:
    """Split an argument that goes with X in the way that X is split."""
    if not is_several(X):
        return [values]
    if values is None:
        return [None] * len(X)
    if len(values) != len(X):
        raise ValueError(f"X has {len(X)} recordings, so {name} must be a list of as many arrays.")
    return list(values)


def joined(recordings: list[Floats]) -> Floats:
    """All the rows, without a copy where there is one recording."""
    return recordings[0] if len(recordings) == 1 else np.concatenate(recordings)
