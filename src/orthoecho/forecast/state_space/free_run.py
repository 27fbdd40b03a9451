"""The error of a model's simulations, as a problem in least squares."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.machine import advance
from orthoecho.forecast.state_space.sensitivities import (
    jacobians,
    width_for,
    with_parameters,
)
from orthoecho.forecast.state_space.stability import barrier, barrier_slopes
from orthoecho.forecast.state_space.stretches import Stretches
from orthoecho.solvers.gauss_newton import Linearisation
from orthoecho.stages import StateSpace

# The share of the error that a unit of the barrier is worth.
_BARRIER = 3e-3
# Added to each squared error. An exact fit would put an integrator within rounding of the barrier.
_ROUNDING = 1e-16


class Fit(NamedTuple):
    """A model, and how it simulates the stretches."""

    parameters: Floats
    loss: float
    model: StateSpace
    residuals: Floats


@dataclass(frozen=True)
class FreeRun:
    """Σ ((y − ŷ) / scale)² · exp(c · barrier) · (1 + decay · Σ w²), for models shaped like one.

    The first sum is over the scored rows, and the second over the polynomial's weights. As factors,
    the penalties have the same say however small the errors are.
    """

    like: StateSpace
    stretches: Stretches
    decay: float = 0.0

    @property
    def _decayed(self) -> Integers:
        return places(self.like, self.like.projection.shape[1])

    def at(self, parameters: Floats) -> Fit | None:
        model = with_parameters(self.like, parameters)
        if not np.isfinite(parameters).all() or (penalty := barrier(model)) == np.inf:
            return None
        running, (rest,) = model.compile(), model.rest_states()
        assert running.machine
        out, first = np.empty_like(self.stretches.targets), 0
        for rows in self.stretches.runs:
            running.restore(rest)
            if advance(running.machine, rows, out[first:]) < len(rows):
                return None
            first += len(rows)
        errors = (self.stretches.targets - out) / model.scale[: model.n_outputs]
        residuals = (errors * self.stretches.is_scored[:, None]).ravel()
        weights = parameters[self._decayed]
        factor = np.exp(_BARRIER * penalty) * (1 + self.decay * weights @ weights)
        return Fit(parameters, float(factor * _squares(residuals)), model, residuals)

    def linearise(self, point: Fit) -> Linearisation:
        curvature, pull = self.normal_equations(point)
        slopes, squares = barrier_slopes(point.model), _squares(point.residuals)
        curvature += _BARRIER * squares / 2 * slopes.T @ slopes
        pull -= _BARRIER * squares / 2 * slopes.sum(axis=0)
        weights = point.parameters[decayed := self._decayed]
        ridge = self.decay * squares / (1 + self.decay * weights @ weights)
        curvature[decayed, decayed] += ridge
        pull[decayed] -= ridge * weights
        factor = point.loss / squares
        return Linearisation(np.arange(len(pull)), factor * curvature, factor * pull)

    def normal_equations(self, point: Fit) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀr, without the penalties."""
        size, first = len(point.parameters), 0
        is_scored = np.repeat(self.stretches.is_scored, self.like.n_outputs)
        upper, pull = np.zeros((width_for(size),) * 2, order="F"), np.zeros(size)
        for block in jacobians(point.model, self.stretches.runs):
            span = slice(first, first := first + len(block))
            block[~is_scored[span]] = 0
            upper = blas.dsyrk(1.0, block.T, 1.0, upper, overwrite_c=True)
            pull += (point.residuals[span] @ block)[:size]
        return (upper + np.triu(upper, 1).T)[:size, :size], pull


def _squares(residuals: Floats) -> float:
    return float(residuals @ residuals) + _ROUNDING * len(residuals)


def places(model: StateSpace, first: int) -> Integers:
    """Where among the parameters the weights are, from one column on."""
    return np.arange(model.weights.size).reshape(model.weights.shape)[:, first:].ravel()
