"""Minimise deviance + α ‖w‖² by Newton's method, one pass over the blocks for each step."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack
from sklearn.exceptions import ConvergenceWarning

from orthoecho.arrays import Floats, Integers
from orthoecho.blocks import Block, Source
from orthoecho.readout.likelihoods import Likelihood
from orthoecho.readout.penalty_search import column_scale
from orthoecho.readout.summaries import add_to_triangle, centred
from orthoecho.threads import in_threads, serial_blas

MOST_WEIGHTS = 12_000
_MOST_STEPS, _MOST_CUTS = 200, 30
# Rows with less than this share of the mean curvature are left out of the Hessian.
_NEGLIGIBLE_CURVATURE = 1e-4
_WORST_CONDITION = 1e10
# With many rows, one in this many gives a cheap starting point.
_NEAR = 1e-4
_NARROW = 32
_THINNING, _FEWEST_THINNED = 8, 12
_LEAST_AUTOMATIC_PENALTY = 1e-11


class Fit(NamedTuple):
    """predictors = features · slopes + intercepts."""

    slopes: Floats  # (n_features, n_predictors)
    intercepts: Floats
    alpha: float
    deviance: float
    n_steps: int


class _Point(NamedTuple):
    """The deviance at some weights, and the gradient and Hessian of half of it."""

    weights: Floats  # (n_predictors, 1 + n_features), on the centred features.
    deviance: float
    gradient: Floats
    hessian: Floats


class _Solver:
    def __init__(self, source: Source, likelihood: Likelihood) -> None:
        self.source, self.likelihood = source, likelihood
        first = next(iter(source)).features[:1024]
        self.shift = first[0] + (first - first[0]).mean(axis=0)
        self._is_offset = bool(np.any(np.abs(self.shift) > 1e3 * np.ptp(first, axis=0)))
        # Far from the answer, a sample of many rows gives as good a Hessian as all.
        self.is_sampling = False

    def evaluate(self, weights: Floats) -> _Point:
        n_predictors, width = weights.shape
        deviance, gradient = 0.0, np.zeros_like(weights)
        grams: list[tuple[Floats, Floats]] = []
        work = self.source.n_rows * (weights.size**2 + 1000)
        for part in in_threads(lambda block: self._sum_block(block, weights), self.source, work):
            deviance, gradient = deviance + part[0], gradient + part[1]
            grams = [(c, a + b) for (c, a), (_, b) in zip(grams, part[2], strict=False)] or part[2]
        hessian = np.zeros((n_predictors, width, n_predictors, width))
        for contrast, gram in grams:
            for a, b in np.argwhere(np.outer(contrast, contrast)):
                hessian[a, :, b] += contrast[a] * contrast[b] * gram
        return _Point(weights, deviance, gradient, hessian.reshape(weights.size, -1))

    def _sum_block(
        self, block: Block, weights: Floats
    ) -> tuple[float, Floats, list[tuple[Floats, Floats]]]:
        X, shift = block.features, self.shift
        if self._is_offset:
            X, shift = X - shift, 0 * shift
        masses = np.ones(len(X)) if block.weights is None else block.weights
        with np.errstate(all="ignore"):
            intercepts = weights[:, 0] - weights[:, 1:] @ shift
            terms = self.likelihood.terms((weights[:, 1:] @ X.T).T + intercepts, block.targets)
            slopes, grams = terms.slopes.T * masses, []
            totals = slopes.sum(axis=1, keepdims=True)
            for contrast, curvature in terms.curvatures:
                kept, curvature = self._curved_rows(curvature, masses)
                # By columns, which keeps NumPy's inner loops long even for a few features.
                is_narrow = weights.shape[1] < _NARROW
                rows = np.empty((len(kept), weights.shape[1]), order="F" if is_narrow else "C")
                rows[:, 0] = 1.0
                rows[:, 1:] = X if len(kept) == len(X) else X.take(kept, axis=0)
                rows[:, 1:] -= shift
                rows *= np.sqrt(curvature)[:, None]
                grams.append((contrast, rows.T @ rows))
            return (
                float(masses @ terms.deviance),
                np.hstack([totals, slopes @ X - totals * shift]),
                grams,
            )

    def _curved_rows(self, curvature: Floats, masses: Floats) -> tuple[Integers, Floats]:
        """The rows that enter the Hessian, and their weights in it."""
        mean, weighted = curvature @ masses / masses.sum(), curvature * masses
        if not self.is_sampling:
            kept = np.flatnonzero(curvature > _NEGLIGIBLE_CURVATURE * mean)
            return kept, weighted[kept]
        # Rows below the mean are drawn in proportion, each standing for those passed over.
        chances = np.minimum(weighted / (mean * masses.mean()), 1.0)
        kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances)), prepend=0) > 0)
        return kept, weighted[kept] / chances[kept]


class _System:
    """The penalised Hessian at a point, factorised with a unit diagonal."""

    def __init__(self, point: _Point, penalties: Floats) -> None:
        diagonal = point.hessian.diagonal() + penalties
        if len(point.weights) > 1:
            diagonal[0] *= 2  # Raising every class's intercept changes nothing, so hold the first.
        self.scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))
        for damping in np.geomspace(1e-14, 1e4, 10):
            system = point.hessian * self.scale[:, None]
            system *= self.scale
            np.fill_diagonal(system, 1 + damping)
            self.factor, failed = lapack.dpotrf(system.T, overwrite_a=True)
            if not failed:
                break
        gradient = point.gradient.ravel() + penalties * point.weights.ravel()
        step = -self.scale * cho_solve(
            (self.factor, False), self.scale * gradient, check_finite=False
        )
        self.step, self.decrement = step.reshape(point.weights.shape), float(-gradient @ step)

    def is_ill_conditioned(self) -> bool:
        return bool(lapack.dpocon(self.factor, 1.0)[0] < 1 / _WORST_CONDITION)

    def variances(self) -> Floats:
        """The diagonal of the inverse."""
        return np.square(lapack.dtrtri(self.factor)[0]).sum(axis=1) * np.square(self.scale)


class _Penalty:
    """α, given or tuned, and its shape: none on intercepts and, if tuned, even across units."""

    def __init__(
        self, given: float | None, point: _Point, shift: Floats, guess: Fit | None
    ) -> None:
        shape, self.alpha, self.is_tuning = np.ones_like(point.weights), given or 0.0, given is None
        if self.is_tuning:
            first = point.hessian[: 1 + len(shift), : 1 + len(shift)]
            spread = centred(first)[1]
            scale = column_scale(spread, shift, first[0, 0], len(shift))
            shape[:, 1:] = 1 / np.square(np.where(scale > 0, scale, 1.0))
            self._unit = max(float(spread.diagonal() @ np.square(scale)), 1e-100)
            self.alpha = guess.alpha if guess else 1e-4 * self._unit
        shape[:, 0] = 0.0
        self._shape, self._n_updates = shape.ravel(), 0

    @property
    def diagonal(self) -> Floats:
        return self.alpha * self._shape

    def objective(self, point: _Point) -> float:
        return float(point.deviance + self.diagonal @ np.square(point.weights.ravel()))

    def update(self, point: _Point, system: _System, n_rows: float | None) -> None:
        """MacKay's rule: the number of well-determined weights over their squared norm.

        ``n_rows`` is given where the deviance has a dispersion, which is estimated too.
        """
        determined = max(float((self._shape > 0) @ (1 - self.diagonal * system.variances())), 1e-3)
        dispersion = 1.0 if n_rows is None else point.deviance / max(n_rows - determined - 1, 1)
        norm = self._shape @ np.square(point.weights + system.step).ravel()
        wanted = np.clip(
            dispersion * determined / max(norm, 1e-200), self.alpha / 30, self.alpha * 30
        )
        wanted = float(np.clip(wanted, _LEAST_AUTOMATIC_PENALTY * self._unit, 100 * self._unit))
        self._n_updates += 1
        self.is_tuning = abs(np.log(wanted / self.alpha)) > 0.2 and self._n_updates < 30
        self.alpha = wanted if self.is_tuning else self.alpha


def solve(source: Source, likelihood: Likelihood, alpha: float | None) -> Fit:
    """Fit with a given penalty or, for None, the one that maximises the evidence."""
    with serial_blas():
        return _solve(
            source.without_weightless_rows().cached(), likelihood, alpha, alpha is not None
        )


def _start(solver: _Solver, alpha: float | None, may_whiten: bool) -> tuple[_Point, Fit | None]:
    """Begin from a fit to a few of the rows if that carries over, else from the intercepts."""
    source, likelihood = solver.source, solver.likelihood
    intercepts = likelihood.start(*source.targets_and_weights())
    if (size := len(intercepts) * source.n_features) > MOST_WEIGHTS:
        raise ValueError(
            f"{size:,} weights are more than the {MOST_WEIGHTS:,} that can be fitted together: "
            "use fewer features, or strategy='ova'."
        )
    if source.n_rows > _THINNING * _FEWEST_THINNED * max(source.n_features, 50) and alpha != 0:
        rough = _solve(source.thinned(_THINNING).cached(), likelihood, alpha, may_whiten, 1e-3)
        solver.is_sampling = True
        centred_intercepts = rough.intercepts + solver.shift @ rough.slopes
        point = solver.evaluate(np.column_stack([centred_intercepts, rough.slopes.T]))
        if point.deviance < 3 * _THINNING * rough.deviance:
            return point, rough
    point = solver.evaluate(
        np.column_stack([intercepts, np.zeros((len(intercepts), source.n_features))])
    )
    if not np.isfinite(point.deviance + point.hessian.trace()):
        raise ValueError("The targets' mean is outside what this link allows: choose another link.")
    return point, None


def _solve(
    source: Source, likelihood: Likelihood, alpha: float | None, may_whiten: bool, slack: float = 0
) -> Fit:
    solver = _Solver(source, likelihood)
    point, rough = _start(solver, alpha, may_whiten)
    penalty, perfect = _Penalty(alpha, point, solver.shift, rough), 1e-10 * point.deviance
    n_rows = source.targets_and_weights()[1].sum() if likelihood.has_dispersion else None
    for n_steps in range(1, _MOST_STEPS + 1):
        system = _System(point, penalty.diagonal)
        if n_steps == 1 and may_whiten and system.is_ill_conditioned():
            return _solve_whitened(source, likelihood, penalty.alpha)
        if penalty.is_tuning and system.decrement < 0.1 * penalty.objective(point):
            penalty.update(point, system, n_rows)
            system = _System(point, penalty.diagonal) if penalty.is_tuning else system
        objective, step = penalty.objective(point), system.step
        is_close = system.decrement <= max(likelihood.tolerance, slack) * objective
        if objective <= perfect or (is_close and not penalty.is_tuning):
            point = point._replace(weights=point.weights + step)
            break
        solver.is_sampling &= system.decrement > _NEAR * objective
        trials = (solver.evaluate(point.weights + step / 3**k) for k in range(_MOST_CUTS))
        better = next((p for p in trials if penalty.objective(p) <= objective * (1 + 1e-13)), None)
        if better is None:  # Rounding, or the edge of the link's range, allows no better.
            break
        point = better
    else:
        warnings.warn("Newton's method did not converge: raise alpha.", ConvergenceWarning, 2)
    slopes = point.weights[:, 1:].T
    intercepts = point.weights[:, 0] - solver.shift @ slopes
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
