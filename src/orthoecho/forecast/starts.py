"""The recipes from which a search begins."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from orthoecho.estimator.base import Estimator
from orthoecho.forecast.costs import NODES, is_affordable, n_lagged
from orthoecho.forecast.neighbours import LAGS, may_be_cured, run_length
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.screening import dead_time
from orthoecho.forecast.smoother import misfit
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages import TrendSeason
from orthoecho.store.findings.forecasters import Method, Recipe

_LINEAR_LAGS, _POLYNOMIAL_LAGS = (1, 2, 4, 24, 96), (1, 2, 4, 24)
_MODEST_LAGS, _CUBIC_LAGS = 24, 12
_COMPONENTS, _FEW_COMPONENTS, _HIGH_DEGREE = 5, 3, 7
_FEW_TERMS, _MORE_TERMS, _FEW_NODES = 16, 40, 100


def smoothing(problem: Problem) -> list[Recipe]:
    """With all the seasons, on the scale where it errs less."""
    y, periods = problem.recordings[0], max((one.periods for one in problem.options), key=len)
    # With under two seasons, the waves would leave no errors to go by.
    if not problem.may_smooth or len(y) < 2 * max(periods, default=0):
        return []
    logarithms = sorted({option.is_logarithmic for option in problem.options})
    scales = [TrendSeason(False, periods, is_logarithmic) for is_logarithmic in logarithms]
    best = min(scales, key=lambda fixed: misfit(fixed, y)) if scales[1:] else scales[0]
    return [Recipe("smoothing").after(best)]


def options(problem: Problem) -> list[Recipe]:
    """A linear model after each trend and season on offer."""
    recipes = [Recipe("linear", n) for n in problem.lag_counts(LAGS) if n <= _MODEST_LAGS]
    if problem.n_outputs > 1:
        recipes = [replace(recipe, variables="apart") for recipe in recipes]
    return [_affordable(problem, recipes)[-1].after(fixed) for fixed in problem.options]


def linear(problem: Problem, best: Recipe) -> list[Recipe]:
    """After what the best option takes out. Only long lags can stand in for that."""
    counts = {*_LINEAR_LAGS}
    if problem.is_driven:
        longest = dead_time(problem) + _LINEAR_LAGS[1]
        counts |= {next((n for n in LAGS if n >= longest), LAGS[-1])}
    recipes = _with_free_runs(
        problem, [Recipe("linear", n) for n in problem.lag_counts(sorted(counts))]
    )
    if problem.n_outputs > 1:
        recipes += [replace(one, variables="apart") for one in recipes[-2:]]
    recipes = _affordable(problem, recipes)
    return [
        *(one.after(best.trend_season) for one in recipes),
        recipes[-1].after(problem.options[0]),
    ]


def cheap(problem: Problem, best_linear: Recipe) -> list[Recipe]:
    """Small nonlinear models, which show whether there is more to find."""
    recipes = [
        Recipe("polynomial", n, 3, min(_COMPONENTS, n_lagged(problem, Recipe("polynomial", n))))
        for n in problem.lag_counts(_POLYNOMIAL_LAGS)
    ]
    recipes = _affordable(problem, [*recipes, Recipe("echo state", 0, 1, _FEW_NODES)])
    skewed = None if best_linear.is_logarithmic else problem.skewed_scale
    return _after_each(recipes, [problem.options[0], best_linear.trend_season, skewed])


def costly(problem: Problem, best_linear: Recipe, best_cheap: Recipe) -> list[Recipe]:
    """The other methods, and the cheap ones at sizes that could follow clean data."""
    model = problem.model
    recipes = _affordable(problem, _sparse(problem, "sparse polynomial", best_linear))
    recipes.append(
        Recipe("delay reservoir", 0, _first_degree(model), _FEW_NODES * _is_large(model))
    )
    for recipe in cheap(problem, best_linear):
        if recipe.method == "echo state":
            recipes.append(replace(recipe, size=NODES))
        elif recipe.size <= _FEW_COMPONENTS:
            recipes.append(replace(recipe, degree=_HIGH_DEGREE))
    recipes = _after_each(_affordable(problem, recipes), [best_cheap.trend_season])
    # A state-space model's first rungs often gain nothing by themselves.
    return recipes + [Recipe("state space", rung=2)] * problem.has_state_space


def given(problem: Problem, best_linear: Recipe) -> list[Recipe]:
    """The user's model, with several values of what was left automatic."""
    model = problem.model
    if isinstance(model, ReservoirRegressor):
        recipes = [Recipe("given", 0, _first_degree(model))]
    elif not isinstance(model, Estimator):  # It runs a row at a time in Python, so try it little.
        recipes = [Recipe("given", min(best_linear.lags, _MODEST_LAGS))]
    else:
        recipes = [
            Recipe("given", n) for n in problem.lag_counts(sorted({1, 2, 4, best_linear.lags}))
        ]
        if isinstance(model, PolynomialRegressor):
            recipes = _given_polynomials(problem, model, recipes, best_linear)
        elif may_be_cured(model):
            recipes = _with_free_runs(problem, recipes)
    return _after_each(
        _affordable(problem, recipes), [problem.options[0], best_linear.trend_season]
    )


def _given_polynomials(
    problem: Problem, model: PolynomialRegressor, recipes: list[Recipe], best_linear: Recipe
) -> list[Recipe]:
    is_sized = model.n_terms != "auto"
    if model.degree != "auto":
        sized = [replace(one, size=0 if is_sized else _FEW_TERMS) for one in recipes]
        return _with_free_runs(problem, sized) if model.degree == 1 else sized
    richer = _sparse(problem, "given", best_linear)
    richer = [replace(one, degree=0, size=0) for one in richer] if is_sized else richer
    return _with_free_runs(problem, [replace(one, degree=1) for one in recipes]) + richer


def _sparse(problem: Problem, method: Method, best_linear: Recipe) -> list[Recipe]:
    """A rich map of one step, and cubics of more."""
    counts = problem.lag_counts(sorted({3, min(best_linear.lags, _CUBIC_LAGS)}))
    return [Recipe(method, 1, 0, _MORE_TERMS), *(Recipe(method, n, 3, _FEW_TERMS) for n in counts)]


def _with_free_runs(problem: Problem, recipes: list[Recipe]) -> list[Recipe]:
    """In a system, noise biases the few weights of a short equation most."""
    shortest = [] if problem.may_drift else recipes[:3]
    return [replace(one, free_run=run_length(problem)) for one in shortest] + recipes


def _affordable(problem: Problem, recipes: list[Recipe]) -> list[Recipe]:
    """Those that are; or else the first."""
    return [one for one in recipes if is_affordable(problem, one)] or recipes[:1]


def _after_each(recipes: list[Recipe], choices: Iterable[TrendSeason | None]) -> list[Recipe]:
    return [*dict.fromkeys(one.after(fixed) for fixed in choices if fixed for one in recipes)]


def _first_degree(model: object) -> int:
    return int(isinstance(model, ReservoirRegressor) and model.degree == "auto")


def _is_large(model: object) -> bool:
    """Whether a smaller copy of its reservoir can be tried first."""
    reservoir = model.part("reservoir") if isinstance(model, ReservoirRegressor) else None
    if not isinstance(reservoir, DelayReservoir):
        return False
    is_drawn = isinstance(reservoir.mask, str) and not np.ndim(reservoir.bias)
    return is_drawn and reservoir.n_nodes > _FEW_NODES
