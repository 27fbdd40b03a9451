"""Softmax regression with a prior for each column, and Laplace's approximation to its posterior.

Each class has its own block of the Hessian, so the work is linear in the classes. Two classes have
one block, which is the whole Hessian.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.optimize import minimize_scalar

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block
from orthoecho.solvers.evidence import inverse_factor
from orthoecho.solvers.likelihoods import Multinomial

# The surest rows, which together hold this share of a class's curvature, stay out of its block.
_FAINT = 0.01
_MOST_STEPS, _MOST_CUTS, _SETTLED = 8, 30, 1e-3
_INTERCEPT_VARIANCE = 100.0
_LEAST_SPARE, _LEAST_CURVATURE = 0.02, 1e-3
_SHARPNESS = 0.3, 3.0
# A row that is left out loses no more than this, lest one wild score settle a choice.
_MOST_LOSS = 10.0


class LeftOut(NamedTuple):
    """The rows' log loss, each under a fit to the others, with the scores times a factor."""

    loss: float
    sharpness: float  # The factor that makes the loss least.


class _Covariance:
    """(BᵀB + I)⁻¹, held as FᵀF or, where B has the fewer rows, as I − FᵀF."""

    def __init__(self, B: Floats) -> None:
        self._is_wide = len(B) < B.shape[1]
        if self._is_wide:
            inverse = inverse_factor(B @ B.T)
            self._factor = blas.dtrmm(1.0, inverse, B.T, side=1, lower=True, trans_a=True).T
        else:
            self._factor = inverse_factor(B.T @ B)

    def times(self, vector: Floats) -> Floats:
        image = self._factor @ vector @ self._factor
        return vector - image if self._is_wide else image

    def diagonal(self) -> Floats:
        squares = _squares(self._factor.T)
        return (1 - squares if self._is_wide else squares).clip(0, 1)

    def along(self, rows: Floats) -> Floats:
        """The variance of each row's sum."""
        if self._is_wide:
            return (_squares(rows) - _squares(rows @ self._factor.T)).clip(0)
        return _squares(blas.dtrmm(1.0, self._factor, rows.T, lower=True).T)


