"""Rewrite and differentiate a polynomial."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import scipy  # Its submodules load on first use.

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.blocks import spans
from orthoecho.polynomial.terms import TooManyTermsError
from orthoecho.stages import Polynomial
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.recurrence import Recurrence

# Of the factors in a polynomial that is multiplied out, before like terms are gathered.
_MOST_FACTORS = 30_000_000


class SparseTerms(NamedTuple):
    """Terms as lists of factors, of shape (n_terms, most factors). A degree of 0 is no factor."""

    columns: Integers  # In rising order within a term.
    degrees: Terms

    @classmethod
    def of(cls, terms: Terms) -> Self:
        """Of terms that have a degree for every input."""
        rows, columns = np.nonzero(terms)
        places = np.arange(len(rows)) - rows.searchsorted(rows)
        shape = len(terms), places.max(initial=0) + 1
        made = cls(np.zeros(shape, np.int64), np.zeros(shape, np.int16))
        made.columns[rows, places], made.degrees[rows, places] = columns, terms[rows, columns]
        return made

    def dense(self, n_inputs: int) -> Terms:
        """With a degree for every input."""
        terms, is_factor = np.zeros((len(self.degrees), n_inputs), np.int16), self.degrees > 0
        terms[is_factor.nonzero()[0], self.columns[is_factor]] = self.degrees[is_factor]
        return terms


def change_basis(
    terms: SparseTerms, tables: Mapping[int, Floats]
) -> tuple[SparseTerms, scipy.sparse.csr_array]:
    """Replace input i's polynomial of degree k by Σⱼ tables[i][k, j] · (a new one of degree j).

    Returns the new terms, the constant first, and the matrix that turns old weights into new.
    """
    # A slot is one input's polynomial of one degree, and slot 0 is 1. Each has some parts.
    stacked = [np.ones((1, 1)), *tables.values()]
    firsts = np.zeros(max(tables, default=0) + 1, np.int64)
    firsts[list(tables)] = np.cumsum([len(table) for table in stacked])[:-1]
    n_parts = np.concatenate([np.count_nonzero(table, axis=1) for table in stacked])
    part_degrees = np.concatenate([table.nonzero()[1] for table in stacked]).astype(np.int16)
    part_shares = np.concatenate([table[table != 0] for table in stacked])
    slots = np.where(terms.degrees > 0, firsts[terms.columns] + terms.degrees, 0)
    if n_parts[slots].prod(axis=1, dtype=np.float64).sum() * slots.shape[1] > _MOST_FACTORS:
        raise TooManyTermsError(
            "Multiplied out, the polynomial would have millions of terms: lower degree or n_terms."
        )

    # Like terms are found by a hash, which is the sum of a random number for each factor.
    hashes = np.random.default_rng(0).integers(2**63, size=len(n_parts))
    sources, keys = np.arange(len(slots)), np.zeros(len(slots), np.int64)
    shares, degrees = np.ones(len(slots), part_shares.dtype), np.zeros_like(terms.degrees)
    for place in range(slots.shape[1]):
        own = slots[sources, place]
        parents = np.repeat(np.arange(len(own)), n_parts[own])
        parts = (n_parts.cumsum()[own] - n_parts[own].cumsum())[parents] + np.arange(len(parents))
        sources, degrees, new = sources[parents], degrees[parents], part_degrees[parts]
        degrees[:, place], shares = new, shares[parents] * part_shares[parts]
        keys = keys[parents] + (new > 0) * hashes[firsts[terms.columns[sources, place]] + new]
    # The constant's key is 0. It is put in front, whether or not any term has it as a part.
    _, kept, rows = np.unique(
        np.append(0, keys).view(np.uint64), return_index=True, return_inverse=True
    )
    matrix = scipy.sparse.csr_array((shares, (rows[1:], sources)), (len(kept), len(slots)))
    degrees, sources = np.pad(degrees, [(1, 0), (0, 0)])[kept], np.append(0, sources)[kept]
    return SparseTerms(terms.columns[sources], degrees), matrix


def factor_numbers(polynomial: Polynomial, columns: int | list[int]) -> Terms:
    """Which column of ``factor_values`` each term has in some inputs: 0 if it lacks the input."""
    degrees = polynomial.terms[:, columns]
    if polynomial.is_free is None:
        return degrees
    return degrees + ((degrees.T > 0) & polynomial.is_free).T * degrees.max(axis=0)


def factor_values(
    polynomial: Polynomial, column: int, u: Floats, *, slopes: bool = False
) -> Floats:
    """One input's polynomials at each u: from degree 0 held, and then from degree 1 free."""
    recurrence = polynomial.recurrences[column].up_to(int(polynomial.terms[:, column].max()))

    def table(at: Floats) -> Floats:
        values = recurrence.values_at(at)
        return values @ _derivatives(recurrence).T if slopes else values

    if polynomial.input_limits is None:
        return np.hstack([values := table(u), values[:, 1:]])
    values = table(held := u.clip(*polynomial.input_limits[column]))
    if slopes:
        values[held != u] = 0
    if polynomial.is_free is None:
        return values
    # Far out, a high degree would overflow, and spoil the slopes of the low ones.
    recurrence = recurrence.up_to(int(polynomial.terms[polynomial.is_free, column].max(initial=0)))
    return np.hstack([values, table(u)[:, 1:]])


def gradient(model: CurvedPolynomial, X: Floats) -> Floats:
    """Derivatives of shape (n_rows, n_outputs, n_inputs), with no part from what a limit holds."""
    polynomial, U = model.polynomial, model.inputs(X)
    values = model._replace(before=None, after=None).predict(U)
    slopes = np.zeros((len(X), polynomial.n_outputs, X.shape[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        for column in polynomial.inputs_used():
            holders = np.flatnonzero(polynomial.terms[:, column])
            others = polynomial.of_terms(holders)
            degrees, weights = factor_numbers(polynomial, column)[holders], others.weights
            others.terms[:, column] = 0
            own = factor_values(polynomial, column, U[:, column], slopes=True)
            for span in spans(0, len(X), len(holders)):
                slopes[span, :, column] = others.features(U[span]) * own[span][:, degrees] @ weights
        if model.before:
            slopes *= model.before.slopes(X)[:, None]
        if model.after:
            slopes *= model.after.slopes(values)[:, :, None]
    if polynomial.output_limits is not None:
        low, high = polynomial.output_limits.T
        slopes[(values <= low) | (values >= high)] = 0
    if not (is_finite := np.isfinite(slopes).all(axis=(1, 2))).all():
        row = is_finite.argmin()
        raise ValueError(f"The gradient overflows at row {row}: check that row for extreme inputs.")
    return slopes


def _derivatives(recurrence: Recurrence) -> Floats:
    """Row k is dφₖ/dx in the polynomials themselves, by the product rule on z φₖ."""
    times_z, units = recurrence.jacobi_matrix(), np.eye(recurrence.degree + 1)
    table = recurrence.unroll(0 * units[0], lambda slope, k: times_z @ slope + units[k])
    return table / recurrence.scale
