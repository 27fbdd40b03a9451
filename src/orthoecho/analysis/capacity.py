"""Information processing capacity: which functions of its past input a reservoir computes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, special

from orthoecho.analysis.responses import input_and_states
from orthoecho.core.arrays import Data, Floats, Frame, Seed, Series, Terms
from orthoecho.core.blocks import spans
from orthoecho.core.checks import check_number
from orthoecho.core.lags import lag_matrix
from orthoecho.polynomial.families import distinct_points, from_points
from orthoecho.polynomial.terms import term_names, term_set
from orthoecho.reservoir.base import Reservoir
from orthoecho.stages.kernels.polynomial import expand

_TARGETS_A_DEGREE = 1500
# The chance that any target at all passes the threshold by luck.
_FALSE_ALARM = 0.01


@dataclass(frozen=True)
class ProcessingCapacity:
    """How much of each orthogonal function of its past inputs a reservoir computes.

    Attributes
    ----------
    terms : DataFrame
        The ``term``, ``degree``, furthest ``lag`` and ``capacity`` of each function above chance.
    rank : int
        Of the states. The total cannot exceed it.
    """

    terms: Frame
    rank: int

    @property
    def total(self) -> float:
        """The sum over all functions."""
        return float(self.terms["capacity"].sum())

    @property
    def by_degree(self) -> Series:
        """A Series of the sums by degree."""
        return self.terms.groupby("degree")["capacity"].sum()

    @property
    def by_degree_and_lag(self) -> Frame:
        """A DataFrame of the sums, with a row for each lag and a column for each degree."""
        return self.terms.pivot_table("capacity", "lag", "degree", "sum", fill_value=0.0)


def processing_capacity(
    source: Reservoir | Data,
    inputs: Data = None,
    *,
    max_degree: int = 4,
    max_lag: int = 100,
    n_rows: int = 20_000,
    random_state: Seed = None,
) -> ProcessingCapacity:
    """The share of each product Π φ(u[t − lag]) that a linear readout of the states explains.

    The φ are built on the input's own values, so it may have any distribution, but its rows must
    be independent. Lag 0 counts. What chance could explain is removed. Higher degrees look less
    far back: as far as 1,500 functions of each degree allow.

    Parameters
    ----------
    source : reservoir, or array-like of shape (n_rows, n_states)
    inputs : array-like of shape (n_rows,), optional
        What drove measured states. A reservoir gets ``n_rows`` uniform numbers by default.
    max_degree, max_lag : int
        The highest degree of the products, and how far back they look.
    n_rows : int
    random_state : int, optional
        Seeds the input, and the reservoir if it has no seed.

    Returns
    -------
    ProcessingCapacity
        With the ``total``, its part ``by_degree``, each of the ``terms``, and the ``rank``.

    References
    ----------
    Dambre, Verstraeten, Schrauwen and Massar (2012), "Information processing capacity of dynamical
    systems", Scientific Reports 2, 514.
    """
    check_number("max_degree", max_degree, 1, 20, whole=True)
    check_number("max_lag", max_lag, 0, 1000, whole=True)
    signal, states = input_and_states(source, inputs, n_rows, max_lag, random_state)
    basis = linalg.orth(states - states.mean(axis=0), rcond=1e-12)
    n_rows, rank = basis.shape
    if n_rows < 3 * rank + 20:
        raise ValueError(f"{n_rows} rows cannot tell {rank} states from chance: record more.")
    recurrence = from_points(*distinct_points(signal, None), max_degree)
    past = lag_matrix(signal, max_lag)[-n_rows:]
    terms = _targets(max_degree, recurrence.degree, max_lag)
    recurrences = [recurrence] * (max_lag + 1)

    def blocks(chosen: Terms) -> Iterator[tuple[slice, Floats]]:
        for span in spans(0, n_rows, len(chosen)):
            yield span, expand(recurrences, chosen, past[span])

    sums, squares, overlaps = (
        np.zeros(len(terms)),
        np.zeros(len(terms)),
        np.zeros((rank, len(terms))),
    )
    for span, values in blocks(terms):
        sums += values.sum(axis=0)
        squares += np.einsum("ij,ij->j", values, values)
        overlaps += basis[span].T @ values
    # The share of an unrelated target that the states explain has a beta distribution.
    chance = special.betainccinv(
        max(rank, 1) / 2, (n_rows - 1 - rank) / 2, _FALSE_ALARM / len(terms)
    )
    is_real = np.square(overlaps).sum(axis=0) > chance * (squares - sums**2 / n_rows).clip(1e-9)
    kept, capacities = np.flatnonzero(is_real)[: n_rows // 2], np.empty(0)
    if len(kept):
        gram = np.outer(-sums[kept], sums[kept] / n_rows).T
        for _, values in blocks(terms[kept]):  # Into the lower triangle, in place.
            gram = linalg.blas.dsyrk(
                1.0, values, 1.0, gram, trans=True, lower=True, overwrite_c=True
            )
        capacities = _capacities(gram, overlaps[:, kept], n_rows)
    terms, names = terms[kept], [f"u[t{-lag or ''}]" for lag in range(max_lag + 1)]
    lags = ((terms > 0) * np.arange(max_lag + 1)).max(axis=1)
    columns = {"term": term_names(terms, names), "degree": terms.sum(axis=1), "lag": lags}
    return ProcessingCapacity(pd.DataFrame(columns | {"capacity": capacities}), rank)


def _capacities(gram: Floats, overlaps: Floats, n_rows: int) -> Floats:
    """Each target's share above chance, from their products with each other and the states."""
    # On finitely many rows the targets overlap a little. Without that, no state counts twice.
    factor = np.linalg.cholesky(gram + 1e-9 * n_rows * np.eye(len(gram)))
    shares = np.square(linalg.solve_triangular(factor, overlaps.T, lower=True)).sum(axis=1)
    by_chance = len(overlaps) / n_rows
    return ((shares - by_chance) / (1 - by_chance)).clip(0)


def _targets(max_degree: int, cap: int, max_lag: int) -> Terms:
    parts = []
    for degree in range(1, max_degree + 1):
        window = max_lag + 1
        while math.comb(window + degree - 1, degree) > _TARGETS_A_DEGREE:
            window -= 1
        terms = term_set(np.full(window, cap), degree)
        terms = terms[terms.sum(axis=1) == degree]
        parts.append(np.pad(terms, [(0, 0), (0, max_lag + 1 - window)]))
    if not len(targets := np.concatenate(parts)):
        raise ValueError("The input is constant: drive the reservoir with random numbers.")
    return targets
