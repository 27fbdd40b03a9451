"""Information processing capacity, and the ranks of a reservoir's responses."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, stats

from orthoecho.analysis.responses import input_and_states, respond
from orthoecho.arrays import Data, Floats, Seed
from orthoecho.blocks import spans
from orthoecho.checks import check_choice, check_number, check_targets, draw_seed
from orthoecho.polynomial.families import distinct_points, from_points
from orthoecho.polynomial.kernels import expand
from orthoecho.polynomial.terms import term_names, term_set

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

    terms: Any
    rank: int

    @property
    def total(self) -> float:
        """The sum over all functions."""
        return float(self.terms["capacity"].sum())

    @property
    def by_degree(self) -> Any:
        """A Series of the sums by degree."""
        return self.terms.groupby("degree")["capacity"].sum()

    @property
    def by_degree_and_lag(self) -> Any:
        """A DataFrame of the sums, with a row for each lag and a column for each degree."""
        return self.terms.pivot_table("capacity", "lag", "degree", "sum", fill_value=0.0)


def processing_capacity(
    source: Any,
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
    """
    check_number("max_degree", max_degree, 1, 20, whole=True)
    check_number("max_lag", max_lag, 0, 1000, whole=True)
    signal, states = input_and_states(source, inputs, n_rows, max_lag, random_state)
    basis = linalg.orth(states - states.mean(axis=0), rcond=1e-12)
    n_rows, rank = basis.shape
    if n_rows < 3 * rank + 20:
        raise ValueError(f"{n_rows} rows cannot tell {rank} states from chance: record more.")
    recurrence = from_points(*distinct_points(signal, None), max_degree)
    past = np.lib.stride_tricks.sliding_window_view(signal, max_lag + 1)[-n_rows:, ::-1]
    terms = _targets(max_degree, recurrence.degree, max_lag)

    def products(terms: Any, against: Any) -> Floats:
        """Sum what ``against(rows, values)`` makes of blocks of the targets."""
        recurrences = [recurrence] * (max_lag + 1)
        blocks = ((s, expand(recurrences, terms, past[s])) for s in spans(0, n_rows, len(terms)))
        return np.sum([against(span, values) for span, values in blocks], axis=0)

    sums = products(
        terms, lambda s, v: np.vstack([v.sum(axis=0), np.einsum("ij,ij->j", v, v), basis[s].T @ v])
    )
    means, squares, overlaps = sums[0] / n_rows, sums[1] - sums[0] ** 2 / n_rows, sums[2:]
    chance = stats.beta.isf(_FALSE_ALARM / len(terms), max(rank, 1) / 2, (n_rows - 1 - rank) / 2)
    kept = np.flatnonzero(np.square(overlaps).sum(axis=0) > chance * squares.clip(1e-9))[
        : n_rows // 2
    ]
    capacities = np.empty(0)
    if len(kept):
        # On finitely many rows the targets overlap a little. Without that, no state counts twice.
        gram = products(terms[kept], lambda s, v: v.T @ v) - n_rows * np.outer(
            means[kept], means[kept]
        )
        factor = np.linalg.cholesky(gram + 1e-9 * n_rows * np.eye(len(kept)))
        shares = np.square(linalg.solve_triangular(factor, overlaps[:, kept].T, lower=True)).sum(
            axis=1
        )
        capacities = ((shares - rank / n_rows) / (1 - rank / n_rows)).clip(0)
    terms, names = terms[kept], [f"u[t{-lag or ''}]" for lag in range(max_lag + 1)]
    lags = ((terms > 0) * np.arange(max_lag + 1)).max(axis=1)
    columns = {"term": term_names(terms, names), "degree": terms.sum(axis=1), "lag": lags}
    return ProcessingCapacity(pd.DataFrame(columns | {"capacity": capacities}), rank)


def _targets(max_degree: int, cap: int, max_lag: int) -> Any:
    parts = []
    for degree in range(1, max_degree + 1):
        window = max(
            w
            for w in range(1, max_lag + 2)
            if math.comb(w + degree - 1, degree) <= _TARGETS_A_DEGREE
        )
        terms = term_set(np.full(window, cap), degree)
        parts.append(
            np.pad(terms[terms.sum(axis=1) == degree], [(0, 0), (0, max_lag + 1 - window)])
        )
    if not len(targets := np.concatenate(parts)):
        raise ValueError("The input is constant: drive the reservoir with random numbers.")
    return targets


def rank_inputs(kind: str, n_runs: int, length: int, random_state: Seed = None) -> Floats:
    """The input that measures a rank: ``n_runs`` runs of ``length`` rows, one after another.

    For "kernel" the runs are all different. For "generalisation" their last three rows agree.
    Keep the states of each run's last row.
    """
    check_choice("kind", kind, ("kernel", "generalisation"))
    runs = np.random.default_rng(draw_seed(random_state)).uniform(-1, 1, (n_runs, length))
    if kind == "generalisation":
        runs[:, -3:] = runs[0, -3:]
    return runs.ravel()


def _rank(kind: str, source: Any, tolerance: float, random_state: Seed) -> int:
    check_number("tolerance", tolerance, 0, 1)
    if not hasattr(source, "start"):
        states = check_targets(source, len(source), "The states")
        values = np.linalg.svd(states - states.mean(axis=0), compute_uv=False)
        return int(np.sum(values > tolerance * np.linalg.norm(states) / math.sqrt(states.shape[1])))
    seed = draw_seed(source.random_state if random_state is None else random_state)
    n_states, length = respond(source, np.arange(2.0), seed).shape[1], 30
    states = respond(source, rank_inputs(kind, 2 * n_states + 1, length, seed), seed)
    return _rank(kind, states[length - 1 :: length], tolerance, None)


def kernel_rank(source: Any, *, tolerance: float = 1e-3, random_state: Seed = None) -> int:
    """In how many directions the responses to different inputs differ. High is good.

    ``source`` is a reservoir, or the states that ``rank_inputs("kernel", …)`` describes. A
    direction counts if it varies by more than ``tolerance`` times the states' own size.
    """
    return _rank("kernel", source, tolerance, random_state)


def generalisation_rank(source: Any, *, tolerance: float = 1e-3, random_state: Seed = None) -> int:
    """As ``kernel_rank``, for inputs that differ only in their past. Low is good."""
    return _rank("generalisation", source, tolerance, random_state)
