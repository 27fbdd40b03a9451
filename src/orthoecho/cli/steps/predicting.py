"""Predict the rows of a table, piece by piece, from a model's stages."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import pandas as pd

from orthoecho.core.arrays import Floats, Frame
from orthoecho.models.table_runs import TableRuns
from orthoecho.stages import Classes, Pool
from orthoecho.stages.encode import encoding_of
from orthoecho.store.findings.models import ModelFindings, PolynomialFindings
from orthoecho.store.findings.readouts import ReadoutFindings
from orthoecho.store.saved import Saved
from orthoecho.tables.arrangement import Keys
from orthoecho.tables.columns import Table
from orthoecho.tables.reading import joined


class TablePredictor:
    """A saved model, with what ``fit`` noted of its table."""

    def __init__(self, model: Saved, notes: dict[str, Any], *, from_rest: bool = False) -> None:
        self._stages = model.numeric_stages
        predicts = isinstance(model.findings, ModelFindings | PolynomialFindings | ReadoutFindings)
        if not predicts or any(isinstance(s, Pool) and s.takes_sequences for s in self._stages):
            raise ValueError(
                f"The file holds a {model.estimator} that cannot predict a table's rows: "
                "give a regressor or a classifier that was fitted to rows."
            )
        self.encoding = encoding_of(model.stages)
        self._targets = notes.get("targets")
        self._state = None if from_rest else model.starting_state

    def predict(self, pieces: Iterator[Table], keys: Keys) -> Iterator[tuple[Table, Frame]]:
        """Each piece, with a row of predictions for each of its own.

        A file that does not begin in time order is gathered into one piece.
        """
        runs = TableRuns(self.encoding, self._stages, self._state, keys)
        for index, table in enumerate(pieces):
            arrangement = runs.arrange(inputs := self._without_targets(table))
            if index == 0 and arrangement.is_reordered and (second := next(pieces, None)):
                table = joined(chain([table, second], pieces))
                arrangement = runs.arrange(inputs := self._without_targets(table))
            yield table, self._named(runs.apply(inputs, arrangement))

    def _without_targets(self, table: Table) -> Table:
        """A target is no time, and no input whose name differs from it in case."""
        targets = [name for name in self._targets or () if name in table.names]
        return table.without([name for name in targets if name not in table.unnamed])

    def _named(self, values: Floats) -> Frame:
        last = self._stages[-1]
        if isinstance(last, Classes):
            labels = {(self._targets or ["prediction"])[0]: last.decide(values)}
            chances = zip(last.labels, values.T, strict=True)
            return pd.DataFrame(labels | {f"p({name})": column for name, column in chances})
        default = ["prediction"] if last.n_outputs == 1 else None
        names = self._targets or default or [f"prediction{i + 1}" for i in range(last.n_outputs)]
        return pd.DataFrame(values, columns=names)
