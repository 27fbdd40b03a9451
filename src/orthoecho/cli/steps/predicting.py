"""Predict the rows of a table, piece by piece, from a model's stages."""

from typing import Any

import pandas as pd

from orthoecho.core.arrays import Floats, Frame
from orthoecho.stages import Classes, Pool
from orthoecho.stages.encode import encoding_of
from orthoecho.stages.groups import GroupRuns
from orthoecho.store.findings.models import ModelFindings, PolynomialFindings
from orthoecho.store.findings.readouts import ReadoutFindings
from orthoecho.store.saved import Saved
from orthoecho.tables.columns import Table


class TablePredictor:
    """A saved model, whose state runs on from piece to piece."""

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
        state = None if from_rest or self.encoding.group else model.starting_state
        self._before: Floats | None = (state or {}).get("last")
        self._runs = GroupRuns(self._stages, state)

    def predict(self, table: Table) -> Frame:
        """A DataFrame with a row for each of the table's."""
        rows, last = self.encoding.apply(table, self._before), self._stages[-1]
        self._before, values = rows[-1].copy(), self._runs.apply(rows, table, self.encoding.group)
        if isinstance(last, Classes):
            labels = {(self._targets or ["prediction"])[0]: last.decide(values)}
            chances = zip(last.labels, values.T, strict=True)
            return pd.DataFrame(labels | {f"p({name})": column for name, column in chances})
        default = ["prediction"] if last.n_outputs == 1 else None
        names = self._targets or default or [f"prediction{i + 1}" for i in range(last.n_outputs)]
        return pd.DataFrame(values, columns=names)
