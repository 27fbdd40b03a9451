"""The stage that corrects a model's first rows after a start from rest."""

from typing import Annotated, NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import kernel
from orthoecho.core.compiled.machine import assemble, copy_values
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import ONSET_ROW, Running, Stage, Stages, State


class Onset(Stage):
    """out = levels[t] + gains[t] (row − centres[t]) within ``limits``, t rows after rest.

    Later rows pass as they are. A state holds t as ``onset_row`` for as long as the stage acts.
    """

    kind = "onset"
    levels: Annotated[Floats, Holds("rows outputs")]
    gains: Annotated[Floats, Holds("rows outputs", 0, 1)]
    centres: Annotated[Floats, Holds("rows outputs")]
    limits: Annotated[Floats, Holds("outputs 2")]

    @property
    def n_inputs(self) -> int:
        return len(self.limits)

    @property
    def n_outputs(self) -> int:
        return len(self.limits)

    @property
    def n_rows(self) -> int:
        """For how many rows it acts."""
        return len(self.levels)

    @property
    def has_memory(self) -> bool:
        return True

    def row_in(self, state: State) -> int:
        """How far a state is into the onset: from 0, at rest, to ``n_rows``."""
        return min(max(state.get(ONSET_ROW, self.n_rows), 0), self.n_rows)

    def compile(self, noise_stream: int) -> Running:
        table = np.ascontiguousarray(np.stack([self.levels, self.gains, self.centres]))
        parts = _Parts(table, np.array(self.limits, order="C"), np.zeros(1, np.int64))
        machine = assemble(_advance_onset, parts, self.n_outputs)
        return Running.of(machine)._replace(onset=_Counter(parts.position, self))

    def check(self) -> None:
        require(self.n_rows, "the onset has no rows")
        require(np.all(self.limits[:, 0] <= self.limits[:, 1]), "the limits are reversed")


def split_onset(stages: Stages) -> tuple[Stages, Onset | None]:
    """The stages before any onset, which stands last; and that onset."""
    last = stages[-1]
    return (stages[:-1], last) if isinstance(last, Onset) else (stages, None)


class _Parts(NamedTuple):
    table: Floats  # The levels, the gains and the centres.
    limits: Floats
    position: Integers


@kernel
def _advance_onset(parts: _Parts, rows: Floats, out: Floats) -> int:
    table, limits, position = parts
    copy_values(rows, 0, out, 0, len(rows) * len(limits))
    for row in range(min(len(rows), table.shape[1] - position[0])):
        t = position[0]
        for output in range(len(limits)):
            value, gain = table[0, t, output], table[1, t, output]
            if gain > 0:  # Where there is none, a link may have overflowed.
                value += gain * (rows[row, output] - table[2, t, output])
            out[row, output] = min(max(value, limits[output, 0]), limits[output, 1])
        position[0] = t + 1
    return len(rows)


class _Counter(NamedTuple):
    position: Integers
    stage: Onset

    def read(self) -> State:
        row = int(self.position[0])
        return {ONSET_ROW: row} if row < self.stage.n_rows else {}

    def write(self, state: State) -> None:
        self.position[0] = self.stage.row_in(state)
