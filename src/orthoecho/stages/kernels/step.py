"""A step of an integration scheme. It is linear, so states and their derivatives take it alike."""

from orthoecho.core.compiled.jit import inline
from orthoecho.core.compiled.vector import Vector
from orthoecho.stages.integrators import Scheme


@inline
def delayed_value(earlier: Vector, later: Vector, ahead: float | None) -> Vector:
    """What a step takes for x(t − τ), given that at its own start and at the next one's."""
    return earlier if ahead is None else earlier + ahead * (later - earlier)


@inline
def take_stage(
    scheme: Scheme, index: int, start: Vector, stage: Vector, x: Vector, forcing: Vector
) -> tuple[Vector, Vector]:
    """The next stage's value and x so far, in a step from ``start``. They end alike."""
    rate = forcing - stage
    x += scheme.blend[index] * rate
    return start + scheme.lead[index] * rate if index < len(scheme.lead) - 1 else x, x
