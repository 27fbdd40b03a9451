"""Predict the rows of a table, piece by piece."""

from typing import Any

import numpy as np
import pandas as pd

from orthoecho.core.checks import input_names
from orthoecho.tables.columns import Table
from orthoecho.tables.inputs import make_inputs


class TablePredictor:
    """A saved model with its way of reading a table. State runs on from piece to piece."""

    def __init__(self, model: Any, notes: dict[str, Any], *, from_rest: bool = False) -> None:
        if not (hasattr(model, "predict") and hasattr(model, "n_features_in_")):
            raise ValueError(
                f"The file holds a {type(model).__name__} that cannot predict a table's rows: "
                "give a fitted regressor or classifier."
            )
        self._model, self._has_names = model, hasattr(model, "feature_names_in_")
        # A model saved from Python has no notes, and perhaps no column names.
        by_position = [f"c{column + 1}" for column in range(model.n_features_in_)]
        names = input_names(model) if self._has_names else by_position
        self._recipes = notes.get("inputs") or [{"name": name} for name in names]
        self._targets, self._group = notes.get("targets"), notes.get("group")
        self._has_memory = hasattr(model, "stream")
        self._from_rest = from_rest or self._group is not None
        self._streams: dict[Any, Any] = {}
        self._last_inputs: Any = None

    @property
    def wanted(self) -> list[str]:
        """The columns that the table should have."""
        return [recipe["name"] for recipe in self._recipes]

    def predict(self, table: Table) -> Any:
        """A DataFrame with a row for each of the table's."""
        X = make_inputs(
            table, self._recipes, in_time_order=self._has_memory, before=self._last_inputs
        )
        self._last_inputs = X.iloc[-1]
        X = X if self._has_names else X.to_numpy()
        if hasattr(self._model, "classes_"):
            chances = zip(self._model.classes_, self._model.predict_proba(X).T, strict=True)
            labels = {(self._targets or ["prediction"])[0]: self._model.predict(X)}
            return pd.DataFrame(labels | {f"p({name})": column for name, column in chances})
        values = self._run_streams(table, X) if self._has_memory else self._model.predict(X)
        values = values.reshape(len(table), -1)
        default = ["prediction"] if values.shape[1] == 1 else None
        names = self._targets or default or [f"prediction{i + 1}" for i in range(values.shape[1])]
        return pd.DataFrame(values, columns=names)

    def _run_streams(self, table: Table, X: Any) -> Any:
        group = table.match(self._group) if self._group else None
        labels = table.labels(group) if group else np.zeros(len(table))
        values = np.empty((len(table), *self._model.output_shape_))
        for label, rows in pd.Series(labels).groupby(labels.astype(str)).indices.items():
            if label not in self._streams:
                self._streams[label] = self._model.stream([] if self._from_rest else None)
            values[rows] = self._streams[label].run(X.take(rows, axis=0))
        return values
