"""Finish a subset's fit: shrink what the rows do not support, and say how uncertain it is."""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.solvers.problem import Problem
from orthoecho.solvers.selection import press
from orthoecho.solvers.subset import Subset

# Relative to the noise variance over the target's variance.
_PENALTIES = np.geomspace(0.1, 1000, 13)
# The largest penalty is taken whose leave-one-out error is within this factor of the least.
_TOLERANCE = 1.01
_NOISELESS = 1e-12


class Solution(NamedTuple):
    """Weights on the constant and then the chosen columns."""

    weights: Floats  # (1 + n_chosen, n_outputs)
    noise: Floats  # Each output's deviation about the fit, for a row of average weight.
    freedom: float
    # The variance of the fit at a row p, over that of the noise, is ‖p · sensitivity‖².
    sensitivity: Floats


def finish(problem: Problem, subset: Subset, *, shrinks: bool) -> Solution:
    """Solve a problem that has a constant.

    Where columns are nearly dependent on the rows, their weights can cancel there and nowhere
    else. A small ridge penalty removes that, and leave-one-out says how much is free.
    """
    slopes, intercepts = problem.solve(subset)
    weights, residual = np.vstack([intercepts, slopes]), subset.residual
    system = subset.basis @ problem.design(subset).T
    sensitivity = np.linalg.inv(system)
    if shrinks and subset.chosen and problem.has_own_rows and subset.error > _NOISELESS:
        left, values, right = np.linalg.svd(system[1:, 1:])
        vectors, shares = left.T @ subset.basis[1:], left.T @ subset.coordinates()
        squares = np.square(vectors)
        unit = subset.error / len(subset.targets) * system[0, 0] ** 2 / problem.n_rows
        losses = [1 - values**2 / (values**2 + penalty) for penalty in (0, *unit * _PENALTIES)]
        residuals = [residual + (shares.T * lost) @ vectors for lost in losses]
        leverages = [subset.leverage - lost @ squares for lost in losses]
        errors = np.array(list(map(press, residuals, leverages)))
        choice = np.flatnonzero(errors <= _TOLERANCE * errors.min())[-1]
        change = right.T @ (shares * (losses[choice] / values)[:, None]) * problem.scales
        weights += np.vstack([system[0, 1:] @ change / system[0, 0], -change])
        residual = residuals[choice]
    # Picking terms uses up as much freedom as fitting them.
    n_fitted = len(weights) + (len(subset.chosen) if shrinks else 0)
    freedom = max(problem.n_rows - n_fitted, min(problem.n_rows - len(weights), 1))
    mean_weight = system[0, 0] ** 2 / problem.n_rows
    noise = np.full(len(residual), np.inf)
    if freedom > 0:
        noise = np.linalg.norm(residual, axis=1) * problem.scales / np.sqrt(freedom * mean_weight)
    return Solution(weights, noise, max(freedom, 1), sensitivity * np.sqrt(mean_weight))
