"""From a search's finalists to the model that is delivered."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.progress import Tell
from orthoecho.core.threads import serial_blas
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast.backtests import EXACT, fold_errors, score
from orthoecho.forecast.families import only_recipe
from orthoecho.forecast.members import Fit, continued, fit_recipe
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.search import Search
from orthoecho.forecast.smoother import calibrated
from orthoecho.forecast.titles import title
from orthoecho.forecast.trials import Trial
from orthoecho.stages import Average, Member, Smoothing
from orthoecho.store.findings.forecasters import Candidate

MOST_FITTED_ROWS = 100_000
_MOST_PARTS, _COMPANY = 6, 0.01
# A mean of runs is no run of the system, so a model that follows it this closely is left alone.
_CLOSE = 0.003
_READABLE = "smoothing", "linear", "sparse polynomial"
# A refit may score this many times its trial.
_SLACK = 1.5
_LONGEST_INTERVAL_RUN = 200


class Backtest(NamedTuple):
    """Errors of shape (n_origins, horizon, n_outputs), and one number for them."""

    score: float
    errors: Floats


class Choice(NamedTuple):
    """The delivered model, the estimator that its first member is, and what was tried."""

    average: Average
    estimator: Predictor | None
    candidates: tuple[Candidate, ...]


@dataclass(frozen=True)
class LaterBacktest:
    """Of the only candidate. It waits until it is asked for, since nothing depends on it."""

    trial: Trial

    @cached_property
    def backtest(self) -> Backtest:
        """On the first fold."""
        with serial_blas():
            return _backtest({self.trial: 1.0})

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """With that score."""
        return (Candidate(self.trial.recipe, self.backtest.score, 1, 1.0),)


def choose(problem: Problem, tell: Tell) -> tuple[Choice, Backtest | LaterBacktest]:
    """Search, average, refit and check."""
    if recipe := only_recipe(problem):
        fit = fit_recipe(problem, recipe, problem.recordings, problem.n_rows)
        only = Candidate(recipe, math.nan, 0, 1.0)
        return _assembled(problem, [fit], (only,)), LaterBacktest(Trial(problem, recipe, None))
    search, fits = Search(problem, tell), {}
    for trial in (shares := _shares(search.finalists())):
        tell(f"Fitting {title(trial.recipe)}")
        fits[trial] = _checked_refit(trial)
    ranked = sorted(
        (one for one in search.trials.values() if one.n_folds),
        key=lambda one: (-shares.get(one, 0), -one.n_folds, one.score()),
    )
    candidates = tuple(
        Candidate(
            one.recipe,
            one.score(),
            one.n_folds,
            shares.get(one, 0.0),
            fits.get(one) is not one.fit(0),
            search.is_fragile(one),
        )
        for one in ranked
    )
    return _assembled(problem, [fits[one] for one in ranked[: len(fits)]], candidates), _backtest(
        shares
    )


def refit(problem: Problem, chosen: Choice) -> Choice:
    """Fit and check the recipes that have a share, on another problem's rows."""
    fits = []
    for candidate in (one for one in chosen.candidates if one.share):
        recipe, own = candidate.recipe, problem
        if recipe.method == "given" and problem.is_open:  # A file of format 2 has only its model.
            own = replace(problem, model=chosen.estimator or problem.model)
        if (needed := 3 * recipe.lags) > (count := max(map(len, problem.recordings))):
            raise ValueError(
                f"A series of {count} rows is too short: the chosen lags need {needed}."
            )
        if only_recipe(own):
            fits.append(fit_recipe(own, recipe, own.recordings, own.n_rows))
        else:
            fits.append(_checked_refit(Trial(own, recipe, None)))
    return _assembled(problem, fits, chosen.candidates)


