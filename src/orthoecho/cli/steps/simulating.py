"""Run a saved forecaster free over a table's rows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from orthoecho.cli.steps.predicting import without_targets
from orthoecho.core.arrays import Floats, Frame
from orthoecho.forecast.floors import held_at_floor
from orthoecho.forecast.runs import Ending, run_free
from orthoecho.forecast.time_axis import continue_index, is_dated
from orthoecho.models.table_runs import TableRuns
from orthoecho.stages import Floor, Loop
from orthoecho.stages.average import HAS_FLOOR
from orthoecho.stages.base import PREDICTION_NOISE
from orthoecho.store.findings.forecasters import ForecasterFindings, average_of
from orthoecho.store.saved import Saved
from orthoecho.tables.arrangement import Arrangement, Keys, arrange
from orthoecho.tables.columns import Table
from orthoecho.tables.reading import joined
from orthoecho.tables.remarks import TableError
from orthoecho.tables.time_order import as_numbers

# A run starts from this share of its rows, and at most so many, unless the lags need more.
_KNOWN_SHARE, _MOST_KNOWN = 0.1, 50
# Times are often printed rounded. These are shares of a step.
_UNEVEN, _OTHER_STEP = 0.4, 0.02


def simulation(ending: Ending, y: Floats, inputs: Floats) -> tuple[Floats, int]:
    """A recording's free run, which begins with the measured rows that start it; and their number.

    y is NaN where it was not measured. If it is given for the first rows alone, all those count.
    """
    is_measured = ~np.isnan(y).any(axis=1)
    n_known = int(np.append(is_measured, False).argmin())
    if n_known == len(y) or is_measured[n_known:].any():
        loops = [one.model for one in ending.average.members if isinstance(one.model, Loop)]
        needed = max((loop.lags.max_lag for loop in loops), default=1)
        wanted = max(needed, 1, min(_MOST_KNOWN, int(_KNOWN_SHARE * len(y))))
        n_known = min(n_known, wanted, len(y) - 1)
    later = ending.simulate(np.hstack([y, inputs])[:n_known], inputs[n_known:])
    return np.vstack([y[:n_known], later]), n_known


@contextmanager
def noting(notes: list[str], prefix: str = "") -> Iterator[None]:
    """Turn warnings into notes."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    notes += [
        prefix + str(one.message).replace("set floor=", "give --set floor=") for one in caught
    ]


def time_steps(arrangement: Arrangement) -> Floats:
    """From each row to the next, in seconds if the times are dates. It may be empty."""
    if arrangement.times is None or arrangement.is_counted:
        return np.empty(0)
    times = as_numbers(arrangement.times)
    steps = np.concatenate([np.diff(times[rows]) for _, rows in arrangement.recordings])
    return steps[~np.isnan(steps)]


