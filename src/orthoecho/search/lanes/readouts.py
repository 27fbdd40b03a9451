"""Fit eight ridge readouts at once, each as ``RidgeReadout`` would, and predict with them."""

from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from orthoecho.core.arrays import Flags, Floats, Integers
from orthoecho.core.compiled.vector import LANES, buffer
from orthoecho.search.lanes.algebra import predict, ridge_path, squared_errors
from orthoecho.search.lanes.states import Bank
from orthoecho.search.lanes.summaries import (
    add_to_folds,
    add_to_triangle,
    make_design,
    zero_matrices,
)
from orthoecho.solvers import penalty_search
from orthoecho.solvers.ridge import solve_triangle
from orthoecho.solvers.summaries import MOST_FOLDS, exact_mean, fold_length

# The shift and the size of the states are judged by these, at the end of the first block.
_SAMPLE_ROWS, _SAMPLE_STEP = 256, 7
# A given penalty below this share of the trace needs QR.
_TINY_PENALTY = 1e-13
# A Gram matrix is given up if its squares are this much larger than was reckoned with.
_MISJUDGED = 30.0
# Below this ratio of pivots, the states may be singular, and need the readout's own solver.
_SINGULAR = 3e-9
# The reflections never divide by zero, so a column of zeros gets a pivot below this.
_NOTHING = 1e-140


class Regression(NamedTuple):
    """What to fit to the first ``n_train`` rows' states. With no α, cross-validation chooses."""

    targets: Floats  # (n_rows, n_targets)
    weights: Floats
    n_train: int
    alpha: float | None
    forward: bool = False


