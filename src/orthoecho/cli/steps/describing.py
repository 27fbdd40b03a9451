"""Say what a saved model is, in plain values."""

from typing import Any

import numpy as np

from orthoecho.forecast.equation import difference_equation
from orthoecho.forecast.titles import chosen_title, title
from orthoecho.polynomial.reading.by_column import PolynomialReading
from orthoecho.polynomial.reading.shortening import MOST_CHARACTERS
from orthoecho.stages import Classes
from orthoecho.stages.base import walk
from orthoecho.stages.encode import encoding_of
from orthoecho.store.findings import models
from orthoecho.store.findings.expansions import ReservoirFindings
from orthoecho.store.findings.forecasters import ForecasterFindings, average_of
from orthoecho.store.findings.readouts import RidgeFindings
from orthoecho.store.saved import Saved
from orthoecho.store.values import FunctionName, Unfitted

_LEADING_TERMS, _LEAST_SHARE = 10, 0.005
MOST_FORMULAS = 3
_LEADING_CANDIDATES = 8
# More terms make no short formula, and are slow to multiply out.
_MOST_TERMS_SPELLED = 60


def describe(
    model: Saved, targets: list[str] | None = None, found: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Its kind and inputs; for a polynomial also its leading terms and each column's importance.

    What was ``found`` from the training rows is added, and overrules what the model alone says.
    """
    figures: dict[str, Any] = {"model": _title(model)}
    if isinstance(model.findings, ForecasterFindings):
        figures |= _of_forecaster(model, model.findings)
    elif model.findings and model.findings.takes_rows:
        figures["inputs"] = encoding_of(model.stages).input_names
    if isinstance(settings := (model.tuning or {}).get("settings"), dict):
        settings = {name.rpartition("__")[2]: value for name, value in settings.items()}
        if isinstance(names := (model.tuning or {}).get("trained"), list):
            figures["trained"] = {name: settings.get(name) for name in names and [*names, "gamma"]}
        else:
            figures["settings"] = settings
    for stage in walk(model.stages):
        if isinstance(stage, Classes):
            figures["classes"] = stage.labels.tolist()
    if polynomial := PolynomialReading.of(model):
        figures["terms"] = _leading_terms(polynomial)
        figures["outputs"] = polynomial.model.polynomial.n_outputs
        if "importance" not in (found or {}):
            figures["importance"] = _sobol_indices(polynomial)
        if whole := whole_formulas(polynomial, targets):
            figures["formula"] = whole
    return figures | (found or {})


def _of_forecaster(model: Saved, findings: ForecasterFindings) -> dict[str, Any]:
    figures: dict[str, Any] = {"targets": [*findings.layout.outputs]}
    if names := findings.encoding(model.stages).input_names:
        figures["inputs"] = names
    if text := equation(model, 5):
        figures["equation"] = text
    given = _given_title(model)
    figures["candidates"] = [
        {"model": title(one.recipe, given), "score": one.score}
        | {"n_folds": one.n_folds, "share": one.share}
        for one in findings.candidates[:_LEADING_CANDIDATES]
    ]
    return figures | {"n_candidates": len(findings.candidates)}


def equation(model: Saved, digits: int | None) -> str | None:
    """A forecaster's difference equation, if it has one."""
    if not isinstance(model.findings, ForecasterFindings):
        return None
    average, part = average_of(model.stages), next(iter(model.parts), None)
    return difference_equation(average, part, model.findings.layout, model.findings.recent, digits)


def _sobol_indices(polynomial: PolynomialReading) -> dict[str, dict[str, float]]:
    indices = polynomial.sobol()
    first, total = indices.first.mean(axis=0), indices.total.mean(axis=0)
    return {
        indices.names[column]: {"alone": first[column], "total": total[column]}
        for column in np.argsort(-total, kind="stable").tolist()
    }


def whole_formulas(polynomial: PolynomialReading, targets: list[str] | None) -> dict[str, str]:
    """The first targets' whole formulas, to five digits, if all of them are short."""
    if len(polynomial.findings.path) > _MOST_TERMS_SPELLED:
        return {}
    names = _target_names(polynomial, targets)[:MOST_FORMULAS]
    texts = polynomial._replace(model=polynomial.model.of_outputs(range(len(names)))).formulas(5)
    is_short = max(map(len, texts)) <= MOST_CHARACTERS
    return dict(zip(names, texts, strict=True)) if is_short else {}


def formulas(model: Saved, targets: list[str] | None) -> dict[str, str]:
    """A polynomial's whole expression for each target, with all its digits."""
    if (polynomial := PolynomialReading.of(model)) is None:
        raise ValueError(
            f"A {model.estimator} has no formula: only a fitted polynomial regressor has, and a "
            "forecaster that is one linear model or sparse polynomial."
        )
    return dict(zip(_target_names(polynomial, targets), polynomial.formulas(None), strict=True))


def _target_names(polynomial: PolynomialReading, targets: list[str] | None) -> list[str]:
    count = polynomial.model.polynomial.n_outputs
    return targets or [f"y{index}" if count > 1 else "y" for index in range(count)]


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


def _leading_terms(polynomial: PolynomialReading) -> dict[str, float]:
    """All of a few terms; or, of many, those that explain the most."""
    names, shares = polynomial.path_names(), polynomial.findings.error_reduction
    places = np.arange(len(names))
    if len(names) > _LEADING_TERMS:
        places = np.argsort(-shares, kind="stable")[:_LEADING_TERMS]
        places = places[shares[places] >= min(_LEAST_SHARE, shares[places[2]])]
    return {names[place]: float(shares[place]) for place in places}


def _title(model: Saved) -> str:
    name, stages = model.estimator, model.numeric_stages
    match model.findings:
        case models.PolynomialFindings(path=path):
            return f"{name} of {1 + len(path)} term{'s' * (len(path) > 0)}"
        case models.PolynomialClassifierFindings() as findings:
            return f"{name} of {1 + findings.expansion(stages)[-1].n_outputs} terms"
        case models.ReservoirRegressorFindings(degree=degree) if degree > 1:
            return f"{name} of degree {degree} on {_title(model.parts[0])}"
        case models.ReservoirRegressorFindings() | models.ReservoirClassifierFindings():
            return f"{name} on {_title(model.parts[0])}"
        case ReservoirFindings():
            return f"{name} of {stages[-1].n_outputs} nodes"
        case ForecasterFindings(candidates=candidates):
            return f"{name} by {chosen_title(candidates, _given_title(model))}"
    return name


def _given_title(forecaster: Saved) -> str:
    part = next(iter(forecaster.parts), None)
    if part is None:
        return "the given model"
    return "a linear model" if isinstance(part.findings, RidgeFindings) else _title(part)
