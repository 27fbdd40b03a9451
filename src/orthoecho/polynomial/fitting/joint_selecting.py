"""Fit by selecting among jointly orthogonal polynomials, and write the result in products."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from orthoecho.core.arrays import Integers, Terms
from orthoecho.core.blocks import Block
from orthoecho.polynomial.fitting.selecting import Fitted, Request, pose, sample, solved, take
from orthoecho.polynomial.fitting.space import Space
from orthoecho.polynomial.joint import MOST_JOINT_TERMS, joint_terms
from orthoecho.polynomial.terms import TooManyTermsError, term_set
from orthoecho.solvers import selection
from orthoecho.solvers.problem import Problem
from orthoecho.solvers.shrinkage import finish
from orthoecho.stages.kernels.polynomial import expand

_MOST_CANDIDATES = 300


def _candidates(caps: Integers, degree: int | None, n_rows: int) -> Terms:
    """The terms of the given degree, or of the highest that the rows can support."""
    terms = term_set(caps, 1 if degree is None else degree, most=MOST_JOINT_TERMS)
    if degree is None:
        with suppress(TooManyTermsError):
            for higher in range(2, 1 + int(caps.sum())):
                terms = term_set(caps, higher, most=min(_MOST_CANDIDATES, n_rows // 2))
    return terms


def fit_joint(space: Space, data: Block, request: Request) -> Fitted:
    """Select on as many rows as the budget allows, and solve on all of them."""
    terms = _candidates(space.caps, request.degree, len(data.features))
    X, y, weights = sample(data, request.budget // (3 * len(terms)))
    basis = joint_terms(X, weights, terms)
    values, pool = basis.apply(X), basis.terms[1:]
    problem = Problem.of(values[:, 1:], y, weights, True)
    subset = problem.subset()
    subset.detect_orthogonality()
    if request.n_terms != "auto":
        take(subset, request.n_terms)
    elif len(pool):
        prices = np.full(len(pool), 2 + np.log(len(pool)))
        selection.grow_while_better(subset, problem.criterion(prices), len(pool))
    path = solved(problem, subset, pool, shrinks=False)

    # Each joint polynomial is a combination of the products up to its leading term.
    products = basis.terms[: max(subset.chosen, default=-1) + 2]
    chosen = values[:, [0, *(column + 1 for column in subset.chosen)]]
    mixes = np.linalg.lstsq(expand(space.recurrences, products, X), chosen)[0]
    whole = pose(space, products[1:], data, request.budget)
    whole = replace(whole, matrix=whole.matrix @ mixes[1:, 1:])
    solution = finish(whole, whole.subset(range(len(subset.chosen))), shrinks=False)
    mixes[0, 1:], mixes[:, 0] = 0.0, np.eye(len(mixes))[0]
    return Fitted(products, mixes @ solution.weights, solution.left_out, path.path)
