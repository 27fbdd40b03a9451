"""Ridge regression from blocks of rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, lapack

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Source
from orthoecho.core.threads import serial_blas
from orthoecho.solvers.penalty_search import solve_with_best_penalty
from orthoecho.solvers.summaries import Summary, add_to_folds, add_to_triangle, centred, total_gram

MOST_FEATURES = 20_000
# Normal equations conditioned worse than this give way to QR.
_WORST_CONDITION = 1e9
_FADE = 10.0
_EPSILON = np.finfo(float).eps


class RidgeFit(NamedTuple):
    """targets ≈ features · weights + intercepts."""

    weights: Floats  # (n_features, n_outputs)
    intercepts: Floats
    alpha: float
    validation_error: float | None  # The held-out NMSE, where the penalty was chosen.
    summary: Summary


def solve_ridge(
    source: Source, alpha: float | None, *, before: Summary | None = None, forward: bool = False
) -> RidgeFit:
    """Minimise the squared error plus α ‖weights‖². With no α, cross-validation chooses one.

    ``before`` sums up earlier rows. Since they cannot be read again, a given α then goes straight
    to QR. ``forward`` validates each stretch on a fit to the earlier ones alone.
    """
    n_features, solution, error = source.n_features, None, None
    if n_features > MOST_FEATURES:
        raise ValueError(
            f"{n_features:,} features are more than the {MOST_FEATURES:,} that a readout "
            "takes: use fewer nodes or columns."
        )
    with serial_blas():
        if alpha is None:
            summary = add_to_folds(before or {}, source)
            weights, mean, alpha, error = solve_with_best_penalty(summary, n_features, forward)
            solution = weights, mean
        elif alpha > 0 and before is None:
            summary = add_to_folds({}, source)
            solution = _solve_normal_equations(summary, n_features, alpha)
        if solution is None:
            summary = add_to_triangle(before or {}, source)
            solution = solve_triangle(summary["triangle"], n_features, alpha)
    weights, mean = solution[0], solution[1] + summary["shift"]
    return RidgeFit(weights, mean[n_features:] - mean[:n_features] @ weights, alpha, error, summary)


def _solve_normal_equations(
    summary: Summary, n_features: int, alpha: float
) -> tuple[Floats, Floats] | None:
    """The weights and the mean by Cholesky, or None where rounding would spoil them."""
    mean, products = centred(total_gram(summary))
    scale = 1 / np.sqrt(products.diagonal()[:n_features].clip(0) + alpha)
    system = products[:n_features, :n_features] * np.outer(scale, scale)
    np.fill_diagonal(system, 1.0)
    factor, failed = lapack.dpotrf(system)
    if failed or lapack.dpocon(factor, np.abs(system).sum(axis=0).max())[0] < 1 / _WORST_CONDITION:
        return None
    right = scale[:, None] * products[:n_features, n_features:]
    return scale[:, None] * cho_solve((factor, False), right), mean


def solve_triangle(triangle: Floats, n_features: int, alpha: float) -> tuple[Floats, Floats]:
    """The weights and the mean from R. Its first row holds the mean, so the rest is centred."""
    features = slice(1, 1 + n_features)
    system, right = triangle[features, features], triangle[features, 1 + n_features :]
    if alpha > 0:
        system = np.vstack([system, np.sqrt(alpha) * np.eye(n_features)])
        right = np.vstack([right, np.zeros_like(right)])
    # Judge the rank on unit columns, so that it does not depend on their units.
    norms = np.maximum(np.linalg.norm(system, axis=0), 0.01 * np.abs(triangle[0, features]))
    norms[norms == 0] = 1.0
    left, values, rows = np.linalg.svd(system / norms, full_matrices=False)
    rounding = _EPSILON * max(n_features, 64) * max(values[0], 1.0)
    rank = np.count_nonzero(values > rounding)
    # Directions just above the rounding fade in, so that the answer never jumps with it.
    trust = (np.log(values[:rank] / rounding) / np.log(_FADE)).clip(0, 1)
    weights = (rows[:rank].T * trust / values[:rank]) @ (left[:, :rank].T @ right) / norms[:, None]
    if rank < n_features:
        # The least norm in the columns' own units has no part in the null space.
        null = np.where(np.abs(rows[rank:]) > 8 * _EPSILON, rows[rank:], 0.0).T / norms[:, None]
        null = np.linalg.qr(null)[0]
        shortest = weights - null @ (null.T @ weights)
        if np.linalg.norm(system @ (shortest - weights)) <= 1e-8 * np.linalg.norm(right):
            weights = shortest
    return weights, triangle[0, 1:] / triangle[0, 0]
