"""Cross-validate a whole search, where the rows are too few for its criterion to be trusted.

Among many candidates, some fit a few dozen rows by luck. The polynomial is then less accurate
than it seems, and a plain linear model may do better.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.polynomial.families import highest_degrees
from orthoecho.polynomial.fitting import Fitted, Request, fit_sparse, pose, solved, take
from orthoecho.polynomial.terms import term_set
from orthoecho.stages.kernels.polynomial import expand
from orthoecho.stages.recurrence import Recurrence

_FEWEST_ROWS, _MOST_ROWS, _N_FOLDS = 8, 120, 5
# The linear model may have this many times the error, if it explains more than chance would.
_SIMPLICITY, _MOST_UNEXPLAINED = 1.05, 0.9


def fit_checked(recurrences: list[Recurrence], data: Block, request: Request) -> Fitted:
    """``fit_sparse``, or the linear model if that is better, with an honest noise level."""
    fitted, n_rows = fit_sparse(recurrences, data, request), len(data.features)
    is_automatic = request.n_terms == "auto" and request.degree != 0
    if not (is_automatic and _FEWEST_ROWS <= n_rows <= _MOST_ROWS):
        return fitted
    if _is_beyond_luck(fitted, n_rows) or not column_scaling(data.targets)[1].all():
        return fitted
    errors = _held_out_errors(partial(fit_sparse, request=request), recurrences, data)
    if 2 * len(recurrences) < n_rows:
        fit_linear = partial(_fit_linear, budget=request.budget)
        linear = _held_out_errors(fit_linear, recurrences, data)
        explains = np.mean(linear / data.targets.var(axis=0)) < _MOST_UNEXPLAINED
        if explains and np.mean(linear / errors.clip(1e-300)) < _SIMPLICITY:
            fitted, errors = fit_linear(recurrences, data), linear
    solution = fitted.solution
    # Held-out errors also hold the uncertainty of the weights, which intervals add again.
    noise = np.sqrt(errors / (1 + len(fitted.terms) / n_rows))
    return fitted._replace(solution=solution._replace(noise=np.maximum(solution.noise, noise)))


def _is_beyond_luck(fitted: Fitted, n_rows: int) -> bool:
    """Whether the fit is closer than a search for so many terms could come on noise."""
    unexplained, share = 1 - fitted.reductions.sum(), len(fitted.terms) / n_rows
    return unexplained < 10 ** -min(2 + 9 * share, 13)


def _fit_linear(recurrences: list[Recurrence], data: Block, budget: int) -> Fitted:
    pool = term_set(highest_degrees(recurrences), 1)[1:]
    problem = pose(recurrences, pool, data, budget)
    take(subset := problem.subset(), "all")
    return solved(problem, subset, pool, shrinks=True)


def _held_out_errors(
    fit: Callable[..., Fitted], recurrences: list[Recurrence], data: Block
) -> Floats:
    """Each output's mean squared error. The folds do not depend on the order of the rows."""
    X, y, weights = data
    folds, squares = np.lexsort([*X.T, *y.T]).argsort() % _N_FOLDS, np.empty_like(y)
    margin = np.ptp(y, axis=0) / 2
    for fold in range(_N_FOLDS):
        fitted = fit(recurrences, data.rows(np.flatnonzero(folds != fold)))
        predicted = expand(recurrences, fitted.terms, X[folds == fold]) @ fitted.solution.weights
        predicted = predicted.clip(y.min(axis=0) - margin, y.max(axis=0) + margin)
        squares[folds == fold] = np.square(predicted - y[folds == fold])
    return np.average(squares, axis=0, weights=weights)
