"""The error of a model's simulations, as a problem in least squares."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import advance
from orthoecho.forecast.state_space.sensitivities import jacobians, parameters_of, with_parameters
from orthoecho.forecast.state_space.stability import barrier, barrier_slopes
from orthoecho.forecast.state_space.stretches import Stretches
from orthoecho.solvers.gauss_newton import Linearisation
from orthoecho.stages import StateSpace

# The share of the error that a unit of the barrier is worth.
_BARRIER = 3e-3
DECAY = 0.0


class Fit(NamedTuple):
    """A model, and how it simulates the stretches."""

    parameters: Floats
    loss: float
    model: StateSpace
    residuals: Floats


@dataclass(frozen=True)
class FreeRun:
    """Σ ((y − ŷ) / scale)² over the scored rows, times exp(c · barrier), for models like one.

    As a factor, the barrier has the same say however small the errors are.
    """

    like: StateSpace
    stretches: Stretches

    def decay(self):
        m = self.like
        w = np.zeros_like(m.weights)
        w[:, m.projection.shape[1] :] = 1
        return DECAY * parameters_of(
            replace(m, weights=w, projection=m.projection * 0, gain=m.gain * 0)
        )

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
        loss = float(
            residuals @ residuals * np.exp(_BARRIER * penalty + self.decay() @ parameters**2)
        )
        return Fit(parameters, loss, model, residuals)

    def linearise(self, point: Fit) -> Linearisation:
        curvature, pull = self.normal_equations(point)
        slopes, squares = barrier_slopes(point.model), point.residuals @ point.residuals
        curvature += _BARRIER * squares / 2 * slopes.T @ slopes + np.diag(self.decay() * squares)
        pull -= (
            _BARRIER * squares / 2 * slopes.sum(axis=0) + self.decay() * squares * point.parameters
        )
        factor = point.loss / squares if squares else 0.0
        return Linearisation(np.arange(len(pull)), factor * curvature, factor * pull)

    def normal_equations(self, point: Fit) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀr, without the barrier."""
        size, first = len(point.parameters), 0
        is_scored = np.repeat(self.stretches.is_scored, self.like.n_outputs)
        upper, pull = np.zeros((size, size), order="F"), np.zeros(size)
        for block in jacobians(point.model, self.stretches.runs):
            span = slice(first, first := first + len(block))
            if not span.start:
                upper = np.zeros((block.shape[1],) * 2, order="F")
            block[~is_scored[span]] = 0
            upper = blas.dsyrk(1.0, block.T, 1.0, upper, overwrite_c=True)
            pull += (point.residuals[span] @ block)[:size]
        return (upper + np.triu(upper, 1).T)[:size, :size], pull


def with_best_drive(model: StateSpace, stretches: Stretches) -> StateSpace:
    """Solve for a linear model's B, D and offsets, in which its predictions are linear."""
    problem = FreeRun(model, stretches)
    if (point := problem.at(parameters_of(model))) is None:
        return model
    curvature, pull = problem.normal_equations(point)
    free = np.arange(model.weights.size).reshape(model.weights.shape)[:, model.order :].ravel()
    point.parameters[free] += np.linalg.lstsq(curvature[np.ix_(free, free)], pull[free], 1e-12)[0]
    return with_parameters(model, point.parameters)
