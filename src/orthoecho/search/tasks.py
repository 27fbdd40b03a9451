"""What a sweep asks of each model."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone

from orthoecho.analysis.memory import memory_capacity
from orthoecho.core.arrays import Data, Floats, is_frame
from orthoecho.core.checks import check_choice
from orthoecho.core.metrics import nmse
from orthoecho.core.recordings import joined
from orthoecho.data import generators
from orthoecho.data.public import load_santafe
from orthoecho.estimator.parts import Composite
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.reservoir.base import Reservoir

TASKS = ("santafe", "narma10", "laser", "channel", "memory")


class Task(Protocol):
    """A frozen dataclass, whose fields are all that its scores depend on."""

    @property
    def measure(self) -> str:
        """The name of the score."""

    def score(self, model: Any) -> float:
        """Fit an estimator of the kind that the task is for, and score it."""


@dataclass(frozen=True)
class Prediction:
    """Fit to the first rows, and score the rest."""

    X: Data
    y: Data
    n_train: int
    measure: str = "nmse"
    weights: Floats | None = None

    def score(self, model: BaseEstimator) -> float:
        """NMSE, or a classifier's accuracy."""
        early, late = slice(self.n_train), slice(self.n_train, None)
        rows = self.X.iloc if is_frame(self.X) else self.X
        weighted = {} if self.weights is None else {"sample_weight": self.weights[early]}
        predicted = model.fit(rows[early], self.y[early], **weighted).predict(rows[late])
        weights = None if self.weights is None else self.weights[late]
        if self.measure == "accuracy":
            return float(np.average(self.y[late] == predicted, weights=weights))
        return _weighted_nmse(self.y[late], predicted, weights)


@dataclass(frozen=True)
class Recordings:
    """Fit to the first recordings, and score all the rows of the others, each run from rest."""

    X: list[Data]
    y: list[Floats]
    n_train: int
    weights: list[Floats] | None
    measure: ClassVar[str] = "nmse"

    def score(self, model: ReservoirRegressor) -> float:
        """NMSE, over the held-out recordings together."""
        early, late = slice(self.n_train), slice(self.n_train, None)
        model.fit(self.X[early], self.y[early], self.weights and self.weights[early])
        predicted = np.concatenate([model.predict(rows, warmup=[]) for rows in self.X[late]])
        weights = joined(self.weights[late]) if self.weights else None
        return _weighted_nmse(joined(self.y[late]), predicted, weights)


def weighted_variance(values: Floats, weights: Floats) -> Floats:
    """Of each column. That of a constant is exactly 0."""
    values, weights = values[weights > 0], weights[weights > 0]
    shifted = values - values[0]
    deviations = shifted - np.average(shifted, axis=0, weights=weights)
    return np.average(np.square(deviations), axis=0, weights=weights)


def _weighted_nmse(truth: Floats, predicted: Floats, weights: Floats | None) -> float:
    """NMSE, with each row counted as often as its weight says."""
    if weights is None:
        return nmse(truth, predicted)
    counts = weights > 0
    truth, predicted = (np.reshape(rows, (len(rows), -1))[counts] for rows in (truth, predicted))
    errors = np.average(np.square(predicted - truth), axis=0, weights=weights[counts])
    variance = weighted_variance(truth, weights[counts])
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.where(errors == 0, 0.0, errors / variance).mean())


@dataclass(frozen=True)
class Backtest:
    """A forecaster's own score on the end of the series."""

    X: Data
    y: Data
    measure: ClassVar[str] = "backtest_score"

    def score(self, model: Forecaster) -> float:
        """See ``Forecaster.backtest_score_``."""
        return model.fit(self.y, self.X).backtest_score_


@dataclass(frozen=True)
class Memory:
    """The memory capacity of a reservoir, or of a model's."""

    measure: ClassVar[str] = "memory_capacity"

    def score(self, model: Reservoir | Composite) -> float:
        """See ``memory_capacity``."""
        return memory_capacity(reservoir_of(model)).total


def reservoir_of(model: Reservoir | Composite) -> Any:
    """An unfitted copy of a model's reservoir, seeded as the model would; or of a reservoir."""
    return model.part("reservoir") if isinstance(model, Composite) else clone(model)


def built_in_task(name: str) -> Task:
    """One of ``TASKS``."""
    check_choice("task", name, TASKS)
    if name == "memory":
        return Memory()
    if name == "narma10":
        return Prediction(*generators.narma10(6000, random_state=0), 4000)
    if name == "channel":
        return Prediction(*generators.channel_equalisation(6000, random_state=0), 4000)
    series = load_santafe() if name == "santafe" else generators.lorenz_haken(4001, random_state=0)
    return Prediction(series[:4000, None], series[1:4001], 3000)
