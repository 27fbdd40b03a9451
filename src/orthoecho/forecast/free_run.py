"""Refit a difference equation to the error of its free runs, which noise on y does not bias.

With ŷ[t] = W φ(ŷ[t − 1], …, u[t], …), the sensitivity follows the recurrence
∂ŷ[t]/∂W = φ[t] + Σₖ (∂ŷ[t]/∂ŷ[t − k]) ∂ŷ[t − k]/∂W (Ljung, 1999, on output-error models).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.compiled.jit import kernel
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.solvers.gauss_newton import Linearisation, descend
from orthoecho.stages import Affine, Loop, Polynomial, Stages
from orthoecho.stages.base import has_memory, start

MOST_WEIGHTS = 400
_MOST_ROWS, _MOST_PRODUCTS = 30_000, 4e8
# A model whose NMSE is past the first has no useful gradient, so it learns on shorter runs first.
_LOST, _LENGTHENING, _SHORTEST = 0.7, 8, 4
# Runs overlap up to so many times, lest the weights learn the noise of a few first rows.
_MOST_OVERLAP, _OVERLAPPING_ROWS = 8, 8000
_MOST_STEPS, _PROGRESS = 25, 0.003
_STEP, _ROUNDING = 1e-6, 1e-12


def can_refine(loop: Loop) -> bool:
    """Whether its output is linear in a few weights, and it has no other memory than its lags."""
    last = loop.stages[-1]
    is_linear = isinstance(last, Affine | Polynomial) and not has_memory(loop.stages)
    is_fed_back = bool(np.any(loop.lags.columns < loop.n_outputs))
    return (
        is_linear and is_fed_back and loop.compiles and _weights(loop.stages).size <= MOST_WEIGHTS
    )


def rows_for(n_weights: int) -> int:
    """The most rows of a Jacobian."""
    return int(min(_MOST_ROWS, _MOST_PRODUCTS / n_weights**2))


def refined(loop: Loop, pieces: list[Floats], length: int) -> Loop:
    """With the weights that best follow these stretches, in runs of up to ``length``."""
    n_rows = rows_for(_weights(loop.stages).size) // loop.n_outputs
    return _refined(loop, pieces, min(length, n_rows // 4), n_rows, _MOST_STEPS)


def _refined(loop: Loop, pieces: list[Floats], length: int, n_rows: int, n_steps: int) -> Loop:
    problem = _Runs(loop, *_runs(pieces, loop.lags.max_lag, length, n_rows))
    point = problem.at(np.zeros(problem.n_parameters))
    is_lost = point is None or point.loss > _LOST * problem.is_free.sum() * loop.n_outputs
    if is_lost and length // _LENGTHENING >= _SHORTEST:
        loop = _refined(loop, pieces, length // _LENGTHENING, n_rows, _MOST_STEPS // 3)
        problem = replace(problem, loop=loop)
        point = problem.at(np.zeros(problem.n_parameters))
    if point is None:
        return loop
    losses = []
    for point in islice(descend(problem, point), n_steps):  # noqa: B020
        losses.append(point.loss)
        if len(losses) > 4 and point.loss > (1 - _PROGRESS) * losses[-3]:
            break
    return point.loop


def slopes(stages: Stages, rows: Floats, columns: Integers) -> Floats:
    """Of stages with no memory, in some of their inputs: shape (n_rows, n_outputs, n_columns)."""
    first, *later = stages
    if isinstance(first, Affine):
        # Lags can be all but collinear, so differences are taken after they are whitened.
        if not later:
            return np.broadcast_to(
                first.weights[:, columns], (len(rows), first.n_outputs, len(columns))
            )
        return (
            slopes(stages[1:], first.apply(rows), np.arange(first.n_outputs))
            @ first.weights[:, columns]
        )
    apply, moved, found = start(stages, wants_machine=True).apply, rows.copy(), []
    values, steps = apply(rows), _STEP * np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)
    for column in columns:
        moved[:, column] += steps[column]
        found.append((apply(moved) - values) / steps[column])
        moved[:, column] = rows[:, column]
    return np.stack(found, axis=-1)


def _runs(pieces: list[Floats], n_known: int, length: int, most_rows: int) -> tuple[Floats, Flags]:
    """Runs end to end, each of which begins with known rows; and which rows are free."""
    overlap = np.clip(min(most_rows, _OVERLAPPING_ROWS) // sum(map(len, pieces)), 1, _MOST_OVERLAP)
    runs = [
        piece[first : first + n_known + length]
        for piece in pieces
        for first in range(0, len(piece) - n_known, max(1, min(length, len(piece)) // overlap))
    ]
    count = max(1, round(len(runs) * min(1.0, most_rows / sum(map(len, runs)))))
    runs = [runs[index] for index in np.linspace(0, len(runs) - 1, count).astype(np.int64)]
    return np.concatenate(runs), np.concatenate([np.arange(len(run)) >= n_known for run in runs])


def _weights(stages: Stages) -> Floats:
    """Shape (n_features, n_outputs)."""
    last = stages[-1]
    if isinstance(last, Polynomial):
        return last.weights
    assert isinstance(last, Affine)
    return np.vstack([last.weights.T, last.offsets])


def _with_weights(stages: Stages, weights: Floats) -> Stages:
    if isinstance(last := stages[-1], Polynomial):
        return *stages[:-1], replace(last, weights=weights)
    return *stages[:-1], Affine(weights[:-1].T, weights[-1])


def _features(stages: Stages, rows: Floats) -> Floats:
    rows = start(stages[:-1]).apply(rows) if stages[:-1] else rows
    if isinstance(last := stages[-1], Polynomial):
        return last.features(rows)
    return np.column_stack([rows, np.ones(len(rows))])


class _Point(NamedTuple):
    parameters: Floats
    loss: float
    loop: Loop
    series: Floats  # With the predictions in its free rows.
    residuals: Floats


@dataclass(frozen=True)
class _Runs:
    """A ``LeastSquares``. A parameter moves the one-step predictions along an orthonormal curve."""

    loop: Loop
    series: Floats
    is_free: Flags

    @cached_property
    def _directions(self) -> Floats:
        """Shape (n_features, n_directions)."""
        lags = self.loop.lags
        features = _features(self.loop.stages, lags.rows(self.series)[self.is_free[lags.max_lag :]])
        norms = np.linalg.norm(features, axis=0)
        scale = 1 / np.where(norms > 0, norms, np.inf)
        _, sizes, rows = np.linalg.svd(qr(features * scale, mode="raw")[1], full_matrices=False)
        is_real = sizes > _ROUNDING * sizes[0]
        return (rows[is_real] * scale).T / sizes[is_real]

    @cached_property
    def _units(self) -> Floats:
        deviation = self.series[:, : self.loop.n_outputs].std(axis=0)
        return np.where(deviation > 0, deviation, 1.0)

    @property
    def n_parameters(self) -> int:
        return self._directions.shape[1] * self.loop.n_outputs

    def at(self, parameters: Floats) -> _Point | None:
        count, stages, series = self.loop.n_outputs, self.loop.stages, self.series.copy()
        change = self._directions @ parameters.reshape(count, -1).T * self._units
        loop = replace(self.loop, stages=_with_weights(stages, _weights(stages) + change))
        series[self.is_free, :count] = np.nan
        try:
            series[self.is_free, :count] = loop.start(0).apply(series)[self.is_free]
        except DivergenceError:
            return None
        residuals = ((self.series - series)[:, :count] / self._units).clip(-1e100, 1e100)
        return _Point(parameters, float(np.square(residuals).sum()), loop, series, residuals)

    def linearise(self, point: _Point) -> Linearisation:
        (lags, stages), count = (point.loop.lags, point.loop.stages), point.loop.n_outputs
        rows, fed = lags.rows(point.series), np.flatnonzero(lags.columns < count)
        gains = slopes(stages, rows, fed) * self._units[lags.columns[fed]] / self._units[:, None]
        outputs, limits = point.series[:, :count], point.loop.limits
        is_moved = self.is_free[:, None] & (outputs > limits[0]) & (outputs < limits[1])
        jacobian = np.zeros((len(outputs) * count, self.n_parameters))
        _sensitivities(
            np.ascontiguousarray(_features(stages, rows) @ self._directions),
            np.ascontiguousarray(gains),
            lags.lags[fed] * count - lags.columns[fed],
            is_moved,
            jacobian,
        )
        with np.errstate(over="ignore", invalid="ignore"):
            curvature, pull = jacobian.T @ jacobian, point.residuals.ravel() @ jacobian
        curvature = curvature if np.isfinite(curvature).all() else np.zeros_like(curvature)
        return Linearisation(np.arange(len(pull)), curvature, pull)


@kernel
def _sensitivities(
    features: Floats, gains: Floats, backs: Integers, is_moved: Flags, jacobian: Floats
) -> None:
    """Fill the rows of each time and output. ``backs`` says how far back each gain's row lies."""
    (n_rows, count), width = is_moved.shape, features.shape[1]
    first = n_rows - len(features)
    for time in range(first, n_rows):
        for output in range(count):
            if not is_moved[time, output]:
                continue
            own = jacobian[time * count + output]
            for index in range(width):
                own[output * width + index] = features[time - first, index]
            for place in range(len(backs)):
                gain, earlier = (
                    gains[time - first, output, place],
                    jacobian[time * count - backs[place]],
                )
                for index in range(len(own)):
                    own[index] += gain * earlier[index]
