"""How well a model does on rows that it was not fitted to. Lower is better."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from orthoecho.core.arrays import Data, Flags, Floats, Integers, is_frame, is_series
from orthoecho.core.metrics import nmse
from orthoecho.core.recordings import as_table, is_several, one_for_each
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout

_TRAINING_SHARE, _LEAST_TRAINING_SHARE = 0.75, 0.4
_NAMES = "X", "y", "sample_weight"


class Sample(NamedTuple):
    """Data as a model's ``fit`` takes it."""

    X: Data
    y: Data
    weights: Data = None


def quick_error(model: BaseEstimator, data: Sample, seed: int) -> float:
    """The first of ``window_errors``, or a guess at it from a single fit."""
    if isinstance(model, ReservoirRegressor) and not _recordings_to_fit(data):
        readout = model.part("readout")
        if isinstance(readout, RidgeReadout) and readout.alpha == "auto":
            # Its search for the penalty already validates, at no further cost.
            judge = clone(model).set_params(readout=RidgeReadout(validation="forward"))
            return judge.fit(*data).readout_.validation_error_
    return next(window_errors(model, data, seed))


def window_errors(model: BaseEstimator, data: Sample, seed: int) -> Iterator[float]:
    """The errors on ever earlier quarters of a series, each after a fit to the rows before it.

    Independent rows are instead shuffled into 4 folds, again and again.
    """
    while True:
        if isinstance(model, Forecaster):
            yield clone(model).fit(data.y, data.X).backtest_score_
            data = _parted(data, is_several(data.y))[0]
        elif isinstance(model, ReservoirRegressor):
            error, data = _later_error(clone(model), data)
            yield error
        else:
            yield _shuffled_error(model, data, seed)
            seed = (seed + 1) % 2**32


def _shuffled_error(model: BaseEstimator, data: Sample, seed: int) -> float:
    X, y, _ = data
    if is_classifier(model):
        folds = StratifiedKFold(4, shuffle=True, random_state=seed)
        chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        return float(label_losses(chances, np.unique(y) == np.asarray(y)[:, None]).mean())
    return nmse(y, cross_val_predict(model, X, y, cv=KFold(4, shuffle=True, random_state=seed)))


def label_losses(chances: Floats, is_own: Flags) -> Floats:
    """For each item, 1 if its likeliest class is wrong. The Brier score is added, to break ties."""
    is_right = is_own[np.arange(len(chances)), chances.argmax(axis=1)]
    return ~is_right + np.square(chances - is_own).mean(axis=1)


def is_better(losses: Floats, others: Floats, doubt: float, weights: Floats | None = None) -> bool:
    """Whether some items' losses are lower than the others', by ``doubt`` standard errors."""
    gains = (others - losses) * (1 if weights is None else weights)
    return bool(gains.mean() > doubt * gains.std() / np.sqrt(len(gains)))


def _recordings_to_fit(data: Sample) -> int:
    """How many recordings to fit, if the others are to be held out whole. 0 is for too few."""
    ends = np.cumsum([*map(len, data.X)]) if is_several(data.X, y=data.y) else np.ones(1)
    count = int(np.searchsorted(ends, _TRAINING_SHARE * ends[-1], side="right"))
    return count if count and ends[count - 1] >= _LEAST_TRAINING_SHARE * ends[-1] else 0


def _later_error(model: ReservoirRegressor, data: Sample) -> tuple[float, Sample]:
    """The error on the last quarter, and the data before it."""
    count = len(data.X) if is_several(data.X, y=data.y) else None
    X, y, weights = (one_for_each(*pair, count) for pair in zip(_NAMES, data, strict=True))
    data = Sample([*map(as_table, X)], y, weights)
    if n_fitted := _recordings_to_fit(data):
        # Each held-out recording starts from rest, and its first rows count like the others.
        early, late = (Sample(*(own[part] for own in data)) for part in np.s_[:n_fitted, n_fitted:])
        model.fit(*early)
        predicted: Data = [model.predict(rows, warmup=[]) for rows in late.X]
    else:
        early, late = _parted(data, True)
        predicted = model.fit(*early).predict(late.X, warmup=early.X)
    return _error(late.y, predicted, late.weights), early


def _error(y: list[Data], predicted: Data, weights: list[Data]) -> float:
    """The NMSE of the recordings' rows that have weight and a target, which a washout may lack."""
    truth = np.concatenate(y, dtype=np.float64, casting="unsafe")
    has_weight = [
        np.broadcast_to(own is None or np.asarray(own) > 0, len(part))
        for part, own in zip(y, weights, strict=True)
    ]
    counts = np.isfinite(truth.reshape(len(truth), -1)).all(axis=1) & np.concatenate(has_weight)
    return nmse(truth[counts], np.concatenate(predicted)[counts])


def _parted(data: Sample, is_list: bool) -> tuple[Sample, Sample]:
    """The first three quarters of the rows, or of each recording's, and the rest."""

    def part(rows: Data, is_early: bool) -> Data:
        cut = 0 if rows is None else int(_TRAINING_SHARE * len(rows))
        return (
            rows if rows is None else some_rows(rows, slice(cut) if is_early else slice(cut, None))
        )

    def of(given: Data, is_early: bool) -> Data:
        is_each = is_list and given is not None
        return [part(rows, is_early) for rows in given] if is_each else part(given, is_early)

    return Sample(*(of(own, True) for own in data)), Sample(*(of(own, False) for own in data))


def some_rows(X: Data, rows: slice | Integers) -> Data:
    """Rows by position. A DataFrame stays one, so that each fit encodes it as the last will."""
    return X.iloc[rows] if is_frame(X) or is_series(X) else np.asarray(X)[rows]
