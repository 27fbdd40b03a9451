"""From format 2 to 3: each estimator's attributes become parameters, stages and findings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from orthoecho.core.records import require
from orthoecho.store.migrations import old_stages
from orthoecho.store.migrations.attributes import Function, Object
from orthoecho.store.migrations.old_stages import Fields, Fitted, branches, pick
from orthoecho.store.values import FunctionName, Unfitted

_LETTERS = {"chebyshev": "T", "hermite": "He", "joint": "J"}


def migrate(body: dict[str, Any]) -> dict[str, Any]:
    """The step itself."""
    old, notes = body["model"], _plain(body["notes"])
    model, state = (old.model, old.state) if old._class == "Stream" else (old, None)
    fields, stages = _estimator(model)
    if stages and (encoding := old_stages.encoding(model, notes)):
        stages = [encoding, *stages]
    return {"model": fields | {"stages": stages, "stream_state": _state(state)}, "notes": notes}


def _plain(value: Any) -> Any:
    match value:
        case Object():
            return Unfitted(value._class, _parameters(value))
        case Function():
            return FunctionName(value.name)
        case dict():
            return {name: _plain(item) for name, item in value.items()}
        case list() | tuple():
            return type(value)(map(_plain, value))
    return value


def _parameters(old: Object) -> Fields:
    given = {name: v for name, v in vars(old).items() if name == name.strip("_")}
    if given.get("integrator") == "exponential":
        given["integrator"] = "frozen"
    return _plain(given)


def _estimator(old: Object) -> Fitted:
    fields = {"estimator": old._class, "parameters": _parameters(old), "findings": None}
    fields["tuning"] = _plain(vars(old).get("tuning_"))
    if not any(name.endswith("_") for name in vars(old)):
        return fields, []
    findings, stages = _FITTED[old._class](old)
    return fields | {"findings": {"kind": old._class} | findings}, stages


def _part(old: Object) -> Fitted:
    fields, stages = _estimator(old)
    return fields | {"n_stages": len(stages)}, stages


def _state(old: Fields | None) -> Fields | None:
    """Stacks within stacks had states within states."""

    def layers(state: Fields) -> list[Fields]:
        return [own for s in state["layers"] for own in layers(s)] if "layers" in state else [state]

    found = layers(old) if old else []
    return {"layers": found} if len(found) > 1 else next(iter(found), None)


def _stack(old: Object) -> Fitted:
    layers, lists = zip(*map(_part, old.layers_), strict=True)
    in_series, stages = old.settings_["arrangement"] == "series", [branches(*lists)]
    if in_series:
        stages = lists[-1]
        for own in reversed(lists[:-1]):
            stages = [*own, branches([], stages)]
    return {"layers": layers, "in_series": in_series}, stages


def _basis(old: Object) -> Fitted:
    is_whole = np.array_equal(old.terms_.max(axis=0), old.degrees_)
    require(is_whole and len(np.unique(old.terms_, axis=0)) == len(old.terms_), "terms differ")
    if joint := old.joint_:
        stage = pick(joint, "terms mean deviation parents overlaps decorrelates")
        return {"letter": old.letter_}, [stage | {"kind": "joint_terms", "factors": joint.inputs}]
    return {"letter": old.letter_}, [old_stages.terms(old.recurrences_, old.terms_, None)]


def _linear(old: Object, **findings: object) -> Fitted:
    shared = {"spread": None, "is_vector": old.coef_.ndim == 1}
    return shared | findings, [old_stages.affine(old)]


def _ridge(old: Object) -> Fitted:
    empty = {"unit": 0, "n_rows": 0, "fold_rows": 1, "folds": [], "triangle": None}
    sums, error = empty | old.summary_ if old.summary_ else None, vars(old).get("validation_error_")
    return _linear(old, alpha=old.alpha_, validation_error=error, sums=sums)


def _glm(old: Object) -> Fitted:
    figures = {name: np.atleast_1d(v) for name, v in pick(old, "alpha_ deviance_ n_iter_").items()}
    findings, stages = _linear(old, **figures)
    link = {"kind": "link", "link": old.link_, "width": np.size(old.intercept_)}
    return findings, stages + [link] * (old.link_ != "identity")


def _classifier_readout(old: Object) -> Fitted:
    classes = {"kind": "classes", "labels": old.classes_}
    classes |= pick(old, "strategy_ link_ order_ threshold_")
    return {"spread": None}, [old_stages.affine(old), classes]


def _polynomial(old: Object) -> Fitted:
    inputs = zip(old.ranges_.tolist(), old.is_uniform_.tolist(), old.distributions_, strict=True)
    findings = pick(old, "path_ error_reduction_ noise_ freedom_ sensitivity_")
    findings |= {"is_vector": not old.output_shape_, "letter": _LETTERS.get(old.family, "P")}
    findings["distributions"] = [
        {"low": low, "high": high, "is_uniform": is_uniform, "points": points, "masses": masses}
        | {"is_whole": bool((points == np.rint(points)).all()), "stated": None}
        for (low, high), is_uniform, (points, masses) in inputs
    ]
    findings |= {"most_leverage": np.inf, "validation_error": None}
    findings |= {"local_noise": [], "trials": [], "outliers": []}
    require(len(old.path_) + 1 == old.n_terms_, "the path misses terms")
    require(len(old.sensitivity_) == len(old.series_.terms), "the sensitivity misses terms")
    series = old.series_
    # The sensitivity turns coordinates that are orthonormal on the training rows into weights.
    weights = np.column_stack([np.eye(len(series.weights))[0], series.weights])
    coordinates = np.linalg.lstsq(old.sensitivity_, weights)[0]
    findings["deviation"] = np.hypot.reduce(coordinates[1:, 1:] / coordinates[0, 0], initial=0.0)
    stage = pick(series, "terms input_limits weights output_limits")
    stage |= {"kind": "polynomial", "is_free": None}
    return findings, [stage | {"recurrences": old_stages.recurrences(series.recurrences)}]


def _polynomial_classifier(old: Object) -> Fitted:
    (readout, last), series = _part(old.readout_), old.series_
    terms = old_stages.terms(series.recurrences, series.terms, series.input_limits)
    return {"readout": readout}, [terms, *last]


def _reservoir_classifier(old: Object) -> Fitted:
    (reservoir, first), (readout, last) = _part(old.reservoir_), _part(old.readout_)
    if old.takes_sequences_ or old.reservoir_._class != "DelayReservoir":
        first = [{"kind": "pool", "stages": first} | pick(old, "n_stretches_ takes_sequences_")]
    return {"reservoir": reservoir, "readout": readout}, first + last


def _reservoir_regressor(old: Object) -> Fitted:
    (reservoir, first), (readout, last) = _part(old.reservoir_), _part(old.readout_)
    products = [old_stages.products(old.products_)] if old.products_ else []
    findings: Fields = {"reservoir": reservoir, "readout": readout, "state": _state(old.state_)}
    findings |= pick(old, "washout_ degree_") | {"is_vector": not old.output_shape_}
    return findings, first + products + last


def _forecaster(old: Object) -> Fitted:
    method, layout, model = old.runner_, old.format_, None
    n_outputs, n_columns = len(layout.outputs), len(layout.outputs) + len(layout.inputs)
    reach = np.outer([-1.0, 1.0], np.full(n_columns, np.inf))
    if method._class == "Smoother":
        inner, max_lag = pick(method, "filters deviations n_rows"), 0
        inner |= {"kind": "smoothing", "slope_doubt": 0.0}
    else:
        (model, stages), lags = _part(method.model), pick(method.taps, "lags columns")
        max_lag, (low, high) = int(method.taps.lags.max()), method.ranges[:, :n_outputs]
        # Only a reservoir keeps its limits, which larger outside inputs used to widen.
        if method.model._class == "ReservoirRegressor":
            room = (3.0 if layout.inputs else 1.05) * (high - low) / 2
            reach[:, :n_outputs] = (low + high) / 2 + np.outer([-1, 1], room)
        inner = {"kind": "loop", "lags": lags, "stages": stages, "n_columns": n_columns}
        inner |= {"level": (low + high) / 2, "limits": reach[:, :n_outputs].copy()}
    require(len(old.recent_) >= min(old.n_rows_, 2000 + max_lag), "recent rows are missing")
    fixed = pick(method.pattern, "has_trend periods is_logarithmic frequencies weights") | {
        "shift": 0.0
    }
    index = layout.index
    if index and "periods" in index:
        index = {"kind": "dates", "is_periods": index.pop("periods"), "closures": []} | index
    elif index:
        index = {"kind": "numbers"} | index
    findings = pick(old, "n_rows_ recent_") | {"model": model, "means": old.recent_.mean(axis=0)}
    findings["layout"] = pick(layout, "outputs inputs is_vector calendar") | {"index": index}
    findings["backtest_score"], findings["backtest_errors"] = old._backtest
    recipe: Fields = {"method": "given" if model else "smoothing", "lags": max_lag}
    recipe["variables"] = "together"
    recipe |= {
        "degree": 0,
        "rung": 0,
        "size": 0,
        "leak_rate": 1.0,
        "jitter": 0.0,
        "shift": 0.0,
        "free_run": 0,
    }
    recipe |= pick(method.pattern, "has_trend periods is_logarithmic")
    chosen = {"recipe": recipe, "score": findings["backtest_score"], "n_folds": 1, "share": 1.0}
    findings["candidates"] = [chosen | {"is_refitted": True, "is_fragile": False}]
    member = {"variables": np.arange(n_outputs), "share": 1.0, "trend_season": fixed}
    average = {"kind": "average", "n_variables": n_outputs, "n_columns": n_columns}
    average["members"] = [member | {"model": inner, "reach": reach}]
    return findings, [average, {"kind": "floor", "floors": old.floors_}]


def _beats(description: str, mean: object, deviation: object, judges: list[Object]) -> Fitted:
    parts, lists = zip(*map(_part, judges), strict=True)
    beats = {"kind": "beats", "description": description, "mean": mean, "deviation": deviation}
    return {"judges": parts}, [beats, branches(*lists)]


_FITTED: dict[str, Callable[[Object], Fitted]] = {
    "DelayReservoir": lambda old: ({}, [old_stages.delay_line(old)]),
    "EchoStateReservoir": lambda old: ({}, [old_stages.echo_state(old)]),
    "ReservoirStack": _stack,
    "PolynomialBasis": _basis,
    "RidgeReadout": _ridge,
    "OrthogonalLeastSquares": lambda old: _linear(old, **pick(old, "selected_ error_reduction_")),
    "GLMReadout": _glm,
    "RecursiveReadout": lambda old: _linear(
        old,
        validation_error=None,
        **pick(old, "alpha_ forgetting_ n_rows_seen_ shift_ triangle_ centred_weights_"),
    ),
    "ClassifierReadout": _classifier_readout,
    "PolynomialRegressor": _polynomial,
    "PolynomialClassifier": _polynomial_classifier,
    "ReservoirClassifier": _reservoir_classifier,
    "ReservoirRegressor": _reservoir_regressor,
    "Forecaster": _forecaster,
    "BeatClassifier": lambda old: _beats("context", old.mean_, old.deviation_, old.judges_),
    "ClassicBeatClassifier": lambda old: _beats(
        "samples", np.zeros(170), np.ones(170), [old.models_["logistic"], old.models_["linear"]]
    ),
}
