"""Take measured states, and the input that drove them, out of a table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from orthoecho.cli.steps.inputs import plan_inputs
from orthoecho.core.arrays import Floats
from orthoecho.estimator.encoding import leave_out
from orthoecho.stages.encode import NumberColumn
from orthoecho.tables.arrangement import Keys, arrange
from orthoecho.tables.columns import Table
from orthoecho.tables.remarks import Guess, TableError

_FEWEST_ROWS = 40


def read_states(
    table: Table, driver: str | None, ignored: Sequence[str], keys: Keys
) -> dict[str, tuple[Floats, Floats]]:
    """Each recording's states and input, by name. The input is by default the first measurement."""
    arrangement = arrange(table, keys, [*filter(None, [driver])], "series")
    rows, excluded = (
        table.rows(arrangement.order),
        {*ignored, *arrangement.time, *(keys.group or ())},
    )
    for name in table.names:
        if name not in excluded and table.kind(name) == "text":
            excluded.add(leave_out(table, name, "it holds text").name)
    encoding = plan_inputs(rows, excluded - {driver or ""}, in_time_order=True)
    encoding = replace(
        encoding, columns=tuple(c for c in encoding.columns if isinstance(c, NumberColumn))
    )
    if driver and driver not in encoding.names:
        raise TableError(f"Column {driver!r} holds no signal", "choose another input")
    if len(encoding.columns) < 2:
        raise ValueError("The table has no columns of states beside the input.")
    if not driver:
        # A counter or a clock drives nothing.
        steps = (np.diff(table.numbers(name)) for name in encoding.names)
        turns = ((own < 0).any() and (own > 0).any() for own in steps)
        driver = next(compress(encoding.names, turns), encoding.names[0])
        table.notes.append(Guess(f"Took {driver!r} as the input.", "input"))
    values, at = encoding.apply(rows, starts=arrangement.starts), encoding.names.index(driver)
    labels = [", ".join(recording.label) for recording in arrangement.recordings]
    if len(set(labels)) < len(labels):
        labels = [f"{label or 'recording'} {number}" for number, label in enumerate(labels, 1)]
    for label, (_, own) in zip(labels, arrangement.recordings, strict=True):
        if label and len(own) < _FEWEST_ROWS:
            raise TableError(f"{label} has only {len(own)} row(s)", "take them out of the table")
    parts = zip(labels, np.split(values, arrangement.starts[1:]), strict=True)
    return {label: (np.delete(part, at, axis=1), part[:, at]) for label, part in parts}
