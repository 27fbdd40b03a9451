"""Integration schemes for dx/dt = −x + F, where the forcing F comes from one delay earlier.

Every scheme takes a step as

    Y₀ = x,   kₛ = Fₛ − Yₛ,   Yₛ₊₁ = x + lead[s] · kₛ,   x ← x + Σ blend[s] · kₛ.

Stage s takes its delayed value from stage s one delay earlier, which keeps the scheme's order.
The exponential scheme has one stage, and takes its delayed value from the middle of the step.
The frozen one takes it from the start, as a discrete map does.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats

# Per unit step: lead, blend, and the step beyond which −x alone makes the scheme unstable.
_RUNGE_KUTTA = {
    "euler": ((0.0,), (1.0,), 2.0),
    "heun": ((1.0, 0.0), (1 / 2, 1 / 2), 2.0),
    "rk4": ((1 / 2, 1 / 2, 1.0, 0.0), (1 / 6, 1 / 3, 1 / 3, 1 / 6), 2.785),
}
INTEGRATORS = (*_RUNGE_KUTTA, "exponential", "frozen")
# With more steps than this, each node has long settled by the time it is read.
MOST_AUTOMATIC_STEPS = 16


class Scheme(NamedTuple):
    """One step's coefficients, already multiplied by the step size."""

    lead: tuple[float, ...]
    blend: tuple[float, ...]
    ahead: float = 0.0  # The share of the delayed value that comes from the next step's start.


def automatic_oversampling(integrator: str, theta: float) -> int:
    """Exponential steps of at most one response time; the others take θ in one."""
    return min(math.ceil(theta), MOST_AUTOMATIC_STEPS) if integrator == "exponential" else 1


def make_scheme(integrator: str, theta: float, oversampling: int) -> Scheme:
    """Scale an integrator to the step θ / oversampling, refusing an unstable one."""
    step = float(theta / oversampling)
    if integrator not in _RUNGE_KUTTA:
        # The delayed x relaxed through its own step, so at the middle it had come this far.
        ahead = 0.0 if integrator == "frozen" else 1 / (1 + math.exp(-step / 2))
        return Scheme((0.0,), (-math.expm1(-step),), ahead)
    lead, blend, limit = _RUNGE_KUTTA[integrator]
    if step >= limit:
        raise ValueError(
            f"The step theta / oversampling = {step:g} is unstable for the {integrator} "
            f"integrator, which needs less than {limit:g}: set oversampling to at least "
            f"{math.ceil(theta)}, or integrator='exponential'."
        )
    return Scheme(tuple(step * a for a in lead), tuple(step * b for b in blend))


@lru_cache(maxsize=64)
def interval_map(scheme: Scheme, oversampling: int) -> tuple[float, Floats]:
    """Write x at the end of a node's interval as ``decay · x + weights · F``.

    The equation is linear once F is known, so one step on unit vectors gives the coefficients.
    F holds the forcing at each stage of each step, in time order. Do not write to them.
    """
    start, *forcings = np.eye(1 + len(scheme.lead))
    stage, end = start, start
    for lead, blend, forcing in zip(scheme.lead, scheme.blend, forcings, strict=True):
        rate = forcing - stage
        stage, end = start + lead * rate, end + blend * rate
    later_steps = np.arange(oversampling)[::-1]
    return float(end[0] ** oversampling), np.outer(end[0] ** later_steps, end[1:]).ravel()
