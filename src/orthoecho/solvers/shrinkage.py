"""Finish a subset's fit: shrink what the rows do not support."""

from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.solvers.problem import Problem
from orthoecho.solvers.selection import leave_out, press
from orthoecho.solvers.subset import Subset

# Relative to the noise variance over the target's variance.
_PENALTIES = np.geomspace(0.1, 1000, 13)
# The largest penalty is taken whose leave-one-out error is within this factor of the least.
_TOLERANCE = 1.01
_NOISELESS = 1e-12


class Solution(NamedTuple):
    """Weights on the constant and then the chosen columns."""

    weights: Floats  # (1 + n_chosen, n_outputs)
    left_out: Floats  # Each own row's residual under a fit to the others; of mixtures, none.


def finish(problem: Problem, subset: Subset, *, shrinks: bool) -> Solution:
    """Solve a problem that has a constant.

    Where columns are nearly dependent on the rows, their weights can cancel there and nowhere
    else. A small ridge penalty removes that, and leave-one-out says how much is free.
    """
    slopes, intercepts = problem.solve(subset)
    weights, residual, leverage = np.vstack([intercepts, slopes]), subset.residual, subset.leverage
    if not problem.has_own_rows:
        return Solution(weights, weights[:0])
    if shrinks and subset.chosen and subset.error > _NOISELESS:
        system = subset.basis @ problem.design(subset).T
        left, values, right = np.linalg.svd(system[1:, 1:])
        vectors, shares = left.T @ subset.basis[1:], left.T @ subset.coordinates()
        squares = np.square(vectors)
        unit = subset.error / len(subset.targets) * system[0, 0] ** 2 / problem.n_rows
        losses = [1 - values**2 / (values**2 + penalty) for penalty in (0, *unit * _PENALTIES)]
        residuals = [residual + (shares.T * lost) @ vectors for lost in losses]
        leverages = [subset.leverage - lost @ squares for lost in losses]
        errors = np.array(list(map(press, residuals, leverages, strict=True)))
        choice = np.flatnonzero(errors <= _TOLERANCE * errors.min())[-1]
        change = right.T @ (shares * (losses[choice] / values)[:, None]) * problem.scales
        weights += np.vstack([system[0, 1:] @ change / system[0, 0], -change])
        residual, leverage = residuals[choice], leverages[choice]
    roots = 1.0 if problem.roots is None else problem.roots
    return Solution(weights, (leave_out(residual, leverage) / roots).T * problem.scales)
