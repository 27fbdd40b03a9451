"""Checks on targets and labels."""

import numpy as np
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from orthoecho.core.arrays import Data, Floats, Labels, is_frame, is_series
from orthoecho.core.checks import require_finite


def require_numbers(values: Data, name: str) -> None:
    """Name the first column of a DataFrame or Series that holds dates or text."""
    if not (is_frame(values) or is_series(values)) or all(
        kind.kind in "fiub" for kind in np.ravel(values.dtypes)
    ):
        return
    frame = values.to_frame() if values.ndim == 1 else values
    for label, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        where = f"Column {label!r} of {name}" if values.ndim == 2 else name
        if column.dtype.kind == "M":
            raise ValueError(f"{where} holds dates: make it the index, or leave it out.")
        try:
            column.astype(np.float64)
        except (TypeError, ValueError) as error:
            cure = "leave it out, or give it as numbers"
            cure = "to predict labels, use a classifier" if values.ndim == 1 else cure
            raise ValueError(f"{where} holds more than numbers ({error}): {cure}.") from error


def _require_given(y: Data) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def check_targets(y: Data, n_rows: int, name: str = "y", unused_rows: int = 0) -> Floats:
    """Convert targets to a float64 vector or matrix, finite after the first ``unused_rows``."""
    _require_given(y)
    columns = y.columns if is_frame(y) else None
    if not (type(y) is np.ndarray and y.dtype == np.float64 and y.ndim in (1, 2) and y.size):
        require_numbers(y, name)
        y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {len(y)}: give one target a row.")
    require_finite(y[unused_rows:], name, columns, unused_rows)
    return y


def check_labels(y: Data, n_rows: int) -> Labels:
    """Convert class labels to a vector with one for each row or sequence."""
    _require_given(y)
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubU"
    labels = y if is_plain else column_or_1d(y, warn=True)
    if len(labels) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows or sequences but y has {len(labels)}: give one each."
        )
    if labels.dtype.kind == "f":
        require_finite(labels, "y")
    if labels.dtype.kind == "O":
        for row, label in enumerate(labels):
            if not isinstance(label, str) and isinstance(labels[0], str):
                raise ValueError(f"y has {label!r} among its text labels at row {row}: mend it.")
    if not (is_plain or isinstance(labels[0], str)):
        check_classification_targets(labels)
    return labels
