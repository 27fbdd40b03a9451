"""The derivatives of a run's predictions in the model's parameters, carried forward with it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.jit import inline, kernel
from orthoecho.core.compiled.machine import copy_values
from orthoecho.core.compiled.vector import LANES, buffer, load, splat, store
from orthoecho.stages import StateSpace
from orthoecho.stages.kernels.state_space import System, predict, update

_BLOCK_ROWS = 256  # Even, so that a block's first row finds the last one's derivatives.


def parameters_of(model: StateSpace) -> Floats:
    """The weights, the projection and the gain, as one vector."""
    return np.concatenate([model.weights, model.projection, model.gain], axis=None)


def with_parameters(model: StateSpace, parameters: Floats) -> StateSpace:
    """The inverse of ``parameters_of``."""
    first, second = model.weights.size, model.weights.size + model.projection.size
    return replace(
        model,
        weights=parameters[:first].reshape(model.weights.shape),
        projection=parameters[first:second].reshape(model.projection.shape),
        gain=parameters[second : second + model.gain.size].reshape(model.gain.shape),
    )


def width_for(n_parameters: int) -> int:
    """The width of a Jacobian: whole pairs of vectors."""
    return n_parameters + -n_parameters % (2 * LANES)


def jacobians(model: StateSpace, stretches: list[Floats]) -> Iterator[Floats]:
    """The Jacobian of the standardised predictions, by blocks, each stretch starting from rest.

    It has a row for each output of each row, and is padded on the right with zeros. Each block is
    overwritten by the next.
    """
    system, n_results, n_outputs = model.system(), len(model.weights), model.n_outputs
    # The product with the local Jacobian goes by two rows and two vectors at a time.
    height, width = n_results + n_results % 2, width_for(len(parameters_of(model)))
    tangents = _Tangents(
        buffer(2 * height, width),
        buffer(len(model.limits), n_results),
        buffer(model.order, n_results),
    )
    block = buffer(_BLOCK_ROWS * n_outputs, width)
    for rows in stretches:
        system.features[: model.order] = tangents.results[:] = 0
        for start in range(0, len(rows), _BLOCK_ROWS):
            some = rows[start : start + _BLOCK_ROWS]
            _differentiate(system, tangents, some, block)
            yield block[: len(some) * n_outputs]


class _Tangents(NamedTuple):
    results: Floats  # ∂[y; x⁺]/∂parameters: of the even rows, and then of the odd.
    by_argument: Floats  # ∂[y; x⁺]/∂arguments, transposed.
    by_state: Floats  # ∂[y; x⁺]/∂x, transposed.


@inline
def _add_row(source: Floats, row: int, factor: float, target: Floats, to: int) -> None:
    width = source.shape[1]
    for start in range(0, width, LANES):
        at = to * width + start
        store(target, at, load(target, at) + factor * load(source, row * width + start))


@inline
def _linearise(system: System, tangents: _Tangents) -> None:
    """The derivatives of one step."""
    by_argument, factors = tangents.by_argument, system.factors
    for start in range(0, by_argument.size, LANES):
        store(by_argument, start, splat(0.0))
    for term in range(len(factors)):
        for place in range(factors.shape[1]):
            component = factors[term, place]
            if component < len(system.limits):
                slope = system.slopes[component]
                for other in range(factors.shape[1]):
                    slope *= 1.0 if other == place else system.clipped[factors[term, other]]
                feature = len(system.projection) + term
                _add_row(system.weights, feature, slope, by_argument, component)
    copy_values(system.weights, 0, tangents.by_state, 0, tangents.by_state.size)
    for component in range(len(system.limits)):
        for state in range(len(tangents.by_state)):
            weight = system.projection[state, component]
            _add_row(by_argument, component, weight, tangents.by_state, state)


@inline
def _propagate(by_state: Floats, results: Floats, states: int, to: int) -> None:
    """The rows from ``to`` become by_stateᵀ times the rows from ``states``."""
    width = results.shape[1]
    for start in range(0, width, 2 * LANES):
        for result in range(0, len(results) // 2, 2):
            a = b = c = d = splat(0.0)
            for state in range(len(by_state)):
                at = (states + state) * width + start
                left, right = load(results, at), load(results, at + LANES)
                upper, lower = by_state[state, result], by_state[state, result + 1]
                a, b = a + upper * left, b + upper * right
                c, d = c + lower * left, d + lower * right
            at = (to + result) * width + start
            store(results, at, a)
            store(results, at + LANES, b)
            store(results, at + width, c)
            store(results, at + width + LANES, d)


@inline
def _add_values(source: Floats, count: int, factor: float, target: Floats, to: int) -> None:
    whole = count - count % LANES
    for at in range(0, whole, LANES):
        store(target, to + at, load(target, to + at) + factor * load(source, at))
    for at in range(whole, count):
        target.flat[to + at] += factor * source.flat[at]


@kernel
def _differentiate(system: System, tangents: _Tangents, rows: Floats, out: Floats) -> None:
    order, n_outputs = system.gain.shape
    features, results = system.features, tangents.results
    n_variables, height, width = len(system.projection), len(results) // 2, results.shape[1]
    first_projection = (n_outputs + order) * len(features)
    first_gain = first_projection + len(system.limits) * n_variables
    for row in range(len(rows)):
        predict(system, rows, row)
        _linearise(system, tangents)
        now = row % 2 * height
        _propagate(tangents.by_state, results, height - now + n_outputs, now)
        for result in range(n_outputs + order):
            at = (now + result) * width
            _add_values(features, len(features), 1.0, results, at + result * len(features))
            for component in range(len(system.limits)):
                to = at + first_projection + component * n_variables
                slope = tangents.by_argument[component, result]
                _add_values(features, n_variables, slope, results, to)
        for output in range(n_outputs):
            innovation = system.innovations[output]
            if not math.isnan(innovation):
                for state in range(order):
                    to = now + n_outputs + state
                    _add_row(results, now + output, -system.gain[state, output], results, to)
                    results[to, first_gain + state * n_outputs + output] += innovation
        copy_values(results, now * width, out, row * n_outputs * width, n_outputs * width)
        update(system)
