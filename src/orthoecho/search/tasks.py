"""What a sweep asks of each model."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from orthoecho.analysis.memory import memory_capacity
from orthoecho.core.arrays import Data, is_frame
from orthoecho.core.checks import check_choice, check_number, require_finite
from orthoecho.core.metrics import nmse
from orthoecho.core.recordings import is_several
from orthoecho.data import generators
from orthoecho.data.public import load_santafe
from orthoecho.estimator.encoding import plain_values
from orthoecho.estimator.parts import Composite
from orthoecho.estimator.protocols import Predictor
from orthoecho.estimator.targets import check_targets
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.reservoir.base import Reservoir
from orthoecho.search.validation import some_rows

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

    def score(self, model: Predictor) -> float:
        """NMSE, or a classifier's accuracy."""
        early, late = slice(self.n_train), slice(self.n_train, None)
        rows = self.X.iloc if is_frame(self.X) else self.X
        truth, predicted = self.y[late], model.fit(rows[early], self.y[early]).predict(rows[late])
        if self.measure == "accuracy":
            return float(np.mean(truth == predicted))
        return nmse(truth, predicted)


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
        reservoir = model.part("reservoir") if isinstance(model, Composite) else model
        return memory_capacity(reservoir).total


def _built_in(name: str) -> Task:
    check_choice("task", name, TASKS)
    if name == "memory":
        return Memory()
    if name == "narma10":
        return Prediction(*generators.narma10(6000, random_state=0), 4000)
    if name == "channel":
        return Prediction(*generators.channel_equalisation(6000, random_state=0), 4000)
    series = load_santafe() if name == "santafe" else generators.lorenz_haken(4001, random_state=0)
    return Prediction(series[:4000, None], series[1:4001], 3000)


def make_task(model: BaseEstimator, X: Data, y: Data, name: str | None, train_share: float) -> Task:
    """A built-in task by its name, or one on the user's data."""
    if (name is None) == (y is None):
        raise ValueError(f"Give either X and y, or task= one of {', '.join(TASKS)}.")
    if name is not None:
        return _built_in(name)
    if isinstance(model, Forecaster):
        return Backtest(X, y)
    check_number("train_share", train_share, 0, 1, above=True)
    if is_frame(X) and (values := plain_values(X)) is not None:
        X = values  # Lanes need an array.
    n_train = min(round(train_share * len(y)), len(y) - 1)
    if is_classifier(model):
        # Labelled rows often come sorted by class.
        order = np.random.default_rng(0).permutation(len(y))
        X = [X[i] for i in order] if isinstance(X, list) else some_rows(X, order)
        return Prediction(X, np.asarray(y)[order], n_train, "accuracy")
    if is_several(X, y=y):
        raise ValueError("A sweep of a regressor takes one recording: give X as one table.")
    X = X if is_frame(X) else require_finite(np.asarray(X, dtype=np.float64), "X")
    if X.ndim != 2:
        raise ValueError(f"X must have shape (n_rows, n_inputs), not {X.shape}.")
    return Prediction(X, check_targets(y, len(X)), n_train)
