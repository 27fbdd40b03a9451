"""Values as JSON and numbered arrays, and back.

Null, booleans, finite numbers, strings, lists and objects stand for themselves. Anything else is an
object with a key that begins with "$".
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from orthoecho.core.distributions import is_distribution, tabulate
from orthoecho.core.records import kinds_of, require
from orthoecho.store.saved import Findings, foreign_error

type Json = Any


@runtime_checkable
class HasParameters(Protocol):
    """An estimator, of this or another library."""

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Its parameters by name."""


@dataclass(frozen=True)
class Unfitted:
    """An estimator that is another's parameter."""

    estimator: str
    parameters: dict[str, object]


@dataclass(frozen=True)
class FunctionName:
    """A user's function that is a parameter."""

    name: str


def is_own(estimator: object) -> bool:
    """Whether it is one of the package's estimators, and no subclass of one."""
    schema = kinds_of(Findings).get(type(estimator).__name__)
    return schema is not None and type(estimator).__module__ == f"orthoecho.{schema.module}"


def encode(value: object, arrays: list[np.ndarray]) -> Json:
    """Describe a value in JSON, appending its arrays to ``arrays``."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple | range):
        return {"$tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping):
        if all(isinstance(name, str) and not name.startswith("$") for name in value):
            return {name: encode(item, arrays) for name, item in value.items()}
        return {"$pairs": [encode([*pair], arrays) for pair in value.items()]}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # A fitted model keeps what it drew.
    if is_distribution(value):
        return encode(tabulate(value), arrays)
    if hasattr(value, "__array__"):
        if (array := np.asarray(value)).dtype == object:
            return {"$objects": encode(array.tolist(), arrays)}
        arrays.append(array)
        return {"$array": len(arrays) - 1, "shape": list(array.shape)}
    if isinstance(value, HasParameters) and is_own(value):
        parameters = encode(value.get_params(deep=False), arrays)
        return {"$estimator": type(value).__name__, "parameters": parameters}
    if callable(value) and hasattr(value, "__name__"):
        return {"$function": value.__name__}
    raise foreign_error(value)


def decode(value: Json, array: Callable[[int], np.ndarray]) -> Any:
    """Rebuild what ``encode`` described, but for estimators and functions, which stay names."""
    match value:
        case list():
            return [decode(item, array) for item in value]
        case {"$array": int(number), "shape": shape}:
            found = list(array(number).shape)
            require(found == shape, f"array {number} has the shape {found}, and needs {shape}")
            return array(number)
        case {"$float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"$tuple": list(items)}:
            return tuple(decode(items, array))
        case {"$pairs": list(pairs)}:
            return dict(decode(pairs, array))
        case {"$objects": items}:
            return np.array(decode(items, array), dtype=object)
        case {"$estimator": str(name), "parameters": dict(parameters)}:
            require(name in kinds_of(Findings), f"there is no {name!r}")
            return Unfitted(name, decode(parameters, array))
        case {"$function": str(name)}:
            return FunctionName(name)
        case dict():
            require(not any(name.startswith("$") for name in value), "a value has an unknown form")
            return {name: decode(item, array) for name, item in value.items()}
    return value
