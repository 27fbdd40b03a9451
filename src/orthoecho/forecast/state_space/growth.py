"""Give a model more states or more terms, without changing what it predicts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import column_scaling
from orthoecho.forecast.state_space.stretches import Stretches
from orthoecho.polynomial.terms import term_set
from orthoecho.stages import StateSpace

_DEVIATION = 0.5  # Of a new component.
# Components start off centre, since the clip is odd and could not begin to fit an even curve.
_OFFSET = 0.35


class Addition(NamedTuple):
    """A polynomial in new components.

    The fit can stretch a component, and so make a saturation, a dead zone or a sign of its clip.
    """

    n_components: int
    degrees: tuple[int, int]  # The lowest and the highest.
    limit: float  # Where the clip begins, in deviations of a component.
    is_random: bool = False  # Or else the components start in the usual directions.


def variables_over(model: StateSpace, stretches: Stretches) -> Floats:
    """[x; u; 1] at each scored row."""
    return np.concatenate([model.variables(rows) for rows in stretches.runs])[stretches.is_scored]


def whitened(model: StateSpace, stretches: Stretches) -> StateSpace:
    """The same model in uncorrelated states of size 1, so that its weights are in like units."""
    n, p = model.gain.shape
    states = variables_over(model, stretches)[:, :n]
    variances, directions = np.linalg.eigh(states.T @ states / len(states))
    sizes = np.sqrt(np.maximum(variances, 1e-10 * variances[-1] or 1.0))
    forth, back = (directions / sizes).T, directions * sizes
    weights, projection = model.weights.copy(), model.projection.copy()
    weights[:, :n], projection[:, :n] = weights[:, :n] @ back, projection[:, :n] @ back
    weights[p:] = forth @ weights[p:]
    return replace(model, weights=weights, projection=projection, gain=forth @ model.gain)


def with_states(model: StateSpace, count: int, rng: np.random.Generator) -> StateSpace:
    """Add states that filter the others and the inputs, and that nothing reads yet."""
    n = model.order
    weights = np.insert(model.weights, [n] * count, 0, axis=1)
    rows = np.zeros((count, weights.shape[1]))
    n_variables = model.projection.shape[1] + count
    rows[:, : n_variables - 1] = rng.normal(size=(count, n_variables - 1)) / np.sqrt(n_variables)
    rows[:, n : n + count] = np.diag(rng.uniform(0, 0.9, count))
    return replace(
        model,
        weights=np.vstack([weights, rows]),
        projection=np.insert(model.projection, [n] * count, 0, axis=1),
        gain=np.pad(model.gain, ((0, count), (0, 0))),
    )


def with_terms(
    model: StateSpace, stretches: Stretches, addition: Addition, rng: np.random.Generator
) -> StateSpace:
    """Add terms, with weights of 0."""
    n_components, (lowest, highest), limit, is_random = addition
    variables = variables_over(model, stretches)
    directions = rng.normal(size=(n_components, variables.shape[1]))
    if not is_random:
        usual = _usual_directions(model)[:n_components]
        directions[: len(usual)] = usual
    mean, deviation = column_scaling(variables)
    directions[:, deviation == 0] = 0
    directions[:, -1] = -directions @ mean
    directions *= _DEVIATION / (variables @ directions.T).std(axis=0).clip(1e-8)[:, None]
    directions[:, -1] += _OFFSET * (-1.0) ** np.arange(n_components)
    terms = term_set(np.full(n_components, highest), highest)
    terms = terms[terms.sum(axis=1) >= lowest]
    return replace(
        model,
        weights=np.pad(model.weights, ((0, 0), (0, len(terms)))),
        projection=np.vstack([model.projection, directions]),
        limits=np.append(model.limits, np.full(n_components, limit * _DEVIATION)),
        terms=block_diag(model.terms, terms).astype(np.int16),
    )


def _usual_directions(model: StateSpace) -> Floats:
    """What springs, friction and actuators bend with: the output, its rate, and the inputs."""
    order, n_outputs = model.gain.shape
    weights = model.weights[:, : model.projection.shape[1]]
    identity, output = np.eye(weights.shape[1]), weights[0]
    rate = output[:order] @ (weights[n_outputs:] - identity[:order])
    return np.vstack([output, rate, identity[order:-1]])
