"""Make a subspace estimate fit to descend from: stable, well driven and well observed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_discrete_are

from orthoecho.core.arrays import Floats
from orthoecho.forecast.state_space.free_run import Fit, FreeRun, places
from orthoecho.forecast.state_space.sensitivities import parameters_of
from orthoecho.forecast.state_space.stretches import Stretches
from orthoecho.stages import StateSpace

_LARGEST_RADIUS = 1 - 1e-5
# The observers on trial forget at least this fast.
_RADII = 0.99, 0.85, 0.6, 0.3
_PROCESS_NOISE = 1e-6


def first_model(estimate: StateSpace, stretches: Stretches) -> StateSpace | None:
    """Choose the gain and then solve for the drive, twice, since each depends on the other.

    The descent cannot mend a slow observer: it bends the model to shorten the transients instead.
    """
    model = _stabilised(estimate)
    problem = FreeRun(model, stretches)
    gains = [model.gain, *_kalman_gains(model)]
    for _ in range(2):
        fits = (problem.at(parameters_of(replace(model, gain=gain))) for gain in gains)
        best = min(filter(None, fits), key=lambda fit: fit.loss, default=None)
        if best is None or (best := _with_best_drive(problem, best)) is None:
            return None
        model = best.model
    return model


def _stabilised(model: StateSpace) -> StateSpace:
    """Draw the outer poles in."""
    weights = model.weights.copy()
    A = weights[model.n_outputs :, : model.order]
    poles, vectors = np.linalg.eig(A)
    excess = poles - poles / np.maximum(np.abs(poles) / _LARGEST_RADIUS, 1)
    A -= (vectors * excess @ np.linalg.pinv(vectors)).real
    return replace(model, weights=weights)


def _kalman_gains(model: StateSpace) -> Iterator[Floats]:
    """Those of filters with fading memory (Anderson and Moore, 1979, "Optimal Filtering")."""
    C, A = np.split(model.weights[:, : model.order], [model.n_outputs])
    Q, R = _PROCESS_NOISE * np.eye(len(A)), np.eye(len(C))
    for radius in _RADII:
        with suppress(np.linalg.LinAlgError, ValueError):  # Some state is hardly observable.
            P = solve_discrete_are(A.T / radius, C.T, Q, R)
            yield A @ np.linalg.solve(C @ P @ C.T + R, C @ P).T


def _with_best_drive(problem: FreeRun, fit: Fit) -> Fit | None:
    """Solve for B, D and the offsets, in which the predictions are linear."""
    curvature, pull = problem.normal_equations(fit)
    free, parameters = places(fit.model, fit.model.order), fit.parameters.copy()
    parameters[free] += np.linalg.lstsq(curvature[np.ix_(free, free)], pull[free], 1e-12)[0]
    return problem.at(parameters)
