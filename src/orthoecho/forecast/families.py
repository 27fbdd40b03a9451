"""Where the search begins in each method, and which recipes lie next to one that it has tried."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from orthoecho.estimator.base import Estimator
from orthoecho.estimator.protocols import Regularisable
from orthoecho.forecast.costs import n_lagged, n_weights
from orthoecho.forecast.free_run import can_refine
from orthoecho.forecast.members import trial_rows
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.smoother import misfit
from orthoecho.forecast.state_space.ladder import LADDER
from orthoecho.forecast.trials import Trial
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages import Affine, Loop, TrendSeason
from orthoecho.store.findings.forecasters import Method, Recipe

_LAGS = 1, 2, 3, 4, 6, 8, 12, 16, 24, 48, 96, 168, 336
_FIRST_LINEAR_LAGS, _FIRST_NONLINEAR_LAGS = (1, 2, 4, 24, 96), (1, 2, 4, 24)
_TERMS = 2, 3, 4, 5, 6, 8, 11, 16, 40, 100, 250
_FIRST_TERMS, _FIRST_NODES, _NODES = 16, 100, 400
_DEGREES, _COMPONENTS = (3, 5, 7, 9), (3, 5, 8, 12)
_SLOW_LEAK, _CUBIC_LAGS = 0.2, 12
# The most inputs of a linear model and of a polynomial, and the most terms of the latter.
_MOST_LINEAR, _MOST_NONLINEAR, _MOST_TERMS = 400, 75, 520
_ROWS_A_WEIGHT = 4
# Runs that are fitted in chaos must be short, or their error has many minima.
_LONGEST_UNDRIVEN_RUN = 50


def only_recipe(problem: Problem) -> Recipe | None:
    """The user's model as it is, if that leaves nothing to choose."""
    model = problem.model
    has_memory = isinstance(model, ReservoirRegressor)
    is_open = problem.is_open or problem.options[1:] or _may_be_cured(model)
    if is_open or (problem.has_automatic_lags and not has_memory):
        return None
    return _with(Recipe("given", int(not has_memory)), problem.options[0])


def _may_be_cured(model: object) -> bool:
    """A given penalty says how a model is to be fitted."""
    is_automatic = isinstance(model, Regularisable) and model.chooses_regularisation()
    return is_automatic or isinstance(model, PolynomialRegressor)


def smoothing_starts(problem: Problem) -> list[Recipe]:
    """With all the seasons, on the scale where it errs less."""
    y, periods = problem.recordings[0], max((one.periods for one in problem.options), key=len)
    if len(y) < 2 * max(periods, default=0):  # The waves would leave no errors to go by.
        return []
    scales = [
        TrendSeason(False, periods, s) for s in sorted({o.is_logarithmic for o in problem.options})
    ]
    best = min(scales, key=lambda fixed: misfit(fixed, y)) if scales[1:] else scales[0]
    return [_with(Recipe("smoothing"), best)]


def option_starts(problem: Problem) -> list[Recipe]:
    """A linear model after each trend and season on offer."""
    recipes = [Recipe("linear", lags) for lags in _lags(problem, _LAGS) if lags <= 24]
    if problem.n_outputs > 1:
        recipes = [replace(recipe, variables="apart") for recipe in recipes]
    longest = [recipes[0], *(one for one in recipes if is_affordable(problem, one))][-1]
    return [_with(longest, fixed) for fixed in problem.options]


def starts(problem: Problem, method: Method, linear: Recipe) -> list[Recipe]:
    """A method's first recipes, with no trend or season and with those of the best linear model."""
    recipes: list[Recipe]
    model = problem.model
    match method:
        case "linear":
            recipes = [Recipe(method, lags) for lags in _lags(problem, _FIRST_LINEAR_LAGS)]
            if not problem.may_drift:  # Noise biases the few weights of a short equation most.
                recipes[:0] = [replace(one, free_run=run_length(problem)) for one in recipes[:3]]
            if problem.n_outputs > 1:
                recipes += [replace(one, variables="apart") for one in recipes[-2:]]
        case "polynomial":
            recipes = [
                Recipe(method, lags, 3, min(5, n_lagged(problem, Recipe(method, lags))))
                for lags in _lags(problem, _FIRST_NONLINEAR_LAGS)
            ]
        case "sparse polynomial":
            recipes = _sparse_starts(problem, method, linear)
        case "state space":  # The first rungs often gain nothing by themselves.
            return [Recipe(method, rung=2)] * problem.has_state_space
        case "echo state":
            recipes = [Recipe(method, 0, 1, _FIRST_NODES)]
        case "delay reservoir":
            recipes = [Recipe(method, 0, _first_degree(model), _FIRST_NODES * _is_larger(model))]
        case _:
            recipes = _given_starts(problem, linear)
    recipes = [one for one in recipes if is_affordable(problem, one)] or recipes[:1]
    if method == "linear":  # Only long lags can stand in for what the best option takes out.
        return [
            *(_with(one, linear.trend_season) for one in recipes),
            _with(recipes[-1], problem.options[0]),
        ]
    options = [problem.options[0], linear.trend_season, *filter(None, [problem.skewed_scale])]
    return [*dict.fromkeys(_with(recipe, fixed) for fixed in options for recipe in recipes)]


