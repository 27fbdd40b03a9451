"""Turn a model into JSON and arrays, and back.

None, booleans, finite numbers, strings and lists stand for themselves. Anything else is a JSON
object with one key, which names its kind.
"""

import math
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from orthoecho.store.migrations import migrate

Functions: TypeAlias = Callable[[float], float] | Mapping[str, Callable[[float], float]] | None

# The only classes that a file can name, and where each lives.
CLASSES = {
    "BeatClassifier": "ecg.classifier",
    "ClassicBeatClassifier": "ecg.classic",
    "ClassifierReadout": "readout.classifier",
    "DelayReservoir": "reservoir.delay",
    "EchoStateReservoir": "reservoir.echo_state",
    "Forecaster": "forecast.forecaster",
    "FreeRunner": "forecast.free_runner",
    "GLMReadout": "readout.glm",
    "JointBasis": "polynomial.joint",
    "OrthogonalLeastSquares": "readout.ols",
    "Pattern": "forecast.pattern",
    "PolynomialBasis": "polynomial.basis",
    "PolynomialClassifier": "models.polynomial_classifier",
    "PolynomialRegressor": "models.polynomial_regressor",
    "Products": "models.products",
    "Recurrence": "polynomial.families",
    "RecursiveReadout": "readout.recursive",
    "ReservoirClassifier": "models.reservoir_classifier",
    "ReservoirRegressor": "models.reservoir_regressor",
    "ReservoirStack": "reservoir.stack",
    "RidgeReadout": "readout.ridge",
    "Series": "polynomial.series",
    "SeriesFormat": "forecast.series_format",
    "Smoother": "forecast.smoother",
    "Stream": "models.stream",
    "Taps": "forecast.taps",
}
# A node function is recognised by its values here.
_PROBES = (0.13, 0.71, 1.9)


def fingerprint(function: Callable[[float], float]) -> list[float]:
    """A function's values at a few points."""
    values = []
    for probe in _PROBES:
        try:
            with np.errstate(all="ignore"):
                values.append(float(function(probe)))
        except (ArithmeticError, TypeError, ValueError):
            values.append(math.nan)
    return values


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe a value in JSON, appending its arrays to ``arrays``."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [encode([key, item], arrays) for key, item in value.items()]}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # A fitted model keeps the seed that it drew.
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype == object:
            return {"objects": encode(array.tolist(), arrays)}
        arrays.append(array)
        return {"array": len(arrays) - 1}
    name = type(value).__name__
    if type(value).__module__ == f"orthoecho.{CLASSES.get(name)}":
        return {"object": [name, encode(value.__getstate__(), arrays)]}
    if callable(value) and hasattr(value, "__name__"):
        return {"function": [value.__name__, encode(fingerprint(value), arrays)]}
    raise TypeError(
        f"A {name} cannot go into a model file, which holds only orthoecho's own estimators: "
        "save that part by other means, or replace it."
    )


class MissingFunctionError(ValueError):
    """The model has a node of the user's own, which ``load`` was not given."""


def decode(value: Any, array: Callable[[int], np.ndarray], functions: Functions) -> Any:
    """Rebuild what ``encode`` described."""
    if isinstance(value, list):
        return [decode(item, array, functions) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, body),) = value.items()
    body = decode(body, array, functions)
    builders: dict[str, Callable[[Any], Any]] = {
        "float": float,
        "tuple": tuple,
        "dict": dict,
        "array": array,
        "objects": lambda items: np.array(items, dtype=object),
        "object": lambda parts: _rebuild(parts[0], migrate(parts[0], parts[1])),
        "function": lambda parts: _match_function(parts[0], parts[1], functions),
    }
    return builders[kind](body)


def _rebuild(name: str, state: dict[str, Any]) -> Any:
    kind = getattr(import_module(f"orthoecho.{CLASSES[name]}"), name)
    instance = kind.__new__(kind)
    if any(key.startswith("__") or callable(getattr(kind, key, None)) for key in state):
        raise KeyError("an attribute hides a method")
    if hasattr(kind, "__setstate__"):
        instance.__setstate__(state)
    else:
        vars(instance).update(state)
    return instance


def _match_function(name: str, values: list[float], functions: Functions) -> Any:
    function = functions.get(name) if isinstance(functions, Mapping) else functions
    if function is None:
        raise MissingFunctionError(
            f"The model uses your node function {name!r}, and a model file holds no code: "
            "load it in Python with load(path, node=that_function)."
        )
    if not np.allclose(fingerprint(function), values, rtol=1e-9, atol=1e-12, equal_nan=True):
        raise MissingFunctionError(
            f"The function given differs from {name!r}, with which the model was fitted: "
            "pass that one."
        )
    return function
