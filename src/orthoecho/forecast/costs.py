"""What a recipe costs to try. It is reckoned from sizes, so that a search never depends on a clock.

The unit is roughly a second of one core.
"""

import math

from orthoecho.forecast.free_run import rows_for
from orthoecho.forecast.members import trial_rows
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.state_space.ladder import LADDER, work_of
from orthoecho.models.products import MOST_AUTOMATIC_TERMS
from orthoecho.store.findings.forecasters import Recipe

# The work of a search on so many rows, and how it grows with them.
_BUDGET, _ROWS, _POWER, _MOST_ROWS = 2.6, 5000, 0.75, 100_000
# The least, but for series that are shorter than this: those come by the thousand.
_LEAST, _SHORT_ROWS = 2.0, 1000
# Its share for a series in which no nonlinear model finds anything.
_PLAIN_SHARE = 0.12
_BESIDE_STATE_SPACE = 0.6
NODES, _AUTOMATIC_TERMS = 400, 250
# The most inputs of a linear model and of a polynomial, and the most terms of the latter.
_MOST_LINEAR, _MOST_NONLINEAR, _MOST_TERMS = 400, 75, 520
_ROWS_A_WEIGHT = 4
_CALL, _PRODUCT, _FACTORING, _VALUE, _SELECTING = 1e-3, 4e-11, 6e-10, 4e-9, 1e-7
_FREE_RUN_STEPS, _STATE_SPACE = 25, 4e-11


def budget(problem: Problem, *, is_plain: bool) -> float:
    """For the moves of a search."""
    n_rows = min(problem.n_rows * (problem.n_outputs if is_plain else 1), _MOST_ROWS)
    work = _BUDGET * (n_rows / _ROWS) ** _POWER
    if is_plain:
        return _PLAIN_SHARE * work
    if problem.has_state_space:  # Its first rungs have taken their share.
        work *= _BESIDE_STATE_SPACE
    is_series = problem.may_drift and problem.is_open
    return max(work, _LEAST * (min(1.0, n_rows / _SHORT_ROWS) ** 2 if is_series else 1.0))


def is_affordable(problem: Problem, recipe: Recipe) -> bool:
    """Whether the rows can support its weights, and it is not too large to try."""
    if not recipe.lags:
        return True
    n_rows = min(problem.n_training_rows, trial_rows(problem, recipe))
    n_rows *= problem.n_outputs if recipe.variables == "alike" else 1
    most = _MOST_LINEAR if problem.degree(recipe) == 1 else _MOST_NONLINEAR
    # A system's long lags mostly have no weight.
    each = _ROWS_A_WEIGHT / 2 if problem.is_driven and most == _MOST_LINEAR else _ROWS_A_WEIGHT
    is_small = _n_weights(problem, recipe) <= min(_MOST_TERMS, n_rows / each)
    return is_small and n_lagged(problem, recipe) <= most


def n_lagged(problem: Problem, recipe: Recipe) -> int:
    """How many inputs its one-step model has."""
    return len(problem.lags(_n_outputs(problem, recipe), recipe.lags))


def _n_weights(problem: Problem, recipe: Recipe) -> int:
    """About how many its one-step model has for each variable."""
    n_inputs = n_lagged(problem, recipe)
    if not recipe.lags:
        products = min(MOST_AUTOMATIC_TERMS, problem.n_training_rows // 4) * (recipe.degree > 1)
        return (recipe.size or NODES) + products
    if recipe.method == "polynomial":
        return n_inputs + math.comb(min(recipe.size, n_inputs) + recipe.degree, recipe.degree)
    if problem.is_sparse(recipe):
        given, degree = problem.model.get_params().get("n_terms"), problem.degree(recipe)
        count = recipe.size or (given if isinstance(given, int) else _AUTOMATIC_TERMS)
        return min(count, math.comb(n_inputs + degree, degree)) if degree else count
    return n_inputs


def cost(problem: Problem, recipe: Recipe) -> float:
    """Of one fold."""
    count, fold = _n_outputs(problem, recipe), problem.folds[0]
    if recipe.method == "smoothing":
        return 2 * _CALL * count
    if recipe.method == "state space":
        return _STATE_SPACE * work_of(LADDER[max(recipe.rung, 1) - 1], problem.n_training_rows)
    size, n_inputs = _n_weights(problem, recipe), n_lagged(problem, recipe)
    n_rows = min(problem.n_training_rows, trial_rows(problem, recipe))
    n_steps = fold.horizon * sum(len(window.origins) for window in fold.windows)
    is_linear = recipe.method == "linear"
    work = (2 if is_linear else 8) * _CALL + (n_rows + n_steps) * (size + 30) * _VALUE * (
        1 if is_linear else 3
    )
    if recipe.free_run:
        size *= count
        rows = min(
            rows_for(size),
            8 * problem.n_training_rows * count,
            max(8000, problem.n_training_rows * count),
        )
        step = _CALL + rows * size * (
            size * _PRODUCT
            + (n_inputs + 4) * _VALUE * (1 if recipe.method == "polynomial" else 0.3)
        )
        work += _FREE_RUN_STEPS * step
    elif problem.is_sparse(recipe):
        breadth = {0: 2.0, 1: 0.02}.get(problem.degree(recipe), 0.7)
        work += 20 * _CALL + n_rows * size * n_inputs * _SELECTING * breadth
    else:
        work += size**2 * (n_rows * _PRODUCT + min(size, 400) * _FACTORING)
    return work * problem.n_outputs / count


def _n_outputs(problem: Problem, recipe: Recipe) -> int:
    return problem.n_outputs if recipe.variables == "together" else 1
