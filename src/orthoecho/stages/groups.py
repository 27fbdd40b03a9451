"""Run interleaved recordings apart, each with a state of its own."""

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.stages.base import PREDICTION_NOISE, Running, Stages, State, start
from orthoecho.stages.encode import Cells


class GroupRuns:
    """Each group starts in a given state, or at rest, and goes on from call to call."""

    def __init__(self, stages: Stages, state: State | None) -> None:
        self._stages, self._state = stages, state
        self._runs: dict[str | None, Running] = {}

    def apply(self, rows: Floats, table: Cells, column: str | None) -> Floats:
        """The outputs for a table's encoded rows. Without that column, all are one group."""
        if column is None or not table.has(column):
            return self._running(None).apply(rows)
        codes, labels = table.categories(*table.locate([column]))
        distinct, groups = np.unique(labels, return_inverse=True)
        order, counts = np.argsort(groups[codes], kind="stable"), np.bincount(groups[codes])
        out = np.empty((len(rows), self._stages[-1].n_outputs))
        for label, places in zip(distinct.tolist(), np.split(order, counts.cumsum()), strict=False):
            if len(places):
                out[places] = self._running(label).apply(rows[places])
        return out

    def _running(self, group: str | None) -> Running:
        if group not in self._runs:
            self._runs[group] = start(self._stages, PREDICTION_NOISE)
            if self._state:
                self._runs[group].restore(self._state)
        return self._runs[group]
