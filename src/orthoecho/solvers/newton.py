"""Minimise deviance + α ‖w‖² by Newton's method, one pass over the blocks for each step."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Source
from orthoecho.core.threads import serial_blas
from orthoecho.solvers.deviance import Deviance, Point
from orthoecho.solvers.likelihoods import Likelihood
from orthoecho.solvers.newton_steps import Penalty, Step, Stepper
from orthoecho.solvers.summaries import add_to_triangle

MOST_WEIGHTS = 12_000
_MOST_STEPS, _MOST_CUTS = 500, 30
# A wide Hessian is kept while steps promise less than this share of the objective, and each
# promises less than this share of the one before.
_NEAR, _FAST = 0.03, 0.3
_PATIENCE = 8
# A rough Hessian draws this many rows for each feature, and serves at least this many more steps.
_ROUGH_ROWS, _ROUGH_REUSES = 4, 2
# With many rows, one in this many gives a cheap starting point.
_THINNING, _FEWEST_THINNED = 8, 12


class Fit(NamedTuple):
    """predictors = features · slopes + intercepts."""

    slopes: Floats  # (n_features, n_predictors)
    intercepts: Floats
    alpha: float
    deviance: float
    n_steps: int


def solve(source: Source, likelihood: Likelihood, alpha: float | None) -> Fit:
    """Fit with a given penalty or, for None, the one that maximises the evidence."""
    n_contrasts, n_predictors = likelihood.contrasts.shape
    n_blocks_wide = n_contrasts**0.5 if likelihood.is_blockwise else n_predictors
    if n_blocks_wide * source.n_features > MOST_WEIGHTS:
        raise ValueError(
            f"{source.n_features:,} features need a Hessian of over {MOST_WEIGHTS:,}² values: "
            "use fewer features, or strategy='ova'."
        )
    with serial_blas():
        source = source.without_weightless_rows().cached()
        return _solve(source, likelihood, alpha, may_whiten=alpha is not None)


def _suits_rough_hessians(likelihood: Likelihood, alpha: float | None) -> bool:
    """Whether to try few Hessians, from few rows.

    A blockwise one is inexact anyway, and costs as much as tens of gradients. But a given α may
    be too small to make up for the rows left out, as a chosen one is not.
    """
    return likelihood.is_blockwise and alpha is None


def _start(deviance: Deviance, alpha: float | None, may_whiten: bool) -> tuple[Point, float | None]:
    """A point and a guess at α: from a few rows if that carries over, else the intercepts."""
    source, likelihood = deviance.source, deviance.likelihood
    is_long = source.n_rows > _THINNING * _FEWEST_THINNED * max(source.n_features, 50)
    if is_long and alpha != 0 and not _suits_rough_hessians(likelihood, alpha):
        rough = _solve(source.thinned(_THINNING).cached(), likelihood, alpha, may_whiten, 1e-3)
        deviance.is_sampling = True
        intercepts = rough.intercepts + deviance.shift @ rough.slopes
        point = deviance.at(np.column_stack([intercepts, rough.slopes.T]))
        if point.deviance < 3 * _THINNING * rough.deviance:
            return point, rough.alpha
    weights = np.zeros((likelihood.contrasts.shape[1], 1 + source.n_features))
    weights[:, 0] = likelihood.start(*source.targets_and_weights())
    point = deviance.at(weights)
    if not np.isfinite(point.deviance + point.gradient.sum()):
        raise ValueError("The targets' mean is outside what this link allows: choose another link.")
    return point, None


def _advance(
    deviance: Deviance, penalty: Penalty, stepper: Stepper, start: Point, step: Step, renew: bool
) -> Point | None:
    """Take the step, or part of it. A step that must be cut shows that the Hessian was poor."""
    allowed = penalty.objective(start) * (1 + 1e-13)
    # Blockwise steps are often cut several times, so their Hessian waits for the one that holds.
    is_eager = not deviance.likelihood.is_blockwise
    # Far from the answer they are cut whatever the Hessian, so a sample is not to blame.
    is_excused = not is_eager and step.decrement > _NEAR * allowed
    for n_cuts in range(_MOST_CUTS):
        weights = start.weights + step.change / 3**n_cuts
        point = deviance.at(weights, with_hessian=is_eager if n_cuts else renew)
        if penalty.objective(point) <= allowed:
            stepper.learn(start, point, was_cut=n_cuts > 0)
            return deviance.at(weights) if n_cuts and point.hessian is None else point
        deviance.is_sampling &= start.hessian is None or n_cuts == 0 or is_excused
    return None


def _solve(
    source: Source, likelihood: Likelihood, alpha: float | None, may_whiten: bool, slack: float = 0
) -> Fit:
    deviance = Deviance(source, likelihood)
    point, guess = _start(deviance, alpha, may_whiten)
    penalty, perfect = Penalty(alpha, point, deviance.shift, guess), 1e-10 * point.deviance
    n_rows = source.targets_and_weights()[1].sum() if likelihood.has_dispersion else None
    # α follows the weights once steps promise less than this share. Blockwise steps understate it.
    settled = 0.003 if likelihood.is_blockwise else 0.1
    if is_rough := _suits_rough_hessians(likelihood, alpha):
        deviance.is_sampling, deviance.sampled_rows = True, _ROUGH_ROWS
    stepper, promised, n_stale = Stepper(likelihood), np.inf, 0
    for n_steps in range(1, _MOST_STEPS + 1):
        if point.hessian is not None:
            stepper.renew(point.hessian, penalty.diagonal)
        if n_steps == 1 and may_whiten and stepper.is_ill_conditioned():
            return _solve_whitened(source, likelihood, penalty.alpha)
        step = stepper.step(point)
        if penalty.is_tuning and step.decrement < settled * penalty.objective(point):
            penalty.update(point, step, stepper.count_determined(), n_rows)
            if penalty.is_tuning:
                stepper.penalise(penalty.diagonal)
                step, promised = stepper.step(point), np.inf
        objective = penalty.objective(point)
        is_close = step.decrement <= max(likelihood.tolerance, slack) * objective
        if objective <= perfect or (is_close and not penalty.is_tuning):
            point = point._replace(weights=point.weights + step.change)
            break
        n_stale = n_stale + 1 if point.hessian is None else 0
        is_slow = (
            n_stale > (_PATIENCE if likelihood.is_blockwise else 0)
            and step.decrement > _FAST * promised
        )
        is_spared = is_rough and deviance.is_sampling and n_stale < _ROUGH_REUSES
        renew = (
            (deviance.is_narrow and not likelihood.is_blockwise)
            or is_slow
            or (step.decrement > _NEAR * objective and not is_spared)
        )
        deviance.is_sampling &= not (is_slow and step.decrement < 1e-4 * objective)
        better = _advance(deviance, penalty, stepper, point, step, renew)
        if better is None:  # Rounding, or the edge of the link's range, allows no better.
            break
        point, promised = better, step.decrement
    else:
        warnings.warn("Newton's method did not converge: raise alpha.", ConvergenceWarning, 2)
    slopes = point.weights[:, 1:].T
    intercepts = point.weights[:, 0] - deviance.shift @ slopes
    return Fit(slopes, intercepts, penalty.alpha, point.deviance, n_steps)


def _solve_whitened(source: Source, likelihood: Likelihood, alpha: float) -> Fit:
    """Solve on the principal components, found by QR, where the Hessian would lose small ones."""
    summary = add_to_triangle({}, source)
    triangle, n_features = summary["triangle"], source.n_features
    spread, shift = triangle[1:, 1 : 1 + n_features], summary["shift"][:n_features]
    # Without a penalty the columns may be rescaled too. A rotation leaves a penalty as it is.
    norms = np.linalg.norm(spread, axis=0) if alpha == 0 else np.ones(n_features)
    norms[norms == 0] = np.inf
    _, values, rows = np.linalg.svd(spread / norms, full_matrices=False)
    rotation = rows[: max(1, np.count_nonzero(values > 1e-12 * values[0]))].T / norms[:, None]
    rotated = source.map(lambda X: (X - shift) @ rotation, rotation.shape[1])
    fit = _solve(rotated.cached(), likelihood, alpha, False)
    slopes = rotation @ fit.slopes
    return fit._replace(slopes=slopes, intercepts=fit.intercepts - shift @ slopes)
