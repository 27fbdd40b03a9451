"""Trials run fold by fold, and each is dropped as soon as it falls well behind the leader."""

import math

import numpy as np

from orthoecho.core.progress import Tell
from orthoecho.estimator.base import Estimator
from orthoecho.forecast.backtests import EXACT
from orthoecho.forecast.costs import cost
from orthoecho.forecast.members import parent_of
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.titles import title
from orthoecho.forecast.trials import Trial
from orthoecho.store.findings.forecasters import Recipe

# These are logarithms of ratios of scores: a gain that counts, and a lag that ends a trial.
PROGRESS, _BEHIND = 0.03, math.log(2)
# The heats use the first folds that hold out so many rows, and the final all of them.
_HEAT_ROWS, _MOST_FINALISTS = 900, 8
# The score of a model that responds about as the system does, and how many times more is too much.
_USEFUL, _FRAGILE = 0.5, 5.0
HARMLESS = 0.2  # In deviations.


class Race:
    """``trials`` holds all that has been tried, in order."""

    def __init__(self, problem: Problem, tell: Tell) -> None:
        self.problem, self._tell, self.trials = problem, tell, dict[Recipe, Trial]()
        held = np.cumsum([fold.n_rows for fold in problem.folds])
        self.n_folds = min(len(held), int(np.searchsorted(held, _HEAT_ROWS)) + 1)
        self.leader: Trial | None = None
        self._shocked: list[Trial] = []

    def run(self, recipe: Recipe) -> Trial:
        """Its heat, after that of the recipe whose fit it begins from."""
        if recipe in self.trials:
            return self.trials[recipe]
        parent = self.run(earlier) if (earlier := parent_of(recipe)) else None
        self._tell(f"Candidate {len(self.trials) + 1}: {title(recipe)}")
        (trial := Trial(self.problem, recipe, parent)).errors(1)
        while trial.n_folds < self.n_folds and not self.is_behind(trial):
            trial.errors(trial.n_folds + 1)
        if self.problem.is_driven and trial.score(1) < _USEFUL and not self.is_behind(trial):
            self._shocked.append(trial)
        self.trials[recipe] = trial
        self.leader = min(self._sound(), key=lambda one: one.score(self.n_folds), default=None)
        return trial

    def best(self, recipes: list[Recipe]) -> Trial:
        """Of these, where a later one must do better than the earlier."""
        best, *others = map(self.run, recipes)
        for trial in others:
            best = trial if trial.gain_over(best) > PROGRESS else best
        return best

    @property
    def is_won(self) -> bool:
        """Whether the leader is exact."""
        return self.leader is not None and self.leader.score() < 2 * EXACT

    def lead(self, trial: Trial) -> float:
        """Its gain over the leader, which is negative where it is behind."""
        return trial.gain_over(self.leader) if self.leader else 0.0

    def is_behind(self, trial: Trial) -> bool:
        """A trial that is more intricate than the leader must win by more than luck in the end."""
        is_intricate = self.leader is not None and trial.intricacy > self.leader.intricacy
        return self.lead(trial) < is_intricate * self.problem.margin(self.n_folds) - _BEHIND

    def is_fragile(self, trial: Trial) -> bool:
        """Whether rougher inputs leave it much further off than they do another useful model.

        Such weights tame each other on inputs like those that were seen, and on no others.
        """
        if trial not in self._shocked or trial.score(1) < 2 * EXACT:
            return False
        least = min(one.sensitivity for one in self._shocked)
        return trial.sensitivity > max(_FRAGILE * least, HARMLESS) + trial.score(1)

    def finalists(self, work: float) -> list[Trial]:
        """The best few, which have run on every fold, the simplest first."""
        problem, sound = self.problem, sorted(self._sound(), key=self.lead, reverse=True)
        close = [one for one in sound if one is sound[0] or not self.is_behind(one)]
        near = [one for one in close if -self.lead(one) <= problem.margin(self.n_folds)]
        simplest = min(near, key=lambda one: one.intricacy)
        needed = [simplest] if self.lead(simplest) > -PROGRESS else [simplest, close[0]]
        bests = {one.recipe.method: one for one in reversed(close)}.values()
        # Another library's model runs a row at a time in Python.
        n_folds = len(problem.folds) if isinstance(problem.model, Estimator) else self.n_folds
        finalists: list[Trial] = []

        def enter(trial: Trial) -> None:
            self._tell(f"Checking {title(trial.recipe)}")
            trial.errors(n_folds)
            finalists.append(trial)

        for trial in dict.fromkeys([*needed, *(one for one in close if one in bests), *close]):
            price = cost(problem, trial.recipe) * (n_folds - trial.n_folds)
            if trial in needed or (price <= work and len(finalists) < _MOST_FINALISTS):
                enter(trial)
                work = max(work - price, 0.0)
        for trial in (one for one in sound if one not in finalists):
            # The finalists may all have been lucky in the heats.
            if math.log(min(map(Trial.score, finalists)) / trial.score()) > 2 * _BEHIND:
                enter(trial)
        return sorted(finalists, key=lambda one: one.intricacy)

    def _sound(self) -> list[Trial]:
        """Those that may be chosen."""
        whole = (one for one in self.trials.values() if one.n_folds >= self.n_folds)
        return [one for one in whole if not self.is_fragile(one)]
