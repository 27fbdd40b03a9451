"""Fit a model to a problem, and validate it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from orthoecho.cli.steps.describing import describe
from orthoecho.cli.steps.explaining import Explanation, Sizes
from orthoecho.cli.steps.problems import Classification, Regression, Splits
from orthoecho.core.arrays import Integers
from orthoecho.core.checks import check_number
from orthoecho.polynomial.reading.by_column import PolynomialReading


class Outcome(NamedTuple):
    """What a fit found: the figures to print and save, and what only a plot needs."""

    model: BaseEstimator
    figures: dict[str, Any]
    reading: PolynomialReading | None
    held_out: tuple[Integers, np.ndarray] | None = None  # Rows, and their predictions.
    sizes: Sizes | None = None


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
    *,
    with_sizes: bool = False,
) -> Outcome:
    """Fit the model to all the rows, and find its held-out scores beside a baseline's."""
    n_rows = len(problem.y)
    fitted = problem.fit(model, np.arange(n_rows))
    fitted.use_encoding(problem.encoding)
    reading = PolynomialReading.of(saved := fitted.saved())
    explanation = Explanation(problem, reading, with_sizes=with_sizes) if reading else None
    found = explanation.importance() if explanation else {}
    figures = describe(saved, problem.targets, found) | {"rows": n_rows}
    if reading and reading.findings.outliers:
        figures["set_aside"] = [*map(problem.where, reading.findings.outliers)]
    held_out = sizes = None
    if validation:
        figures["validation"], splits = validation
        rows, ours, linear = _predict_folds(problem, model, splits, explanation, tell)
        figures |= problem.scores(rows, ours, linear)
        held_out, sizes = (rows, ours), explanation.sizes() if explanation and with_sizes else None
    if explanation:
        figures |= explanation.short_formulas()
    return Outcome(fitted, figures, reading, held_out, sizes)


def _predict_folds(
    problem: Regression,
    model: BaseEstimator,
    splits: Splits,
    explanation: Explanation | None,
    tell: Callable[[str], None],
) -> list[np.ndarray]:
    """The held-out rows, the model's predictions of them, and the baseline's."""
    held_out = []
    for index, (train, test) in enumerate(splits, 1):
        tell(f"Validating, fold {index}")
        if isinstance(problem, Classification) and len(set(problem.y[train])) < 2:
            only = np.full(len(test), problem.y[train[0]], dtype=object)
            held_out.append((test, only, only))  # One class is all that it could predict.
            continue
        fitted = problem.fit(clone(model), train)
        held_out.append((test, problem.predict(fitted, test), problem.baseline(train, test)))
        if explanation and (reading := PolynomialReading.of(fitted.saved())):
            explanation.add_fold(reading, train, test)
    return [*map(np.concatenate, zip(*held_out, strict=True))]
