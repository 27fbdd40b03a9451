"""A least-squares problem made ready for subset selection, and its solution in its own units."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import Source, spans
from orthoecho.core.threads import serial_blas
from orthoecho.solvers.selection import Criterion
from orthoecho.solvers.subset import Subset
from orthoecho.solvers.summaries import add_to_folds, add_to_triangle


@dataclass(frozen=True)
class Problem:
    """targets ≈ matrix · weights + constant · intercept, row by row times ``roots``."""

    matrix: Floats
    targets: Floats  # Each output is scaled so that, about its mean, it has norm 1.
    scales: Floats
    roots: Floats | None
    constant: Floats | None
    n_rows: float
    has_own_rows: bool  # Or are they mixtures of the data's?

    @classmethod
    def of(
        cls, matrix: Floats, targets: Floats, weights: Floats | None, has_constant: bool
    ) -> Self:
        """Use a matrix where it lies."""
        constant = np.ones(len(matrix)) if has_constant else None
        targets, n_rows = targets.reshape(len(matrix), -1), len(matrix)
        roots = None if weights is None else np.sqrt(weights)
        if weights is not None:
            n_rows = int(np.count_nonzero(weights))
        scales = _norms(targets, roots, constant)
        return cls(matrix, targets / scales, scales, roots, constant, n_rows, True)

    @classmethod
    def compressed(cls, source: Source, has_constant: bool, *, is_rough: bool = False) -> Self:
        """Replace the rows by the few of their triangular factor, which has the same products.

        A rough factor comes from the Gram matrix: far faster, and good to about 1e-7.
        """
        with serial_blas():
            gram = add_to_folds({}, source, most_folds=1) if is_rough else {}
            summary = add_to_triangle(gram, () if is_rough else source)
        triangle = summary["triangle"]
        rows = triangle[:, 1:] + np.outer(triangle[:, 0], summary["shift"])
        matrix, targets = np.hsplit(rows, [source.n_features])
        constant = triangle[:, 0] if has_constant else None
        scales = _norms(targets, None, constant)
        return cls(matrix.copy(), targets / scales, scales, None, constant, source.n_rows, False)

    def subset(self, chosen: Iterable[int] = ()) -> Subset:
        """Begin a search, from some independent columns."""
        return Subset(self.matrix, self.targets, self.roots, self.constant, chosen)

    def criterion(
        self, prices: Floats, *, is_bayesian: bool = False, damping_share: float = 0.0
    ) -> Criterion:
        """The criterion that these rows allow."""
        return Criterion(self.n_rows, prices, self.has_own_rows, is_bayesian, damping_share)

    def design(self, subset: Subset) -> Floats:
        """The weighted constant and chosen columns, as rows."""
        fixed = [] if self.constant is None else [self.constant]
        if self.roots is not None:
            fixed = [constant * self.roots for constant in fixed]
        return np.vstack([*fixed, subset.columns(subset.chosen)])

    def solve(self, subset: Subset) -> tuple[Floats, Floats]:
        """The weights of the chosen columns, of shape (n_chosen, n_outputs), and the intercepts."""
        design = self.design(subset)
        sizes = np.linalg.norm(design, axis=1)[:, None]
        system = subset.basis @ (design / sizes).T
        weights = np.zeros((len(design), len(self.scales)))
        for _ in range(2):  # The second round removes the rounding of the first.
            residual = subset.targets - weights.T @ design
            weights += np.linalg.solve(system, subset.basis @ residual.T) / sizes
        weights *= self.scales
        return weights[subset.n_fixed :], weights[: subset.n_fixed].sum(axis=0)


def merge_repeats(firsts: Integers | None, weights: Floats | None) -> Floats | None:
    """Move the weight of equal rows onto the first of them, as ``first_copies`` gives it.

    A copy of a row is no new evidence, and leaving a row out proves nothing while its copy stays.
    """
    if firsts is None:
        return weights
    return np.bincount(firsts, weights, len(firsts)).astype(np.float64)


def first_copies(X: Floats, y: Floats) -> Integers | None:
    """For each row, the first that equals it; or None, if all differ."""
    width = X.shape[1] + y.size // len(y)
    multipliers = 2 * np.random.default_rng(0).integers(2**62, size=width) + 1
    keys = np.empty(len(X), dtype=np.int64)
    for span in spans(0, *X.shape):
        bits = np.column_stack([X[span], y[span]]).view(np.int64)
        keys[span] = (bits + bits.byteswap()) @ multipliers
    if np.diff(np.sort(keys)).all():
        return None
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[places]


def _norms(targets: Floats, roots: Floats | None, constant: Floats | None) -> Floats:
    """Each output's norm outside the constant, or a harmless stand-in where it has none."""
    roots = np.ones(len(targets)) if roots is None else roots
    peaks = np.abs(targets).max(axis=0).clip(np.finfo(float).tiny)
    varying = whole = targets / peaks * roots[:, None]
    if constant is not None:
        unit = constant * roots / np.linalg.norm(constant * roots)
        for _ in range(2):
            varying = varying - np.outer(unit, unit @ varying)
    norms, totals = np.linalg.norm(varying, axis=0), np.linalg.norm(whole, axis=0)
    return peaks * np.where(norms > 1e-15 * totals, norms, totals + 1)
