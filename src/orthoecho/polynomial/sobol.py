"""Sobol indices of a polynomial, exactly, for independent inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.stages import Polynomial


@dataclass(frozen=True)
class SobolIndices:
    """Shares of the output's variance, of shape (n_columns,) or (n_outputs, n_columns).

    Attributes
    ----------
    first : ndarray
        What each column explains alone.
    total : ndarray
        What it explains alone and in all its interactions.
    names : list of str
    """

    first: Floats
    total: Floats
    names: list[str]


class Factor(NamedTuple):
    """Inputs that vary together, and apart from all others: a column's."""

    inputs: list[int]
    points: Floats  # (n_points, len(inputs))
    masses: Floats


@runtime_checkable
class Distribution(Protocol):
    """One of SciPy's."""

    def ppf(self, q: Floats | float) -> Floats:
        """The quantiles."""

    def isf(self, q: Floats | float) -> Floats:
        """The quantiles, counted from the top."""


@runtime_checkable
class _Discrete(Protocol):
    def pmf(self, k: Floats) -> Floats: ...


def quadrature(distribution: Distribution) -> tuple[Floats, Floats]:
    """Points and masses for a SciPy distribution: the tanh-sinh rule on its quantiles."""
    if isinstance(distribution, _Discrete):
        points = np.arange(float(distribution.ppf(1e-15)), float(distribution.isf(1e-15)) + 1)
        return points, distribution.pmf(points)
    t = np.arange(0.5, 4 * 48) / 48
    tails = 1 / (1 + np.exp(np.pi * np.sinh(t)))
    masses = np.cosh(t) * tails * (1 - tails)
    return np.concatenate([distribution.ppf(tails), distribution.isf(tails)]), np.tile(masses, 2)


def indices(polynomial: Polynomial, factors: Sequence[Factor]) -> tuple[Floats, Floats]:
    """First and total indices, of shape (n_outputs, n_factors)."""
    is_varying = polynomial.terms.any(axis=1)
    terms, weights = polynomial.terms[is_varying], polynomial.weights[is_varying]
    weights = weights / np.abs(weights).max(axis=0, initial=1e-300)
    used = [place for place, factor in enumerate(factors) if terms[:, factor.inputs].any()]
    means, products, pieces = [], [], []
    for inputs, points, masses in (factors[place] for place in used):
        # Number the different products of this factor's inputs in the terms, the constant as 0.
        own, numbers = np.unique(
            np.pad(terms[:, inputs], [(1, 0), (0, 0)]), axis=0, return_inverse=True
        )
        values, masses = np.ones((len(points), len(own))), masses / masses.sum()
        for column, x, degrees in zip(inputs, points.T, own.T, strict=True):
            values *= polynomial.recurrences[column].values_at(x)[:, degrees]
        pieces.append(numbers.ravel()[1:])
        means.append(np.outer(masses @ values, masses @ values))
        products.append(values.T * masses @ values)

    def variance(tables: list[Floats]) -> Floats:
        """Σ wₛ wₜ Πᵢ tables[i][sᵢ, tᵢ], where a table holds expectations of pairs of pieces."""
        pairs = np.ones((len(terms), len(terms)))
        for table, degrees in zip(tables, pieces, strict=True):
            # Most terms lack this factor, and all of those share its first row.
            holders = np.flatnonzero(degrees)
            if table[0, 0] < 0.5:
                pairs *= table[np.ix_(degrees, degrees)]
            else:
                pairs[holders] *= table[np.ix_(degrees[holders], degrees)]
                pairs[np.ix_(degrees == 0, holders)] *= table[0, degrees[holders]]
        return np.einsum("so,so->o", weights, pairs @ weights)

    first, total = np.zeros((2, weights.shape[1], len(factors)))
    for index, column in enumerate(used):
        apart = [products[index] - means[index]]
        first[:, column] = variance(means[:index] + apart + means[index + 1 :])
        total[:, column] = variance(products[:index] + apart + products[index + 1 :])
    whole = (variance(products) - variance(means))[:, None]
    whole = np.where(whole > 0, whole, np.inf)
    return (first / whole).clip(0, 1), (total / whole).clip(0, 1)