def grown(recipe: Recipe) -> Recipe:
    """A cheap first recipe at a size that could follow clean data."""
    if recipe.method == "polynomial":
        return replace(recipe, degree=_DEGREES[-2] if recipe.size <= _COMPONENTS[0] else 3)
    return replace(recipe, size=_NODES if recipe.method == "echo state" else 0)


def _sparse_starts(problem: Problem, method: Method, linear: Recipe) -> list[Recipe]:
    """A rich map of one step, and cubics of more."""
    counts = _lags(problem, sorted({3, min(linear.lags, _CUBIC_LAGS)}))
    rich = Recipe(method, 1, 0, _next(_TERMS, _FIRST_TERMS)[0])
    return [rich, *(Recipe(method, lags, 3, _FIRST_TERMS) for lags in counts)]


def _given_starts(problem: Problem, linear: Recipe) -> list[Recipe]:
    model = problem.model
    if isinstance(model, ReservoirRegressor):
        return [Recipe("given", 0, _first_degree(model))]
    if not isinstance(model, Estimator):  # It runs a row at a time in Python, so try it little.
        return [Recipe("given", min(linear.lags, _CUBIC_LAGS * 2))]
    counts = _lags(problem, sorted({1, 2, 4, linear.lags}))
    recipes = [Recipe("given", lags) for lags in counts]
    if isinstance(model, PolynomialRegressor) and model.degree == "auto":
        recipes = [replace(one, degree=1) for one in recipes]
    if not problem.may_drift and _may_be_cured(model):
        recipes += [replace(one, free_run=run_length(problem)) for one in recipes[:3]]
    if isinstance(model, PolynomialRegressor) and model.degree == "auto":
        richer = _sparse_starts(problem, "given", linear)
        sized = model.n_terms == "auto"
        recipes += [one if sized else replace(one, degree=0, size=0) for one in richer]
    elif isinstance(model, PolynomialRegressor) and model.n_terms == "auto":
        recipes = [replace(one, size=_FIRST_TERMS) for one in recipes]
    return recipes


def neighbours(trial: Trial, leader: Trial) -> Iterator[Recipe]:
    """Those that differ in one way."""
    problem, recipe = trial.problem, trial.recipe
    if recipe.method == "state space" and recipe.rung < len(LADDER):
        return iter([replace(recipe, rung=recipe.rung + 1)])
    if recipe.method in ("smoothing", "state space"):
        return iter(())
    changes = [*_sizes(problem, recipe), *_cures(trial, leader)]
    if recipe.lags and (recipe.method != "given" or isinstance(problem.model, Estimator)):
        changes += [{"lags": lags} for lags in _beside(_lags(problem, _LAGS), recipe.lags)]
    if problem.n_outputs > 1 and problem.is_open:
        is_poolable = recipe.method == "linear" and not (problem.n_inputs or recipe.free_run)
        kinds = ["together", "apart", "alike"][: 2 + is_poolable]
        changes += [{"variables": kind} for kind in kinds if kind != recipe.variables]
    others = [replace(recipe, **change) for change in changes]  # type: ignore[arg-type]
    if recipe.method == "polynomial":  # It cannot have more components than lags.
        others = [replace(one, size=min(one.size, n_lagged(problem, one))) for one in others]
    return (other for other in others if is_affordable(problem, other))


