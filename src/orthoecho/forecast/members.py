"""Fit a recipe to stretches of a series. No lag or state reaches from one into another."""

import copy
import math
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Floats, Integers
from orthoecho.estimator.base import Estimator
from orthoecho.estimator.parts import part_with_memory, stages_of
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast.free_run import can_refine, refined
from orthoecho.forecast.limits import limited, state_space_reach
from orthoecho.forecast.one_step import component_stages, fit_linear
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.smoother import fit_smoothing
from orthoecho.forecast.state_space import ladder
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.echo_state import EchoStateReservoir
from orthoecho.stages import Affine, Lags, Loop, Member, Stages, StateSpace, TrendSeason
from orthoecho.store.findings.forecasters import Recipe
from orthoecho.store.findings.readouts import RidgeFindings
from orthoecho.store.saved import Findings

_TRIAL_ROWS, _SELECTING_ROWS = 16_000, 8000


class Fit(NamedTuple):
    """Members that forecast each variable once, and the estimator that was fitted, if just one.

    With no members, the rows gave no model.
    """

    members: tuple[Member, ...]
    estimator: Predictor | None = None

    def finished(self) -> Self:
        """With a reservoir's onset, which trials do without; and its estimator up to date."""
        first, estimator = self.members[0], self.estimator
        if not (isinstance(first.model, Loop) and isinstance(estimator, Estimator)):
            return self
        if isinstance(estimator, ReservoirRegressor):
            loop = replace(first.model, stages=estimator.stages_)
            return self._replace(members=(replace(first, model=loop),))
        if isinstance(estimator, RidgeReadout) and not estimator.__sklearn_is_fitted__():
            findings: Findings = RidgeFindings(None, False, float(estimator.alpha), None, None)
        elif (saved := estimator.saved()).findings and not saved.parts:
            findings = saved.findings
        else:
            return self
        restored: Estimator[Any] = copy.copy(estimator)
        restored.restore(first.model.stages, findings, ())
        return self._replace(estimator=restored)


def check_one_step_model(model: Predictor) -> None:
    """Refuse a model whose memory could not be carried from one step to the next."""
    if not isinstance(model, ReservoirRegressor) and (part := part_with_memory(model)) is not None:
        raise ValueError(
            f"Inside a {type(model).__name__}, the {type(part).__name__} would lose its memory at "
            "every step: give the forecaster a ReservoirRegressor itself, which standardises its "
            "inputs and takes any readout."
        )


def trial_rows(problem: Problem, recipe: Recipe) -> int:
    """The most that it is fitted to on trial."""
    return _SELECTING_ROWS if problem.is_sparse(recipe) else _TRIAL_ROWS


def parent_of(recipe: Recipe) -> Recipe | None:
    """The recipe whose fit this one's begins from."""
    if recipe.rung:
        return replace(recipe, rung=recipe.rung - 1)
    return replace(recipe, free_run=0) if recipe.free_run else None


def continued(problem: Problem, recipe: Recipe, fit: Fit, most_rows: int) -> Fit:
    """A trial's recipe on all the rows. A descent goes on from where the trial ended."""
    pieces = problem.recordings
    if fit.members and isinstance(model := fit.members[0].model, StateSpace):
        return _of_state_space(ladder.refit(model, pieces), pieces)
    begun = fit if recipe.free_run and recipe.trend_season.is_empty else None
    return fit_recipe(problem, recipe, pieces, most_rows, begun)


def fit_recipe(
    problem: Problem, recipe: Recipe, pieces: list[Floats], most_rows: int, begun: Fit | None = None
) -> Fit:
    """``begun`` is its parent's fit. A costly model sees only so many of the rows."""
    variables = np.arange(problem.n_outputs)
    if recipe.method == "smoothing":
        fixed, smoothing = fit_smoothing(recipe.trend_season, pieces[0])
        return Fit((Member(variables, 1.0, fixed, smoothing, _unlimited(len(variables))),))
    if recipe.method == "state space" and not recipe.rung:
        return _of_state_space(ladder.first_rung(pieces, problem.n_outputs), pieces)
    if parent := parent_of(recipe):
        begun = begun or fit_recipe(problem, parent, pieces, most_rows)
        if begun.members and isinstance(model := begun.members[0].model, StateSpace):
            grown = ladder.grow(model, pieces, ladder.LADDER[recipe.rung - 1], problem.seed)
            return _of_state_space(grown, pieces)
        members = (_run_free(problem, one, pieces, recipe.free_run) for one in begun.members)
        return begun._replace(members=tuple(members))
    if recipe.variables == "together":
        return _fit_loop(problem, recipe, variables, pieces, most_rows)
    if recipe.variables == "alike":
        return _fit_alike(problem, recipe, pieces, most_rows)
    fits = (_fit_loop(problem, recipe, one, pieces, most_rows) for one in variables[:, None])
    return Fit(tuple(fit.members[0] for fit in fits))


def _unlimited(n_columns: int) -> Floats:
    return np.outer([-1, 1], np.full(n_columns, np.inf))


def _of_state_space(model: StateSpace | None, pieces: list[Floats]) -> Fit:
    if model is None:
        return Fit(())
    reach = state_space_reach(model, np.concatenate(pieces))
    return Fit((Member(np.arange(model.n_outputs), 1.0, TrendSeason(), model, reach),))


