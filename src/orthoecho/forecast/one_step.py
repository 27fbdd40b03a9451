"""The forecaster's own one-step models: linear in the lags, or polynomial in their components."""

import numpy as np
from scipy.linalg import qr

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Source
from orthoecho.polynomial.families import classical
from orthoecho.polynomial.terms import term_set
from orthoecho.solvers.penalty_search import solve_generalised
from orthoecho.solvers.ridge import solve_ridge
from orthoecho.stages import Affine, Branches, PolynomialTerms, Stages
from orthoecho.stages.base import start

# A component's polynomials level off at this many half-ranges from its middle.
HALF_RANGES = 1.25
# Directions this much smaller than the largest are rounding.
_ROUNDING = 1e-11
# Near this NMSE, the least penalty that normal equations allow is itself the error.
_BELOW_NORMAL_EQUATIONS = 1e-9


def fit_linear(rows: Floats, targets: Floats) -> tuple[Affine, float]:
    """Ridge regression on the standardised lags, for the lags as they are; and its penalty."""
    scale = _inverse(rows.std(axis=0))
    fitted, alpha = _ridge(rows * scale, targets)
    return Affine(fitted.weights * scale, fitted.offsets), alpha


def component_stages(rows: Floats, targets: Floats, n_components: int, degree: int) -> Stages:
    """Linear in all the lags, plus the products of their leading principal components."""
    whitening = whitened(rows)
    leading = whitening.apply(rows)[:, :n_components]
    count, low, high = leading.shape[1], leading.min(axis=0), leading.max(axis=0)
    products = PolynomialTerms(
        recurrences=tuple(
            classical("legendre", *ends, degree) for ends in zip(low, high, strict=True)
        ),
        terms=term_set(np.full(count, degree), degree)[1 + count :],
        input_limits=((low + high) / 2 + np.outer([-1, 1], HALF_RANGES * (high - low) / 2)).T,
    )
    first = Affine(np.eye(count, whitening.n_outputs), np.zeros(count))
    stages = whitening, Branches(((), (first, products)))
    return *stages, _ridge(start(stages).apply(rows), targets)[0]


def _ridge(features: Floats, targets: Floats) -> tuple[Affine, float]:
    """Free runs will judge it, so the quickest choice of a penalty serves."""
    mean, level = features.mean(axis=0), targets.mean(axis=0)
    X, y, units = features - mean, targets - level, _inverse(targets.std(axis=0))
    if not (X.any() and units.any()):
        return Affine(np.zeros((len(level), len(mean))), level), 0.0
    squares = float(len(y) * np.count_nonzero(units))
    weights, alpha, error = solve_generalised(X.T @ X, X.T @ y, np.diag(units), squares, len(y))
    if error < _BELOW_NORMAL_EQUATIONS:
        weights, alpha = solve_ridge(Source.of(X, y), 0.0).weights, 0.0
    return Affine(weights.T, level - mean @ weights), alpha


def _inverse(deviation: Floats) -> Floats:
    return 1 / np.where(deviation > 0, deviation, np.inf)


def whitened(rows: Floats) -> Affine:
    """The map to the principal components of the standardised columns, each of deviation 1."""
    mean, scale = rows.mean(axis=0), _inverse(rows.std(axis=0))
    triangle = qr((rows - mean) * scale, mode="raw", check_finite=False)[1]
    _, sizes, directions = np.linalg.svd(triangle, full_matrices=False)
    count = max(1, np.count_nonzero(sizes > _ROUNDING * sizes[0]))
    weights = directions[:count] * scale * (np.sqrt(len(rows)) / sizes[:count, None].clip(1e-300))
    return Affine(weights, -weights @ mean)
