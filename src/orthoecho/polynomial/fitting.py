"""Fit a sparse polynomial to rows, within a memory budget."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.blocks import Block, Source
from orthoecho.polynomial import growth
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import highest_degrees
from orthoecho.solvers import selection
from orthoecho.solvers.problem import Problem
from orthoecho.solvers.shrinkage import Solution, finish
from orthoecho.solvers.subset import Subset
from orthoecho.stages.kernels.polynomial import expand
from orthoecho.stages.recurrence import Recurrence

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 1500, 12_000
_RUNNERS_UP = 64
_TALL = 10_000
# Solving holds about this many arrays of the chosen columns' size.
_COPIES = 6


class Request(NamedTuple):
    """What is asked of a fit."""

    degree: int | None  # None finds one.
    n_terms: int | str  # With the constant; or "auto", or "all".
    budget: int  # Values in the largest candidate matrix.
    most_terms: int  # Of an automatic choice.


class Fitted(NamedTuple):
    """A solution on terms that begin with the constant, and the order in which they matter."""

    terms: Terms
    solution: Solution
    path: Terms
    reductions: Floats  # Of the variance, averaged over the outputs.


def sample(data: Block, n_rows: int) -> Block:
    """Some rows that have weight, spread at random but always the same."""
    if n_rows >= len(data.features):
        return data
    rows = np.arange(len(data.features)) if data.weights is None else np.flatnonzero(data.weights)
    rows = np.sort(np.random.default_rng(0).choice(rows, min(n_rows, len(rows)), replace=False))
    return data.rows(rows)


def pose(recurrences: list[Recurrence], terms: Terms, data: Block, budget: int) -> Problem:
    """The problem on all the rows: as they are if the budget allows, else compressed by blocks."""
    X, y, weights = data
    if len(X) * len(terms) * _COPIES <= budget or len(X) <= len(terms):
        return Problem.of(expand(recurrences, terms, X), y, weights, True)

    if len(terms) ** 2 > budget:
        raise ValueError(
            f"{len(terms):,} terms on {len(X):,} rows are over the memory budget: "
            "lower degree or n_terms, or raise memory_budget."
        )
    return Problem.compressed(_expanded(recurrences, terms, data), True)


def _expanded(recurrences: list[Recurrence], terms: Terms, data: Block) -> Source:
    return Source.of(*data).map(partial(expand, recurrences, terms), len(terms))


def take(subset: Subset, n_terms: int | str) -> None:
    """Take a given number of columns; or all the independent ones, the first first."""
    n_columns = len(subset.norms)
    if n_terms == "all" or int(n_terms) > n_columns:
        order = -np.arange(n_columns, dtype=np.float64)
        for column in range(n_columns):
            if np.isfinite(subset.remaining[column]):
                subset.add(column, order)
    else:
        selection.grow(subset, lambda: len(subset.chosen) >= int(n_terms) - 1)
        selection.swap(subset, least=1e-4, n_weakest=64)


def solved(problem: Problem, subset: Subset, pool: Terms, *, shrinks: bool) -> Fitted:
    """Solve for the chosen terms of a pool, and put them in greedy order."""
    order, reductions = selection.rank_chosen(subset)
    solution = finish(problem, subset, shrinks=shrinks)
    places = {column: place for place, column in enumerate(subset.chosen, 1)}
    ranks = [0, *(places.pop(column) for column in order), *places.values()]
    terms = np.vstack([np.zeros((1, pool.shape[1]), np.int16), pool[subset.chosen]])[ranks]
    ranked = solution._replace(
        weights=solution.weights[ranks], sensitivity=solution.sensitivity[ranks]
    )
    return Fitted(terms, ranked, pool[order], reductions / len(subset.targets))


def _tall_set(caps: Integers, request: Request, n_rows: int) -> Terms | None:
    """All the candidates, if both sizes are given and their Gram matrix is the cheapest way."""
    if request.degree is None or isinstance(request.n_terms, str) or n_rows < _TALL:
        return None
    with suppress(sets.TooManyTermsError):
        terms = sets.term_set(caps, request.degree, most=min(1000, int(request.budget**0.5) // 2))
        return terms[1:] if len(terms) > request.n_terms else None
    return None


class _Shortlist(NamedTuple):
    """Terms, less the constant, among which all the rows settle the choice."""

    terms: Terms
    n_chosen: int = 0  # The first so many are chosen already.
    is_from_sample: bool = False


def _shortlist(recurrences: list[Recurrence], data: Block, request: Request) -> _Shortlist:
    caps = highest_degrees(recurrences)
    if request.n_terms == "all" or request.degree == 0:
        return _Shortlist(sets.term_set(caps, request.degree or 0)[1:])
    if (tall := _tall_set(caps, request, len(data.features))) is not None:
        subset = Problem.compressed(
            _expanded(recurrences, tall, data), True, is_rough=True
        ).subset()
        take(subset, request.n_terms)
        return _Shortlist(tall[subset.chosen])

    n_candidates = max(min(_FEWEST_CANDIDATES, int(request.budget**0.5)), 2 * len(caps))
    rows = sample(data, request.budget // n_candidates)
    most = request.most_terms if request.n_terms == "auto" else int(request.n_terms) - 1
    n_candidates = min(_MOST_CANDIDATES, request.budget // len(rows.features))
    chosen, others = growth.search(
        recurrences, rows, growth.Scope(request.degree, most, n_candidates)
    )
    terms = chosen
    if request.n_terms != "auto":
        terms = sets.distinct(chosen, others[: 4 * most + _RUNNERS_UP])
    elif rows is not data:  # An input that varies only in rare rows may have been missed.
        terms = sets.distinct(chosen, sets.term_set(caps, 1)[1:], others[:_RUNNERS_UP])
    return _Shortlist(terms, len(chosen), rows is not data)


def fit_sparse(recurrences: list[Recurrence], data: Block, request: Request) -> Fitted:
    """Search on as many rows as the budget allows, then settle the choice on all of them."""
    pool, n_chosen, is_from_sample = _shortlist(recurrences, data, request)
    problem = pose(recurrences, pool, data, request.budget)
    subset = problem.subset(range(n_chosen))
    if request.n_terms != "auto":
        take(subset, request.n_terms)
    elif len(pool):
        if is_from_sample:
            criterion = problem.criterion(growth.prices(pool, pool[:n_chosen], problem.n_rows) + 2)
            selection.refine(subset, criterion, request.most_terms, is_quick=True)
        # Terms that fit rounding alone.
        selection.prune(subset, np.full(len(subset.chosen), growth.negligible(subset)))
    return solved(problem, subset, pool, shrinks=request.n_terms == "auto")
