"""Limits on a free run. They stand only where a model would otherwise run away."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.forecast.one_step import HALF_RANGES
from orthoecho.stages import Affine, Loop, Polynomial, StateSpace
from orthoecho.stages.base import has_memory, walk
from orthoecho.stages.polynomial import ProductStage

# All these are in half-ranges from the middle of the training values.
_DISTANCES = 3.0, 10.0, 100.0, 1e4
# A reservoir knows nothing of what lies outside them, unless inputs take it there.
_RESERVOIR, _DRIVEN_RESERVOIR = 1.05, 3.0
_STATE_SPACE, _ROUNDING = 2.0, 1e-10
_PROBE_STEPS, _RUNAWAY = 60, 3.0


def limited(loop: Loop, seen: Floats) -> tuple[Loop, Floats]:
    """The loop with its limits, and its member's reach, given the rows that it was fitted to."""
    count, low, high = loop.n_outputs, seen.min(axis=0), seen.max(axis=0)
    within = partial(_within, low, high)
    reach = within(np.inf)
    # Another library's model is too slow to probe.
    if all(isinstance(stage, Affine) for stage in loop.stages) or not (
        loop.compiles or has_memory(loop.stages)
    ):
        return loop, reach
    if has_memory(loop.stages):
        distance = _RESERVOIR if loop.n_columns == count else _DRIVEN_RESERVOIR
    else:
        distance = _least_runaway(loop, (low + high) / 2, (high - low)[:count] / 2)
    if isinstance(loop.stages[0], Polynomial):
        reach = _polynomial_reach(loop, loop.stages[0], reach)
    elif has_memory(loop.stages):
        reach = within(_DRIVEN_RESERVOIR)
    elif any(map(_levels_off, walk(loop.stages))):
        reach = within(HALF_RANGES)
    limits = within(distance)[:, :count]
    reach[:, :count] = (
        np.maximum(reach[0, :count], limits[0]),
        np.minimum(reach[1, :count], limits[1]),
    )
    return replace(loop, limits=limits), reach


def state_space_reach(model: StateSpace, seen: Floats) -> Floats:
    """It needs no limits, since its polynomials level off."""
    return _within(seen.min(axis=0), seen.max(axis=0), _STATE_SPACE if len(model.terms) else np.inf)


def _within(low: Floats, high: Floats, half_ranges: float) -> Floats:
    """The lower and the upper ends. A constant column has none."""
    half = np.where(high > low, (high - low) / 2, np.inf)
    return np.asarray((low + high) / 2 + np.outer([-1, 1], half_ranges * half))


def _least_runaway(loop: Loop, middle: Floats, half: Floats) -> float:
    """The least distance from which a run, on either side, goes much further still."""
    count, running = loop.n_outputs, loop.start(0)
    rest, rows = running.state, np.tile(middle, (_PROBE_STEPS, 1))
    for distance, side in product(_DISTANCES, (-1, 1)):
        rows[0, :count], rows[1:, :count] = middle[:count] + side * distance * half, np.nan
        running.restore(rest)
        try:
            with np.errstate(all="ignore"):
                sizes = np.abs(running.apply(rows) - middle[:count])
        except DivergenceError:
            return distance
        if np.any((sizes > _RUNAWAY * distance * half) & (half > 0)):
            return distance
    return np.inf


def _levels_off(stage: object) -> bool:
    limits = stage.input_limits if isinstance(stage, ProductStage) else None
    return limits is not None and bool(np.isfinite(limits).any())


def _polynomial_reach(loop: Loop, polynomial: Polynomial, reach: Floats) -> Floats:
    """Its own limits, which on lags are known exactly."""
    if (limits := polynomial.input_limits) is not None:
        sizes = np.abs(polynomial.weights).max(axis=1)
        is_held = sizes > _ROUNDING * sizes[polynomial.terms.any(axis=1)].max(initial=0)
        is_held &= True if polynomial.is_free is None else ~polynomial.is_free
        held = polynomial.terms[is_held].any(axis=0)
        np.maximum.at(reach[0], loop.lags.columns[held], limits[held, 0])
        np.minimum.at(reach[1], loop.lags.columns[held], limits[held, 1])
    if (limits := polynomial.output_limits) is not None:
        np.maximum.at(reach[0], np.arange(loop.n_outputs), limits[:, 0])
        np.minimum.at(reach[1], np.arange(loop.n_outputs), limits[:, 1])
    return reach
