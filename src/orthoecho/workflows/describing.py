"""Say what a fitted model is, in plain values."""

from typing import Any

import numpy as np

from orthoecho.checks import input_names
from orthoecho.models.polynomial_regressor import PolynomialRegressor

_LEADING_TERMS = 10
_SHORT_FORMULA = 400


def describe(model: Any, targets: list[str] | None = None) -> dict[str, Any]:
    """Its kind and inputs; for a polynomial also its leading terms and each input's importance."""
    figures: dict[str, Any] = {"model": _title(model)}
    if hasattr(model, "n_features_in_"):
        figures["inputs"] = input_names(model)
    if isinstance(model, PolynomialRegressor):
        path, indices = model.selection_path()[:_LEADING_TERMS], model.sobol()
        figures["terms"] = dict(zip(path.term, path.error_reduction, strict=True))
        first, total = (np.atleast_2d(part).mean(axis=0) for part in (indices.first, indices.total))
        figures["importance"] = {
            indices.names[column]: {"alone": first[column], "total": total[column]}
            for column in np.argsort(-total, kind="stable").tolist()
        }
        formulas = np.atleast_1d(model.formula(digits=5)).tolist()
        names = targets or [
            f"y{index}" if len(formulas) > 1 else "y" for index in range(len(formulas))
        ]
        if max(map(len, formulas)) <= _SHORT_FORMULA:
            figures["formula"] = dict(zip(names, formulas, strict=True))
    return figures


def _title(model: Any) -> str:
    name = type(model).__name__
    if hasattr(model, "n_terms_"):
        return f"{name} of {model.n_terms_} terms"
    if hasattr(model, "reservoir_"):
        return f"{name} on {_title(model.reservoir_)}"
    if hasattr(model, "n_states_"):
        return f"a {name} of {model.n_states_} nodes"
    return f"{name} of {_title(model.model_)}" if hasattr(model, "model_") else name