def _run_free(problem: Problem, member: Member, pieces: list[Floats], length: int) -> Member:
    if not (isinstance(loop := member.model, Loop) and can_refine(loop)):
        return member
    remainders = [member.remainders(piece, 0) for piece in pieces]
    loop = refined(loop, remainders, length)
    loop = replace(loop, limits=_unlimited(loop.n_outputs))
    loop, reach = limited(loop, np.concatenate(remainders))
    return replace(member, model=loop, reach=reach)


def _fit_loop(
    problem: Problem, recipe: Recipe, variables: Integers, pieces: list[Floats], most_rows: int
) -> Fit:
    count, (fixed, pieces) = len(variables), problem.remainders(recipe, variables, pieces)
    lags, seen = problem.lags(count, recipe.lags), np.concatenate(pieces)
    estimator, shaken = _estimator(problem, recipe), pieces
    if recipe.jitter:  # It teaches a model to damp the errors that it will feed back.
        rng, sizes = np.random.default_rng(problem.seed), seen.std(axis=0) * recipe.jitter
        sizes[count:] = 0
        shaken = [piece + sizes * rng.normal(size=piece.shape) for piece in pieces]
    stages: Stages
    if isinstance(estimator, ReservoirRegressor):
        estimator.fit(*_last_rows(lags, shaken, pieces, count, most_rows))
        stages = estimator.expansion_stages() + estimator.readout_stages()
    else:
        X, y = _some_rows(lags, shaken, pieces, count, most_rows)
        estimator, stages = _fit_rows(estimator, recipe, X, y)
    loop = Loop(lags, stages, seen.shape[1], seen[:, :count].mean(axis=0), _unlimited(count))
    return Fit((Member(variables, 1.0, fixed, *limited(loop, seen)),), estimator)


def _fit_rows(
    estimator: Predictor | None, recipe: Recipe, X: Floats, y: Floats
) -> tuple[Predictor | None, Stages]:
    if recipe.method == "polynomial":
        return None, component_stages(X, y, recipe.size, recipe.degree)
    if estimator is None:
        affine, alpha = fit_linear(X, y)
        return RidgeReadout(alpha), (affine,)
    return estimator, stages_of(estimator.fit(X, y), y.shape[1])


def _fit_alike(problem: Problem, recipe: Recipe, pieces: list[Floats], most_rows: int) -> Fit:
    """One linear model of all the standardised variables, each of which has only its own lags."""
    variables, lags = np.arange(problem.n_outputs)[:, None], problem.lags(1, recipe.lags)
    parts = [problem.remainders(recipe, one, pieces) for one in variables]
    seen = [np.concatenate(own) for _, own in parts]
    pooled = [
        (piece - values.mean()) / (values.std() or 1.0)
        for (_, own), values in zip(parts, seen, strict=True)
        for piece in own
    ]
    weights = fit_linear(*_some_rows(lags, pooled, pooled, 1, 4 * most_rows))[0].weights
    members = []
    for one, (fixed, _), values in zip(variables, parts, seen, strict=True):
        level = values.mean(axis=0)
        loop = Loop(lags, (Affine(weights, level * (1 - weights.sum())),), 1, level, _unlimited(1))
        members.append(Member(one, 1.0, fixed, loop, _unlimited(1)))
    return Fit(tuple(members))


def _estimator(problem: Problem, recipe: Recipe) -> Predictor | None:
    match recipe.method:
        case "given" | "delay reservoir":
            model = clone(problem.model)
            if isinstance(model, PolynomialRegressor):  # See ``screening``.
                model.set_params(robust=False)
        case "sparse polynomial":
            model = PolynomialRegressor(transforms=False, robust=False)
        case "echo state":
            reservoir = EchoStateReservoir(leak_rate=recipe.leak_rate)
            model = ReservoirRegressor(reservoir, random_state=problem.seed)
        case _:
            return None
    size = "reservoir__n_nodes" if isinstance(model, ReservoirRegressor) else "n_terms"
    settings = {
        name: value for name, value in [("degree", recipe.degree), (size, recipe.size)] if value
    }
    return model.set_params(**settings) if settings else model


def _last_rows(
    lags: Lags, shaken: list[Floats], pieces: list[Floats], count: int, most_rows: int
) -> tuple[list[Floats], list[Floats]]:
    """Inputs and targets for a model with memory: the same share of each stretch."""
    share, X, y = min(1.0, most_rows / sum(map(len, pieces))), [], []
    for fed, piece in zip(shaken, pieces, strict=True):
        if (n_rows := min(len(piece) - lags.max_lag, math.ceil(share * len(piece)))) > 1:
            X.append(lags.rows(fed[-n_rows - lags.max_lag :]))
            y.append(piece[-n_rows:, :count])
    return X, y


def _some_rows(
    lags: Lags, shaken: list[Floats], pieces: list[Floats], count: int, most_rows: int
) -> tuple[Floats, Floats]:
    """Inputs and targets. Too many are thinned at random, since a stride could follow a season."""
    share, X, y = most_rows / sum(map(len, pieces)), [], []
    rng = np.random.default_rng(0) if share < 1 else None
    for fed, piece in zip(shaken, pieces, strict=True):
        targets = piece[lags.max_lag :, :count]
        which = np.flatnonzero(rng.random(len(targets)) < share) if rng else slice(None)
        X.append(lags.rows(fed, which))
        y.append(targets[which])
    return np.concatenate(X), np.concatenate(y)