def _backtest(shares: dict[Trial, float]) -> Backtest:
    """Of the mean of some trials. Its errors are those of whole runs, from many origins."""
    problem, n_folds = next(iter(shares)).problem, min(trial.n_folds for trial in shares) or 1
    errors = np.sum([share * trial.errors(n_folds) for trial, share in shares.items()], axis=0)
    total = score(errors, is_simulation=problem.is_simulation)
    if problem.is_simulation:
        horizon = max(1, min(problem.folds[0].horizon // 3, _LONGEST_INTERVAL_RUN))
        errors = np.concatenate([
            fold_errors(
                _members([one.fit(index) for one in shares], [*shares.values()]),
                problem.deviation,
                problem.folds[index].with_horizon(horizon),
            )
            for index in range(n_folds)
        ])  # fmt: skip
    lengths = np.count_nonzero(~np.isnan(errors[:, :, 0]), axis=1)
    return Backtest(total, errors[lengths == lengths.max(), : lengths.max()] * problem.deviation)


def _shares(finalists: list[Trial]) -> dict[Trial, float]:
    """The simplest that no other clearly beats; then, greedily, what improves the mean with it."""
    problem, n_folds = finalists[0].problem, finalists[0].n_folds
    margin = problem.margin(n_folds)
    least = min(trial.score() for trial in finalists)
    parts = [next(one for one in finalists if math.log(one.score() / least) <= margin)]
    total, best = parts[0].errors(n_folds), parts[0].score()
    # Runs that amplify their own errors are safer in company, even where the windows show no gain.
    is_chaotic = not problem.n_inputs and parts[0].recipe.method not in _READABLE
    price = -_COMPANY if is_chaotic else margin / 2
    while problem.is_open and best > _CLOSE and len(parts) < _MOST_PARTS and finalists[1:]:
        others = [one for one in finalists if one not in parts or len(parts) > 1]
        means = ((total + one.errors(n_folds)) / (len(parts) + 1) for one in others)
        scores = [score(mean, is_simulation=problem.is_simulation) for mean in means]
        gains = [
            math.log(best / own) - (max(price, _COMPANY) if one in parts else price)
            for one, own in zip(others, scores, strict=True)
        ]
        if max(gains) <= 0:
            break
        parts.append(others[np.argmax(gains)])
        total, best = total + parts[-1].errors(n_folds), min(best, scores[np.argmax(gains)])
    return {trial: parts.count(trial) / len(parts) for trial in parts}


def _checked_refit(trial: Trial) -> Fit:
    """Its fit to all the rows; or its trial's, if that runs free much better."""
    problem, recipe = trial.problem, trial.recipe
    fit = continued(problem, recipe, trial.fit(0), MOST_FITTED_ROWS)
    if fit.members and isinstance(
        smoothing := fit.members[0].model, Smoothing
    ):  # It cannot run away.
        model = calibrated(smoothing, _scaled_errors(trial))
        return Fit((replace(fit.members[0], model=model),))
    allowed = _SLACK * trial.score()
    errors = [
        fold_errors(fit.members, problem.deviation, fold) for fold in problem.folds[: trial.n_folds]
    ]
    own = score(np.concatenate(errors), is_simulation=problem.is_simulation)
    return fit if own <= allowed + EXACT else trial.fit(0)


def _scaled_errors(trial: Trial) -> Floats:
    """Its held-out errors, on the scale of its trend and seasons."""
    problem, n_folds, scaled = (
        trial.problem,
        max(trial.n_folds, 1),
        trial.recipe.trend_season.scaled,
    )
    truths = np.concatenate([fold.truths(problem.n_outputs) for fold in problem.folds[:n_folds]])
    return scaled(truths + trial.errors(n_folds) * problem.deviation) - scaled(truths)


def _members(fits: list[Fit], shares: list[float]) -> tuple[Member, ...]:
    pairs = zip(fits, shares, strict=True)
    return tuple(replace(member, share=share) for fit, share in pairs for member in fit.members)


def _assembled(problem: Problem, fits: list[Fit], candidates: tuple[Candidate, ...]) -> Choice:
    fits = [fit.finished() for fit in fits]
    members = _members(fits, [one.share for one in candidates if one.share])
    average = Average(members, problem.n_outputs, problem.n_outputs + problem.n_inputs)
    return Choice(average, fits[0].estimator, candidates)
