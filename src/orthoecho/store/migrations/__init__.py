"""Bring a file of an earlier format up to date, a version at a time.

A step takes the plain values of one format to those of the next. It builds no class of today's, so
it never needs changing again, and what it gives is checked like any other file.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from orthoecho.store import values
from orthoecho.store.migrations import attributes, to_stages

VERSION = 3
_STEPS = {1: attributes.add_floors, 2: to_stages.migrate}


def up_to_date(
    header: dict[str, values.Json], array: Callable[[int], np.ndarray]
) -> dict[str, Any]:
    """The ``model`` and the ``notes`` of a file, as the current format has them."""
    decode = attributes.decode if header["version"] < 3 else values.decode
    body = {name: decode(header[name], array) for name in ("model", "notes")}
    for version in range(header["version"], VERSION):
        body = _STEPS[version](body)
    return body
