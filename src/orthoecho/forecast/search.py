"""The search among a forecaster's candidates.

Each method begins from a few small recipes, and climbs to a neighbour for as long as one runs free
better. What a linear model does as well, or another far better, is dropped.
"""

import math
from collections.abc import Iterable
from typing import get_args

import numpy as np

from orthoecho.core.progress import Tell
from orthoecho.estimator.base import Estimator
from orthoecho.forecast import families
from orthoecho.forecast.backtests import EXACT
from orthoecho.forecast.members import parent_of
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.titles import title
from orthoecho.forecast.trials import Trial
from orthoecho.store.findings.forecasters import Method, Recipe

# These are logarithms of ratios of scores. A step of a climb must gain the first.
_PROGRESS, _BEHIND, _FAR_BEHIND = 0.03, math.log(2), math.log(30)
# The climbs use the first folds that hold out so many rows, and the finalists all of them.
_CLIMBING_ROWS, _MOST_FINALISTS = 900, 6
_MOST_STEPS = 8
_FEWEST_ROWS_FOR_NONLINEAR = 200


class Search:
    """``trials`` holds all that has been tried, in order."""

    def __init__(self, problem: Problem, tell: Tell) -> None:
        self.problem, self._tell, self.trials = problem, tell, dict[Recipe, Trial]()
        held = np.cumsum([fold.n_rows for fold in problem.folds])
        self._n_climbing = min(len(held), int(np.searchsorted(held, _CLIMBING_ROWS)) + 1)
        self._leader: Trial | None = None

    def finalists(self) -> list[Trial]:
        """Search, and return the best few, which have run on every fold, the simplest first."""
        problem = self.problem
        if problem.is_open:
            peaks = self._search_all()
        else:
            linear = self._best_option()
            self._leader, self.trials = None, {}
            peaks = [self._climb(self._best(families.starts(problem, "given", linear)))]
        assert self._leader is not None
        leader, ranked = (
            self._leader,
            sorted(self.trials.values(), key=self._lead_over, reverse=True),
        )
        close = [one for one in [*peaks, *ranked] if leader.gain_over(one) < _BEHIND]
        finalists = [*dict.fromkeys([leader, *close])][:_MOST_FINALISTS]
        is_foreign = not isinstance(problem.model, Estimator)
        for trial in finalists:
            self._tell(f"Checking {title(trial.recipe)}")
            trial.errors(1 if is_foreign else len(problem.folds))
        return sorted(finalists, key=intricacy)

    def _search_all(self) -> list[Trial]:
        """The best of each method that is not hopeless."""
        problem, peaks = self.problem, list[Trial]()
        if problem.may_smooth:
            peaks += map(self._try, families.smoothing_starts(problem))
        linear = self._climb(self._best(families.starts(problem, "linear", self._best_option())))
        peaks.append(linear)
        is_system = problem.n_inputs and not problem.may_drift
        if problem.n_training_rows < _FEWEST_ROWS_FOR_NONLINEAR and not is_system:
            return peaks
        plain = [*self.trials.values()]
        cheap: list[Method] = ["polynomial", "echo state"]
        costly: list[Method] = ["sparse polynomial", "delay reservoir"]
        firsts: list[Trial] = []
        for methods in cheap, costly:
            for method in methods:
                if not self._is_exact():
                    firsts += self._hopeful(families.starts(problem, method, linear.recipe), plain)
            if not (firsts or is_system):
                break
        for first in sorted(firsts, key=self._lead_over, reverse=True):
            if not (self._is_exact() or self._is_far_behind(first)):
                peaks.append(self._climb(first))
        return peaks

    def _hopeful(self, recipes: list[Recipe], plain: list[Trial]) -> list[Trial]:
        """The best of these, if any of them finds what the plain candidates miss."""
        best, least = self._best(recipes), min(one.one_step_error for one in plain)
        sharpest = min(self.trials[recipe].one_step_error for recipe in recipes)
        leads = all(best.gain_over(one) > _PROGRESS for one in plain)
        return [best] if leads or sharpest * math.exp(_PROGRESS) < least else []

    def _is_exact(self) -> bool:
        return self._leader is not None and self._leader.score() < 2 * EXACT

    def _is_far_behind(self, trial: Trial) -> bool:
        return self._lead_over(trial) < -_FAR_BEHIND

    def _lead_over(self, trial: Trial) -> float:
        return trial.gain_over(self._leader) if self._leader else 0.0

    def _best_option(self) -> Recipe:
        """A linear model with the trend and seasons that suit it."""
        problem = self.problem
        recipes = families.option_starts(problem)
        is_needed = recipes[1:] or not isinstance(problem.model, Estimator)
        return self._best(recipes).recipe if is_needed else recipes[0]

    def _best(self, recipes: Iterable[Recipe]) -> Trial:
        """A later one must do better than the earlier."""
        best, *others = map(self._try, recipes)
        for trial in others:
            best = trial if trial.gain_over(best) > _PROGRESS else best
        return best

    def _climb(self, trial: Trial) -> Trial:
        for _ in range(_MOST_STEPS):
            tried = map(self._try, families.neighbours(trial))
            better = (one for one in tried if one.gain_over(trial) > _PROGRESS)
            if self._is_exact() or (step := next(better, None)) is None:
                break
            trial = step
        return trial

    def _trial(self, recipe: Recipe) -> Trial:
        if recipe not in self.trials:
            parent = parent_of(recipe)
            self.trials[recipe] = Trial(
                self.problem, recipe, self._trial(parent) if parent else None
            )
        return self.trials[recipe]

    def _try(self, recipe: Recipe) -> Trial:
        """Run it on one fold after another, until it falls behind."""
        trial = self._trial(recipe)
        self._tell(f"Candidate {len(self.trials)}: {title(recipe)}")
        for n_folds in range(1, self._n_climbing + 1):
            trial.errors(n_folds)
            if self._lead_over(trial) < -_BEHIND:
                return trial
        if self._leader is None or self._lead_over(trial) > 0:
            self._leader = trial
        return trial


def intricacy(trial: Trial) -> tuple[float, ...]:
    """Sorts the simplest first."""
    recipe = trial.recipe
    is_linear = recipe.method == "linear" or (recipe.lags and recipe.degree == 1)
    method = get_args(Method.__value__).index(recipe.method)
    taken_out = recipe.has_trend + len(recipe.periods)
    return method, not is_linear, recipe.size or math.inf, recipe.lags, taken_out, recipe.free_run
