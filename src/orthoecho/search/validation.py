"""One number for how well a model does on rows that it was not fitted to. Lower is better."""

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from orthoecho.core.arrays import Data, Flags, Floats, Integers, is_frame
from orthoecho.core.metrics import nmse
from orthoecho.core.recordings import as_table, is_several, one_for_each
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout

_TRAINING_SHARE, _LEAST_TRAINING_SHARE = 0.75, 0.4
# In standard errors, a gain that counts.
_DOUBT = 0.5


def validation_error(
    model: BaseEstimator, X: Data, y: Data, seed: int, sample_weight: Data = None
) -> float:
    """Models of series are judged on later rows or recordings than they saw; others by 4 folds."""
    model = clone(model)
    if isinstance(model, Forecaster):
        return model.fit(y, X).backtest_score_
    if isinstance(model, ReservoirRegressor):
        if n_fitted := _recordings_to_fit(X, y):
            return _later_recordings_error(model, X, y, sample_weight, n_fitted)
        return _later_rows_error(model, X, y, sample_weight)
    if is_classifier(model):
        folds = StratifiedKFold(4, shuffle=True, random_state=seed)
        chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        return float(label_losses(chances, np.unique(y) == np.asarray(y)[:, None]).mean())
    return nmse(y, cross_val_predict(model, X, y, cv=KFold(4, shuffle=True, random_state=seed)))


def label_losses(chances: Floats, is_own: Flags) -> Floats:
    """For each item, 1 if its likeliest class is wrong. The Brier score is added, to break ties."""
    is_right = is_own[np.arange(len(chances)), chances.argmax(axis=1)]
    return ~is_right + np.square(chances - is_own).mean(axis=1)


def is_better(losses: Floats, others: Floats, weights: Floats | None = None) -> bool:
    """Whether some items' losses are lower than the others', by more than their chance suggests."""
    gains = (others - losses) * (1 if weights is None else weights)
    return bool(gains.mean() > _DOUBT * gains.std() / np.sqrt(len(gains)))


def _recordings_to_fit(X: Data, y: Data) -> int:
    """How many recordings to fit, if the others are to be held out whole. 0 is for too few."""
    ends = np.cumsum([*map(len, X)]) if is_several(X, y=y) else np.ones(1)
    count = int(np.searchsorted(ends, _TRAINING_SHARE * ends[-1], side="right"))
    return count if count and ends[count - 1] >= _LEAST_TRAINING_SHARE * ends[-1] else 0


def _later_recordings_error(
    model: ReservoirRegressor, X: Data, y: Data, weights: Data, n_fitted: int
) -> float:
    """Each held-out recording starts from rest, and its first rows count like the others."""
    X, y = [*map(as_table, X)], one_for_each("y", y, len(X))
    weights = one_for_each("sample_weight", weights, len(X))
    model.fit(X[:n_fitted], y[:n_fitted], weights[:n_fitted])
    predicted = [model.predict(rows, warmup=[]) for rows in X[n_fitted:]]
    return _error(y[n_fitted:], predicted, weights[n_fitted:])


def _later_rows_error(model: ReservoirRegressor, X: Data, y: Data, weights: Data) -> float:
    readout = model.part("readout")
    if isinstance(readout, RidgeReadout) and readout.alpha == "auto":
        # Its search for the penalty already validates, at no further cost.
        model.set_params(readout=RidgeReadout(validation="forward"))
        return model.fit(X, y, weights).readout_.validation_error_
    count = len(X) if is_several(X, y=y) else None
    early, late = _halves([*map(as_table, one_for_each("X", X, count))])
    early_y, late_y = _halves(one_for_each("y", y, count))
    early_weights, late_weights = _halves(one_for_each("sample_weight", weights, count))
    predicted = model.fit(early, early_y, early_weights).predict(late, warmup=early)
    return _error(late_y, predicted, late_weights)


def _error(y: list[Data], predicted: Data, weights: list[Data]) -> float:
    """The NMSE of the recordings' rows that have weight and a target, which a washout may lack."""
    truth = np.concatenate(y, dtype=np.float64, casting="unsafe")
    has_weight = [
        np.broadcast_to(own is None or np.asarray(own) > 0, len(part))
        for part, own in zip(y, weights, strict=True)
    ]
    counts = np.isfinite(truth.reshape(len(truth), -1)).all(axis=1) & np.concatenate(has_weight)
    return nmse(truth[counts], np.concatenate(predicted)[counts])


def _halves(recordings: list[Data]) -> tuple[list[Data], list[Data]]:
    """The training rows of each recording, and its later rows."""
    if recordings[0] is None:
        return recordings, recordings
    cuts = [(rows, int(_TRAINING_SHARE * len(rows))) for rows in recordings]
    early = [some_rows(rows, slice(cut)) for rows, cut in cuts]
    return early, [some_rows(rows, slice(cut, None)) for rows, cut in cuts]


def some_rows(X: Data, rows: slice | Integers) -> Data:
    """Rows by position. A DataFrame stays one, so that each fit encodes it as the last will."""
    return X.iloc[rows] if is_frame(X) else np.asarray(X)[rows]
