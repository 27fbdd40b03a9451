"""Fit a system to the experiments in a table, and judge it by its free runs."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from orthoecho.cli.steps.describing import describe
from orthoecho.cli.steps.histories import even_recording, times_of
from orthoecho.cli.steps.posing import Roles, inputs_for
from orthoecho.cli.steps.simulating import noting, simulation, time_steps
from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.estimator.encoding import leave_out
from orthoecho.forecast.backtests import score
from orthoecho.forecast.folds import blocked_folds
from orthoecho.forecast.forecaster import Forecaster
from orthoecho.forecast.runs import Ending
from orthoecho.models.table_runs import timing_of
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.stages import Encode
from orthoecho.stages.encode import CategoryColumn, NumberColumn
from orthoecho.store.findings.forecasters import ForecasterFindings, average_of
from orthoecho.tables.arrangement import arrange
from orthoecho.tables.columns import Table


class Experiments(NamedTuple):
    """Recordings of one system at even steps, each with its outputs and then its encoded inputs."""

    recordings: list[Floats]
    targets: list[str]
    encoding: Encode
    time_step: float | None

    def fit(self, model: Forecaster) -> Forecaster:
        """Without dates, so that it is taken for a system and not for a series that drifts."""
        count, names = len(self.targets), self.encoding.input_names
        y = [pd.DataFrame(rows[:, :count], columns=self.targets) for rows in self.recordings]
        X = [pd.DataFrame(rows[:, count:], columns=names) for rows in self.recordings]
        model.fit([one.squeeze(axis=1) for one in y], X).use_encoding(self.encoding)
        return model


class Runs(NamedTuple):
    """A fitted system on each experiment: its free run, and its one-step errors after the start."""

    simulated: list[Floats]
    n_known: list[int]
    residuals: list[Floats]


def read_experiments(table: Table, roles: Roles, inputs: list[str]) -> Experiments:
    """With no ``inputs``, they are all the columns that have no other role."""
    targets, keys = roles.targets, roles.keys
    if both := set(targets) & set(inputs):
        raise ValueError(f"{both.pop()!r} cannot be both a target and an input: choose one.")
    arrangement = arrange(table, keys, targets + inputs, "series")
    y = np.column_stack([table.numbers(name) for name in targets])
    for name, column in zip(targets, y.T, strict=True):
        if (count := len(np.unique(column[~np.isnan(column)]))) < 2:
            fault = "never changes" if count else "is empty"
            raise ValueError(f"Column {name!r} {fault}: choose another target.")
    order, others = arrangement.order, [n for n in table.names if inputs and n not in inputs]
    roles = roles._replace(ignored=[*roles.ignored, *others])
    encoding = inputs_for(table.rows(order), roles, arrangement.time, y[order], is_series=True)
    encoding = _without_constants(encoding, table)
    if set(encoding.names) <= set(arrangement.time):
        raise ValueError(
            "The table has no input but its time: to continue a series, use `orthoecho forecast`."
        )
    timing = timing_of(table, arrangement, keys)
    encoding = replace(encoding, group=tuple(keys.group or ()), timing=timing)
    before = np.tile(encoding.fills(), (len(arrangement.recordings), 1))
    X = encoding.apply(table.rows(order), before, arrangement.starts)
    values = pd.DataFrame(np.hstack([y, X[np.argsort(order)]]))
    values.columns = [*targets, *encoding.input_names]
    times = times_of(table, arrangement, len(targets) + encoding.n_inputs, keys)
    recordings = []
    for label, rows in arrangement.recordings:
        own = replace(table, notes=[])
        frame, n_rows = even_recording(own, values, times, rows, targets)
        if frame is not None:
            recordings.append(frame.to_numpy())
        if frame is not None and n_rows < len(rows):
            own.notes.append(f"Skipped the last {len(rows) - n_rows:,} row(s), with no target.")
        table.notes.extend(f"{', '.join(label)}: " * bool(label) + note for note in own.notes)
    if not recordings:
        raise ValueError("No experiment has enough rows to identify a system: give longer ones.")
    steps = time_steps(arrangement)
    usual = steps[np.abs(steps - np.median(steps)) < np.median(steps) / 2] if len(steps) else steps
    return Experiments(recordings, targets, encoding, float(usual.mean()) if len(usual) else None)


def _without_constants(encoding: Encode, table: Table) -> Encode:
    """The lags of an input that never changes would only use up the model's weights."""
    columns = []
    for column in encoding.columns:
        is_lone = isinstance(column, CategoryColumn) and len(column.levels) == 1
        if is_lone or (isinstance(column, NumberColumn) and len(set(column.span)) == 1):
            leave_out(table, column.name, "it never changes")
        else:
            columns.append(column)
    return replace(encoding, columns=tuple(columns))


