"""Sobol indices of a series, exactly, for independent inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.polynomial.series import Series, values_at


@dataclass(frozen=True)
class SobolIndices:
    """Shares of the output's variance, of shape (n_inputs,) or (n_outputs, n_inputs).

    Attributes
    ----------
    first : ndarray
        What each input explains alone.
    total : ndarray
        What it explains alone and in all its interactions.
    names : list of str
    """

    first: Floats
    total: Floats
    names: list[str]


def quadrature(distribution: Any) -> tuple[Floats, Floats]:
    """Points and masses for a SciPy distribution: the tanh-sinh rule on its quantiles."""
    if hasattr(distribution, "pmf"):
        points = np.arange(distribution.ppf(1e-15), distribution.isf(1e-15) + 1)
        return points, distribution.pmf(points)
    t = np.arange(0.5, 4 * 48) / 48
    tails = 1 / (1 + np.exp(np.pi * np.sinh(t)))
    masses = np.cosh(t) * tails * (1 - tails)
    return np.concatenate([distribution.ppf(tails), distribution.isf(tails)]), np.tile(masses, 2)


def indices(series: Series, rules: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """First and total indices, each input having the given points and masses."""
    used = series.inputs_used()
    is_varying = series.terms.any(axis=1)
    terms, weights = series.terms[is_varying], series.weights[is_varying]
    weights = weights / np.abs(weights).max(axis=0, initial=1e-300)
    means, products = [], []
    for column in used:
        points, masses = rules[column]
        values, masses = values_at(series.recurrences[column], points), masses / masses.sum()
        means.append(np.outer(masses @ values, masses @ values))
        products.append(values.T * masses @ values)

    def variance(tables: list[Floats]) -> Floats:
        """Σ wₛ wₜ Πᵢ tables[i][sᵢ, tᵢ], where a table holds expectations of pairs of degrees."""
        pairs = np.ones((len(terms), len(terms)))
        for table, column in zip(tables, used, strict=True):
            # Most terms lack this input, and all of those share its first row.
            degrees = terms[:, column]
            holders = np.flatnonzero(degrees)
            if table[0, 0] < 0.5:
                pairs *= table[np.ix_(degrees, degrees)]
            else:
                pairs[holders] *= table[np.ix_(degrees[holders], degrees)]
                pairs[np.ix_(degrees == 0, holders)] *= table[0, degrees[holders]]
        return np.einsum("so,so->o", weights, pairs @ weights)

    first, total = np.zeros((2, weights.shape[1], series.terms.shape[1]))
    for index, column in enumerate(used):
        own = [products[index] - means[index]]
        first[:, column] = variance(means[:index] + own + means[index + 1 :])
        total[:, column] = variance(products[:index] + own + products[index + 1 :])
    whole = (variance(products) - variance(means))[:, None]
    whole = np.where(whole > 0, whole, np.inf)
    return (first / whole).clip(0, 1), (total / whole).clip(0, 1)
