"""The kernel of a polynomial state-space model. The fit's kernel is built from the same steps."""

import math
from typing import NamedTuple

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.vector import LANES, load, splat, store


class System(NamedTuple):
    """Constants and working arrays. The matrices are transposed, in rows of whole vectors."""

    centre: Floats
    scale: Floats
    weights: Floats
    projection: Floats
    limits: Floats
    factors: Integers  # For each term, the places in ``clipped`` that multiply to it.
    gain: Floats  # As the stage has it.
    features: Floats  # [x; u; 1; φ(z)]
    arguments: Floats  # V [x; u; 1]
    clipped: Floats  # [z; 1]
    slopes: Floats  # Of the clip.
    results: Floats  # [y; x⁺]
    innovations: Floats  # The measured outputs less the predicted, or NaN.


@inline
def _multiply(matrix: Floats, values: Floats, out: Floats) -> None:
    width = matrix.shape[1]
    for start in range(0, width, LANES):
        # Two sums in turn, so that each addition need not wait for the last.
        sums = others = splat(0.0)
        for index in range(len(matrix)):
            sums, others = others, sums + load(matrix, index * width + start) * values[index]
        store(out, start, sums + others)


@inline
def predict(system: System, rows: Floats, row: int) -> None:
    """Fill the working arrays for one row, leaving the state as it is."""
    order, n_outputs = system.gain.shape
    features, centre, scale = system.features, system.centre, system.scale
    for column in range(n_outputs, len(centre)):
        features[order + column - n_outputs] = (rows[row, column] - centre[column]) / scale[column]
    _multiply(system.projection, features, system.arguments)
    for component in range(len(system.limits)):
        value, limit, ratio = system.arguments[component], system.limits[component], 1.0
        if abs(value) > limit:
            ratio = limit / abs(value)
            value = math.copysign(limit * (2 - ratio), value)
        system.clipped[component], system.slopes[component] = value, ratio * ratio
    for term in range(len(system.factors)):
        product = 1.0
        for place in range(system.factors.shape[1]):
            product *= system.clipped[system.factors[term, place]]
        features[len(system.projection) + term] = product
    _multiply(system.weights, features, system.results)
    for output in range(n_outputs):
        measured = (rows[row, output] - centre[output]) / scale[output]
        system.innovations[output] = measured - system.results[output]


@inline
def update(system: System) -> None:
    """Go to the next state, corrected by the outputs that are known."""
    order, n_outputs = system.gain.shape
    for state in range(order):
        value = system.results[n_outputs + state]
        for output in range(n_outputs):
            if not math.isnan(system.innovations[output]):
                value += system.gain[state, output] * system.innovations[output]
        system.features[state] = value


@kernel
def advance_system(system: System, rows: Floats, out: Floats) -> int:
    """Any columns of ``out`` past the outputs receive the state that predicted them."""
    n_outputs = system.gain.shape[1]
    for row in range(len(rows)):
        predict(system, rows, row)
        for output in range(n_outputs):
            out[row, output] = system.centre[output] + system.scale[output] * system.results[output]
            if not math.isfinite(out[row, output]):
                return row
        for column in range(n_outputs, out.shape[1]):
            out[row, column] = system.features[column - n_outputs]
        update(system)
    return len(rows)
