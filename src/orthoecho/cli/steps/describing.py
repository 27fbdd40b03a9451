"""Say what a saved model is, in plain values."""

from typing import Any

import numpy as np

from orthoecho.forecast.equation import difference_equation
from orthoecho.polynomial.reading import PolynomialReading
from orthoecho.stages import Classes, Lags, TrendSeason
from orthoecho.stages.base import walk
from orthoecho.stages.encode import encoding_of
from orthoecho.store.findings import models
from orthoecho.store.findings.expansions import ReservoirFindings
from orthoecho.store.findings.forecasters import ForecasterFindings
from orthoecho.store.saved import Saved
from orthoecho.store.values import FunctionName, Unfitted

_LEADING_TERMS = 10
_SHORT_FORMULA = 400


def describe(model: Saved, targets: list[str] | None = None) -> dict[str, Any]:
    """Its kind and inputs; for a polynomial also its leading terms and each column's importance."""
    figures: dict[str, Any] = {"model": _title(model)}
    if isinstance(model.findings, ForecasterFindings):
        for reading in filter(None, map(PolynomialReading.of, model.parts)):
            figures["equation"] = difference_equation(
                reading, model.numeric_stages, model.findings.layout
            )
    elif model.findings and model.findings.takes_rows:
        figures["inputs"] = encoding_of(model.stages).input_names
    if isinstance(settings := (model.tuning or {}).get("settings"), dict):
        figures["settings"] = {name.rpartition("__")[2]: v for name, v in settings.items()}
    for stage in walk(model.stages):
        if isinstance(stage, Classes):
            figures["classes"] = stage.labels.tolist()
    if polynomial := PolynomialReading.of(model):
        shares = polynomial.findings.error_reduction[:_LEADING_TERMS]
        figures["terms"] = dict(zip(polynomial.path_names(), shares, strict=False))
        indices = polynomial.sobol()
        first, total = indices.first.mean(axis=0), indices.total.mean(axis=0)
        figures["importance"] = {
            indices.names[column]: {"alone": first[column], "total": total[column]}
            for column in np.argsort(-total, kind="stable").tolist()
        }
        short = formulas(model, targets, digits=5)
        if max(map(len, short.values())) <= _SHORT_FORMULA:
            figures["formula"] = short
    return figures


def formulas(model: Saved, targets: list[str] | None, digits: int | None) -> dict[str, str]:
    """A polynomial's expression for each target."""
    if (polynomial := PolynomialReading.of(model)) is None:
        raise ValueError(
            f"A {model.estimator} has no formula: only a fitted polynomial regressor has."
        )
    texts = polynomial.formulas(digits)
    names = targets or [f"y{index}" if len(texts) > 1 else "y" for index in range(len(texts))]
    return dict(zip(names, texts, strict=True))


def as_call(value: object) -> str:
    """An estimator or a parameter, as Python would spell it. Arrays show only their shape."""
    match value:
        case Saved() | Unfitted():
            given = (f"{name}={as_call(item)}" for name, item in value.parameters.items())
            return f"{value.estimator}({', '.join(given)})"
        case FunctionName(name):
            return name
        case list():
            return f"[{', '.join(map(as_call, value))}]"
        case np.ndarray():
            return f"<array of shape {value.shape}>"
    return repr(value)


def _title(model: Saved) -> str:
    name, stages = model.estimator, model.numeric_stages
    match model.findings:
        case models.PolynomialFindings(path=path):
            return f"{name} of {1 + len(path)} terms"
        case models.PolynomialClassifierFindings():
            return f"{name} of {1 + stages[0].n_outputs} terms"
        case models.ReservoirRegressorFindings(degree=degree) if degree > 1:
            return f"{name} of degree {degree} on {_title(model.parts[0])}"
        case models.ReservoirRegressorFindings() | models.ReservoirClassifierFindings():
            return f"{name} on {_title(model.parts[0])}"
        case ReservoirFindings():
            return f"{name} of {stages[-1].n_outputs} nodes"
    match stages:
        case (TrendSeason() as fixed, Lags(max_lag=max_lag), *_):
            return f"{name} by {_title(model.parts[0])}, {max_lag} step(s) back{fixed.phrase()}"
        case (TrendSeason() as fixed, *_):
            return f"{name} by exponential smoothing{fixed.phrase()}"
    return name
