"""A linear model's deviance on a source of rows, with its gradient and its Hessian."""

from collections import deque
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import Block, Source
from orthoecho.core.threads import in_threads
from orthoecho.solvers.likelihoods import Likelihood

# Rows with less than this share of the mean curvature are left out of the Hessian.
_NEGLIGIBLE_CURVATURE = 1e-4
# A sampled Hessian draws about this many rows for each feature.
_SAMPLED_ROWS = 300
# With fewer features, choosing rows costs more than it saves.
_NARROW = 24
_LONG_BLOCK = 2**21  # Values.


class Point(NamedTuple):
    """The deviance at some weights, and the gradient and Hessian of half of it."""

    weights: Floats  # (n_predictors, 1 + n_features), on the centred features.
    deviance: float
    gradient: Floats
    hessian: Floats | None  # As diagonal blocks: one, or one for each contrast.


class Deviance:
    """Evaluates weights in one pass over the blocks."""

    def __init__(self, source: Source, likelihood: Likelihood) -> None:
        self.source, self.likelihood = source, likelihood
        first = np.asfortranarray(next(iter(source)).features[:1024])
        self.shift = first[0] + (first - first[0]).mean(axis=0)
        self.is_narrow = source.n_features < _NARROW
        self._is_offset = bool(np.any(np.abs(self.shift) > 1e3 * np.ptp(first, axis=0)))
        # Until the search is near the answer, a sample of many rows gives as good a Hessian as all.
        self.is_sampling, self.sampled_rows = False, _SAMPLED_ROWS

    def at(self, weights: Floats, *, with_hessian: bool = True) -> Point:
        """Evaluate some weights."""

        def sums(block: Block) -> list[Floats]:
            with np.errstate(all="ignore"):
                return self._sums(block, weights, with_hessian)

        work = self.source.n_rows * (weights.size * (weights.size if with_hessian else 50) + 1000)
        parts = in_threads(sums, self._for_hessian() if with_hessian else self.source, work)
        totals = next(parts)
        for part in parts:
            for total, more in zip(totals, part, strict=True):
                total += more
        hessian = self._hessian(totals[2]) if with_hessian else None
        return Point(weights, totals[0].item(), totals[1], hessian)

    def _for_hessian(self) -> Source:
        """Each block gives a whole set of Gram matrices, so it should be about as large as they."""
        n_grams, width = len(self.likelihood.contrasts), self.source.n_features
        if self.is_narrow or not self.likelihood.is_blockwise:
            return self.source
        return self.source.in_long_blocks(min(n_grams * width, _LONG_BLOCK // max(n_grams, width)))

    def _sums(self, block: Block, weights: Floats, with_hessian: bool) -> list[Floats]:
        """The deviance, the gradient, and a Gram matrix for each contrast."""
        X, shift = block.features, self.shift
        if self.is_narrow:  # By columns, which keeps NumPy's inner loops long.
            design = np.ones((1 + len(shift), len(X)))
            np.subtract(X.T, shift[:, None], out=design[1:])
            X, shift = design[1:].T, 0 * shift
        elif self._is_offset:
            X, shift = X - shift, 0 * shift
        intercepts = weights[:, :1] - weights[:, 1:] @ shift[:, None]
        terms = self.likelihood.terms(weights[:, 1:] @ X.T + intercepts, block.targets)
        deviance, slopes, curvatures = (
            terms if block.weights is None else (t * block.weights for t in terms)
        )
        totals = slopes.sum(axis=1, keepdims=True)
        sums = [deviance.sum(keepdims=True), np.hstack([totals, slopes @ X - totals * shift])]
        if with_hessian:
            is_level = not weights[:, 1:].any()
            rows = design if self.is_narrow else X
            sums.append(self._grams(rows, shift, curvatures, terms.curvatures, is_level))
        return sums

    def _grams(
        self, rows: Floats, shift: Floats, curvatures: Floats, unweighted: Floats, is_level: bool
    ) -> Floats:
        """One for each contrast. Narrow rows come by columns, and with their constant."""
        grams = np.empty((len(curvatures), 1 + len(shift), 1 + len(shift)))

        def write(index: int) -> None:
            with np.errstate(all="ignore"):
                if self.is_narrow:
                    np.matmul(rows * curvatures[index], rows.T, out=grams[index])
                else:
                    kept, masses = self._curved_rows(curvatures[index], unweighted[index])
                    _write_gram(grams[index], rows[kept], shift, np.sqrt(masses))

        if len(grams) == 1:
            write(0)
        elif is_level:  # With no slopes all the rows curve alike, so one matrix serves for all.
            write(steepest := int(unweighted[:, 0].argmax()))
            shares = unweighted[:, 0] / unweighted[steepest, 0]
            np.multiply.outer(shares, grams[steepest].copy(), out=grams)
        else:
            deque(in_threads(write, range(len(grams)), grams.size * curvatures.shape[1]), 0)
        return grams

    def _curved_rows(self, curvature: Floats, unweighted: Floats) -> tuple[Integers, Floats]:
        """The rows that enter a Gram matrix, and their weights in it."""
        if not self.is_sampling:
            kept = np.flatnonzero(unweighted > _NEGLIGIBLE_CURVATURE * unweighted.mean())
            return kept, curvature[kept]
        # Flat rows are drawn in proportion, each standing for those passed over.
        share = self.sampled_rows * self.source.n_features / self.source.n_rows
        chances = np.minimum(share * curvature / curvature.mean(), 1.0)
        kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances)), prepend=0) > 0)
        return kept, curvature[kept] / chances[kept]

    def _hessian(self, grams: Floats) -> Floats:
        """Σ (contrast · contrastᵀ) ⊗ gram."""
        contrasts, width = self.likelihood.contrasts, grams.shape[1]
        if self.likelihood.is_blockwise or len(grams) == 1:
            return grams
        count = contrasts.shape[1]
        hessian = np.empty((count, width, count, width))
        for row, column in zip(hessian, contrasts.T, strict=True):
            blocks = np.dot(contrasts.T * column, grams.reshape(len(grams), -1))
            row[:] = blocks.reshape(count, width, width).swapaxes(0, 1)
        return hessian.reshape(1, count * width, -1)


def _write_gram(gram: Floats, rows: Floats, shift: Floats, roots: Floats) -> None:
    """ZᵀZ, for Z = roots · [1, rows − shift]. The rows are overwritten."""
    rows -= shift
    rows *= roots[:, None]
    gram[0, 0], gram[1:, 1:] = roots @ roots, rows.T @ rows
    gram[0, 1:] = gram[1:, 0] = roots @ rows
