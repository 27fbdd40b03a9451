"""Fit a recipe to stretches of a series. No lag or state reaches from one into another."""

import copy
import warnings
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone

from orthoecho.core.arrays import Floats, Integers
from orthoecho.estimator.base import Estimator
from orthoecho.estimator.parts import part_with_memory, stages_of
from orthoecho.estimator.protocols import Predictor
from orthoecho.forecast.free_run import can_refine, refined
from orthoecho.forecast.limits import limited
from orthoecho.forecast.one_step import component_stages, fit_linear
from orthoecho.forecast.problem import Problem
from orthoecho.forecast.seasons import fit_trend_season
from orthoecho.forecast.smoother import fit_smoothing
from orthoecho.models.polynomial_regressor import PolynomialRegressor
from orthoecho.models.reservoir_regressor import ReservoirRegressor
from orthoecho.polynomial.fitting.outliers import OutlierWarning
from orthoecho.reservoir.echo_state import EchoStateReservoir
from orthoecho.stages import Affine, Lags, Loop, Member, Stages, TrendSeason
from orthoecho.store.findings.forecasters import Recipe

_TRIAL_ROWS, _SELECTING_ROWS = 16_000, 8000


class Fit(NamedTuple):
    """Members that forecast each variable once, and the estimator that was fitted, if just one."""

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
        if (saved := estimator.saved()).findings and not saved.parts:
            estimator = copy.copy(estimator)
            estimator.restore(first.model.stages, saved.findings, ())
        return self._replace(estimator=estimator)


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
    is_sparse = recipe.method == "sparse polynomial" or (
        recipe.method == "given" and problem.is_sparse
    )
    return _SELECTING_ROWS if is_sparse else _TRIAL_ROWS


def parent_of(recipe: Recipe) -> Recipe | None:
    """The recipe whose fit this one's begins from."""
    return replace(recipe, free_run=0) if recipe.free_run else None


def fit_recipe(
    problem: Problem, recipe: Recipe, pieces: list[Floats], most_rows: int, begun: Fit | None = None
) -> Fit:
    """``begun`` is its parent's fit. A costly model sees only so many of the rows."""
    variables = np.arange(problem.n_outputs)
    if recipe.method == "smoothing":
        fixed, smoothing = fit_smoothing(recipe.trend_season, pieces[0])
        return Fit((Member(variables, 1.0, fixed, smoothing, _unlimited(len(variables))),))
    if parent := parent_of(recipe):
        begun = begun or fit_recipe(problem, parent, pieces, most_rows)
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


def _run_free(problem: Problem, member: Member, pieces: list[Floats], length: int) -> Member:
    if not (isinstance(loop := member.model, Loop) and can_refine(loop)):
        return member
    remainders = [member.remainders(piece, 0) for piece in pieces]
    loop = refined(loop, remainders, length)
    loop = replace(loop, limits=_unlimited(loop.n_outputs))
    loop, reach = limited(loop, np.concatenate(remainders))
    return replace(member, model=loop, reach=reach)


def _remainders(
    problem: Problem, recipe: Recipe, variables: Integers, pieces: list[Floats]
) -> tuple[TrendSeason, list[Floats]]:
    """Only a single stretch has a trend or seasons."""
    fixed = fit_trend_season(recipe.trend_season, pieces[0][:, variables])
    return fixed, [
        np.hstack([fixed.remove(piece[:, variables], 0), piece[:, problem.n_outputs :]])
        for piece in pieces
    ]


def _fit_loop(
    problem: Problem, recipe: Recipe, variables: Integers, pieces: list[Floats], most_rows: int
) -> Fit:
    count, (fixed, pieces) = len(variables), _remainders(problem, recipe, variables, pieces)
    lags, seen = problem.lags_for(count, recipe.lags), np.concatenate(pieces)
    estimator = _estimator(problem, recipe)
    jitter = recipe.jitter * seen.std(axis=0) * (np.arange(seen.shape[1]) < count)
    stages: Stages
    if isinstance(estimator, ReservoirRegressor):
        X, y = _lagged(lags, _last_rows(pieces, most_rows, lags), count, jitter, problem.seed)
        stages = estimator.fit(X, y).expansion_stages() + estimator.readout_stages()
    else:
        X, y = _lagged(lags, pieces, count, jitter, problem.seed, -(-len(seen) // most_rows))
    if isinstance(estimator, ReservoirRegressor):
        pass
    elif estimator is not None:
        # Its outliers would be told by the number of a row of lags, which means nothing to a user.
        with warnings.catch_warnings(action="ignore", category=OutlierWarning):
            stages = stages_of(estimator.fit(np.concatenate(X), np.concatenate(y)), count)
    elif recipe.method == "polynomial":
        stages = component_stages(np.concatenate(X), np.concatenate(y), recipe.size, recipe.degree)
    else:
        estimator, stages = fit_linear(np.concatenate(X), np.concatenate(y))
    loop = Loop(lags, stages, seen.shape[1], seen[:, :count].mean(axis=0), _unlimited(count))
    return Fit((Member(variables, 1.0, fixed, *limited(loop, seen)),), estimator)


def _fit_alike(problem: Problem, recipe: Recipe, pieces: list[Floats], most_rows: int) -> Fit:
    """One linear model of all the standardised variables, each of which has only its own lags."""
    variables, lags = np.arange(problem.n_outputs)[:, None], problem.lags_for(1, recipe.lags)
    parts = [_remainders(problem, recipe, one, pieces) for one in variables]
    seen = [np.concatenate(own) for _, own in parts]
    pooled = [
        (piece - values.mean()) / (values.std() or 1.0)
        for (_, own), values in zip(parts, seen, strict=True)
        for piece in own
    ]
    X, y = _lagged(lags, pooled, 1, np.zeros(1), 0, -(-len(seen[0]) // most_rows))
    _, (shared,) = fit_linear(np.concatenate(X), np.concatenate(y))
    members = []
    for one, (fixed, _), values in zip(variables, parts, seen, strict=True):
        level = values.mean(axis=0)
        own = Affine(shared.weights, level * (1 - shared.weights.sum()))
        members.append(
            Member(one, 1.0, fixed, Loop(lags, (own,), 1, level, _unlimited(1)), _unlimited(1))
        )
    return Fit(tuple(members))


def _estimator(problem: Problem, recipe: Recipe) -> Predictor | None:
    match recipe.method:
        case "given" | "delay reservoir":
            model = clone(problem.model)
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


def _last_rows(pieces: list[Floats], most_rows: int, lags: Lags) -> list[Floats]:
    """The same share of each stretch, but for those that are too short for the lags."""
    share = min(1.0, most_rows / sum(map(len, pieces)))
    kept = [piece[-lags.max_lag - max(2, round(share * len(piece))) :] for piece in pieces]
    return [piece for piece in kept if len(piece) > lags.max_lag + 1]


def _lagged(
    lags: Lags, pieces: list[Floats], count: int, jitter: Floats, seed: int, stride: int = 1
) -> tuple[list[Floats], list[Floats]]:
    """A model that is fitted to jittered lags learns to damp the errors that it will feed back."""
    shaken = pieces
    if jitter.any():
        rng = np.random.default_rng(seed)
        shaken = [piece + jitter * rng.normal(size=piece.shape) for piece in pieces]
    y = [piece[lags.max_lag :: stride, :count] for piece in pieces]
    return [lags.rows(piece, stride) for piece in shaken], y