class Laplace:
    """The weights' posterior, which ``refit`` moves as the prior changes.

    The rows' targets are class numbers, and their weights are counts. ``predictors`` are those of
    ``Multinomial``, from an earlier fit to the same rows, which may have had other columns.
    """

    def __init__(self, rows: Block, predictors: Floats | None = None) -> None:
        features, self._codes, masses = rows
        self._masses = np.ones(len(features)) if masses is None else masses
        self._columns = np.empty((len(features), 1 + features.shape[1]))
        self._columns[:, 0] = 1
        np.subtract(
            features, self._masses @ features / self._masses.sum(), out=self._columns[:, 1:]
        )
        n_classes = int(self._codes.max()) + 1
        self._likelihood = Multinomial(n_classes, is_blockwise=n_classes > 2)
        self._contrasts, self._weights = self._likelihood.contrasts, np.empty((0, 0))
        if predictors is None:
            levels = self._likelihood.start(self._codes, self._masses)
            predictors = np.outer(levels, np.ones(len(features)))
        self._move_to(predictors)

    @property
    def slopes(self) -> Floats:
        """The columns' weights in each block's score, of shape (n_blocks, n_columns)."""
        return self._contrasts @ self._weights[:, 1:]

    def refit(self, variances: Floats) -> None:
        """Take the Hessian where the scores are now, and go toward the posterior's peak."""
        self._variances = np.append(_INTERCEPT_VARIANCE, variances)
        self._roots = np.sqrt(self._variances)
        self._curvatures = self._terms.curvatures * self._masses
        self._covariances = [_Covariance(self._scaled(own)) for own in self._curvatures]
        if not self._weights.size:  # Newton's step needs only the scores, not their weights.
            scores, misses = (self._contrasts @ v for v in (self.predictors, self._terms.slopes))
            pulls = self._curvatures * scores - self._masses * misses
            self._weights = self._solve(pulls @ self._columns)
            self._move_to(self._weights @ self._columns.T)
        self._descend()

    def determined(self) -> Floats:
        """How far the rows, and not the prior, fix each of ``slopes``: from 0 to 1."""
        return 1 - np.array([block.diagonal()[1:] for block in self._covariances])

    def norms(self) -> Floats:
        """The log loss's curvature in each of ``slopes``, with the intercept free to follow."""
        columns, totals = self._columns[:, 1:], self._curvatures.sum(axis=1, keepdims=True)
        means = self._curvatures @ columns / totals.clip(1e-300)
        return (self._curvatures @ np.square(columns) - totals * np.square(means)).clip(0)

    def working_responses(self) -> tuple[Floats, Floats]:
        """Targets for each block, and row weights for all, of a regression that acts alike."""
        scores, misses = (self._contrasts @ v for v in (self.predictors, self._terms.slopes))
        curvatures = self._terms.curvatures.mean(axis=0).clip(_LEAST_CURVATURE)
        return (scores - misses / curvatures).T, curvatures * self._masses

    def left_out(self) -> LeftOut:
        """Take one Newton step away from each row."""
        scaled = self._columns * self._roots
        doubts = np.array([block.along(scaled) for block in self._covariances])
        doubts *= self._masses.clip(max=1)  # A row's copies stay.
        spare = (1 - doubts * self._curvatures / self._masses).clip(_LEAST_SPARE)
        shifts = self._contrasts @ self._terms.slopes * doubts / spare
        predictors = self.predictors + self._contrasts.T @ shifts

        def loss(sharpness: float) -> float:
            terms = self._likelihood.terms(sharpness * predictors, self._codes)
            return float(self._masses @ (terms.deviance / 2).clip(max=_MOST_LOSS))

        best = minimize_scalar(loss, bounds=_SHARPNESS, options={"xatol": 0.02})
        return LeftOut(float(best.fun), float(best.x))

    def _scaled(self, curvatures: Floats) -> Floats:
        order = np.argsort(curvatures)
        sums = np.cumsum(curvatures[order])
        rows = np.flatnonzero(curvatures >= curvatures[order[sums.searchsorted(_FAINT * sums[-1])]])
        part = self._columns[rows]
        part *= np.sqrt(curvatures[rows])[:, None]
        part *= self._roots
        return part

    def _solve(self, sides: Floats) -> Floats:
        """From a right side for each block to a change of the weights."""
        pairs = zip(self._covariances, sides * self._roots, strict=True)
        return self._contrasts.T @ [block.times(side) for block, side in pairs] * self._roots

    def _move_to(self, predictors: Floats) -> None:
        self.predictors, self._terms = predictors, self._likelihood.terms(predictors, self._codes)

    def _objective(self) -> float:
        penalty = (np.square(self._weights) / self._variances).sum()
        return float(self._masses @ self._terms.deviance + penalty) / 2

    def _descend(self) -> None:
        """Conjugate gradients, which make up for the couplings that the blocks leave out."""
        direction = before = np.zeros_like(self._weights)
        promised = np.inf
        for _ in range(_MOST_STEPS):
            gradient = (self._masses * self._terms.slopes) @ self._columns
            gradient += self._weights / self._variances
            step = -self._solve(self._contrasts @ gradient)
            if (fall := -float(np.vdot(gradient, step))) <= _SETTLED * self._objective():
                break
            direction = step + max(0.0, (fall + np.vdot(before, step)) / promised) * direction
            self._search(direction, float(np.vdot(gradient, direction)))
            before, promised = gradient, fall

    def _search(self, direction: Floats, slope: float) -> None:
        """Go along a direction as far as its curvature says, or less if that is no better."""
        weights, predictors, objective = self._weights, self.predictors, self._objective()
        change, slopes = direction @ self._columns.T, self._terms.slopes
        nudge = 1e-3 / max(np.abs(change).max(), 1e-100)
        answer = self._likelihood.terms(predictors + nudge * change, self._codes).slopes - slopes
        curvature = np.vdot(self._masses * answer, change) / nudge
        length = -slope / (curvature + (np.square(direction) / self._variances).sum())
        for _ in range(_MOST_CUTS):
            self._weights = weights + length * direction
            self._move_to(predictors + length * change)
            if self._objective() <= objective:
                break
            length /= 2


def _squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
