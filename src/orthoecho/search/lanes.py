"""The fast path of a sweep: points that differ only in β, γ and φ share the lanes of a vector."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from orthoecho.core.arrays import Floats
from orthoecho.core.checks import check_number, check_weights
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.core.compiled.vector import LANES, buffer
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.search.lane_kernels import Equation, run_lanes, score_lanes, start_fit
from orthoecho.search.tasks import Prediction, Task, weighted_variance
from orthoecho.solvers.ridge import solve_triangle
from orthoecho.stages import DelayLine, nodes

LANE_NAMES = ("reservoir__beta", "reservoir__gamma", "reservoir__phi")
# Beyond these, eight triangles or eight state matrices no longer stay in the cache.
_MOST_NODES, _MOST_STATES = 160, 2_000_000
# Below this ratio of pivots, the states may be singular, and need the readout's own solver.
_SINGULAR = 3e-9


def suits_lanes(model: BaseEstimator, task: Task) -> bool:
    """Whether this is a small delay reservoir with a fixed penalty, predicting one series."""
    if not (isinstance(model, ReservoirRegressor) and isinstance(task, Prediction)):
        return False
    reservoir, readout = model.reservoir, model.readout
    return (
        isinstance(reservoir, DelayReservoir)
        and isinstance(readout, RidgeReadout)
        and isinstance(readout.alpha, int | float)
        and readout.alpha >= 0
        and model.degree == 1
        and isinstance(task.X, np.ndarray)
        and reservoir.output_bits is None
        and not (reservoir.input_noise or reservoir.state_noise)
        and isinstance(reservoir.n_nodes, int)
        and reservoir.n_nodes <= min(_MOST_NODES, _MOST_STATES / len(task.X))
        and np.size(task.y) == len(task.X)
    )


class _Point(NamedTuple):
    """What one lane runs."""

    line: DelayLine
    washout: int


class Lanes:
    """Scores settings of β, γ and φ for one fitted mask."""

    def __init__(self, model: ReservoirRegressor, task: Prediction) -> None:
        self.model, self.n_train = model, task.n_train
        self.X = np.array(task.X, dtype=np.float64, order="C")
        self.y = np.array(task.y, dtype=np.float64).ravel()
        self.weights = np.ones(len(self.y)) if task.weights is None else task.weights
        self.roots = np.sqrt(self.weights)
        reservoir = model.part("reservoir").fit(self.X[: self.n_train])
        self.line: DelayLine = reservoir.line_
        self.alpha = float(model.part("readout").alpha)
        self.defaults = dict(
            zip(LANE_NAMES, (reservoir.beta, self.line.gamma, reservoir.phi), strict=True)
        )
        self.signal = self.line.masked_inputs(self.X)
        self.states = buffer(self.signal.size, LANES).reshape(*self.signal.shape, LANES)

    def score(self, points: list[dict[str, Any]]) -> list[float | None]:
        """Each point's NMSE, or None where it needs a fit of its own."""
        resolved, errors = list(map(self._resolve, points)), np.empty(len(points))
        for start in range(0, len(points), LANES):
            group = resolved[start : start + LANES]
            self._fill_states(group)
            errors[start : start + LANES] = self._test_errors(group)
        with np.errstate(all="ignore"):
            weights = self.weights[self.n_train :]
            variance = weighted_variance(self.y[self.n_train :], weights)
            scores = (errors / (variance * weights.sum())).tolist()
        return [score if math.isfinite(score) else None for score in scores]

    def _resolve(self, settings: dict[str, Any]) -> _Point:
        beta, gamma, phi = (self.defaults | settings).values()
        check_number("gamma", gamma)
        node = nodes.checked_node(self.line.node, beta, phi, self.line.exponent)
        rest = nodes.rest_value(node)
        line = replace(self.line, beta=node.beta, gamma=float(gamma), phi=node.phi, rest=rest)
        washout = self.model.washout_for(line.settling_rows(), [self.n_train])
        check_weights(self.weights[washout : self.n_train], self.n_train - washout)
        return _Point(line, washout)

    def _fill_states(self, points: list[_Point]) -> None:
        # With a loop gain of 1 or more, rounding can grow. Only the reservoir's own kernel then
        # gives the very states of a single fit.
        are_shared = [_is_plain(self.line) and abs(point.line.beta) < 1 for point in points]
        if any(are_shared):
            self._run_together([point.line for point in _filled(points)])
        for lane, point in enumerate(points):
            try:
                if not are_shared[lane]:
                    self.states[:, :, lane] = point.line.start(0).apply(self.X)
            except DivergenceError:
                self.states[:, :, lane] = np.nan

    def _run_together(self, lines: list[DelayLine]) -> None:
        shared = self.line
        values = np.array([(one.beta, one.gamma, one.phi, one.rest) for one in lines]).T.copy()
        history = buffer(shared.delay_steps + 1, LANES)
        history[:] = values[-1]
        equation = Equation(
            node=nodes.make_node(shared.node, 1, 0, shared.exponent),
            values=values,
            pull=shared.scheme.blend[0],
            ahead=shared.scheme.ahead,
            oversampling=shared.oversampling,
            bias=shared.bias,
        )
        forcing = buffer(shared.n_outputs * shared.oversampling, LANES)
        run_lanes(equation, self.signal, history, forcing, self.states)

    def _test_errors(self, points: list[_Point]) -> Floats:
        """Fit each lane's readout, and sum its squared errors on the test rows."""
        n_nodes = self.signal.shape[1]
        washouts = np.array([point.washout for point in _filled(points)], dtype=np.float64)
        fit = start_fit(n_nodes, self.alpha)
        score_lanes(self.states, self.y, self.roots, washouts, self.n_train, fit)
        errors = fit.errors[0, : len(points)]
        for lane in range(len(points)):
            triangle = fit.triangle[: n_nodes + 2, : n_nodes + 2, lane]
            pivots = triangle.diagonal()[1:-1]
            if np.isfinite(pivots).all() and pivots.min() <= _SINGULAR * pivots.max():
                slopes, mean = solve_triangle(triangle, n_nodes, 0.0)
                states = self.states[:, :, lane]
                centred = states[self.n_train :] - states[int(washouts.max())] - mean[:-1]
                predicted = centred @ slopes[:, 0] + mean[-1]
                misses = (predicted - self.y[self.n_train :]) * self.roots[self.n_train :]
                errors[lane] = np.square(misses).sum()
        return errors


def _filled(points: list[_Point]) -> list[_Point]:
    """Repeat points until every lane has one."""
    return (points * LANES)[:LANES]


def _is_plain(line: DelayLine) -> bool:
    """Whether ``run_lanes`` can step this line."""
    return (
        len(line.scheme.lead) == 1
        and line.response.has_unit_slope
        and not line.separated
        and line.outlasts_row
        and line.input_converter is None
    )
