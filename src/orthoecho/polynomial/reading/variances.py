"""The parts of a polynomial's variance, exactly, for independent inputs and no output limits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.polynomial.reading.algebra import (
    SparseTerms,
    change_basis,
    factor_numbers,
    factor_values,
)
from orthoecho.polynomial.reading.factors import Factor
from orthoecho.stages import Polynomial

_VALUES_AT_ONCE = 4_000_000
# A part of a polynomial that is this much smaller than its largest is rounding.
_ROUNDING = 1e-15


class Variances(NamedTuple):
    """Each output's mean and variance, and the parts of the variance by factor."""

    mean: Floats  # (n_outputs,)
    whole: Floats
    first: Floats  # (n_outputs, n_factors)
    total: Floats


class Orthonormal:
    """A polynomial in products that are orthonormal under the factors' own distributions.

    Each term but the constant then adds its squared weight to the variance of its set of factors.
    """

    def __init__(self, polynomial: Polynomial, factors: Sequence[Factor]) -> None:
        numbered, tables = np.zeros((len(polynomial.terms), len(factors)), np.int16), {}
        for place, factor in enumerate(factors):
            if factor.inputs:
                numbered[:, place], tables[place] = _orthonormalise(polynomial, factor)
        self._terms, self._matrix = change_basis(SparseTerms.of(numbered), tables)
        self._weights, self._n_factors = polynomial.weights, len(factors)

    def variances(self) -> Variances:
        """Of each factor alone, and with all its interactions."""
        (columns, degrees), count = self._terms, self._n_factors
        is_factor = degrees > 0
        rows, places = is_factor.nonzero()[0], columns[is_factor]
        is_alone = is_factor.sum(axis=1)[rows] == 1
        varying = np.flatnonzero(is_factor.any(axis=1))
        sums = self._sums(
            np.concatenate([places[is_alone], count + places, np.full(len(varying), 2 * count)]),
            np.concatenate([rows[is_alone], rows, varying]),
            2 * count + 1,
        )
        mean = (self._matrix[:1] @ self._weights)[0]
        return Variances(mean, sums[:, -1], sums[:, :count], sums[:, count:-1])

    def pairs(self) -> Floats:
        """Of each pair's interaction, of shape (n_outputs, n_factors, n_factors)."""
        (columns, degrees), count = self._terms, self._n_factors
        rows = np.flatnonzero(np.count_nonzero(degrees, axis=1) == 2)
        one, other = columns[rows][degrees[rows] > 0].reshape(-1, 2).T
        cells = np.append(one * count + other, other * count + one)
        return self._sums(cells, np.tile(rows, 2), count**2).reshape(-1, count, count)

    def _sums(self, cells: Integers, rows: Integers, n_cells: int) -> Floats:
        """For each output, add each row's squared weight to its cell."""
        n_terms, n_outputs = self._matrix.shape[0], self._weights.shape[1]
        adder = scipy.sparse.csr_array((np.ones(len(rows)), (cells, rows)), (n_cells, n_terms))
        sums, step = np.empty((n_outputs, n_cells)), _VALUES_AT_ONCE // max(adder.shape) + 1
        for first in range(0, n_outputs, step):
            weights = self._matrix @ self._weights[:, first : first + step]
            sums[first : first + step] = (adder @ np.square(weights)).T
        return sums


def _orthonormalise(polynomial: Polynomial, factor: Factor) -> tuple[Terms, Floats]:
    """Number the products of a factor's inputs in the terms, and write each in orthonormal ones."""
    degrees = np.pad(
        factor_numbers(polynomial, factor.inputs), [(1, 0), (0, 0)]
    )  # The constant is 0.
    # Along an axis ``unique`` is slow, so it is kept for categories.
    axis = 0 if len(factor.inputs) > 1 else None
    products, numbers = np.unique(degrees, axis=axis, return_inverse=True)
    values = np.ones((len(factor.masses), len(products)))
    columns = zip(
        factor.inputs, factor.points.T, products.reshape(len(products), -1).T, strict=True
    )
    for column, u, own in columns:
        values *= factor_values(polynomial, column, u)[:, own]
    if not np.isfinite(values).all():
        raise ValueError("The polynomial overflows in a distribution's tails: give a narrower one.")
    # The triangle of QR is Gram-Schmidt's table, and its first row has the means.
    triangle = np.asarray(np.linalg.qr(np.sqrt(factor.masses)[:, None] * values, mode="r"))
    table = triangle.T * np.sign(triangle[0, 0])
    table[np.abs(table) < _ROUNDING * np.abs(table).max(axis=1, keepdims=True)] = 0
    return numbers.ravel()[1:].astype(np.int16), table
