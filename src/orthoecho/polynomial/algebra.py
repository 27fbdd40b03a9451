"""Rewrite and differentiate a polynomial."""

from dataclasses import replace

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.polynomial.terms import keys
from orthoecho.stages import Polynomial
from orthoecho.stages.recurrence import Recurrence


def change_basis(polynomial: Polynomial, column: int, table: Floats) -> Polynomial:
    """Replace one input's polynomial of degree k by Σⱼ table[k, j] · (that of degree j)."""
    rows, degrees = np.nonzero(table[polynomial.terms[:, column]])
    terms = polynomial.terms[rows]
    shares = table[terms[:, column], degrees][:, None] * polynomial.weights[rows]
    terms[:, column] = degrees
    _, first, places = np.unique(keys(terms), return_index=True, return_inverse=True)
    weights = np.zeros((len(first), shares.shape[1]), dtype=shares.dtype)
    np.add.at(weights, places, shares)
    return replace(polynomial, terms=terms[first], weights=weights)


def gradient(polynomial: Polynomial, X: Floats) -> Floats:
    """Derivatives of shape (n_rows, n_outputs, n_inputs), zero where a limit holds."""
    slopes = np.zeros((len(X), polynomial.n_outputs, X.shape[1]))
    for column in polynomial.inputs_used():
        derivative = change_basis(polynomial, column, _derivatives(polynomial.recurrences[column]))
        slopes[:, :, column] = replace(derivative, output_limits=None).compile().apply(X)
    if polynomial.input_limits is not None:
        low, high = polynomial.input_limits.T
        slopes *= ((low <= X) & (high >= X))[:, None]
    if polynomial.output_limits is not None:
        values, (low, high) = polynomial.compile().apply(X), polynomial.output_limits.T
        slopes *= ((low < values) & (values < high))[:, :, None]
    return slopes


def _derivatives(recurrence: Recurrence) -> Floats:
    """Row k is dφₖ/dx in the polynomials themselves, by the product rule on z φₖ."""
    times_z, units = recurrence.jacobi_matrix(), np.eye(recurrence.degree + 1)
    table = recurrence.unroll(0 * units[0], lambda slope, k: times_z @ slope + units[k])
    return table / recurrence.scale
