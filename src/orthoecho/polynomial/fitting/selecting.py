"""Select a sparse polynomial for some rows, within a memory budget."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.blocks import Block
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.fitting import growth
from orthoecho.polynomial.fitting.space import Space
from orthoecho.solvers import selection
from orthoecho.solvers.problem import Problem
from orthoecho.solvers.shrinkage import finish
from orthoecho.solvers.subset import Subset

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


class Path(NamedTuple):
    """The terms after the constant, in the order in which they matter."""

    terms: Terms
    reductions: Floats  # Of the variance, averaged over the outputs.


class Fitted(NamedTuple):
    """Terms that begin with the constant, their weights, and the errors to expect of them."""

    terms: Terms
    weights: Floats
    # The residuals of the rows, each left out and raised by the search's luck. Rows that were
    # compressed have none.
    left_out: Floats
    path: Path | None = None


def sample(data: Block, n_rows: int) -> Block:
    """Some rows that have weight, spread at random but always the same."""
    if n_rows >= len(data.features):
        return data
    rows = np.arange(len(data.features)) if data.weights is None else np.flatnonzero(data.weights)
    rows = np.sort(np.random.default_rng(0).choice(rows, min(n_rows, len(rows)), replace=False))
    return data.rows(rows)


def pose(space: Space, terms: Terms, data: Block, budget: int) -> Problem:
    """The problem on all the rows: as they are if the budget allows, else compressed by blocks."""
    n_rows = len(data.features)
    if len(terms) > _most_terms(n_rows, budget):
        raise _over_budget(f"{len(terms):,}", n_rows)
    if n_rows * len(terms) * _COPIES <= budget or n_rows <= len(terms):
        return Problem.of(*space.expanded(terms, data), True)
    return Problem.compressed(space.source(terms, data), True)


def _most_terms(n_rows: int, budget: int) -> int:
    """As many as can be solved for, on the rows themselves or on their triangular factor."""
    return max(budget // (n_rows * _COPIES), math.isqrt(budget))


def _over_budget(count: str, n_rows: int) -> ValueError:
    return ValueError(
        f"{count} terms on {n_rows:,} rows are over the memory budget: "
        "lower degree or n_terms, or raise memory_budget."
    )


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
    weights, left_out = finish(problem, subset, shrinks=shrinks)
    places = {column: place for place, column in enumerate(subset.chosen, 1)}
    ranks = [0, *(places.pop(column) for column in order), *places.values()]
    terms = np.vstack([np.zeros((1, pool.shape[1]), np.int16), pool[subset.chosen]])[ranks]
    path = Path(pool[order], reductions / len(subset.targets))
    return Fitted(terms, weights[ranks], left_out, path)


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
    luck: float = 1.0


def _every_term(space: Space, n_rows: int, budget: int) -> Terms:
    most = min(_most_terms(n_rows, budget), budget // len(space.caps))
    try:
        return sets.term_set(space.caps, space.degree or 0, most=most)[1:]
    except sets.TooManyTermsError:
        raise _over_budget(f"More than {min(most, sets.MOST_TERMS):,}", n_rows) from None


def _shortlist(space: Space, data: Block, request: Request, rival: float) -> _Shortlist:
    caps = space.caps
    if request.n_terms == "all" or request.degree == 0:
        return _Shortlist(_every_term(space, len(data.features), request.budget))
    if (tall := _tall_set(caps, request, len(data.features))) is not None:
        subset = Problem.compressed(space.source(tall, data), True, is_rough=True).subset()
        take(subset, request.n_terms)
        return _Shortlist(tall[subset.chosen])

    n_candidates = max(min(_FEWEST_CANDIDATES, int(request.budget**0.5)), 2 * len(caps))
    rows = sample(data, request.budget // n_candidates)
    most = request.most_terms if request.n_terms == "auto" else int(request.n_terms) - 1
    n_candidates = min(_MOST_CANDIDATES, request.budget // len(rows.features))
    chosen, others, luck = growth.search(space, rows, growth.Scope(most, n_candidates, rival))
    terms = chosen
    if request.n_terms != "auto":
        terms = sets.distinct(chosen, others[: 4 * most + _RUNNERS_UP])
    elif rows is not data:  # An input that varies only in rare rows may have been missed.
        terms = sets.distinct(chosen, sets.term_set(caps, 1)[1:], others[:_RUNNERS_UP])
    return _Shortlist(terms, len(chosen), rows is not data, luck)


def fit_sparse(space: Space, data: Block, request: Request, rival: float = math.inf) -> Fitted:
    """Search on as many rows as the budget allows, then settle the choice on all of them.

    The search gives up if it is unlikely to leave less of the variance than a ``rival`` does.
    """
    pool, n_chosen, is_from_sample, luck = _shortlist(space, data, request, rival)
    problem = pose(space, pool, data, request.budget)
    subset = problem.subset(range(n_chosen))
    if request.n_terms != "auto":
        take(subset, request.n_terms)
    elif len(pool):
        if is_from_sample:
            criterion = problem.criterion(growth.prices(pool, pool[:n_chosen], problem.n_rows) + 2)
            selection.refine(subset, criterion, request.most_terms, is_quick=True)
        # Terms that fit rounding alone.
        selection.prune(subset, np.full(len(subset.chosen), growth.negligible(subset)))
    fitted = solved(problem, subset, pool, shrinks=request.n_terms == "auto")
    return fitted._replace(left_out=fitted.left_out * math.sqrt(luck))
