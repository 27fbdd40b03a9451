"""Pose a table as a learning problem, and validate a model on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from orthoecho.arrays import Floats, Integers
from orthoecho.checks import check_number
from orthoecho.data.columns import Table
from orthoecho.data.inputs import Recipe, make_inputs, plan_inputs
from orthoecho.metrics import nmse
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout

_BASELINE_LAGS = 20


@dataclass(frozen=True)
class Problem:
    """Rows in time order. A row whose target is missing drives the reservoir but is not fitted."""

    X: Any
    y: Floats
    groups: Integers | None
    recipes: list[Recipe]
    targets: list[str]
    group: str | None

    def default_model(self, seed: int) -> Any:
        """The estimator for this problem."""
        return ReservoirRegressor(random_state=seed)

    def notes(self) -> dict[str, Any]:
        """What ``predict`` needs in order to read another table as this one was read."""
        return {"inputs": self.recipes, "targets": self.targets, "group": self.group}

    def recordings(self, rows: Integers) -> list[Integers]:
        """Split rows by group."""
        if self.groups is None:
            return [rows]
        return [rows[at] for at in pd.Series(rows).groupby(self.groups[rows]).indices.values()]

    def fit(self, model: Any, rows: Integers) -> Any:
        """Fit a model to some of the rows."""
        parts, is_known = self.recordings(rows), ~np.isnan(self.y.sum(axis=1))
        y = np.nan_to_num(self.y[:, 0] if len(self.targets) == 1 else self.y)
        weights = None if is_known.all() else [is_known[part] for part in parts]
        return model.fit([self.X.iloc[part] for part in parts], [y[p] for p in parts], weights)

    def predict(self, model: Any, rows: Integers) -> Floats:
        """Predict rows that follow the fitted ones, or whole recordings from rest."""
        predicted = np.full_like(self.y, np.nan)
        for part in self.recordings(rows):
            stream = model.stream(None if self.groups is None else [])
            predicted[part] = stream.run(self.X.iloc[part]).reshape(len(part), -1)
            if self.groups is not None:
                predicted[part[: model.washout_]] = np.nan
        return predicted[rows]

    def baseline(self, train: Integers, test: Integers) -> Floats:
        """Predict by a linear filter of the recent inputs."""
        by_group = self.X if self.groups is None else self.X.groupby(self.groups)
        lagged = [by_group.shift(lag).fillna(self.X.mean()) for lag in range(_BASELINE_LAGS + 1)]
        X, train = np.hstack(lagged), train[~np.isnan(self.y[train]).any(axis=1)]
        return RidgeReadout().fit(X[train], self.y[train]).predict(X[test])

    def splits(self, n_folds: int, seed: int) -> tuple[str, Iterator[tuple[Integers, Integers]]]:
        """Describe the validation, and give its training and test rows."""
        if self.groups is None:
            return f"{n_folds} folds in time order", TimeSeriesSplit(n_folds).split(self.y)
        n_folds = min(n_folds, len(set(self.groups)))
        return f"{n_folds} folds of whole groups", GroupKFold(n_folds).split(
            self.y, groups=self.groups
        )


def pose(
    table: Table, targets: list[str], ignored: list[str], group: str | None, expansion: str
) -> Problem:
    """Choose the inputs and read the targets."""
    recipes = plan_inputs(table, {*targets, *ignored, *([group] if group else [])})
    if not recipes:
        raise ValueError(
            "The table has no input columns: to continue a single series, use `orthoecho forecast`."
        )
    y = np.column_stack([table.numbers(name) for name in targets])
    groups = pd.factorize(table.labels(group))[0] if group else None
    return Problem(
        make_inputs(table, recipes, in_time_order=True), y, groups, recipes, targets, group
    )


def fit_and_validate(
    problem: Problem, model: Any, n_folds: int, seed: int, describe: Callable[[str], None]
) -> dict[str, Any]:
    """Fit the model to all the rows, and return its cross-validated error beside a baseline's."""
    check_number("--folds", n_folds, 0, 100, whole=True)
    describe("Fitting")
    problem.fit(model, np.arange(len(problem.y)))
    figures: dict[str, Any] = {
        "model": f"Delay reservoir of {model.reservoir_.n_states_} nodes",
        "rows": len(problem.y),
        "inputs": list(problem.X.columns),
    }
    if n_folds:
        figures["validation"], splits = problem.splits(n_folds, seed)
        ours, linear = np.full_like(problem.y, np.nan), np.full_like(problem.y, np.nan)
        for index, (train, test) in enumerate(splits, 1):
            describe(f"Validating fold {index}")
            ours[test] = problem.predict(problem.fit(clone(model), train), test)
            linear[test] = problem.baseline(train, test)
        scored = ~np.isnan(ours + problem.y).any(axis=1)
        figures["errors"] = {
            name: {
                label: _errors(problem.y[scored, column], predicted[scored, column])
                for label, predicted in (("reservoir", ours), ("linear", linear))
            }
            for column, name in enumerate(problem.targets)
        }
    return figures


def _errors(truth: Floats, predicted: Floats) -> dict[str, float]:
    return {
        "rmse": float(np.sqrt(np.mean((truth - predicted) ** 2))),
        "nmse": nmse(truth, predicted),
    }
