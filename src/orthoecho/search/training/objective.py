"""A line's squared error under its best linear readout, which is solved out at every point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.search.training.design import Design
from orthoecho.search.training.examples import Piece
from orthoecho.search.training.tangents import Tangents
from orthoecho.solvers.gauss_newton import Linearisation
from orthoecho.stages import DelayLine
from orthoecho.stages.tape import room_for_arguments, running_line

_BLOCK_VALUES = 2**17
_NUDGE = 1e-7
NOISE = 1e-5


class Fit(NamedTuple):
    """A line and its readout. Errors are over the targets' variance."""

    parameters: Floats
    loss: float  # With the penalty, and summed over the rows.
    held_out_error: float
    line: DelayLine
    weights: Floats  # Of the constant, and then the features less ``shift``.
    shift: Floats
    factor: Floats  # Cholesky's, of the readout's normal equations.


@dataclass
class Objective:
    """A ``LeastSquares`` problem in the parameters that ``free`` names."""

    design: Design
    free: Callable[[], Integers]

    def at(self, parameters: Floats) -> Fit | None:
        """Run the line over all the rows, and fit its readout to those that are not held out."""
        examples = self.design.examples
        try:
            line = self.design.line(parameters := self.design.allowed(parameters))
            run, shift, sums = _Run(line, examples.rows), None, [0.0, 0.0]
            for items, (features,) in self._by_item(
                _BLOCK_VALUES // line.n_outputs + 64, lambda piece: [_pooled(piece, run(piece))]
            ):
                shift = features[-1].copy() if shift is None else shift
                rows = np.column_stack(
                    [np.ones(len(features)), features - shift, examples.targets[items]]
                )
                rows *= np.sqrt(examples.weights[items])[:, None]
                for side, is_own in enumerate([~examples.is_held[items], examples.is_held[items]]):
                    own = rows if is_own.all() else rows[is_own]
                    sums[side] = sums[side] + own.T @ own
        except DivergenceError, ValueError, OverflowError:
            return None
        learned, held = sums
        width = 1 + len(shift)
        penalties = np.append(0.0, np.full(width - 1, NOISE**2 * learned[0, 0]))
        system = learned[:width, :width] + np.diag(penalties)
        factor, weights, failed = lapack.dposv(system, learned[:width, width:], lower=True)
        if failed:
            return None
        misses = np.vstack([-weights, np.eye(weights.shape[1])])
        loss = np.vdot(misses, learned @ misses) + penalties @ np.square(weights).sum(axis=1)
        error = np.vdot(misses, held @ misses) / (held[0, 0] * weights.shape[1])
        return Fit(parameters, float(loss), float(error), line, weights, shift, factor)

    def linearise(self, fit: Fit) -> Linearisation:
        """Take from the Jacobian what the readout can do by itself (Kaufman, 1975)."""
        examples, free = self.design.examples, self.free()
        (width, n_outputs), count = fit.weights.shape, len(free)
        curvature, pull = np.zeros((count, count)), np.zeros(count)
        overlaps = np.zeros((width, n_outputs * count))
        for items, (features, jacobian) in self.jacobians(fit, free):
            roots = np.sqrt(examples.weights[items] * ~examples.is_held[items])[:, None]
            features = np.column_stack([np.ones(len(features)), features - fit.shift]) * roots
            residuals = examples.targets[items] * roots - features @ fit.weights
            jacobian *= roots[..., None]
            stacked = jacobian.reshape(-1, count)
            curvature += stacked.T @ stacked
            pull += residuals.ravel() @ stacked
            overlaps += features.T @ jacobian.reshape(len(features), -1)
        explained = blas.dtrsm(1.0, fit.factor, overlaps, lower=True).reshape(-1, count)
        return Linearisation(free, curvature - explained.T @ explained, pull)

    def jacobians(self, fit: Fit, free: Integers) -> Iterator[tuple[slice, list[Floats]]]:
        """Items, their features, and their outputs' derivatives under a readout that stays put."""
        design, examples, line = self.design, self.design.examples, fit.line
        slopes = fit.weights[1:].reshape(-1, line.n_outputs, fit.weights.shape[1]).swapaxes(1, 2)
        row_values = max(len(free) * slopes.shape[1], line.n_outputs * line.history_shape[0])
        most_rows = _BLOCK_VALUES // row_values + 64
        arguments = room_for_arguments(line, most_rows)
        run = _Run(line, examples.rows, arguments)
        tangents = Tangents(line, free[free < design.n_entries])
        # The few settings move the scheme and the rest too, so each gets a run of its own.
        nudges = _NUDGE * (free[free >= design.n_entries, None] == np.arange(len(fit.parameters)))
        nudged = [_Run(design.line(fit.parameters + one), examples.rows) for one in nudges]

        def follow(piece: Piece) -> list[Floats]:
            states = run(piece)
            if piece.rows.start == piece.first:
                tangents.restart()
            pulls = slopes if piece.shares is None else np.tensordot(piece.shares.T, slopes, 1)
            jacobian = tangents.advance(
                arguments[: len(states)], examples.inputs(line, piece), pulls
            )
            others = [pulls @ (other(piece) - states)[..., None] / _NUDGE for other in nudged]
            jacobian = np.concatenate([jacobian, *others], axis=2)
            is_pooled = piece.shares is not None
            return [
                _pooled(piece, states),
                jacobian.sum(axis=0, keepdims=True) if is_pooled else jacobian,
            ]

        return self._by_item(most_rows, follow, examples.end_of_learning)

    def _by_item(
        self, most_rows: int, compute: Callable[[Piece], list[Floats]], stop: int | None = None
    ) -> Iterator[tuple[slice, list[Floats]]]:
        """Sum each sequence's pieces, and join short runs of items into blocks."""
        done: list[list[Floats]] = []
        first, end, begun = 0, 0, None
        for piece in self.design.examples.pieces(most_rows, stop):
            parts = compute(piece)
            begun = parts if begun is None else [*map(np.add, begun, parts, strict=True)]
            if piece.ends_item:
                done.append(begun)
                end, begun = piece.items.stop, None
            if 2 * (end - first) >= most_rows:
                yield slice(first, end), _joined(done)
                first, done = end, []
        if done:
            yield slice(first, end), _joined(done)


class _Run:
    """The simulation itself, which goes back to rest at each recording."""

    def __init__(self, line: DelayLine, rows: Floats, arguments: Floats | None = None) -> None:
        self._running, self._rows = running_line(line, 0, arguments), rows
        (self._rest,) = line.rest_states()

    def __call__(self, piece: Piece) -> Floats:
        if piece.rows.start == piece.first > 0:  # The clock runs on, for fresh noise.
            self._running.restore(self._rest | {"clock": piece.first})
        return self._running.apply(self._rows[piece.rows])


def _pooled(piece: Piece, states: Floats) -> Floats:
    return states if piece.shares is None else (piece.shares @ states).reshape(1, -1)


def _joined(parts: list[list[Floats]]) -> list[Floats]:
    return parts[0] if len(parts) == 1 else [*map(np.concatenate, zip(*parts, strict=True))]
