"""Check a sweep's data, and choose the rows or recordings that it holds out."""

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import has_fit_parameter

from orthoecho.core.arrays import Data, Floats, is_frame
from orthoecho.core.checks import check_number, check_weights, require_finite
from orthoecho.core.recordings import as_table, is_several, one_for_each
from orthoecho.estimator.encoding import plain_values
from orthoecho.estimator.targets import check_targets
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.search.tasks import TASKS, Backtest, Prediction, Recordings, Task, built_in_task
from orthoecho.search.validation import some_rows


def make_task(
    model: BaseEstimator, X: Data, y: Data, weights: Data, name: str | None, train_share: float
) -> Task:
    """A built-in task by its name, or one on the user's data."""
    if name is not None and all(given is None for given in (X, y, weights)):
        return built_in_task(name)
    if name is not None or y is None:
        raise ValueError(
            f"Give either X and y, with any sample_weight, or task= one of {', '.join(TASKS)}."
        )
    if weights is not None and not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"{type(model).__name__} takes no sample_weight: leave it out.")
    if isinstance(model, Forecaster):
        return Backtest(X, y)
    check_number("train_share", train_share, 0, 1, above=True)
    if is_classifier(model):
        return _shuffled_rows(X, y, weights, train_share)
    if not is_several(X, y=y):
        return _later_rows(X, y, weights, train_share)
    X = [*map(as_table, X)]
    y, weights = one_for_each("y", y, len(X)), one_for_each("sample_weight", weights, len(X))
    if len(X) == 1:
        return _later_rows(X[0], y[0], weights[0], train_share)
    if not isinstance(model, ReservoirRegressor):
        raise ValueError(
            f"{type(model).__name__} takes one recording: give X as one table, "
            "or use a ReservoirRegressor."
        )
    return _later_recordings(X, y, weights, train_share)


def _shuffled_rows(X: Data, y: Data, weights: Data, train_share: float) -> Prediction:
    # Labelled rows often come sorted by class.
    order = np.random.default_rng(0).permutation(len(y))
    X = [X[i] for i in order] if isinstance(X, list) else some_rows(_plain(X), order)
    weights = _weights(weights, len(y))[order]
    n_train = _training_rows(weights, train_share)
    return Prediction(X, np.asarray(y)[order], n_train, "accuracy", _unless_ones(weights))


def _later_rows(X: Data, y: Data, weights: Data, train_share: float) -> Prediction:
    X = _table(_plain(X), "X")
    y, weights = check_targets(y, len(X)), _weights(weights, len(X))
    return Prediction(X, y, _training_rows(weights, train_share), weights=_unless_ones(weights))


def _later_recordings(
    X: list[Data], y: list[Data], weights: list[Data], train_share: float
) -> Recordings:
    for index, rows in enumerate(X):
        X[index] = _table(rows, f"Recording {index} of X")
        y[index] = check_targets(y[index], len(rows), f"y[{index}]")
        weights[index] = _weights(weights[index], len(rows))
    # A DataFrame's columns are found by name.
    widths = {rows.shape[1] for rows in X if not is_frame(rows)}
    for name, shapes in ("X", widths), ("y", {values.shape[1:] for values in y}):
        if len(shapes) > 1:
            raise ValueError(
                f"The recordings of {name} differ in their columns: give each the same."
            )
    totals = np.cumsum([*map(np.count_nonzero, weights)])
    cuts = np.flatnonzero((totals > 0) & (totals < totals[-1]))
    if not len(cuts):
        raise ValueError(
            "A sweep needs two recordings with a positive weight, one to fit and one to score: "
            "weight another, or give one recording alone."
        )
    last = cuts[np.abs(totals[cuts] - train_share * totals[-1]).argmin()]
    is_weighted = any(_unless_ones(part) is not None for part in weights)
    return Recordings(X, y, int(last) + 1, weights if is_weighted else None)


def _training_rows(weights: Floats, train_share: float) -> int:
    """Share out only the rows that count, so that a gap in the targets empties neither side."""
    counted = np.flatnonzero(weights)
    if len(counted) < 2:
        raise ValueError(
            "A sweep needs two rows with a positive weight, one to fit and one to score: give more."
        )
    return int(counted[np.clip(round(train_share * len(counted)), 1, len(counted) - 1)])


def _plain(X: Data) -> Data:
    """A DataFrame of plain numbers as an array, which lanes need."""
    values = plain_values(X) if is_frame(X) else None
    return X if values is None else values


def _table(X: Data, name: str) -> Data:
    if is_frame(X):
        return X
    X = np.asarray(X, dtype=np.float64)
    if X.ndim != 2:
        raise ValueError(f"{name} must have shape (n_rows, n_inputs), not {X.shape}.")
    return require_finite(X, name)


def _weights(given: Data, n_rows: int) -> Floats:
    weights = check_weights(given, n_rows, may_be_zero=True)
    return np.ones(n_rows) if weights is None else weights


def _unless_ones(weights: Floats) -> Floats | None:
    return None if np.all(weights == 1) else weights
