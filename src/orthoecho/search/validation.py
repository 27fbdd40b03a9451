"""One number for how well a model does on rows that it was not fitted to. Lower is better."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from orthoecho.arrays import Data
from orthoecho.metrics import nmse
from orthoecho.models.forecaster import Forecaster
from orthoecho.models.recordings import is_several, joined
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout

_TRAINING_SHARE = 0.75


def validation_error(model: Any, X: Data, y: Data, seed: int, sample_weight: Data = None) -> float:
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
        # The Brier score breaks ties in accuracy.
        return float(
            np.mean(~is_own[np.arange(len(y)), chances.argmax(axis=1)])
            + np.square(chances - is_own).mean()
        )
    return nmse(y, cross_val_predict(model, X, y, cv=KFold(4, shuffle=True, random_state=seed)))


def _later_rows_error(model: ReservoirRegressor, X: Data, y: Data, weights: Data) -> float:
    readout = RidgeReadout() if model.readout is None else model.readout
    if isinstance(readout, RidgeReadout) and readout.alpha == "auto":
        # Its search for the penalty already validates, at no further cost.
        model.set_params(readout=RidgeReadout(validation="forward"))
        return model.fit(X, y, weights).readout_.validation_error_
    Xs, ys = (X, y) if is_several(X) else ([X], [y])
    cuts = [int(_TRAINING_SHARE * len(rows)) for rows in Xs]

    def halves(recordings: Any) -> tuple[list[Any], list[Any]]:
        pairs = list(zip(map(np.asarray, recordings), cuts, strict=True))
        return [values[:cut] for values, cut in pairs], [values[cut:] for values, cut in pairs]

    (early, late), (early_y, late_y) = halves(Xs), halves(ys)
    early_weights, late_weights = halves(
        [np.ones(len(v)) for v in ys]
        if weights is None
        else weights
        if is_several(X)
        else [weights]
    )
    predicted = model.fit(early, early_y, early_weights).predict(late, warmup=early)
    counts = joined(late_weights) > 0
    return nmse(joined(late_y)[counts], joined(predicted)[counts])
