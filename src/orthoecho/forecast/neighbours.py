"""The recipes that lie next to one that has been tried."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from orthoecho.estimator.base import Estimator
from orthoecho.estimator.protocols import Regularisable
from orthoecho.forecast.costs import NODES, n_lagged
from orthoecho.forecast.free_run import can_refine
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.state_space.ladder import LADDER
from orthoecho.forecast.trials import Trial
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.stages import Loop
from orthoecho.store.findings.forecasters import Recipe

LAGS = 1, 2, 3, 4, 6, 8, 12, 16, 24, 48, 96, 168, 336
_TERMS = 2, 3, 4, 5, 6, 8, 11, 16, 40, 100, 250
_DEGREES, _COMPONENTS = (3, 5, 7, 9), (3, 5, 8, 12)
_SLOW_LEAK, _MORE_JITTER = 0.2, 6
# Runs that are fitted in chaos must be short, or their error has many minima.
_LONGEST_UNDRIVEN_RUN = 50


def neighbours(trial: Trial, leader: Trial) -> Iterator[Recipe]:
    """Those that differ from its recipe in one way."""
    problem, recipe = trial.problem, trial.recipe
    if recipe.method == "state space" and recipe.rung < len(LADDER):
        yield replace(recipe, rung=recipe.rung + 1)
    if recipe.method in ("smoothing", "state space"):
        return
    for other in *_sizes(problem, recipe), *_cures(trial, leader), *_views(problem, recipe):
        if other.method == "polynomial":  # It cannot have more components than lags.
            yield replace(other, size=min(other.size, n_lagged(problem, other)))
        else:
            yield other


def may_be_cured(model: object) -> bool:
    """Whether a user's model may be fitted in other ways. A given penalty says that it may not."""
    is_automatic = isinstance(model, Regularisable) and model.chooses_regularisation()
    return is_automatic or isinstance(model, PolynomialRegressor)


def run_length(problem: Problem) -> int:
    """Of the free runs that a model is fitted to."""
    horizon = problem.folds[0].horizon
    return horizon if problem.n_inputs else min(horizon, _LONGEST_UNDRIVEN_RUN)


def _sizes(problem: Problem, recipe: Recipe) -> Iterator[Recipe]:
    model, is_given = problem.model, recipe.method == "given"
    if recipe.method == "polynomial":
        yield from (replace(recipe, degree=degree) for degree in _next(_DEGREES, recipe.degree))
        yield from (replace(recipe, size=size) for size in _next(_COMPONENTS, recipe.size))
    elif recipe.method == "echo state":
        yield from (replace(recipe, size=NODES), replace(recipe, leak_rate=_SLOW_LEAK))
        yield replace(recipe, degree=2)
    elif isinstance(model, ReservoirRegressor) and (is_given or recipe.method == "delay reservoir"):
        yield replace(recipe, size=0)
        if model.degree == "auto":
            yield replace(recipe, degree=2)
    elif recipe.size:
        if recipe.degree > 1:  # Higher degrees need more terms.
            yield from (replace(recipe, degree=0, size=n) for n in _next(_TERMS, recipe.size))
        if is_given:  # As the user left it.
            yield replace(recipe, size=0)
        yield from (replace(recipe, size=size) for size in _beside(_TERMS, recipe.size))


def _cures(trial: Trial, leader: Trial) -> Iterator[Recipe]:
    """For a model that does well at one step, and less so when it runs free."""
    problem, recipe, loop = trial.problem, trial.recipe, trial.fit(0).members[0].model
    assert isinstance(loop, Loop)
    if recipe.method in ("given", "delay reservoir") and not may_be_cured(problem.model):
        return
    if can_refine(loop) and recipe.variables != "alike":
        yield replace(recipe, free_run=0 if recipe.free_run else run_length(problem))
    if not recipe.free_run and (not recipe.lags or problem.degree(recipe) != 1):
        error = max(trial.one_step_error, leader.one_step_error)
        if (jitter := float(f"{_MORE_JITTER * recipe.jitter or error / 2:.1g}")) < 1:
            yield replace(recipe, jitter=jitter)


def _views(problem: Problem, recipe: Recipe) -> Iterator[Recipe]:
    """What else its model could see of the past."""
    if recipe.lags and isinstance(problem.model, Estimator):
        yield from (replace(recipe, lags=n) for n in _beside(problem.lag_counts(LAGS), recipe.lags))
    if problem.n_outputs > 1 and problem.is_open:
        yield from (replace(recipe, variables="together"), replace(recipe, variables="apart"))
        if recipe.method == "linear" and not (problem.n_inputs or recipe.free_run):
            yield replace(recipe, variables="alike")


def _next(ladder: Sequence[int], value: int) -> list[int]:
    return [n for n in ladder if n > value][:1]


def _beside(ladder: Sequence[int], value: int) -> list[int]:
    """The next rung up, and the next down."""
    return _next(ladder, value) + [n for n in ladder if n < value][-1:]
