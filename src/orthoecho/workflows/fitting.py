"""Pose a table as a problem, and fit and validate a model on it."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from orthoecho.checks import check_number
from orthoecho.data.cells import key
from orthoecho.data.columns import Table
from orthoecho.data.inputs import distinct_labels, make_inputs, plan_inputs
from orthoecho.readout.classifier import MOST_CLASSES
from orthoecho.workflows.describing import describe
from orthoecho.workflows.problems import Classification, Regression, SeriesRegression, Splits

_FEW_VALUES = 30
_LABEL_NAME = re.compile(r"class|label|categor|species|type|digit|kind")


def pose(
    table: Table,
    targets: list[str],
    ignored: list[str],
    group: str | None,
    expansion: str,
    task: str = "auto",
) -> Regression:
    """Choose the inputs and read the targets."""
    kind: type[Regression] = SeriesRegression if expansion == "reservoir" else Regression
    if task == "classify" or (task == "auto" and _holds_labels(table, targets)):
        kind, y = Classification, _labels(table, targets)
        is_unknown = pd.isna(y)
    else:
        table = _oldest_first(table, ignored) if kind.in_time_order else table
        y = np.column_stack([table.numbers(name) for name in targets])
        is_unknown = np.isnan(y.sum(axis=1))
        y = y[:, 0] if len(targets) == 1 else y
    if is_unknown.all():
        raise ValueError(f"No row has a value for {', '.join(map(repr, targets))}: choose another.")
    if is_unknown.any():
        table.notes.append(
            f"Did not fit {is_unknown.sum():,} row(s) with no target, the first on "
            f"{table.where(int(is_unknown.argmax()))}."
        )
        if not kind.in_time_order:
            table, y = table.rows(~is_unknown), y[~is_unknown]
    recipes = plan_inputs(table, {*targets, *ignored, *([group] if group else [])})
    if not recipes:
        raise ValueError(
            "The table has no input columns: to continue a single series, use `orthoecho forecast`."
        )
    groups = pd.factorize(np.array([*map(key, table.labels(group))]))[0] if group else None
    if groups is not None and not groups.any():
        raise ValueError(f"Column {group!r} holds one group alone: leave --group out.")
    X = make_inputs(table, recipes, in_time_order=kind.in_time_order)
    return kind(X, y, groups, recipes, targets, group, expansion)


def _holds_labels(table: Table, targets: list[str]) -> bool:
    """Text is labels. So are two whole numbers, and a few under a name such as "class"."""
    if len(targets) > 1 or table.kind(targets[0]) != "number":
        return table.kind(targets[0]) == "text"
    values = pd.Series(table.numbers(targets[0])).dropna().unique()
    if np.any(values % 1) or not 2 <= len(values) <= min(_FEW_VALUES, len(table) // 3):
        return False
    is_labels = len(values) == 2 or bool(_LABEL_NAME.search(key(targets[0])))
    taken, other = ("labels", "regress") if is_labels else ("amounts", "classify")
    table.notes.append(
        f"Took the {len(values)} values of {targets[0]!r} as {taken}; --task {other} changes that."
    )
    return is_labels


def _labels(table: Table, targets: list[str]) -> Any:
    """The labels, each in its commonest spelling, with None where there is none."""
    if len(targets) > 1:
        raise ValueError("A classifier predicts one column: give one --target.")
    labels = table.labels(targets[0])
    spellings = distinct_labels(labels)
    if len(spellings) > min(MOST_CLASSES, max(2, len(table) // 2)):
        raise ValueError(
            f"Column {targets[0]!r} has {len(spellings):,} different values, too many to be "
            "classes: choose another target, or --task regress for numbers."
        )
    return np.array([label and spellings[key(label)] for label in labels], dtype=object)


def _oldest_first(table: Table, ignored: list[str]) -> Table:
    """Turn a table over if its dates run backwards."""
    for name in table.names:
        if name not in ignored and table.kind(name) == "date":
            steps = table.dates(name).dropna().diff().dt.total_seconds()
            if (steps < 0).sum() > (steps > 0).sum():
                table.notes.append(f"The dates in {name!r} run backwards: read from the last row.")
                return table.rows(slice(None, None, -1))
            break
    return table


def plan_validation(problem: Regression, n_folds: int, seed: int) -> tuple[str, Splits] | None:
    """Describe the validation and give its splits, if there is to be one."""
    if n_folds:
        check_number("--folds, unless 0,", n_folds, 2, 100, whole=True)
    n_folds = min(n_folds, len(problem.y) // 2)
    return problem.splits(n_folds, seed) if n_folds >= 2 else None


def tune_on_part(
    problem: Regression, model: Any, trials: int, seed: int
) -> tuple[Any, tuple[str, Splits]]:
    """Tune on the training rows of one split, so that its other rows still give an honest error."""
    from orthoecho.search.tuning import tune

    train, test = list(problem.splits(4, seed)[1])[-1]
    tuned = tune(model, **problem.arguments(train), trials=trials, random_state=seed)
    return tuned, (f"{len(test):,} rows that tuning did not see", [(train, test)])


def fit_and_validate(
    problem: Regression,
    model: Any,
    validation: tuple[str, Splits] | None,
    tell: Callable[[str], None],
) -> dict[str, Any]:
    """Fit the model to all the rows, and return its held-out scores beside a baseline's."""
    n_rows = len(problem.y)
    problem.fit(model, np.arange(n_rows))
    figures = describe(model, problem.targets) | {"rows": n_rows}
    if validation:
        figures["validation"], splits = validation
        held_out = []
        for index, (train, test) in enumerate(splits, 1):
            tell(f"Validating, fold {index}")
            if isinstance(problem, Classification) and len(set(problem.y[train])) < 2:
                raise ValueError(
                    "A fold would train on one class alone: add rows, or use --folds 0."
                )
            ours = problem.predict(problem.fit(clone(model), train), test)
            held_out.append((test, ours, problem.baseline(train, test)))
        figures |= problem.scores(*map(np.concatenate, zip(*held_out, strict=True)))
    return figures