def as_system(model: Any, seed: int) -> Forecaster:
    """A forecaster that is judged by whole simulations."""
    return Forecaster(model, trend=False, season=None, floor=None, random_state=seed)


def identified(
    data: Experiments, model: Forecaster, seed: int, notes: list[str]
) -> tuple[dict[str, Any], Runs]:
    """Fit the model, and find its free-run errors beside a linear model's and the mean's."""
    linear = as_system(RidgeReadout(), seed)
    is_linear = repr(model) == repr(linear)
    with noting(notes):
        runs = _runs(data, data.fit(model))
    fits = {"model": (model, runs)}
    if not is_linear:
        with noting([]):  # It is only a yardstick.
            fits["linear"] = linear, _runs(data, data.fit(linear))
    count, folds = len(data.targets), blocked_folds(data.recordings, None)
    outputs = np.concatenate(data.recordings)[:, :count]
    mean, deviation = outputs.mean(axis=0), outputs.std(axis=0)

    def figures_of(relative: float, n_folds: int, errors: list[Floats]) -> dict[str, Any]:
        held_out = {"nrmse": relative, "rows": sum(fold.n_rows for fold in folds[:n_folds])}
        held_out |= {"rmse": relative * deviation.item()} if count == 1 else {}
        rmse = np.sqrt(np.square(np.concatenate(errors)).mean(axis=0))
        return {"held_out": held_out, "training_rmse": dict(zip(data.targets, rmse, strict=True))}

    errors = {}
    for name, (fitted, own) in fits.items():
        chosen = fitted.candidates_.query("share > 0")
        parts = zip(data.recordings, own.simulated, own.n_known, strict=True)
        misses = [(run - rows[:, :count])[n_known:] for rows, run, n_known in parts]
        errors[name] = figures_of(fitted.backtest_score_, chosen.n_folds.min(), misses)
    n_folds = model.candidates_.query("share > 0").n_folds.min()
    misses = [(fold.truths(count) - mean) / deviation for fold in folds[:n_folds]]
    errors["mean"] = figures_of(
        score(np.concatenate(misses), is_simulation=True),
        n_folds,
        [rows[n:, :count] - mean for rows, n in zip(data.recordings, runs.n_known, strict=True)],
    )
    sizes = {"rows": len(outputs), "experiments": len(data.recordings)}
    return describe(model.saved()) | sizes | {"free_run": errors}, runs


def _runs(data: Experiments, model: Forecaster) -> Runs:
    saved, count, runs = model.saved(), len(data.targets), Runs([], [], [])
    assert isinstance(saved.findings, ForecasterFindings)
    ending = Ending(average_of(saved.stages), saved.findings.recent, saved.findings.n_rows)
    for rows in data.recordings:
        try:
            simulated, n_known = simulation(ending, rows[:, :count], rows[:, count:])
        except DivergenceError:  # The fit has said that the system is unstable.
            simulated, n_known = np.full((len(rows), count), np.nan), 1
        predicted = ending.running(rows[:n_known]).apply(rows[n_known:])
        runs.simulated.append(simulated)
        runs.n_known.append(n_known)
        runs.residuals.append(rows[n_known:, :count] - predicted)
    return runs
