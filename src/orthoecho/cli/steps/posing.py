"""Pose a table as a problem: choose its inputs, and read its targets."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from orthoecho.cli.steps.inputs import plan_inputs
from orthoecho.cli.steps.problems import Classification, Regression, SeriesRegression
from orthoecho.core.arrays import Labels
from orthoecho.core.text import commonest_spellings, key
from orthoecho.stages.classes import MOST_CLASSES
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import oldest_first

_FEW_VALUES = 30
_LABEL_NAME = re.compile(r"class|label|categor|species|type|digit|kind")


class Roles(NamedTuple):
    """The columns that are not plain inputs."""

    targets: list[str]
    ignored: Sequence[str] = ()
    categorical: Sequence[str] = ()
    group: str | None = None


def pose(table: Table, roles: Roles, expansion: str, task: str = "auto") -> Regression:
    """``expansion`` is "polynomial" or "reservoir"; ``task`` is "regress", "classify" or "auto"."""
    targets, ignored, categorical, group = roles
    kind: type[Regression] = SeriesRegression if expansion == "reservoir" else Regression
    if task == "classify" or (task == "auto" and _holds_labels(table, targets)):
        kind, y = Classification, _labels(table, targets)
        is_unknown = pd.isna(y)
    else:
        table = oldest_first(table, [*targets, *ignored]) if kind.in_time_order else table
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
    excluded = {*targets, *ignored, *([group] if group else [])}
    encoding = plan_inputs(table, excluded, categorical, in_time_order=kind.in_time_order)
    encoding = replace(encoding, group=group if kind.in_time_order else None)
    if not encoding.columns:
        raise ValueError(
            "The table has no input columns: to continue a single series, use `orthoecho forecast`."
        )
    groups = pd.factorize(np.array([*map(key, table.labels(group))]))[0] if group else None
    if groups is not None and not groups.any():
        raise ValueError(f"Column {group!r} holds one group alone: leave --group out.")
    return kind(encoding.apply(table), y, groups, encoding, targets, expansion)


def _holds_labels(table: Table, targets: list[str]) -> bool:
    """Text is labels. So are two whole numbers, and a few under a name such as "class"."""
    kind = table.kind(targets[0])
    if kind in ("date", "time"):
        raise ValueError(
            f"Column {targets[0]!r} holds {kind}s: choose another target, or take them as "
            "labels with --task classify."
        )
    if len(targets) > 1 or kind != "number":
        return kind == "text"
    values = pd.Series(table.numbers(targets[0])).dropna().unique()
    if np.any(values % 1) or not 2 <= len(values) <= min(_FEW_VALUES, len(table) // 3):
        return False
    is_labels = len(values) == 2 or bool(_LABEL_NAME.search(key(targets[0])))
    taken, other = ("labels", "regress") if is_labels else ("amounts", "classify")
    table.notes.append(
        f"Took the {len(values)} values of {targets[0]!r} as {taken}; --task {other} changes that."
    )
    return is_labels


def _labels(table: Table, targets: list[str]) -> Labels:
    """The labels, each in its commonest spelling, with None where there is none."""
    if len(targets) > 1:
        raise ValueError("A classifier predicts one column: give one --target.")
    labels = table.labels(targets[0])
    spellings = commonest_spellings(Counter(filter(None, labels)))
    if len(spellings) == 1:
        raise ValueError(
            f"Column {targets[0]!r} has one value in every row: choose another target."
        )
    if len(spellings) > min(MOST_CLASSES, max(2, len(table) // 2)):
        raise ValueError(
            f"Column {targets[0]!r} has {len(spellings):,} different values, too many to be "
            "classes: choose another target, or --task regress for numbers."
        )
    return np.array([label and spellings[key(label)] for label in labels], dtype=object)
