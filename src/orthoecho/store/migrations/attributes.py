"""Formats 1 and 2, which held each object as its class's name and its attributes."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from orthoecho.store.values import Json


class Object(SimpleNamespace):
    """An object's attributes, and its class's name as ``_class``."""

    def has(self, name: str) -> bool:
        """Whether it had this attribute."""
        return name in vars(self)


class Function(NamedTuple):
    """A node function's name, and its values at 0.13, 0.71 and 1.9."""

    name: str
    values: list[float]


def decode(value: Json, array: Callable[[int], np.ndarray]) -> Any:
    """Anything but a list or a plain value was an object with one key, which named its kind."""
    if isinstance(value, list):
        return [decode(item, array) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, body),) = value.items()
    builders: dict[str, Callable[[Any], Any]] = {
        "float": float,
        "tuple": tuple,
        "dict": dict,
        "array": array,
        "objects": lambda items: np.array(items, dtype=object),
        "object": lambda parts: Object(**parts[1], _class=parts[0]),
        "function": Function._make,
    }
    return builders[kind](decode(body, array))


def add_floors(body: dict[str, Any]) -> dict[str, Any]:
    """From 1 to 2: a forecaster had no floor."""
    model = body["model"]
    if model._class == "Forecaster":
        model.floor = None
        if model.has("runner_"):
            model.floors_ = np.full(len(model.format_.outputs), -math.inf)
    return body
