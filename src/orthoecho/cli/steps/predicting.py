"""Predict the rows of a table, piece by piece, from a model's stages."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from orthoecho.core.arrays import Floats, Frame
from orthoecho.models.table_runs import TableRuns
from orthoecho.polynomial.reading.intervals import interval, outside
from orthoecho.stages import Classes, Pool
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.encode import encoding_of
from orthoecho.store.findings.models import ModelFindings, PolynomialFindings
from orthoecho.store.findings.readouts import ReadoutFindings
from orthoecho.store.saved import Saved
from orthoecho.tables.arrangement import Keys
from orthoecho.tables.columns import Table
from orthoecho.tables.reading import joined

_NAMED_ROWS = 5


def without_targets(table: Table, targets: Sequence[str]) -> Table:
    """A target is no time, and no input whose name differs from it in case."""
    return table.without([n for n in targets if n in table.names and n not in table.unnamed])


class TablePredictor:
    """A saved model, with what ``fit`` noted of its table."""

    def __init__(
        self,
        model: Saved,
        notes: dict[str, Any],
        *,
        level: float | None = None,
        from_rest: bool = False,
    ) -> None:
        self._stages = model.numeric_stages
        predicts = isinstance(model.findings, ModelFindings | PolynomialFindings | ReadoutFindings)
        if not predicts or any(isinstance(s, Pool) and s.takes_sequences for s in self._stages):
            raise ValueError(
                f"The file holds a {model.estimator} that cannot predict a table's rows: "
                "give a forecaster, or a regressor or a classifier that was fitted to rows."
            )
        self._polynomial = (
            model.findings if isinstance(model.findings, PolynomialFindings) else None
        )
        if level is not None and not self._polynomial:
            raise ValueError(
                f"A {model.estimator} has no intervals: leave --level out, or fit a polynomial "
                "regressor."
            )
        self._level, self._n_rows, self._n_outside = level, 0, 0
        self._first_outside: list[str] = []
        self.encoding = encoding_of(model.stages)
        self._targets = notes.get("targets")
        self._state = None if from_rest else model.starting_state

    def predict(self, pieces: Iterator[Table], keys: Keys) -> Iterator[tuple[Table, Frame]]:
        """Each piece, with a row of predictions for each of its own.

        A file that does not begin in time order is gathered into one piece.
        """
        if self._polynomial:
            yield from self._predict_polynomial(pieces, self._polynomial)
            return
        runs = TableRuns(self.encoding, self._stages, self._state, keys)
        for index, table in enumerate(pieces):
            arrangement = runs.arrange(inputs := self._without_targets(table))
            if index == 0 and arrangement.is_reordered and (second := next(pieces, None)):
                table = joined(chain([table, second], pieces))
                arrangement = runs.arrange(inputs := self._without_targets(table))
            yield table, self._named(runs.apply(inputs, arrangement))

    def closing_notes(self) -> list[str]:
        """What is to be said once of all the rows so far."""
        if not self._n_outside:
            return []
        more = ", …" if self._n_outside > len(self._first_outside) else "."
        return [
            f"{self._n_outside:,} of {self._n_rows:,} row(s) lie outside the training data, so "
            f"trust them less: {', '.join(self._first_outside)}{more}"
        ]

    def _predict_polynomial(
        self, pieces: Iterator[Table], findings: PolynomialFindings
    ) -> Iterator[tuple[Table, Frame]]:
        model = CurvedPolynomial.of(self._stages)
        for table in pieces:
            X = self.encoding.apply(self._without_targets(table))
            strays = np.flatnonzero(outside(self._stages, findings, X))
            self._n_rows, self._n_outside = self._n_rows + len(X), self._n_outside + len(strays)
            self._first_outside += map(
                table.where, strays[: _NAMED_ROWS - len(self._first_outside)]
            )
            frame = self._named(values := model.predict(X))
            if self._level is not None:
                cells = np.dstack([values, *interval(self._stages, findings, X, self._level)])
                names = [f"{name}{end}" for name in frame for end in ("", " lower", " upper")]
                frame = pd.DataFrame(cells.reshape(len(X), len(names)), columns=names)
            yield table, frame

    def _without_targets(self, table: Table) -> Table:
        return without_targets(table, self._targets or ())

    def _named(self, values: Floats) -> Frame:
        last = self._stages[-1]
        if isinstance(last, Classes):
            labels = {(self._targets or ["prediction"])[0]: last.decide(values)}
            chances = zip(last.labels, values.T, strict=True)
            return pd.DataFrame(labels | {f"p({name})": column for name, column in chances})
        default = ["prediction"] if last.n_outputs == 1 else None
        names = self._targets or default or [f"prediction{i + 1}" for i in range(last.n_outputs)]
        return pd.DataFrame(values, columns=names)
