"""Ridge regression with a penalty for each column, and what the evidence needs to learn them.

Column t's weight has a normal prior, whose variance is ``ratios[t]`` times the noise's. The
intercept has none. Whichever is smaller is factorised: the columns' products, or the rows'.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, Source
from orthoecho.solvers.summaries import add_to_folds

# The rows' products must be formed again for each prior, so they pay only past this many columns
# a row.
_WIDE = 1.5
# Cholesky's factor survives a matrix whose trace is this many times its least eigenvalue.
_MOST_TRACE = 1e13


class Posterior(NamedTuple):
    """The weights, of shape (n_columns, n_outputs), and their uncertainty."""

    weights: Floats
    residuals: Floats  # Times the root of each row's weight.
    roots: Floats  # Of the ratios.
    inverse: Floats  # Of Cholesky's factor.


def inverse_factor(matrix: Floats) -> Floats:
    """L⁻¹, where LLᵀ = matrix + I. The matrix is symmetric, and is overwritten."""
    matrix.flat[:: len(matrix) + 1] += 1
    matrix = matrix if matrix.flags.f_contiguous else matrix.T
    factor = lapack.dpotrf(matrix, lower=True, overwrite_a=True)[0]
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


class Regression:
    """Centred rows at hand, and the products of all the rows where those are the smaller."""

    def __init__(self, rows: Block, means: Floats, products: Floats | None = None) -> None:
        """Take over the features. ``means`` and ``products`` are of the features, then targets."""
        self.columns, targets, weights = rows
        self.means, self.levels = np.split(means, [self.columns.shape[1]])
        self.row_roots = np.ones(len(targets)) if weights is None else np.sqrt(weights)
        self.columns -= self.means
        if weights is not None:
            self.columns *= self.row_roots[:, None]
        self.targets = (targets - self.levels) * self.row_roots[:, None]
        self.total_weight, width = float(self.row_roots @ self.row_roots), len(self.means)
        self._gram: Floats | None = None
        if products is not None:
            self._gram, self._moments = products[:width, :width], products[:width, width:]
        elif width <= _WIDE * len(targets):
            self._gram, self._moments = self.columns.T @ self.columns, self.columns.T @ self.targets
        self.norms = _squares(self.columns) if self._gram is None else self._gram.diagonal()

    @classmethod
    def of(cls, rows: Block) -> Self:
        """Of these rows alone."""
        masses = np.ones(len(rows.targets)) if rows.weights is None else rows.weights
        return cls(rows, np.append(masses @ rows.features, masses @ rows.targets) / masses.sum())

    @classmethod
    def of_blocks(cls, source: Source, some: Block) -> Self:
        """Of all the rows of a source, with residuals for some of them."""
        summary = add_to_folds({}, source, most_folds=1)
        (sums,) = summary["folds"]
        offsets = sums[0, 1:] / sums[0, 0]
        whole = cls(some, summary["shift"] + offsets, sums[1:, 1:] - np.outer(sums[0, 1:], offsets))
        whole.total_weight = sums[0, 0]
        return whole

    def solve(self, ratios: Floats) -> Posterior:
        """The posterior under this prior."""
        roots = np.sqrt(ratios / max(1.0, float(ratios @ self.norms) / _MOST_TRACE))
        scales = roots[:, None]
        if self._gram is not None:
            inverse = inverse_factor(self._gram * roots * scales)
            weights = scales * (inverse.T @ (inverse @ (scales * self._moments)))
            return Posterior(weights, self.targets - self.columns @ weights, roots, inverse)
        scaled = self.columns * roots
        kernel = scaled @ scaled.T
        # A prior far wider than the others frees the intercept.
        kernel += np.outer(self.row_roots, self.row_roots * (np.trace(kernel) + 1e6) / len(kernel))
        inverse = inverse_factor(kernel)
        residuals = inverse.T @ (inverse @ self.targets)
        return Posterior(scales * (scaled.T @ residuals), residuals, roots, inverse)

    def evidence(self, posterior: Posterior) -> float:
        """The logarithm of the targets' probability for each row, at the best overall scale."""
        n_rows, misfit = len(self.targets), np.vdot(self.targets, posterior.residuals)
        complexity = -np.log(posterior.inverse.diagonal()).sum() / n_rows
        return float(-complexity - np.log(max(float(misfit), 1e-300)) / 2)

    def determined(self, posterior: Posterior) -> Floats:
        """How far the rows, and not the prior, fix each weight: from 0 to 1."""
        if self._gram is not None:
            return (1 - _squares(posterior.inverse)).clip(0)
        whitened = blas.dtrmm(1.0, posterior.inverse, self.columns, lower=True)
        return _squares(whitened) * np.square(posterior.roots)

    def unexplained(self, posterior: Posterior, values: Floats) -> tuple[Floats, Floats]:
        """Other columns, centred and weighted, and the residuals that they leave as targets."""
        masses, inverse = np.square(self.row_roots), posterior.inverse
        columns = (values - masses @ values / masses.sum()) * self.row_roots[:, None]
        if self._gram is None:
            return columns, inverse.T @ (inverse @ columns)
        scales = posterior.roots[:, None]
        weights = scales * (inverse.T @ (inverse @ (scales * (self.columns.T @ columns))))
        return columns, columns - self.columns @ weights

    def left_out(self, posterior: Posterior) -> Floats:
        """Each row's residual under a fit to the others."""
        if self._gram is None:
            spare = _squares(posterior.inverse)
        else:
            factor = posterior.inverse * posterior.roots
            whitened = blas.dtrmm(1.0, factor, self.columns, side=1, lower=True, trans_a=True)
            spare = 1 - _squares(whitened.T) - np.square(self.row_roots) / self.total_weight
        return posterior.residuals / (spare.clip(1e-14) * self.row_roots)[:, None]


def _squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)
