"""Rewrite a polynomial in plain powers, or in the nearest form that keeps its precision."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Terms
from orthoecho.polynomial.reading.algebra import SparseTerms, change_basis
from orthoecho.polynomial.terms import graded_order
from orthoecho.stages import Polynomial
from orthoecho.stages.recurrence import Recurrence


class Powers(NamedTuple):
    """Polynomials in v = (u − centre) / scale: vᵏ, or with ``roots`` Π (v − roots[j]) for j < k."""

    centre: float = 0.0
    scale: float = 1.0
    roots: tuple[float, ...] = ()

    def values_at(self, u: Floats, degree: int) -> Floats:
        """The polynomials, of shape (len(u), degree + 1)."""
        factors = ((u - self.centre) / self.scale)[:, None] - self._roots(degree)[:-1]
        return np.column_stack([np.ones(len(u)), factors]).cumprod(axis=1)

    def table(self, recurrence: Recurrence) -> Floats:
        """Row k is the recurrence's φₖ in these polynomials."""
        one = np.zeros(recurrence.degree + 1, dtype=np.longdouble)
        one[0] = 1
        stretch = np.longdouble(self.scale) / recurrence.scale
        offset = (np.longdouble(self.centre) - recurrence.centre) / recurrence.scale
        offsets = offset + stretch * self._roots(recurrence.degree)
        return recurrence.unroll(one, lambda p, k: offsets * p + stretch * np.append(0, p[:-1]))

    def _roots(self, degree: int) -> Floats:
        return np.append(self.roots, np.zeros(degree + 1))[: degree + 1]


def in_powers(polynomial: Polynomial) -> tuple[Terms, Floats]:
    """The terms and weights in raw powers of the inputs, in graded order."""
    tables = {i: Powers().table(polynomial.recurrences[i]) for i in polynomial.inputs_used()}
    sparse, matrix = change_basis(SparseTerms.of(polynomial.terms), tables)
    order = graded_order(terms := sparse.dense(polynomial.n_inputs))
    return terms[order], (matrix @ polynomial.weights)[order].astype(np.float64)


def centred_powers(terms: SparseTerms, ranges: Floats, cancellation: float) -> dict[int, Powers]:
    """Powers of each input in use: raw, unless a term would cancel so many times over."""
    middles, halves = ranges.mean(axis=1), (ranges[:, 1] - ranges[:, 0]) / 2
    halves = np.where(halves > 0, halves, 1.0)
    # A power of (x − middle) / half, multiplied out, has terms this many times its size.
    losses = terms.degrees * np.log1p(2 * np.abs(middles) / halves)[terms.columns]
    # Raw powers of a very wide or narrow input would leave the range of ordinary numbers.
    is_centred = np.zeros(len(ranges), bool)
    is_centred[terms.columns[terms.degrees * np.abs(np.log10(halves))[terms.columns] > 30]] = True
    while (left := losses * ~is_centred[terms.columns]).sum(axis=1).max() > np.log(cancellation):
        worst = left.sum(axis=1).argmax()
        is_centred[terms.columns[worst, left[worst].argmax()]] = True
    return {
        column: _round(middles[column], halves[column]) if is_centred[column] else Powers()
        for column in np.unique(terms.columns[terms.degrees > 0]).tolist()
    }


def _round(middle: float, half: float) -> Powers:
    """With round values, which a short formula can print exactly."""
    step = 10.0 ** np.floor(np.log10(half) - 1)
    return Powers(float(f"{np.rint(middle / step) * step:.15g}"), float(f"{half:.2g}"))


def newton_form(low: float, high: float, degree: int) -> Powers:
    """Products that hardly cancel at any degree: each root is the furthest from those before."""
    powers, grid = _round(low / 2 + high / 2, high / 2 - low / 2), np.arange(-1000, 1001) / 1000
    roots, product = [0.0], np.abs(grid)
    for _ in range(degree - 1):
        roots.append(float(grid[product.argmax()]))
        product *= np.abs(grid - roots[-1]) / product.max()
    return powers._replace(roots=tuple(roots))


def term_sizes(terms: SparseTerms, sizes: Mapping[int, Floats]) -> Floats:
    """Each term's size, given that of each input's polynomial of each degree."""
    table = np.ones((terms.columns.max() + 1, terms.degrees.max() + 1))
    for column, own in sizes.items():
        if column < len(table):
            table[column, : len(own)] = own[: table.shape[1]]
    return table[terms.columns, terms.degrees].prod(axis=1)
