"""Errors relative to the spread of the target."""

import numpy as np

from orthoecho.arrays import Data


def nmse(y_true: Data, y_pred: Data) -> float:
    """Mean squared error over the variance of the target, averaged over outputs.

    0 is perfect, and predicting the mean gives 1. A constant target gives 0 if it is met
    exactly and infinity if not.

    >>> nmse([0, 1, 2, 3], [0, 1, 2, 4])
    0.2
    """
    truth, prediction = (np.asarray(values, dtype=np.float64) for values in (y_true, y_pred))
    if truth.size == 0:
        raise ValueError("y_true is empty: give at least one value.")
    truth, prediction = (values.reshape(len(values), -1) for values in (truth, prediction))
    if truth.shape != prediction.shape:
        raise ValueError(
            f"y_true has shape {np.shape(y_true)} but y_pred has {np.shape(y_pred)}: "
            "they must match."
        )
    errors = np.square(prediction - truth).mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.where(errors == 0, 0.0, errors / truth.var(axis=0)).mean())


def nrmse(y_true: Data, y_pred: Data) -> float:
    """Root mean squared error over the deviation of the target: the root of ``nmse``.

    >>> nrmse([0, 2], [0.5, 2.5])
    0.5
    """
    return float(np.sqrt(nmse(y_true, y_pred)))
