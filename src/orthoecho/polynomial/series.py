"""A polynomial as a weighted sum of orthogonal terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import Machine, run
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import Recurrence
from orthoecho.polynomial.kernels import expand, make_plan, weighted_sum
from orthoecho.polynomial.terms import Terms


@dataclass(frozen=True)
class Series:
    """Σ weights[t] · Π φ(terms[t, i])(xᵢ), with inputs and outputs clipped to any limits."""

    recurrences: list[Recurrence]
    terms: Terms  # (n_terms, n_inputs)
    weights: Floats  # (n_terms, n_outputs)
    input_limits: Floats | None = None  # (n_inputs, 2)
    output_limits: Floats | None = None  # (n_outputs, 2)

    def inputs_used(self) -> list[int]:
        """The columns that some term depends on."""
        return np.flatnonzero(self.terms.any(axis=0)).tolist()

    def machine(self) -> Machine:
        """The compiled evaluator."""
        plan = make_plan(self.recurrences, self.terms, self.input_limits)
        return weighted_sum(plan, self.weights, self.output_limits)

    def features(self, X: Floats) -> Floats:
        """Each term at each row."""
        return expand(self.recurrences, self.terms, X, self.input_limits)

    def convert(self, column: int, table: Floats) -> Self:
        """Replace one input's polynomial of degree k by Σⱼ table[k, j] · (that of degree j)."""
        rows, degrees = np.nonzero(table[self.terms[:, column]])
        terms = self.terms[rows]
        shares = table[terms[:, column], degrees][:, None] * self.weights[rows]
        terms[:, column] = degrees
        _, first, places = np.unique(sets.keys(terms), return_index=True, return_inverse=True)
        weights = np.zeros((len(first), shares.shape[1]), dtype=shares.dtype)
        np.add.at(weights, places, shares)
        return replace(self, terms=terms[first], weights=weights)

    def gradient(self, X: Floats) -> Floats:
        """Derivatives of shape (n_rows, n_outputs, n_inputs), zero where a limit holds."""
        slopes = np.zeros((len(X), self.weights.shape[1], X.shape[1]))
        for column in self.inputs_used():
            derivative = self.convert(column, _derivatives(self.recurrences[column]))
            slopes[:, :, column] = run(replace(derivative, output_limits=None).machine(), X)
        if self.input_limits is not None:
            slopes *= ((self.input_limits[:, 0] <= X) & (self.input_limits[:, 1] >= X))[:, None]
        if self.output_limits is not None:
            values, (low, high) = run(self.machine(), X), self.output_limits.T
            slopes *= ((low < values) & (values < high))[:, :, None]
        return slopes


def values_at(recurrence: Recurrence, x: Floats) -> Floats:
    """One input's polynomials, of shape (len(x), degree + 1)."""
    degrees = np.arange(recurrence.degree + 1, dtype=np.int16)[:, None]
    return expand([recurrence], degrees, x[:, None])


def unroll(
    recurrence: Recurrence, first: np.ndarray, times_z: Callable[[Floats, int], Floats]
) -> Floats:
    """Run the recurrence on vectors that stand for polynomials. Row k is the k-th."""
    rows = [0 * first, first]
    for k in range(recurrence.degree):
        following = times_z(rows[-1], k) - recurrence.shifts[k] * rows[-1]
        rows.append((following - recurrence.links[k] * rows[-2]) / recurrence.links[k + 1])
    return np.array(rows[1:])


def _derivatives(recurrence: Recurrence) -> Floats:
    """Row k is dφₖ/dx in the polynomials themselves, by the product rule on z φₖ."""
    multiplier, units = recurrence.multiplier(), np.eye(recurrence.degree + 1)
    table = unroll(recurrence, 0 * units[0], lambda slope, k: multiplier @ slope + units[k])
    return table / recurrence.scale
