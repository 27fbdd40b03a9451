from itertools import islice
from typing import NamedTuple

import numpy as np
import pytest
from scipy.optimize import least_squares

from orthoecho.solvers.gauss_newton import Linearisation, descend

T = np.linspace(0, 3, 40)


class Point(NamedTuple):
    parameters: np.ndarray
    loss: float


class Decay:
    """y = a e^(−kt) + c, with k kept below 9."""

    def __init__(self, y, free):
        self.y, self.free = y, np.array(free)

    def residuals(self, p):
        return self.y - p[0] * np.exp(-p[1] * T) - p[2]

    def at(self, p):
        return Point(p, float(np.square(self.residuals(p)).sum())) if abs(p[1]) < 9 else None

    def linearise(self, point):
        a, k, _ = point.parameters
        J = np.c_[np.exp(-k * T), -a * T * np.exp(-k * T), 1 + 0 * T][:, self.free]
        return Linearisation(self.free, J.T @ J, self.residuals(point.parameters) @ J)


@pytest.mark.parametrize("free", [[0, 1, 2], [0, 1]])
def test_it_descends_to_scipy_s_answer_and_stops(free, rng):
    problem = Decay(3 * np.exp(-2 * T) + 0.3 + 0.05 * rng.normal(size=40), free)
    points = list(islice(descend(problem, problem.at(np.array([0.1, 7.0, 0.0]))), 200))
    expected = least_squares(lambda p: problem.residuals([*p, 0]), np.ones(len(free)), ftol=1e-15).x
    np.testing.assert_allclose(points[-1].parameters, [*expected, 0][:3], rtol=1e-6)
    assert len(points) < 200
    assert np.all(np.diff([point.loss for point in points]) < 0)