class TableSimulator:
    """A system is simulated, each recording from its own start. A series is continued."""

    def __init__(
        self, model: Saved, notes: dict[str, Any], *, level: float | None, from_rest: bool
    ) -> None:
        if level is not None:
            raise ValueError(
                "A forecaster's intervals come from `orthoecho forecast`: leave --level out."
            )
        found = model.findings
        assert isinstance(found, ForecasterFindings)
        self._model, self._layout, self._from_rest = model, found.layout, from_rest
        self._ending = Ending(average_of(model.stages), found.recent, found.n_rows)
        self.encoding, self._step = found.encoding(model.stages), notes.get("time_step")
        self._targets = [*map(str, found.layout.outputs)]
        is_series = notes.get("is_series") or model.stream_state or not found.layout.inputs
        self._continues, self._closing = is_series and not from_rest, list[str]()

    def predict(self, pieces: Iterator[Table], keys: Keys) -> Iterator[tuple[Table, Frame]]:
        """The whole table, with a row of the run for each of its own."""
        table = joined(pieces)
        y = np.full((len(table), len(self._targets)), np.nan)
        for column, name in enumerate(self._targets):
            if table.has(name) and table.find(name) not in table.unnamed:
                y[:, column] = table.numbers(table.find(name))
        if self._continues:
            values, is_free = self._continued(table, keys), np.ones(len(table), dtype=bool)
        else:
            values, is_free = self._simulated(without_targets(table, self._targets), keys, y)
        for name, truth, run in zip(self._targets, y[is_free].T, values[is_free].T, strict=True):
            if len(errors := (run - truth)[~np.isnan(truth)]):
                self._closing.append(
                    f"Free-run error in {name!r}, over {len(errors):,} row(s): RMSE "
                    f"{np.sqrt(np.square(errors).mean()):.4g}, where its deviation is "
                    f"{np.nanstd(truth):.4g}."
                )
        yield table, pd.DataFrame(values, columns=self._targets)

    def closing_notes(self) -> list[str]:
        """The free run's error, if the table had the outputs."""
        return self._closing

    def _simulated(self, table: Table, keys: Keys, y: Floats) -> tuple[Floats, np.ndarray]:
        encoding = replace(self.encoding, in_time_order=True)
        arrangement = TableRuns(encoding, self._model.numeric_stages, None, keys).arrange(table)
        self._check_steps(table, time_steps(arrangement))
        values, is_free, counts = np.empty_like(y), np.ones(len(y), dtype=bool), []
        for (label, rows), inputs in zip(
            arrangement.recordings, self._inputs(table, arrangement), strict=True
        ):
            given = y[rows] * (np.nan if self._from_rest else 1)
            with noting(table.notes, f"{', '.join(label)}: " * bool(label)):
                values[rows], n_known = simulation(self._ending, given, inputs)
            is_free[rows[:n_known]] = False
            counts.append(n_known)
        runs = "the run" if len(counts) == 1 else f"each of {np.count_nonzero(counts):,} run(s)"
        if known := sorted(set(counts) - {0}):
            span = " to ".join(dict.fromkeys(f"{count:,}" for count in (known[0], known[-1])))
            table.notes.append(
                f"Started {runs} from its first {span} measured row(s), which are copied. No later "
                "measurement enters it."
            )
        if n_at_rest := counts.count(0):
            runs = "the run" if len(counts) == 1 else f"{n_at_rest:,} run(s)"
            cause = f", with no first value of {', '.join(map(repr, self._targets))}"
            table.notes.append(
                f"Started {runs} from rest{cause * (not self._from_rest)}: the first rows are "
                "only as right as that guess."
            )
        return values, is_free

    def _continued(self, table: Table, keys: Keys) -> Floats:
        measured = [table.find(n) for n in (*self._targets, *self.encoding.names) if table.has(n)]
        arrangement = arrange(table, keys, measured, "forecast")
        if len(arrangement.recordings) > 1:
            raise ValueError(
                f"The model continues one series, and the table has {len(arrangement.recordings):,}"
                ": give that one's rows alone, or run each from rest with --from-rest."
            )
        if not self._model.stream_state:
            self._check_times(table, arrangement)
        average, state, floor = (
            self._ending.average,
            self._model.starting_state,
            self._model.stages[-1],
        )
        assert state
        assert isinstance(floor, Floor)
        (running := average.start(PREDICTION_NOISE)).restore(state)
        (inputs,) = self._inputs(without_targets(table, self._targets), arrangement)
        with noting(table.notes):
            values = run_free(running, average.n_variables, inputs)
            values = held_at_floor(values, floor, self._targets) if HAS_FLOOR in state else values
        table.notes.append("Continued the model's series, by one step for each row.")
        return values[np.argsort(arrangement.order)]

    def _inputs(self, table: Table, arrangement: Arrangement) -> list[Floats]:
        starts, inputs = arrangement.starts, np.empty((len(table), 0))
        if self.encoding.inputs:
            encoding = self.encoding.refusing_gaps() if self._continues else self.encoding
            before = np.tile(encoding.fills(), (len(starts), 1))
            inputs = encoding.apply(table.rows(arrangement.order), before, starts)
        return np.split(inputs, starts[1:])

    def _check_steps(self, table: Table, steps: Floats) -> None:
        if not len(steps):
            return
        usual = np.median(steps)
        if n_uneven := np.count_nonzero(np.abs(steps - usual) > _UNEVEN * usual):
            table.notes.append(
                f"The time is uneven at {n_uneven:,} row(s), but each row was taken as one step."
            )
        elif isinstance(self._step, float) and abs(steps.mean() / self._step - 1) > _OTHER_STEP:
            table.notes.append(
                f"The rows are {steps.mean():.4g} apart in time, but each was taken as one of the "
                f"model's steps of {self._step:.4g}: resample them, or do not trust the run."
            )

    def _check_times(self, table: Table, arrangement: Arrangement) -> None:
        """A row's time, if both sides have one, must be that of its step."""
        due, given = continue_index(self._layout.index, len(table) + 1), arrangement.times
        if due is None or given is None or not (is_dated(due) or due.name in arrangement.time):
            return
        times, order = as_numbers(due), arrangement.order
        is_due = np.abs(as_numbers(given)[order] - times[:-1]) < _UNEVEN * np.diff(times)
        if not is_due.all():
            row = int(is_due.argmin())
            cause = (
                f"The series goes on at {due[row]}, but {table.where(order[row])} has another time"
            )
            raise TableError(cause, "give a row for each step after the training rows", "time")
