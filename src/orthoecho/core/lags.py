"""Lag matrices."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def lag_matrix(series: np.ndarray, max_lag: int) -> np.ndarray:
    """A view whose entry ``[i, lag]`` is ``series[max_lag + i - lag]``: a value, or a row.

    >>> lag_matrix(np.arange(4), 2)
    array([[2, 1, 0],
           [3, 2, 1]])
    """
    return sliding_window_view(series, max_lag + 1, axis=0).swapaxes(1, -1)[:, ::-1]
