"""The order in which a forecaster's candidates are tried.

Each method begins from a few small recipes. One that does better than the recipe it came from, at
one step or over a run, offers its neighbours. The next to be tried is the one whose parent is
best placed, for how much its method has spent, until the budget is gone.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

from orthoecho.core.progress import Tell
from orthoecho.estimator.base import Estimator
from orthoecho.forecast import starts
from orthoecho.forecast.costs import budget, cost, is_affordable
from orthoecho.forecast.members import parent_of
from orthoecho.forecast.neighbours import may_be_cured, neighbours
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.race import PROGRESS, Race
from orthoecho.forecast.trials import Trial
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.store.findings.forecasters import Method, Recipe

# How much the work that a method has taken counts against its next recipe.
_THRIFT = 0.7
_LONGEST_LEAP, _SHARPER = 4.0, 0.8
_FINAL_SHARE = 0.6
_FEWEST_ROWS_FOR_NONLINEAR = 200


def search(problem: Problem, tell: Tell) -> tuple[Race, list[Trial]]:
    """All that was tried, and the finalists."""
    moves = _Moves(race := Race(problem, tell))
    if problem.is_open:
        moves.is_plain = not _begin_all(moves)
    else:
        moves.begin(starts.given(problem, _guide(Race(problem, tell))))
    moves.go_on(work := budget(problem, is_plain=moves.is_plain))
    return race, race.finalists(_FINAL_SHARE * work)


def only_recipe(problem: Problem, tell: Tell) -> Recipe | None:
    """The user's model as it is, if that leaves nothing to choose."""
    model, has_memory = problem.model, isinstance(problem.model, ReservoirRegressor)
    if problem.is_open or problem.options[1:] or may_be_cured(model):
        return None
    if has_memory or not problem.has_automatic_lags:
        return Recipe("given", int(not has_memory)).after(problem.options[0])
    is_foreign = not isinstance(model, Estimator)
    return starts.given(problem, _guide(Race(problem, tell)))[0] if is_foreign else None


def _best_option(race: Race) -> Recipe:
    """A linear model with the trend and seasons that suit it. A lone option needs no trial."""
    options = starts.options(race.problem)
    return race.best(options).recipe if options[1:] else options[0]


def _guide(race: Race) -> Recipe:
    """The linear model whose trend, seasons and lags a given model tries."""
    problem, best = race.problem, _best_option(race)
    if problem.has_automatic_lags and not isinstance(problem.model, ReservoirRegressor):
        return race.best(starts.linear(problem, best)).recipe
    return best


def _begin_all(moves: _Moves) -> bool:
    """Try each method's first recipes. True says that a nonlinear one may be of use."""
    race, problem = moves.race, moves.race.problem
    moves.begin(starts.smoothing(problem))
    moves.begin(starts.linear(problem, _best_option(race)))
    plain, is_system = [*race.trials.values()], not problem.may_drift
    if race.is_won or (problem.n_training_rows < _FEWEST_ROWS_FOR_NONLINEAR and not is_system):
        return False
    linear = race.best([one.recipe for one in plain if one.recipe.method == "linear"]).recipe
    cheap = starts.cheap(problem, linear)
    if not any([is_system, *(_finds_more(race.run(recipe), plain) for recipe in cheap)]):
        return False
    moves.begin(cheap)
    moves.begin(
        one for one in starts.costly(problem, linear, race.best(cheap).recipe) if not race.is_won
    )
    return True


def _finds_more(trial: Trial, plain: list[Trial]) -> bool:
    """Whether it beats them all by more than luck, at one step or over a run."""
    problem, sharpest = trial.problem, min(one.one_step_error for one in plain)
    if math.log(sharpest / trial.one_step_error) > PROGRESS + problem.folds[0].n_rows ** -0.5:
        return True
    return all(trial.gain_over(one) > 2 * problem.margin(trial.n_folds) for one in plain)


