"""Pose a table as a problem: arrange its rows, choose its inputs, and read its targets."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from orthoecho.cli.steps.drift import drifts, wanders
from orthoecho.cli.steps.inputs import plan_inputs
from orthoecho.cli.steps.problems import Classification, Regression, SeriesRegression
from orthoecho.core.arrays import Flags, Floats, Integers, Labels
from orthoecho.core.text import MISSING, key
from orthoecho.estimator.encoding import leave_out
from orthoecho.estimator.spellings import merged_spellings, merger_note
from orthoecho.models.table_runs import timing_of
from orthoecho.stages import Encode
from orthoecho.stages.classes import MOST_CLASSES
from orthoecho.tables.arrangement import Arrangement, Keys, arrange
from orthoecho.tables.columns import Table
from orthoecho.tables.dates import holds_dates
from orthoecho.tables.remarks import Guess
from orthoecho.tables.time_order import as_numbers

_FEW_VALUES = 30
_NO_CLASS = "NaN", "nan", "#N/A", "<NA>"
_LABEL_NAME = re.compile(r"class|label|categor|species|type|digit|kind")


class Roles(NamedTuple):
    """The columns that are not plain inputs."""

    targets: list[str]
    ignored: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keys: Keys = Keys()


def pose(table: Table, roles: Roles, expansion: str, task: str = "auto") -> Regression:
    """``expansion`` is "polynomial" or "reservoir"; ``task`` is "regress", "classify" or "auto"."""
    classifies = task == "classify" or (task == "auto" and _holds_labels(table, roles.targets))
    is_series = expansion == "reservoir" and not classifies
    arrangement = arrange(table, roles.keys, roles.targets, "series" if is_series else "rows")
    if roles.keys.group and len({recording.label for recording in arrangement.recordings}) == 1:
        raise ValueError(
            f"Column {roles.keys.group[0]!r} holds one group alone: leave --group out."
        )
    y = _classes(table, roles.targets) if classifies else _amounts(table, roles.targets)
    is_known = _is_known(table, roles.targets, y)
    order = arrangement.order if is_series else _in_time_order(arrangement, is_known)
    rows, y, codes = table.rows(order), y[order], _groups(arrangement, len(table), is_series)[order]
    groups = codes if np.ptp(codes) else None
    encoding = inputs_for(rows, roles, arrangement.time, y, is_series)
    X = encoding.apply(rows, starts=arrangement.starts)
    amounts = y[:, 0] if y.shape[1] == 1 else y
    if is_series:
        timing = timing_of(table, arrangement, roles.keys)
        encoding = replace(encoding, group=tuple(roles.keys.group or ()), timing=timing)
        return SeriesRegression(X, amounts, groups, encoding, roles.targets, expansion, True)
    is_drifting = groups is None and _is_drifting(rows, X, y, encoding, arrangement, roles.keys)
    if classifies:
        labels = _labels(rows, roles.targets[0], X)
        return Classification(X, labels, groups, encoding, roles.targets, expansion, is_drifting)
    return Regression(
        X, amounts, groups, encoding, roles.targets, expansion, is_drifting, rows.where
    )


def _groups(arrangement: Arrangement, n_rows: int, is_series: bool) -> Integers:
    """What validation keeps whole: each recording, or each labelled group of independent rows."""
    labels = [recording.label for recording in arrangement.recordings]
    is_labelled = not is_series and any(labels)
    codes = pd.factorize(pd.Series(labels))[0] if is_labelled else np.arange(len(labels))
    groups = np.zeros(n_rows, dtype=np.int64)
    if is_series or is_labelled or not arrangement.time:
        groups[arrangement.order] = np.repeat(codes, np.diff([*arrangement.starts, n_rows]))
    return groups


def _in_time_order(arrangement: Arrangement, is_wanted: Flags) -> Integers:
    """Some rows, all by time, so that the order of a dated file counts for nothing."""
    order = arrangement.order if arrangement.time else np.arange(len(is_wanted))
    if arrangement.times is not None:
        times = pd.Series(as_numbers(arrangement.times)[order]).ffill().bfill()
        order = order[np.argsort(times.to_numpy(), kind="stable")]
    return order[is_wanted[order]]


def inputs_for(
    table: Table, roles: Roles, time: Sequence[str], y: Floats, is_series: bool
) -> Encode:
    """Encode the columns that have no other role."""
    excluded = {*roles.targets, *roles.ignored, *(roles.keys.group or ())}
    clocks = [name for name in time if name not in excluded and name not in roles.categorical]
    # A series' time only grows, so no later row would lie where the model has been.
    if is_series and len(excluded) + len(clocks) < len(table.names):
        excluded.update(clocks)
        note = "Left out column {!r}: it is the time."
        table.notes.extend(Guess(note.format(name), "time", "none") for name in clocks)
    else:
        dates = [name for name in clocks if holds_dates(table, name)]
        excluded.update(leave_out(table, name, "it holds dates").name for name in dates)
    encoding = plan_inputs(table, excluded, roles.categorical, is_series, y)
    if not encoding.columns:
        raise ValueError(
            "The table has no input columns: to continue a single series, use `orthoecho forecast`."
        )
    return encoding


def _is_drifting(
    table: Table, X: Floats, y: Floats, encoding: Encode, arrangement: Arrangement, keys: Keys
) -> bool:
    if arrangement.time:
        is_measured = [name not in arrangement.time for name in encoding.input_names]
        is_drifting = drifts(np.hstack([X[:, is_measured], y]))
    else:
        is_drifting = keys.time is None and wanders(X, y)
    if is_drifting:
        note = "The rows drift in time, so each fold is predicted from the rows before it."
        table.notes.append(Guess(note, "time", "none"))
    return is_drifting


def _is_known(table: Table, targets: list[str], y: Floats) -> Flags:
    is_unknown = np.isnan(y).any(axis=1)
    if is_unknown.all():
        raise ValueError(f"No row has a value for {', '.join(map(repr, targets))}: choose another.")
    if is_unknown.any():
        table.notes.append(
            f"Did not fit {is_unknown.sum():,} row(s) with no target, the first on "
            f"{table.where(int(is_unknown.argmax()))}."
        )
    return np.asarray(~is_unknown)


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


def _amounts(table: Table, targets: list[str]) -> Floats:
    return np.column_stack([table.numbers(name) for name in targets])


def _classes(table: Table, targets: list[str]) -> Floats:
    """A column of 1 or 0 for each class, whatever its case, with NaN where a row has none."""
    if len(targets) > 1:
        raise ValueError("A classifier predicts one column: give one --target.")
    name, labels = targets[0], pd.Series(table.labels(targets[0]))
    is_number = table.kind(name) == "number"  # Among numbers, NA is no class either.
    text = labels.fillna("")
    labels = labels.mask(table.is_missing(text) if is_number else text.isin(_NO_CLASS))
    if labels.nunique() == 1:
        raise ValueError(f"Column {name!r} has one value in every row: choose another target.")
    codes, keys = pd.factorize(labels.map(key, na_action="ignore"))
    if len(keys) > min(MOST_CLASSES, max(2, len(table) // 2)):
        raise ValueError(
            f"Column {name!r} has {len(keys):,} different values, too many to be "
            "classes: choose another target, or --task regress for numbers."
        )
    commonest = np.argsort(-np.bincount(codes[codes >= 0], minlength=1))[:_FEW_VALUES]
    return np.where(codes[:, None] < 0, np.nan, codes[:, None] == commonest)


def _labels(table: Table, name: str, X: Floats) -> Labels:
    """The labels, of which those that differ in case are one unless the inputs tell them apart."""
    codes, spellings = table.categories(name)
    taken = merged_spellings(codes, spellings, X)
    table.notes.extend(merger_note(name, spellings, taken))
    labels = np.array(taken, dtype=object)[codes]
    if len(classes := sorted(set(labels))) == 1:
        raise ValueError(f"Column {name!r} has one value in every row: choose another target.")
    for label in (label for label in classes if key(label) in MISSING):
        table.notes.append(Guess(f"Took {label!r} as a class of {name!r}.", "missing", label))
    return labels
