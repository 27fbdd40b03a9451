"""A candidate on trial: its fits to the folds, and the errors of their free runs."""

import math
from functools import cached_property
from typing import get_args

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.forecast.backtests import fold_errors, one_step_error, score, sensitivity
from orthoecho.forecast.members import Fit, fit_recipe, trial_rows
from orthoecho.forecast.problem import Problem
from orthoecho.stages import Affine, Polynomial
from orthoecho.stages.base import walk
from orthoecho.store.findings.forecasters import Method, Recipe


class Trial:
    """Each fold is fitted and run when it is first asked for."""

    def __init__(self, problem: Problem, recipe: Recipe, parent: Trial | None) -> None:
        self.problem, self.recipe, self._parent = problem, recipe, parent
        self._fits: dict[int, Fit] = {}
        self._errors: list[Floats] = []
        self._scores: dict[int, float] = {}

    @property
    def n_folds(self) -> int:
        """On how many it has run."""
        return len(self._errors)

    def fit(self, fold: int) -> Fit:
        """To the rows that a fold does not hold out."""
        if fold not in self._fits:
            begun = self._parent.fit(fold) if self._parent else None
            training = self.problem.folds[fold].training
            self._fits[fold] = fit_recipe(
                self.problem, self.recipe, training, trial_rows(self.problem, self.recipe), begun
            )
        return self._fits[fold]

    def errors(self, n_folds: int) -> Floats:
        """Of the runs of the first folds, in deviations."""
        for fold in range(self.n_folds, n_folds):
            members, problem = self.fit(fold).members, self.problem
            self._errors.append(fold_errors(members, problem.deviation, problem.folds[fold]))
        return np.concatenate(self._errors[:n_folds])

    def score(self, n_folds: int | None = None) -> float:
        """On the first folds; by default, on those that it has run on. Lower is better."""
        n_folds = n_folds or max(self.n_folds, 1)
        if n_folds not in self._scores:
            errors = self.errors(n_folds)
            self._scores[n_folds] = score(errors, is_simulation=self.problem.is_simulation)
        return self._scores[n_folds]

    @cached_property
    def one_step_error(self) -> float:
        """On the first fold, in deviations."""
        return one_step_error(self.fit(0).members, self.problem.deviation, self.problem.folds[0])

    @cached_property
    def n_weights(self) -> int:
        """Of its fit to the first fold."""
        stages = walk(tuple(member.model for member in self.fit(0).members))
        return sum(one.weights.size for one in stages if isinstance(one, Affine | Polynomial))

    @cached_property
    def intricacy(self) -> tuple[int, ...]:
        """Sorts the simplest first."""
        recipe, n_weights = self.recipe, self.n_weights
        kind = get_args(Method.__value__).index(recipe.method), recipe.rung, recipe.degree != 1
        return (
            *kind,
            n_weights,
            recipe.lags,
            recipe.has_trend + len(recipe.periods),
            recipe.free_run,
        )

    @cached_property
    def sensitivity(self) -> float:
        """How far rougher inputs have moved its runs by their last quarter, in deviations."""
        return sensitivity(self.fit(0).members, self.problem.deviation, self.problem.shocks)

    def gain_over(self, other: Trial) -> float:
        """The logarithm of how many times smaller its score is, on the folds that both have run."""
        n_folds = max(1, min(self.n_folds, other.n_folds))
        return math.log(other.score(n_folds) / self.score(n_folds))