class _Moves:
    """The recipes on offer. In a plain series, no nonlinear model has found anything."""

    def __init__(self, race: Race) -> None:
        self.race, self.is_plain = race, False
        self._parents: dict[Recipe, Trial] = {}
        self._prices: dict[Recipe, float] = {}
        self._leaps: dict[Trial, float] = {}
        self._spent = defaultdict[Method, float](float)

    def begin(self, recipes: Iterable[Recipe]) -> None:
        """Try these, whatever they cost."""
        for recipe in recipes:
            self._offer(self.race.run(recipe))

    def go_on(self, work: float) -> None:
        """Try the best offers, until so much is spent."""
        race = self.race
        while not race.is_won and (recipe := self._next(work - sum(self._spent.values()))):
            parent, trial = self._parents[recipe], race.run(recipe)
            self._spent[recipe.method] += self._prices[recipe] * trial.n_folds / race.n_folds
            if self._is_progress(trial, parent):
                self._offer(trial)
                # A large gain is likely to go on, as is a loss of terms that did no harm.
                leap = (
                    _LONGEST_LEAP
                    if 0 < recipe.size < parent.recipe.size
                    else trial.gain_over(parent)
                )
                self._leaps[trial] = min(max(leap, 0.0), _LONGEST_LEAP)

    def _is_progress(self, trial: Trial, parent: Trial) -> bool:
        """It runs better, steps better, or is smaller and as good. A leader needs little gain."""
        own, before = trial.recipe, parent.recipe
        is_smaller = own.method != "polynomial" and (
            own.size < before.size or own.lags < before.lags
        )
        return (
            trial.gain_over(parent) > PROGRESS / (10 if trial is self.race.leader else 1)
            or (not self.is_plain and trial.one_step_error < _SHARPER * parent.one_step_error)
            or (is_smaller and self.race.lead(trial) > -PROGRESS)
        )

    def _offer(self, trial: Trial) -> None:
        race = self.race
        for recipe in neighbours(trial, race.leader or trial):
            rival = self._parents.get(recipe)
            if is_affordable(race.problem, recipe) and (not rival or trial.gain_over(rival) > 0):
                self._parents[recipe], self._prices[recipe] = trial, self._price(recipe)

    def _price(self, recipe: Recipe | None) -> float:
        if recipe is None or recipe in self.race.trials:
            return 0.0
        return cost(self.race.problem, recipe) * self.race.n_folds + self._price(parent_of(recipe))

    def _next(self, work: float) -> Recipe | None:
        places, leader = self._places(), self.race.leader
        if leader and leader.recipe.method == "state space":
            places[leader] = 0  # Its one costly move must not wait until the budget is gone.
        ranks = {
            recipe: places[parent]
            / (1 + self._leaps.get(parent, 0))
            * (self._prices[recipe] + self._spent[recipe.method] / 3) ** _THRIFT
            for recipe, parent in self._parents.items()
            if self._prices[recipe] <= work and parent in places and recipe not in self.race.trials
        }
        return min(ranks, key=ranks.__getitem__, default=None)

    def _places(self) -> dict[Trial, int]:
        """From 1, by each trial's runs; or by its single steps, which count for less."""
        race, places, methods = self.race, dict[Trial, int](), dict[Method, int]()
        # In a plain series, a linear model that is behind has no leap to make.
        trials = [
            one for one in race.trials.values() if not (self.is_plain and race.is_behind(one))
        ]
        for trial in sorted(trials, key=race.lead, reverse=True):
            # Within its method, lest the leader's near copies push all the others down.
            method = trial.recipe.method
            places[trial] = methods[method] = methods.get(method, 2 * len(methods)) + 1
        if not self.is_plain:
            for place, trial in enumerate(sorted(trials, key=lambda one: one.one_step_error), 1):
                places[trial] = min(places[trial], 3 + 2 * place)
        return places
