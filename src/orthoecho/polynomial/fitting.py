"""Fit a sparse series to rows, within a memory budget."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from orthoecho.arrays import Floats, Integers
from orthoecho.blocks import Block, Source
from orthoecho.polynomial import growth
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import Recurrence
from orthoecho.polynomial.joint import MOST_JOINT_TERMS, JointBasis
from orthoecho.polynomial.kernels import expand
from orthoecho.polynomial.terms import Terms
from orthoecho.readout import selection
from orthoecho.readout.problem import Problem
from orthoecho.readout.shrinkage import Solution, finish
from orthoecho.readout.subset import Subset

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 1500, 12_000
_RUNNERS_UP = 64
_TALL = 10_000
# Solving holds about this many arrays of the chosen columns' size.
_COPIES = 6
_MOST_JOINT_CANDIDATES = 300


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


def _sample(data: Block, n_rows: int) -> Block:
    """Some rows that have weight, spread at random but always the same."""
    if n_rows >= len(data.features):
        return data
    rows = np.arange(len(data.features)) if data.weights is None else np.flatnonzero(data.weights)
    rows = np.sort(np.random.default_rng(0).choice(rows, min(n_rows, len(rows)), replace=False))
    return data.rows(rows)


def _pose(recurrences: list[Recurrence], terms: Terms, data: Block, budget: int) -> Problem:
    """The problem on all the rows: as they are if the budget allows, else compressed by blocks."""
    X, y, weights = data
    if len(X) * len(terms) * _COPIES <= budget or len(X) <= len(terms):
        return Problem.of(expand(recurrences, terms, X), y, weights, True)

    if len(terms) ** 2 > budget:
        raise ValueError(
            f"{len(terms):,} terms on {len(X):,} rows are over the memory budget: "
            "lower degree or n_terms, or raise memory_budget."
        )
    return Problem.compressed(
        Source.of(*data).map(partial(expand, recurrences, terms), len(terms)), True
    )


def _take(subset: Subset, n_terms: int | str) -> None:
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


def _result(problem: Problem, subset: Subset, pool: Terms, *, shrinks: bool) -> Fitted:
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


def fit_series(recurrences: list[Recurrence], data: Block, request: Request) -> Fitted:
    """Search on as many rows as the budget allows, then settle the choice on all of them."""
    caps = np.array([recurrence.degree for recurrence in recurrences])
    if request.n_terms == "all" or request.degree == 0:
        chosen, pool = 0, sets.term_set(caps, request.degree or 0)[1:]
        is_partial = False
    elif (tall := _tall_set(caps, request, len(data.features))) is not None:
        source = Source.of(*data).map(partial(expand, recurrences, tall), len(tall))
        _take(subset := Problem.compressed(source, True, is_rough=True).subset(), request.n_terms)
        chosen, pool, is_partial = 0, tall[subset.chosen], False
    else:
        n_candidates = max(min(_FEWEST_CANDIDATES, int(request.budget**0.5)), 2 * len(caps))
        sample = _sample(data, request.budget // n_candidates)
        is_partial = sample is not data
        most = request.most_terms if request.n_terms == "auto" else int(request.n_terms) - 1
        n_candidates = min(_MOST_CANDIDATES, request.budget // len(sample.features))
        found = growth.search(
            recurrences,
            sample.features,
            lambda matrix: Problem.of(matrix, sample.targets, sample.weights, True),
            growth.Scope(request.degree, most, n_candidates),
        )
        chosen, pool = len(found.chosen), found.chosen
        if request.n_terms != "auto":
            pool = sets.distinct(pool, found.runners_up[: 4 * most + _RUNNERS_UP])
        elif is_partial:
            # An input that varies only in rare rows may have been missed.
            pool = sets.distinct(pool, sets.term_set(caps, 1)[1:], found.runners_up[:_RUNNERS_UP])
    problem = _pose(recurrences, pool, data, request.budget)
    subset = problem.subset(range(chosen))
    if request.n_terms != "auto":
        _take(subset, request.n_terms)
    elif len(pool):
        criterion = problem.criterion(
            growth.prices(pool, pool[:chosen], problem.n_rows) + 2 * is_partial
        )
        if is_partial:
            selection.refine(subset, criterion, request.most_terms, is_quick=True)
        # Terms that fit rounding alone.
        selection.prune(subset, np.full(len(subset.chosen), growth.negligible(subset)))
    return _result(problem, subset, pool, shrinks=request.n_terms == "auto")


def fit_joint(recurrences: list[Recurrence], data: Block, request: Request) -> Fitted:
    """Select among jointly orthogonal polynomials, then write the result in products."""
    caps = np.array([recurrence.degree for recurrence in recurrences])
    terms = sets.term_set(
        caps, 1 if request.degree is None else request.degree, most=MOST_JOINT_TERMS
    )
    most = min(_MOST_JOINT_CANDIDATES, len(data.features) // 2)
    for degree in range(2, 1 + int(caps.sum()) if request.degree is None else 0):
        try:
            terms = sets.term_set(caps, degree, most=most)
        except sets.TooManyTermsError:
            break
    sample = _sample(data, request.budget // (3 * len(terms)))
    basis = JointBasis.build(sample.features, sample.weights, terms)
    values, pool = basis.evaluate(sample.features), basis.terms[1:]
    problem = Problem.of(values[:, 1:], sample.targets, sample.weights, True)
    subset = problem.subset()
    subset.detect_orthogonality()
    if request.n_terms != "auto":
        _take(subset, request.n_terms)
    elif len(pool):
        price = np.full(len(pool), 2 + np.log(len(pool)))
        selection.grow_while_better(subset, problem.criterion(price), len(pool))
    path = _result(problem, subset, pool, shrinks=False)

    # Each joint polynomial is a combination of the products up to its leading term.
    products = basis.terms[: max(subset.chosen, default=-1) + 2]
    chosen = values[:, [0, *(column + 1 for column in subset.chosen)]]
    mixes = np.linalg.lstsq(expand(recurrences, products, sample.features), chosen)[0]
    whole = _pose(recurrences, products[1:], data, request.budget)
    whole = replace(whole, matrix=whole.matrix @ mixes[1:, 1:])
    solution = finish(whole, whole.subset(range(len(subset.chosen))), shrinks=False)
    mixes[0, 1:], mixes[:, 0] = 0.0, np.eye(len(mixes))[0]
    solution = solution._replace(
        weights=mixes @ solution.weights, sensitivity=mixes @ solution.sensitivity
    )
    return path._replace(terms=products, solution=solution)
