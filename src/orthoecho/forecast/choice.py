"""From a search's finalists to the model that is delivered."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.progress import Tell, silence
from orthoecho.core.threads import serial_blas
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast.averaging import shares_of
from orthoecho.forecast.backtests import EXACT, fold_errors, score, sensitivity, warmup_rows
from orthoecho.forecast.costs import n_lagged
from orthoecho.forecast.members import Fit, continued, fit_recipe
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.race import HARMLESS
from orthoecho.forecast.screening import screened
from orthoecho.forecast.search import only_recipe, search
from orthoecho.forecast.smoother import calibrated
from orthoecho.forecast.titles import title
from orthoecho.forecast.trials import Trial
from orthoecho.stages import Average, Member, Smoothing
from orthoecho.stages.base import PREDICTION_NOISE, layers_of
from orthoecho.store.findings.forecasters import Candidate

# A last fit sees so many rows; a user's own model, more if they hold no more than so many values.
_MOST_ROWS, _MOST_VALUES = 100_000, 100_000_000
# A refit may score this many times its trial.
_SLACK, _USELESS = 1.5, 0.9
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
    if recipe := only_recipe(problem, tell):
        fit = fit_recipe(problem, recipe, problem.recordings, problem.n_rows)
        only = Candidate(recipe, math.nan, 0, 1.0)
        return _assembled(problem, [fit], (only,)), LaterBacktest(Trial(problem, recipe, None))
    (race, finalists), fits = search(problem := screened(problem), tell), {}
    for trial in (shares := shares_of(finalists)):
        tell(f"Fitting {title(trial.recipe)}")
        fits[trial] = _checked_refit(trial)

    def candidate(trial: Trial) -> Candidate:
        checks = trial in fits and fits[trial] is not trial.fit(0), race.is_fragile(trial)
        return Candidate(
            trial.recipe, trial.score(), trial.n_folds, shares.get(trial, 0.0), *checks
        )

    ranked = sorted(race.trials.values(), key=lambda t: (-shares.get(t, 0), -t.n_folds, t.score()))
    chosen, backtest = [fits[trial] for trial in ranked[: len(fits)]], _backtest(shares)
    if problem.is_simulation and backtest.score > _USELESS:
        warnings.warn(
            "No model simulates held-out rows much better than their mean does: the error is "
            f"{backtest.score:.2g} deviations. The rows may be too few, or lack an input.",
            stacklevel=4,
        )
    return _assembled(problem, chosen, tuple(map(candidate, ranked))), backtest


def refit(problem: Problem, chosen: Choice) -> Choice:
    """Fit and check the recipes that have a share, on another problem's rows."""
    fits, candidates = [], [*chosen.candidates]
    problem = problem if only_recipe(problem, silence) else screened(problem)
    for place, candidate in enumerate(one for one in chosen.candidates if one.share):
        recipe, own = candidate.recipe, problem
        if recipe.method == "given" and problem.is_open:  # A file of format 2 has only its model.
            own = replace(problem, model=chosen.estimator or problem.model)
        if (needed := 3 * recipe.lags) > (count := max(map(len, problem.recordings))):
            raise ValueError(
                f"A series of {count} rows is too short: the chosen lags need {needed}."
            )
        if only_recipe(own, silence):
            fits.append(fit_recipe(own, recipe, own.recordings, own.n_rows))
        else:
            fits.append(_checked_refit(trial := Trial(own, recipe, None)))
            candidates[place] = replace(candidate, is_refitted=fits[-1] is not trial.fit(0))
        if not fits[-1].members:
            raise ValueError(f"These rows cannot support {title(recipe)}: call fit instead.")
    return _assembled(problem, fits, tuple(candidates))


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


def _checked_refit(trial: Trial) -> Fit:
    """Its fit to all the rows; or its trial's, if that runs free much better."""
    problem, recipe, tried = trial.problem, trial.recipe, trial.fit(0)
    most_rows = _MOST_VALUES // n_lagged(problem, recipe) if recipe.method == "given" else 0
    fit = continued(problem, recipe, tried, max(most_rows, _MOST_ROWS))
    if fit.members and isinstance(smoothing := fit.members[0].model, Smoothing):
        # It cannot run away.
        return Fit((replace(fit.members[0], model=calibrated(smoothing, _scaled_errors(trial))),))
    allowed, folds = _SLACK * trial.score() + EXACT, problem.folds[: trial.n_folds]
    errors = np.concatenate([fold_errors(fit.members, problem.deviation, fold) for fold in folds])
    is_as_good = score(errors, is_simulation=problem.is_simulation) <= allowed
    if is_as_good and problem.is_driven and trial.score() > 2 * EXACT:
        moved = sensitivity(fit.members, problem.deviation, problem.shocks)
        is_as_good = moved <= max(_SLACK * trial.sensitivity, HARMLESS) + trial.score()
    return fit if is_as_good and _strays(problem, fit) <= _strays(problem, tried) else tried


def _strays(problem: Problem, fit: Fit) -> bool:
    """Whether the forecast itself meets a limit. Only one that needs no inputs is known."""
    if problem.n_inputs or not any(np.isfinite(member.reach).any() for member in fit.members):
        return False
    series, count = problem.recordings[-1], problem.n_outputs
    known = series[-warmup_rows(fit.members) :]
    running = Average(fit.members, count, count).warmed_up(known, len(series), PREDICTION_NOISE)
    running.apply(np.full((problem.folds[0].horizon, count), np.nan))
    return bool(layers_of(running.state)[0]["n_held"])


def _scaled_errors(trial: Trial) -> Floats:
    """Its held-out errors, on the scale of its trend and seasons."""
    problem, n_folds = trial.problem, max(trial.n_folds, 1)
    scaled = trial.recipe.trend_season.scaled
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