def _sizes(problem: Problem, recipe: Recipe) -> list[dict[str, object]]:
    model, is_given = problem.model, recipe.method == "given"
    changes: list[tuple[str, Sequence[float]]] = []
    both: list[dict[str, object]] = []
    if recipe.method == "polynomial":
        counts = sorted({min(count, n_lagged(problem, recipe)) for count in _COMPONENTS})
        changes = [("degree", _next(_DEGREES, recipe.degree)), ("size", _next(counts, recipe.size))]
    elif recipe.method == "echo state":
        changes = [("size", [_NODES]), ("leak_rate", [_SLOW_LEAK]), ("degree", [2])]
    elif isinstance(model, ReservoirRegressor) and (is_given or recipe.method == "delay reservoir"):
        changes = [("size", [0]), ("degree", [2] * (model.degree == "auto"))]
    elif recipe.size:
        changes = [("size", _beside(_TERMS, recipe.size))]
        if recipe.degree > 1:  # Higher degrees need more terms.
            both = [{"degree": 0, "size": size} for size in _next(_TERMS, recipe.size)]
    if is_given and recipe.size and problem.is_sparse(recipe):  # As the user left it.
        both.append({"size": 0})
    return both + [
        {name: value} for name, values in changes for value in values if value != vars(recipe)[name]
    ]


def _cures(trial: Trial, leader: Trial) -> list[dict[str, object]]:
    """For a model that does well at one step, and less so when it runs free."""
    problem, recipe, model = trial.problem, trial.recipe, trial.problem.model
    if recipe.method in ("given", "delay reservoir") and not _may_be_cured(model):
        return []
    loop, cures = trial.fit(0).members[0].model, list[dict[str, object]]()
    if isinstance(loop, Loop) and can_refine(loop) and recipe.variables != "alike":
        cures.append({"free_run": 0 if recipe.free_run else run_length(problem)})
    if not recipe.free_run and not all(isinstance(stage, Affine) for stage in loop.inner[0]):
        error = max(trial.one_step_error, leader.one_step_error)
        jitter = float(f"{6 * recipe.jitter or error / 2:.1g}")
        cures += [{"jitter": jitter}] * (0 < jitter < 1)
    return cures


def run_length(problem: Problem) -> int:
    """Of the free runs that a model is fitted to."""
    horizon = problem.folds[0].horizon
    return horizon if problem.n_inputs else min(horizon, _LONGEST_UNDRIVEN_RUN)


def is_affordable(problem: Problem, recipe: Recipe) -> bool:
    """Whether the rows can support its weights, and it is not too large to try."""
    if not recipe.lags:
        return True
    n_inputs, size = n_lagged(problem, recipe), n_weights(problem, recipe)
    is_linear = recipe.method == "linear" or problem.degree(recipe) == 1
    n_rows = min(problem.n_training_rows, trial_rows(problem, recipe))
    n_rows *= problem.n_outputs if recipe.variables == "alike" else 1
    is_small = n_inputs <= (_MOST_LINEAR if is_linear else _MOST_NONLINEAR)
    return is_small and size <= min(_MOST_TERMS, n_rows / _ROWS_A_WEIGHT)


def _lags(problem: Problem, counts: Sequence[int]) -> list[int]:
    return [n for n in counts if n <= problem.most_lag] if problem.has_automatic_lags else [1]


def _next(ladder: Sequence[int], value: int) -> list[int]:
    return [n for n in ladder if n > value][:1]


def _beside(ladder: Sequence[int], value: int) -> list[int]:
    """The next rung up, and the next down."""
    return _next(ladder, value) + [n for n in ladder if n < value][-1:]


def _with(recipe: Recipe, fixed: TrendSeason) -> Recipe:
    return replace(
        recipe,
        has_trend=fixed.has_trend,
        periods=fixed.periods,
        is_logarithmic=fixed.is_logarithmic,
        shift=fixed.shift,
    )


def _first_degree(model: object) -> int:
    return int(isinstance(model, ReservoirRegressor) and model.degree == "auto")


def _is_larger(model: object) -> bool:
    """Whether a smaller copy of its reservoir can be tried first."""
    reservoir = model.part("reservoir") if isinstance(model, ReservoirRegressor) else None
    if not isinstance(reservoir, DelayReservoir):
        return False
    return (
        isinstance(reservoir.mask, str)
        and not np.ndim(reservoir.bias)
        and reservoir.n_nodes > _FIRST_NODES
    )
