"""The search among a forecaster's candidates.

Each method begins from a few small recipes. One that does better than the recipe it came from, at
one step or over a run, offers its neighbours. The next to be tried is the one whose parent is
best placed, for how much its method has spent, until the budget is gone.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import get_args

import numpy as np

from orthoecho.core.progress import Tell
from orthoecho.estimator.base import Estimator
from orthoecho.forecast import families
from orthoecho.forecast.backtests import EXACT
from orthoecho.forecast.costs import budget, cost
from orthoecho.forecast.members import parent_of
from orthoecho.forecast.problem import NUDGE, Problem
from orthoecho.forecast.titles import title
from orthoecho.forecast.trials import Trial
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.store.findings.forecasters import Method, Recipe

# These are logarithms of ratios of scores: a gain that counts, and a lag that ends a trial.
_PROGRESS, _BEHIND = 0.03, math.log(2)
# How much the work that a method has taken counts against its next recipe.
_THRIFT, _LONGEST_LEAP = 0.7, 4.0
# The search uses the first folds that hold out so many rows, and the finalists all of them.
_SEARCHING_ROWS, _MOST_FINALISTS, _FINALS_SHARE = 900, 8, 0.6
_FEWEST_ROWS_FOR_NONLINEAR = 200
# The score of a model that responds about as the system does, and how many times more is too much.
_USEFUL, _FRAGILE = 0.5, 5.0


class Search:
    """``trials`` holds all that has been tried, in order."""

    def __init__(self, problem: Problem, tell: Tell) -> None:
        self.problem, self._tell, self.trials = problem, tell, dict[Recipe, Trial]()
        held = np.cumsum([fold.n_rows for fold in problem.folds])
        self._n_folds = min(len(held), int(np.searchsorted(held, _SEARCHING_ROWS)) + 1)
        self._leader: Trial | None = None
        self._is_plain = False
        self._leaps: dict[Trial, float] = {}  # A large gain is likely to go on.
        self._nudged: list[Trial] = []
        self._offers: dict[Recipe, tuple[Trial, float]] = {}  # Each one's parent, and its cost.
        self._spent = defaultdict[Method, float](float)

    def finalists(self) -> list[Trial]:
        """Search, and return the best few, which have run on every fold, the simplest first."""
        problem = self.problem
        if problem.is_open:
            self._is_plain = not self._begin_all()
        else:
            linear = self._best_option()
            if problem.has_automatic_lags and not isinstance(problem.model, ReservoirRegressor):
                linear = self._best(
                    map(self._try, families.starts(problem, "linear", linear))
                ).recipe
            self._leader, self.trials, self._nudged = None, {}, []
            self._begin(families.starts(problem, "given", linear))
        self._go_on(work := budget(problem, is_plain=self._is_plain))
        return sorted(self._finals(_FINALS_SHARE * work), key=intricacy)

    def is_fragile(self, trial: Trial) -> bool:
        """Whether a nudge to the inputs moves it far more than it does another useful model.

        Such weights tame each other on inputs like those that were seen, and on no others.
        """
        if trial not in self._nudged or trial.score(1) < 2 * EXACT:
            return False
        least = min(one.sensitivity for one in self._nudged)
        return trial.sensitivity > max(_FRAGILE * least, NUDGE) + trial.score(1)

    def _begin_all(self) -> bool:
        """Try each method's first recipes. True says that a nonlinear one may be of use."""
        problem = self.problem
        if problem.may_smooth:
            self._begin(families.smoothing_starts(problem))
        self._begin(families.starts(problem, "linear", self._best_option()))
        is_system, plain = not problem.may_drift, [*self.trials.values()]
        if self._is_exact() or (
            problem.n_training_rows < _FEWEST_ROWS_FOR_NONLINEAR and not is_system
        ):
            return False
        linear = self._best(one for one in plain if one.recipe.method == "linear").recipe
        cheap: list[Method] = ["polynomial", "echo state"]
        firsts = [
            self._try(one) for name in cheap for one in families.starts(problem, name, linear)
        ]
        if not (is_system or any(self._finds_more(one, plain) for one in firsts)):
            return False
        self._begin(one.recipe for one in firsts)
        # The costly methods begin only with what was best taken out so far.
        fixed = self._best(firsts).recipe.trend_season
        costly: list[Method] = ["sparse polynomial", "delay reservoir"]
        recipes = [one for method in costly for one in families.starts(problem, method, linear)]
        recipes += [
            one
            for one in (families.grown(t.recipe) for t in firsts)
            if families.is_affordable(problem, one)
        ]
        self._begin(
            one
            for one in recipes
            if one.trend_season.phrase() == fixed.phrase() and one.shift == fixed.shift
        )
        if not self._is_exact():
            self._begin(families.starts(problem, "state space", linear))
        return True

    def _finds_more(self, trial: Trial, plain: list[Trial]) -> bool:
        """Whether it beats them all by more than luck, at one step or over a run."""
        sharpest = min(one.one_step_error for one in plain)
        sure = _PROGRESS + 1 / math.sqrt(self.problem.folds[0].n_rows)
        margin = self.problem.margin(trial.n_folds)
        is_sharper = math.log(sharpest / trial.one_step_error) > sure
        return is_sharper or all(trial.gain_over(one) > 2 * margin for one in plain)

    def _begin(self, recipes: Iterable[Recipe]) -> None:
        for recipe in recipes:
            self._offer(self._try(recipe))

    def _offer(self, trial: Trial) -> None:
        assert self._leader is not None
        for recipe in families.neighbours(trial, self._leader):
            rival = self._offers.get(recipe, (None,))[0]
            if recipe not in self.trials and (rival is None or trial.gain_over(rival) > 0):
                self._offers[recipe] = trial, self._cost(recipe)

    def _go_on(self, work: float) -> None:
        self._spent.clear()
        while not self._is_exact() and (recipe := self._next(work - sum(self._spent.values()))):
            parent, trial = self._offers[recipe][0], self._try(recipe)
            is_sharper = not self._is_plain and trial.one_step_error < 0.8 * parent.one_step_error
            is_smaller = (
                trial.recipe.size < parent.recipe.size or trial.recipe.lags < parent.recipe.lags
            )
            is_as_good = (
                is_smaller and self._lead(trial) > -_PROGRESS and recipe.method != "polynomial"
            )
            if trial.gain_over(parent) > _PROGRESS or is_sharper or is_as_good:
                self._offer(trial)
                self._leaps[trial] = float(np.clip(trial.gain_over(parent), 0, _LONGEST_LEAP))

    def _next(self, work: float) -> Recipe | None:
        """A trial is placed by its runs; or by its single steps, which count for less."""
        trials = [one for one in self.trials.values() if one.n_folds]
        if self._is_plain:  # A linear model that is behind has no leap to make.
            trials = [one for one in trials if not self._is_behind(one)]
        places, methods = {}, dict[Method, int]()
        for trial in sorted(trials, key=self._lead, reverse=True):
            # Within its method, lest the leader's near copies push all the others down.
            method = trial.recipe.method
            places[trial] = methods[method] = methods.get(method, 2 * len(methods)) + 1
        if not self._is_plain:
            for place, one in enumerate(sorted(trials, key=lambda one: one.one_step_error), 1):
                places[one] = min(places[one], 3 + 2 * place)
        ranks = {
            recipe: places[parent]
            / (1 + self._leaps.get(parent, 0))
            * (price + self._spent[recipe.method] / 3) ** _THRIFT
            for recipe, (parent, price) in self._offers.items()
            if price <= work and parent in places
        }
        return min(ranks, key=ranks.__getitem__, default=None)

    def _finals(self, work: float) -> list[Trial]:
        """The leader, the simplest that is near it, each method's best, and then the next best."""
        problem, n_folds = self.problem, len(self.problem.folds)
        close = [one for one in self._sound() if not self._is_behind(one)]
        close.sort(key=self._lead, reverse=True)
        near = [one for one in close if -self._lead(one) <= problem.margin(self._n_folds)]
        bests = {one.recipe.method: one for one in reversed(close)}
        simplest = min(near, key=intricacy)
        needed = [simplest] if self._lead(simplest) > -_PROGRESS else [simplest, close[0]]
        order = [*needed, close[0], *(one for one in close if one in bests.values()), *close]
        finalists: list[Trial] = []
        if not isinstance(problem.model, Estimator):  # It runs a row at a time in Python.
            n_folds = self._n_folds
        for trial in dict.fromkeys(order):
            price = cost(problem, trial.recipe) * (n_folds - trial.n_folds)
            if trial in needed or (price <= work and len(finalists) < _MOST_FINALISTS):
                self._tell(f"Checking {title(trial.recipe)}")
                trial.errors(n_folds)
                finalists.append(trial)
                work = max(work - price, 0.0)
        # They may all have been lucky so far.
        for trial in sorted(
            (one for one in self._sound() if one not in finalists), key=Trial.score
        ):
            if math.log(min(map(Trial.score, finalists)) / trial.score()) > 2 * _BEHIND:
                trial.errors(n_folds)
                finalists.append(trial)
        return finalists

    def _is_exact(self) -> bool:
        return self._leader is not None and self._leader.score() < 2 * EXACT

    def _is_behind(self, trial: Trial) -> bool:
        """A trial that is more intricate than the leader must win by more than luck in the end."""
        is_intricate = self._leader is not None and intricacy(trial) > intricacy(self._leader)
        return self._lead(trial) < is_intricate * self.problem.margin(self._n_folds) - _BEHIND

    def _lead(self, trial: Trial) -> float:
        """Negative where it is behind."""
        return trial.gain_over(self._leader) if self._leader else 0.0

    def _cost(self, recipe: Recipe) -> float:
        parent = parent_of(recipe)
        unpaid = self._cost(parent) if parent and parent not in self.trials else 0.0
        return cost(self.problem, recipe) * self._n_folds + unpaid

    def _best_option(self) -> Recipe:
        """A linear model with the trend and seasons that suit it."""
        recipes = families.option_starts(self.problem)
        is_needed = recipes[1:] or not isinstance(self.problem.model, Estimator)
        return self._best(map(self._try, recipes)).recipe if is_needed else recipes[0]

    @staticmethod
    def _best(trials: Iterable[Trial]) -> Trial:
        """A later one must do better than the earlier."""
        best, *others = trials
        for trial in others:
            best = trial if trial.gain_over(best) > _PROGRESS else best
        return best

    def _trial(self, recipe: Recipe) -> Trial:
        if recipe not in self.trials:
            parent = parent_of(recipe)
            self.trials[recipe] = Trial(
                self.problem, recipe, self._trial(parent) if parent else None
            )
        return self.trials[recipe]

    def _try(self, recipe: Recipe) -> Trial:
        """Run it on one fold after another, until it falls behind."""
        if parent := parent_of(recipe):
            self._try(parent)
        price, trial = cost(self.problem, recipe), self._trial(recipe)
        self._offers.pop(recipe, None)
        self._tell(f"Candidate {len(self.trials)}: {title(recipe)}")
        while trial.n_folds < self._n_folds and not (trial.n_folds and self._is_behind(trial)):
            trial.errors(trial.n_folds + 1)
            self._spent[recipe.method] += price
        is_useful = self.problem.n_inputs and trial.score(1) < _USEFUL
        if is_useful and trial not in self._nudged and not self._is_behind(trial):
            self._nudged.append(trial)
        self._leader = min(self._sound(), key=lambda one: one.score(self._n_folds), default=None)
        return trial

    def _sound(self) -> list[Trial]:
        """Those that may be chosen."""
        whole = (one for one in self.trials.values() if one.n_folds >= self._n_folds)
        return [one for one in whole if not self.is_fragile(one)]


def intricacy(trial: Trial) -> tuple[float, ...]:
    """Sorts the simplest first."""
    recipe = trial.recipe
    method = get_args(Method.__value__).index(recipe.method)
    taken_out = recipe.has_trend + len(recipe.periods)
    return (
        method,
        recipe.rung,
        recipe.degree != 1,
        trial.n_weights,
        recipe.lags,
        taken_out,
        recipe.free_run,
    )
