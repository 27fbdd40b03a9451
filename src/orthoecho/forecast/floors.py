"""The least value of a forecast. A stock cannot fall below zero, and a balance can."""

import warnings
from collections.abc import Sequence

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_number
from orthoecho.stages import Floor


def floor_for(setting: float | str | None, y: Floats, is_plain: bool) -> Floor:
    """With "auto", it is 0 for each variable of a plain series that was never negative."""
    check_number("floor", setting, also=["auto", None])
    if setting == "auto":
        return Floor(np.where((y.min(axis=0) >= 0) & is_plain, 0.0, -np.inf))
    return Floor(np.full(y.shape[1], -np.inf if setting is None else setting, dtype=float))


def held_at_floor(values: Floats, floor: Floor, names: Sequence[object]) -> Floats:
    """The data cannot tell whether a floor is real, so each that acts is a warning."""
    for name, column, least in zip(names, values.T, floor.floors, strict=True):
        if len(steps := np.flatnonzero(column < least - 1e-9 * np.abs(column).max())):
            warnings.warn(
                f"The forecast of {name!r} is held at its floor of {least:g} for {len(steps):,} "
                f"step(s), first at step {steps[0] + 1}. If it can go lower, set floor=None.",
                stacklevel=3,
            )
    return np.maximum(values, floor.floors)
