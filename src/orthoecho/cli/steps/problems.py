"""A table posed as a learning problem: its rows, its default model and its baseline."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import confusion_matrix, root_mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from orthoecho.core.arrays import Flags, Floats, Integers, Labels
from orthoecho.core.blocks import Source, column_scaling
from orthoecho.core.lags import lag_matrix
from orthoecho.core.metrics import nmse, outcomes
from orthoecho.models.polynomial_classifier import PolynomialClassifier
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_classifier import ReservoirClassifier
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.polynomial.fitting.outliers import OutlierWarning
from orthoecho.readout.classifier import ClassifierReadout
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.stages import Encode

type Splits = Iterable[tuple[Integers, Integers]]

_BASELINE_LAGS, _BASELINE_FEATURES = 20, 1000


@dataclass(frozen=True)
class Regression:
    """Independent rows, each with numbers to predict."""

    X: Floats  # Encoded.
    y: Floats | Labels
    groups: Integers | None
    encoding: Encode
    targets: list[str]
    expansion: str
    in_time_order: bool  # Whether validation must keep it.
    where: Callable[[int], str] = str  # Where a row is in the file.
    training: dict[str, Any] | None = None  # The settings of ``train_mask``, if it is to fit.

    @property
    def has_effects(self) -> bool:
        """Whether its model is a polynomial regressor, whose inputs' effects can be drawn."""
        return type(self) is Regression

    def default_model(self, seed: int) -> BaseEstimator:
        """The estimator for this problem."""
        return PolynomialRegressor()

    def fit(self, model: BaseEstimator, rows: Integers) -> BaseEstimator:
        """Fit a model to some of the rows; or a copy of it, if its mask is to be trained."""
        if self.training is not None:
            from orthoecho.search.training.masks import train_mask

            with warnings.catch_warnings(action="ignore", category=UserWarning):  # The report says.
                return train_mask(model, **self.arguments(rows), **self.training)
        with warnings.catch_warnings(action="ignore", category=OutlierWarning):
            return model.fit(**self.arguments(rows))  # The command names them by their lines.

    def arguments(self, rows: Integers) -> dict[str, Any]:
        """What fitting to some of the rows takes."""
        return {"X": self.X[rows], "y": self.y[rows]}

    def predict(self, model: BaseEstimator, rows: Integers) -> np.ndarray:
        """Predict some of the rows."""
        return model.predict(self.X[rows])

    def baseline(self, train: Integers, test: Integers) -> np.ndarray:
        """Predict by a linear model."""
        model = make_pipeline(StandardScaler(), RidgeReadout())
        return self.predict(model.fit(**self.arguments(train)), test)

    def splits(self, n_folds: int, seed: int) -> tuple[str, Splits]:
        """Describe the validation, and give its training and test rows."""
        if self.groups is not None:
            n_folds = min(n_folds, len(set(self.groups)))
            folds = GroupKFold(n_folds).split(self.X, groups=self.groups)
            return f"{n_folds} folds of whole groups", folds
        if self.in_time_order:
            # Folds that learn from a few first rows would say little of a fit to them all.
            folds = TimeSeriesSplit(n_folds, test_size=len(self.X) // (2 * n_folds)).split(self.X)
            return f"{n_folds} folds in time order", folds
        folds = KFold(n_folds, shuffle=True, random_state=seed).split(self.X)
        return f"{n_folds} shuffled folds", folds

    def scores(self, rows: Integers, ours: np.ndarray, linear: np.ndarray) -> dict[str, Any]:
        """Each target's errors on held-out rows."""
        truth, ours, linear = (np.reshape(v, (len(rows), -1)) for v in (self.y[rows], ours, linear))
        scored = ~np.isnan(truth.sum(axis=1))
        errors = {}
        for column, name in enumerate(self.targets):
            true = truth[scored, column]
            errors[name] = {
                self.expansion: errors_of(true, ours[scored, column]),
                "linear": errors_of(true, linear[scored, column]),
            }
        return {"errors": errors}


class SeriesRegression(Regression):
    """Rows in time order. One whose target is missing drives the reservoir but is not fitted."""

    def default_model(self, seed: int) -> BaseEstimator:
        return ReservoirRegressor(random_state=seed)

    def arguments(self, rows: Integers) -> dict[str, Any]:
        parts, is_known, y = self._recordings(rows), self._is_known(), np.nan_to_num(self.y)
        return {
            "X": [self.X[part] for part in parts],
            "y": [y[part] for part in parts],
            "sample_weight": None if is_known.all() else [is_known[part] for part in parts],
        }

    def predict(self, model: BaseEstimator, rows: Integers) -> Floats:
        """Predict rows that follow the fitted ones, or whole recordings from rest."""
        predicted = np.full_like(self.y, np.nan)
        for part in self._recordings(rows):
            predicted[part] = model.predict(self.X[part], None if self.groups is None else [])
        return predicted[rows]

    def splits(self, n_folds: int, seed: int) -> tuple[str, Splits]:
        """The folds share out the rows that have targets. The others go with their neighbours."""
        known, groups = np.flatnonzero(self._is_known()), self.groups
        if groups is not None and not np.ptp(groups[known]):
            raise ValueError("One recording alone has targets: give it by itself, or --folds 0.")
        own = replace(self, X=self.X[known], groups=None if groups is None else groups[known])
        title, folds = Regression.splits(own, min(n_folds, len(known) // 2), seed)
        tests = [known[test] for _, test in folds]
        if groups is None:
            return title, [(np.arange(t[0]), np.arange(t[0], t[-1] + 1)) for t in tests]
        are_held = (np.isin(groups, groups[test]) for test in tests)
        return title, [(np.flatnonzero(~held), np.flatnonzero(held)) for held in are_held]

    def baseline(self, train: Integers, test: Integers) -> Floats:
        """Predict by a linear filter of the recent inputs."""
        mean, deviation = column_scaling(self.X)
        standard = (self.X - mean) / np.where(deviation > 0, deviation, 1)
        n_lags = min(_BASELINE_LAGS, _BASELINE_FEATURES // standard.shape[1])
        # Each row's number, and those of the rows before it in its recording, or −1.
        taps = np.empty((len(standard), n_lags + 1), dtype=np.int64)
        for part in self._recordings(np.arange(len(standard))):
            taps[part] = lag_matrix(np.append(np.full(n_lags, -1), part), n_lags)
        padded = np.vstack([standard, np.zeros(standard.shape[1])])

        def gather(row_numbers: np.ndarray) -> Floats:
            return padded[row_numbers].reshape(len(row_numbers), -1)

        def lagged(rows: Integers) -> Source:
            source = Source.of(cast(Floats, taps[rows]), self.y[rows])
            return source.map(gather, padded[taps[0]].size)

        model = RidgeReadout().fit_blocks(lagged(train[self._is_known()[train]]))
        return np.concatenate([model.predict(block.features) for block in lagged(test)])

    def _is_known(self) -> Flags:
        return ~np.isnan(self.y.reshape(len(self.y), -1).sum(axis=1))

    def _recordings(self, rows: Integers) -> list[Integers]:
        if self.groups is None:
            return [rows]
        return [rows[at] for at in pd.Series(rows).groupby(self.groups[rows]).indices.values()]


class Classification(Regression):
    """Independent rows, each with a label."""

    def default_model(self, seed: int) -> BaseEstimator:
        is_reservoir = self.expansion == "reservoir"
        return ReservoirClassifier(random_state=seed) if is_reservoir else PolynomialClassifier()

    def baseline(self, train: Integers, test: Integers) -> np.ndarray:
        model = make_pipeline(StandardScaler(), ClassifierReadout("ova"))
        return self.predict(model.fit(**self.arguments(train)), test)

    def splits(self, n_folds: int, seed: int) -> tuple[str, Splits]:
        counts = np.unique(self.y, return_counts=True)[1]
        if self.groups is not None or self.in_time_order or counts.max() < n_folds:
            return super().splits(n_folds, seed)
        splitter = StratifiedKFold(n_folds, shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # A rare class is simply in fewer folds.
            return f"{n_folds} stratified folds", list(splitter.split(self.X, self.y))

    def scores(self, rows: Integers, ours: np.ndarray, linear: np.ndarray) -> dict[str, Any]:
        truth, classes = self.y[rows], np.unique(self.y).tolist()
        return {
            "accuracy": {
                self.expansion: np.mean(ours == truth),
                "linear": np.mean(linear == truth),
            },
            "classes": classes,
            "confusion": confusion_matrix(truth, ours, labels=classes).tolist(),
            "by_class": {name: outcomes(truth == name, ours == name) for name in classes},
        }


def errors_of(truth: Floats, predicted: Floats) -> dict[str, float]:
    """The RMSE and the NMSE of one target."""
    return {"rmse": root_mean_squared_error(truth, predicted), "nmse": nmse(truth, predicted)}
