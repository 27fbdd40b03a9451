"""Fit a model to a problem, and validate it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from orthoecho.cli.steps.describing import describe
from orthoecho.cli.steps.problems import Classification, Regression, Splits
from orthoecho.core.checks import check_number


def plan_validation(problem: Regression, n_folds: int, seed: int) -> tuple[str, Splits] | None:
    """Describe the validation and give its splits, if there is to be one."""
    if n_folds:
        check_number("--folds, unless 0,", n_folds, 2, 100, whole=True)
    n_folds = min(n_folds, len(problem.y) // 2)
    return problem.splits(n_folds, seed) if n_folds >= 2 else None


def tune_on_part(
    problem: Regression, model: BaseEstimator, trials: int, seed: int
) -> tuple[BaseEstimator, tuple[str, Splits]]:
    """Tune on the training rows of one split, so that its other rows still give an honest error."""
    from orthoecho.search.tuning import tune

    train, test = list(problem.splits(4, seed)[1])[-1]
    tuned = tune(model, **problem.arguments(train), trials=trials, random_state=seed)
    return tuned, (f"{len(test):,} rows that tuning did not see", [(train, test)])


def fit_and_validate(
    problem: Regression,
    model: BaseEstimator,
    validation: tuple[str, Splits] | None,
    tell: Callable[[str], None],
) -> dict[str, Any]:
    """Fit the model to all the rows, and return its held-out scores beside a baseline's."""
    n_rows = len(problem.y)
    problem.fit(model, np.arange(n_rows))
    model.use_encoding(problem.encoding)
    figures = describe(model.saved(), problem.targets) | {"rows": n_rows}
    if validation:
        figures["validation"], splits = validation
        held_out = []
        for index, (train, test) in enumerate(splits, 1):
            tell(f"Validating, fold {index}")
            if isinstance(problem, Classification) and len(set(problem.y[train])) < 2:
                only = np.full(len(test), problem.y[train[0]], dtype=object)
                held_out.append((test, only, only))  # One class is all that it could predict.
                continue
            ours = problem.predict(problem.fit(clone(model), train), test)
            held_out.append((test, ours, problem.baseline(train, test)))
        figures |= problem.scores(*map(np.concatenate, zip(*held_out, strict=True)))
    return figures
