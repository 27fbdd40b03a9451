"""Say what a fitted model is, in plain values."""

from typing import Any

import numpy as np

from orthoecho.core.checks import input_names
from orthoecho.models.polynomial_regressor import PolynomialRegressor

_LEADING_TERMS = 10
_SHORT_FORMULA = 400


def describe(model: Any, targets: list[str] | None = None) -> dict[str, Any]:
    """Its kind and inputs; for a polynomial also its leading terms and each input's importance."""
    figures: dict[str, Any] = {"model": _title(model)}
    if hasattr(model, "n_features_in_"):
        figures["inputs"] = input_names(model)
    if hasattr(model, "tuning_"):
        settings = model.tuning_["settings"].items()
        figures["settings"] = {name.rpartition("__")[2]: value for name, value in settings}
    if isinstance(getattr(model, "model_", None), PolynomialRegressor):
        figures["equation"] = model.equation()
    if hasattr(model, "classes_"):
        figures["classes"] = model.classes_.tolist()
    if hasattr(model, "path_"):
        path, indices = model.selection_path()[:_LEADING_TERMS], model.sobol()
        figures["terms"] = dict(zip(path.term, path.error_reduction, strict=True))
        first, total = (np.atleast_2d(part).mean(axis=0) for part in (indices.first, indices.total))
        figures["importance"] = {
            indices.names[column]: {"alone": first[column], "total": total[column]}
            for column in np.argsort(-total, kind="stable").tolist()
        }
        short = formulas(model, targets, digits=5)
        if max(map(len, short.values())) <= _SHORT_FORMULA:
            figures["formula"] = short
    return figures


def formulas(model: Any, targets: list[str] | None, digits: int | None) -> dict[str, str]:
    """A polynomial's expression for each target."""
    if not isinstance(model, PolynomialRegressor):
        raise ValueError(
            f"A {type(model).__name__} has no formula: only a polynomial regressor has."
        )
    texts = np.atleast_1d(model.formula(digits)).tolist()
    names = targets or [f"y{index}" if len(texts) > 1 else "y" for index in range(len(texts))]
    return dict(zip(names, texts, strict=True))


def _title(model: Any) -> str:
    name = type(model).__name__
    if hasattr(model, "n_terms_"):
        return f"{name} of {model.n_terms_} terms"
    if hasattr(model, "reservoir_"):
        degree = f" of degree {model.degree_}" if getattr(model, "degree_", 1) > 1 else ""
        return f"{name}{degree} on {_title(model.reservoir_)}"
    if hasattr(model, "n_states_"):
        return f"{name} of {model.n_states_} nodes"
    if hasattr(model, "runner_"):
        runner, method = model.runner_, str(model.runner_)
        if hasattr(runner, "taps"):
            method = f"{_title(runner.model)}, {runner.taps.reach} step(s) back"
        return f"{name} by {method}{runner.pattern.phrase()}"
    return name
