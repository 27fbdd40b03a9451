"""Bring an object from a file of an earlier format up to date."""

import math
from typing import Any

VERSION = 2


def migrate(name: str, state: dict[str, Any]) -> dict[str, Any]:
    """Add what later formats have, so that the object behaves as it did when it was saved."""
    if name == "Forecaster" and "floor" not in state:  # Format 1.
        return state | {"floor": None} | ({"floors_": -math.inf} if "runner_" in state else {})
    return state
