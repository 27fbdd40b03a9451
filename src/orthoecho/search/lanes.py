"""The fast path of a sweep: points that differ only in β, γ and φ share the lanes of a vector."""

import math
from typing import Any

import numpy as np

from orthoecho.arrays import Floats
from orthoecho.checks import check_number
from orthoecho.compiled.machine import advance
from orthoecho.compiled.vector import LANES, buffer
from orthoecho.models.parts import seeded
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout, solve_triangle
from orthoecho.reservoir import nodes
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.reservoir.integrators import make_scheme
from orthoecho.search.lane_kernels import BLOCK_ROWS, run_lanes, score_lanes
from orthoecho.search.tasks import Prediction

LANE_NAMES = ("reservoir__beta", "reservoir__gamma", "reservoir__phi")
# Beyond these, eight triangles or eight state matrices no longer stay in the cache.
_MOST_NODES, _MOST_STATES = 160, 2_000_000
# Below this ratio of pivots, the states may be singular, and need the readout's own solver.
_SINGULAR = 3e-9


def suits_lanes(model: Any, task: Any) -> bool:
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
        and reservoir.output_bits is None
        and not (reservoir.input_noise or reservoir.state_noise)
        and isinstance(reservoir.n_nodes, int)
        and reservoir.n_nodes <= min(_MOST_NODES, _MOST_STATES / len(task.X))
        and np.size(task.y) == len(task.X)
    )


class Lanes:
    """Scores settings of β, γ and φ for one fitted mask."""

    def __init__(self, model: ReservoirRegressor, task: Prediction) -> None:
        self.model, self.n_train = model, task.n_train
        self.X, self.y = (
            np.array(task.X, dtype=np.float64, order="C"),
            np.array(task.y, dtype=np.float64).ravel(),
        )
        self.reservoir = r = seeded(model.reservoir, model.random_state).fit(self.X[: self.n_train])
        self.signal = (self.X - r.mean_) * r._scaling()[1] @ r.mask_
        self.scheme = make_scheme(r.integrator, r.theta, r.oversampling)
        self.is_plain = (
            len(self.scheme.lead) == 1 and r.mode == "continuous" and r.delay_offset >= 0
        )
        self.is_plain &= (
            r.node in ("ikeda", "tanh") and not r.input_delays_ and r.input_bits is None
        )
        self.states = buffer(self.signal.size, LANES).reshape(*self.signal.shape, LANES)

    def score(self, points: list[dict[str, Any]]) -> list[float | None]:
        """Each point's NMSE, or None where it needs a fit of its own."""
        r, settings = self.reservoir, []
        for point in points:
            beta, gamma, phi = (
                point.get(name, default)
                for name, default in zip(LANE_NAMES, (r.beta, r.gamma_, r.phi), strict=True)
            )
            check_number("gamma", gamma)
            node = nodes.checked_node(r.node, beta, phi, r.exponent)
            rest = nodes.rest_value(node)
            washout: Any = self.model.washout
            if washout == "auto":
                washout = self.model.automatic_washout(
                    r.settling_rows_at(node, rest), [self.n_train]
                )
            check_number("washout", washout, 0, self.n_train - 1, whole=True)
            settings.append((node, float(gamma), rest, washout))
        return [
            e
            for start in range(0, len(settings), LANES)
            for e in self._score(settings[start : start + LANES])
        ]

    def _score(self, settings: list[tuple[Any, float, float, int]]) -> list[float | None]:
        count, n_nodes = len(settings), self.signal.shape[1]
        settings = (settings * LANES)[:LANES]
        self._fill_states(settings, count)
        width = n_nodes + 5
        triangle = buffer(width * width, LANES).reshape(width, width, LANES)
        diagonal = np.arange(1, 1 + n_nodes)
        triangle[diagonal, diagonal] = np.sqrt(self.model.readout.alpha)
        washouts = np.array([setting[3] for setting in settings], dtype=np.float64)
        block, weights, errors = (
            buffer(width, BLOCK_ROWS * LANES),
            buffer(width, LANES),
            buffer(1, LANES),
        )
        score_lanes(self.states, self.y, washouts, self.n_train, triangle, block, weights, errors)
        pivots, tested = triangle[diagonal, diagonal], self.y[self.n_train :]
        errors, is_finite = errors[0], np.isfinite(pivots.sum(axis=0))
        for lane in np.flatnonzero(
            (pivots.min(axis=0) <= _SINGULAR * pivots.max(axis=0)) & is_finite
        )[:count]:
            slopes, mean = solve_triangle(
                triangle[: n_nodes + 2, : n_nodes + 2, lane], n_nodes, 0.0
            )
            states = (
                self.states[self.n_train :, :, lane] - self.states[int(washouts.max()), :, lane]
            )
            errors[lane] = np.square((states - mean[:-1]) @ slopes[:, 0] + mean[-1] - tested).sum()
        with np.errstate(all="ignore"):
            scores = (errors / (tested.var() * len(tested))).tolist()
        return [score if math.isfinite(score) else None for score in scores[:count]]

    def _fill_states(self, settings: list[tuple[Any, float, float, int]], count: int) -> None:
        r = self.reservoir
        # With a loop gain of 1 or more, rounding can grow. Only the reservoir's own kernel then
        # gives the very states of a single fit.
        alone = [
            lane for lane in range(count) if not (self.is_plain and abs(settings[lane][0].beta) < 1)
        ]
        if len(alone) < count:
            values = np.array(
                [(node.beta, gamma, node.phi, rest) for node, gamma, rest, _ in settings]
            ).T.copy()
            line, forcing = buffer(r.delay_steps_, LANES), buffer(r.n_nodes * r.oversampling, LANES)
            line[:] = values[-1]
            unit, pull = nodes.make_node(r.node, 1, 0, r.exponent), self.scheme.blend[0]
            run_lanes(
                unit,
                values,
                pull,
                int(r.oversampling),
                self.signal,
                r.bias_,
                line,
                forcing,
                self.states,
            )
        for lane in alone:
            node, gamma, rest, _ = settings[lane]
            machine = r.start()
            machine.parts.tape[:] = rest
            parts = machine.parts._replace(
                node=node, drive=machine.parts.drive._replace(gamma=gamma)
            )
            out: Floats = np.empty(self.signal.shape)
            out[advance(machine._replace(parts=parts), self.X, out) :] = np.nan
            self.states[:, :, lane] = out
