"""Measures of how good predictions are."""

import numpy as np

from orthoecho.core.arrays import Data


def nmse(y_true: Data, y_pred: Data) -> float:
    """Mean squared error over the variance of the target, averaged over outputs.

    0 is perfect, and predicting the mean gives 1. A constant target gives 0 if it is met
    exactly and infinity if not.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,) or (n_rows, n_outputs)

    Returns
    -------
    float

    Examples
    --------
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

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,) or (n_rows, n_outputs)

    Returns
    -------
    float

    Examples
    --------
    >>> nrmse([0, 2], [0.5, 2.5])
    0.5
    """
    return float(np.sqrt(nmse(y_true, y_pred)))


def outcomes(is_true: Data, is_predicted: Data) -> dict[str, float]:
    """One class's sensitivity, precision and F1 (NaN where undefined), and the four counts."""
    cells = 2 * np.asarray(is_true, dtype=int) + np.asarray(is_predicted, dtype=int)
    tn, fp, fn, tp = np.bincount(cells, minlength=4).tolist()
    return {
        "sensitivity": tp / (tp + fn) if tp + fn else np.nan,
        "precision": tp / (tp + fp) if tp + fp else np.nan,
        "f1": 2 * tp / (2 * tp + fp + fn) if tp + fp + fn else np.nan,
    } | {"tn": tn, "fn": fn, "fp": fp, "tp": tp}
