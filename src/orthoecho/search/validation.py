"""One number for how well a model does on rows that it was not fitted to. Lower is better."""

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from orthoecho.core.arrays import Data, Integers, is_frame
from orthoecho.core.metrics import nmse
from orthoecho.core.recordings import as_table, is_several, joined, one_for_each
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout

_TRAINING_SHARE = 0.75


def validation_error(
    model: BaseEstimator, X: Data, y: Data, seed: int, sample_weight: Data = None
) -> float:
    """Models of series are judged only on rows later than those they saw; others by 4 folds."""
    model = clone(model)
    if isinstance(model, Forecaster):
        return model.fit(y, X).backtest_score_
    if isinstance(model, ReservoirRegressor):
        return _later_rows_error(model, X, y, sample_weight)
    if is_classifier(model):
        folds = StratifiedKFold(4, shuffle=True, random_state=seed)
        chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        is_own = np.unique(y) == np.asarray(y)[:, None]
        is_right = is_own[np.arange(len(y)), chances.argmax(axis=1)]
        # The Brier score breaks ties in accuracy.
        return float(np.mean(~is_right) + np.square(chances - is_own).mean())
    return nmse(y, cross_val_predict(model, X, y, cv=KFold(4, shuffle=True, random_state=seed)))


def _later_rows_error(model: ReservoirRegressor, X: Data, y: Data, weights: Data) -> float:
    readout = model.part("readout")
    if isinstance(readout, RidgeReadout) and readout.alpha == "auto":
        # Its search for the penalty already validates, at no further cost.
        model.set_params(readout=RidgeReadout(validation="forward"))
        return model.fit(X, y, weights).readout_.validation_error_
    count = len(X) if is_several(X, y=y) else None
    early, late = _halves([*map(as_table, one_for_each("X", X, count))])
    early_y, late_y = _halves(one_for_each("y", y, count))
    if weights is None:
        predicted = model.fit(early, early_y).predict(late, warmup=early)
        return nmse(joined(late_y), np.concatenate(predicted))
    early_weights, late_weights = _halves(one_for_each("sample_weight", weights, count))
    predicted = model.fit(early, early_y, early_weights).predict(late, warmup=early)
    counts = joined(late_weights) > 0
    return nmse(joined(late_y)[counts], np.concatenate(predicted)[counts])


def _halves(recordings: list[Data]) -> tuple[list[Data], list[Data]]:
    """The training rows of each recording, and its later rows."""
    cuts = [(rows, int(_TRAINING_SHARE * len(rows))) for rows in recordings]
    early = [some_rows(rows, slice(cut)) for rows, cut in cuts]
    return early, [some_rows(rows, slice(cut, None)) for rows, cut in cuts]


def some_rows(X: Data, rows: slice | Integers) -> Data:
    """Rows by position. A DataFrame stays one, so that each fit encodes it as the last will."""
    return X.iloc[rows] if is_frame(X) else np.asarray(X)[rows]