class Readouts:
    """Serves one bank after another. A lane whose case is odd predicts NaN."""

    def __init__(self, regression: Regression, n_nodes: int) -> None:
        targets, weights, n_train, alpha, _ = self._regression = regression
        self._offsets = np.average(targets[:n_train], axis=0, weights=weights[:n_train])
        self._design = make_design(n_nodes, targets - self._offsets, weights)
        self._n_nodes, self._n_targets = n_nodes, targets.shape[1]
        self._weight_after = np.cumsum(weights[n_train - 1 :: -1])[::-1]
        self._folds = zero_matrices(self._design, MOST_FOLDS if alpha is None else 1)
        self._triangle, self._room = zero_matrices(self._design, 2)

    def predictions(self, bank: Bank, washouts: Integers) -> Floats:
        """Of the held-out rows: shape (n_rows, n_targets, LANES)."""
        n_train, n_rows = self._regression.n_train, len(self._regression.targets)
        weights = self._fit(bank, washouts)
        weights[:, 0] += self._offsets[:, None]
        weights[..., self._weight_after[washouts] == 0] = np.nan
        out = np.empty((n_rows - n_train, self._n_targets, LANES))
        for first, states in bank.blocks(n_train, n_rows):
            predict(states, self._design.shift, weights, self._room, out[first - n_train :])
        return out

    def _fit(self, bank: Bank, washouts: Integers) -> Floats:
        """Intercepts and slopes: shape (n_targets, 1 + n_nodes, LANES)."""
        design, n_train, alpha = self._design, self._regression.n_train, self._regression.alpha
        blocks = bank.blocks(0, n_train)
        # These rows have most likely settled, and do not depend on the other lanes' washouts.
        sample = (head := next(blocks))[1][-_SAMPLE_ROWS::_SAMPLE_STEP]
        design.shift[:] = exact_mean(sample)
        needs_qr = self._needs_qr(sample, washouts)
        edges, ends = self._fold_edges(washouts), np.array([washouts, [n_train] * LANES], float)
        if uses_gram := not needs_qr.all():
            self._folds[:] = 0.0
        if uses_qr := needs_qr.any():
            self._triangle[:], nodes = 0.0, 1 + np.arange(self._n_nodes)
            self._triangle[nodes, nodes] = np.sqrt(alpha or 0.0)
        for first, states in chain([head], blocks):
            if uses_gram:
                add_to_folds(design, states, first, edges, self._folds)
            if uses_qr:
                add_to_triangle(design, states, first, ends, self._triangle)
        if uses_gram:
            weights = self._solve_gram(n_train - washouts)
        else:
            weights = self._room_for_weights(self._n_targets)
        for lane in np.flatnonzero(needs_qr).tolist():
            weights[..., lane] = self._solve_triangle(lane).T
        return weights

    def _needs_qr(self, sample: Floats, washouts: Integers) -> Flags:
        alpha = self._regression.alpha
        if alpha is None or alpha == 0 or self._n_targets > 1:
            return np.full(LANES, alpha is not None)
        deviations = (sample - self._design.shift).reshape(len(sample), -1)
        squares = np.einsum("ij,ij->j", deviations, deviations).reshape(-1, LANES).sum(axis=0)
        return alpha < _TINY_PENALTY * squares / len(sample) * self._weight_after[washouts]

    def _fold_edges(self, washouts: Integers) -> Floats:
        """The row at which each lane's folds start, and the last ends."""
        n_train, n_folds = self._regression.n_train, len(self._folds)
        lengths = [fold_length(n_train - washout, n_folds) for washout in washouts.tolist()]
        return np.minimum(washouts + np.outer(np.arange(n_folds + 1.0), lengths), n_train)

    def _room_for_weights(self, count: int) -> Floats:
        return buffer(count * (1 + self._n_nodes), LANES).reshape(count, -1, LANES)

    def _solve_gram(self, n_rows: Integers) -> Floats:
        total, alpha = self._folds.sum(axis=0), self._regression.alpha
        if alpha is None:
            alphas = self._best_penalties(total, n_rows)
        else:
            trace = total.diagonal()[:, 1 : 1 + self._n_nodes].sum(axis=1)
            alphas = np.where(_MISJUDGED * alpha >= _TINY_PENALTY * trace, alpha, np.nan)
        weights = self._room_for_weights(1)
        ridge_path(total, alphas[None], self._room, weights)
        return weights

    def _best_penalties(self, total: Floats, n_rows: Integers) -> Floats:
        """Each lane's α of least held-out error."""
        columns = slice(1, 2 + self._n_nodes)
        raw = total.diagonal()[:, columns].T
        squares = raw - np.square(total[columns, 0]) / total[0, 0]
        alphas = np.outer(penalty_search.PENALTIES, squares[:-1].sum(axis=0))
        is_plain = (_MISJUDGED * squares > raw).all(axis=0)
        is_tested = np.zeros((len(self._folds), LANES), dtype=bool)
        for lane in np.flatnonzero(is_plain):
            folds = np.flatnonzero(self._folds[:, 0, 0, lane] > 0)
            tested = penalty_search.tested_folds(len(folds), self._regression.forward)
            is_tested[folds[tested.start :], lane] = True
            products, shift = np.diag(squares[:, lane]), self._design.shift[:, lane]
            scale = penalty_search.column_scale(products, shift, total[0, 0, lane], self._n_nodes)
            has_folds = penalty_search.can_leave_out(n_rows[lane], len(folds))
            is_plain[lane] = has_folds and (scale == 1).all()
        errors = self._held_out_errors(total, alphas, is_tested)
        best = [*map(penalty_search.choose_penalty, alphas.T, errors.T, strict=True)]
        return np.where(is_plain & np.isfinite(errors[-1]), best, np.nan)

    def _held_out_errors(self, total: Floats, alphas: Floats, is_tested: Flags) -> Floats:
        sums, errors = np.zeros((2, *alphas.shape))
        weights, folds = self._room_for_weights(len(alphas)), self._folds
        for index in np.flatnonzero(is_tested.any(axis=1)):
            others = folds[:index].sum(axis=0) if self._regression.forward else total - folds[index]
            ridge_path(others, alphas, self._room, weights)
            squared_errors(folds[index], weights, errors)
            np.add(sums, errors, out=sums, where=is_tested[index])
        return np.where(np.isnan(sums), np.inf, sums)

    def _solve_triangle(self, lane: int) -> Floats:
        """Shape (1 + n_nodes, n_targets)."""
        size = 1 + self._n_nodes
        triangle = self._triangle[:size, : size + self._n_targets, lane]
        pivots, offsets = triangle.diagonal()[1:], triangle[0, 1:size]
        if pivots.min() > _SINGULAR * max(pivots.max(), np.abs(offsets).max()) + _NOTHING:
            return lapack.dtrtrs(triangle[:, :size], triangle[:, size:])[0]
        triangle = np.where(np.abs(triangle) < _NOTHING, 0.0, triangle)
        # A constant state is told from rounding only if the shift has made it exactly zero.
        is_blurred = np.linalg.norm(triangle[1:, 1:size], axis=0) < _SINGULAR * np.abs(offsets)
        if is_blurred.any() or not np.isfinite(triangle).all():
            return np.full((size, self._n_targets), np.nan)
        slopes, mean = solve_triangle(triangle, self._n_nodes, 0.0)
        return np.vstack([mean[self._n_nodes :] - mean[: self._n_nodes] @ slopes, slopes])
