"""Nonlinear least squares by Levenberg and Marquardt's damped Gauss-Newton steps.

The problem hands over only its normal equations, so it can sum them over blocks of rows.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from orthoecho.core.arrays import Floats, Integers

# Dampings are relative to the mean curvature.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 1e-13, 1e5


class Point(Protocol):
    """Parameters, and their sum of squares."""

    @property
    def parameters(self) -> Floats: ...

    @property
    def loss(self) -> float: ...


class Linearisation(NamedTuple):
    """JᵀJ and Jᵀr, where J is the predictions' Jacobian in some parameters, and r the residuals."""

    free: Integers  # The places of those parameters.
    curvature: Floats
    pull: Floats


class LeastSquares[At: Point](Protocol):
    """A problem. Its parameters should be in like units, since they are damped alike."""

    def at(self, parameters: Floats) -> At | None:
        """The nearest point that is allowed, or None if there is no good one."""

    def linearise(self, point: At) -> Linearisation:
        """The normal equations there."""


def descend[At: Point](
    problem: LeastSquares[At], point: At, damping: float = _FIRST_DAMPING
) -> Iterator[At]:
    """Yield ever better points, until no step helps. The caller decides when it has enough.

    The damping follows how well each step kept its promise (Nielsen, 1999). A point that is
    already good can start with less.
    """
    while True:
        free, curvature, pull = problem.linearise(point)
        unit, growth = float(curvature.trace()) / max(len(free), 1), 2.0
        while True:
            if damping > _MOST_DAMPING or not unit > 0:
                return
            if (step := _damped_step(curvature, pull, damping * unit)) is not None:
                parameters = point.parameters.copy()
                parameters[free] += step
                if (trial := problem.at(parameters)) is not None and trial.loss < point.loss:
                    break
            damping, growth = damping * growth, 2 * growth
        kept = (point.loss - trial.loss) / float(step @ (pull + damping * unit * step))
        damping = max(damping * max(1 / 3, 1 - (2 * min(kept, 1) - 1) ** 3), _LEAST_DAMPING)
        yield (point := trial)


def _damped_step(curvature: Floats, pull: Floats, damping: float) -> Floats | None:
    system = np.array(curvature, order="F")
    system[np.diag_indices(len(pull))] += damping
    _, step, failed = lapack.dposv(system, pull, overwrite_a=True)
    return None if failed else step
