"""The forecaster's own one-step models: linear in the lags, or polynomial in their components."""

import numpy as np
from scipy.linalg import qr

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Source
from orthoecho.polynomial.families import classical
from orthoecho.polynomial.terms import term_set
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.stages import Affine, Branches, PolynomialTerms, Stages
from orthoecho.stages.base import start

# A component's polynomials level off at this many half-ranges from its middle.
HALF_RANGES = 1.25
# Directions this much smaller than the largest are rounding.
_ROUNDING = 1e-11
# Near this NMSE, the least penalty that normal equations allow is itself the error.
_BELOW_NORMAL_EQUATIONS = 1e-9


def fit_linear(rows: Floats, targets: Floats) -> tuple[RidgeReadout, tuple[Affine]]:
    """Ridge regression on the standardised lags, and its stage for the lags as they are."""
    deviation = rows.std(axis=0)
    scale = 1 / np.where(deviation > 0, deviation, np.inf)
    ridge = _ridge(rows * scale, targets)
    # An exact equation should not show its rounding as further terms.
    least = _ROUNDING * targets.std(axis=0)
    weights = ridge.coef_ * (np.abs(ridge.coef_) > least[:, None]) * scale
    offsets = np.asarray(ridge.intercept_, dtype=np.float64)
    return ridge, (Affine(weights, offsets * (np.abs(offsets) > least)),)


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
    return *stages, *_ridge(start(stages).apply(rows), targets).stages_


def _ridge(features: Floats, targets: Floats) -> RidgeReadout:
    ridge = RidgeReadout().fit_blocks(source := Source.of(features, targets))
    if ridge.validation_error_ is not None and ridge.validation_error_ < _BELOW_NORMAL_EQUATIONS:
        ridge = RidgeReadout(0.0).fit_blocks(source)
    ridge.compact()
    return ridge


def whitened(rows: Floats) -> Affine:
    """The map to the principal components of the standardised columns, each of deviation 1."""
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    scale = 1 / np.where(deviation > 0, deviation, np.inf)
    triangle = qr((rows - mean) * scale, mode="raw", check_finite=False)[1]
    _, sizes, directions = np.linalg.svd(triangle, full_matrices=False)
    count = max(1, np.count_nonzero(sizes > _ROUNDING * sizes[0]))
    weights = directions[:count] * scale * (np.sqrt(len(rows)) / sizes[:count, None].clip(1e-300))
    return Affine(weights, -weights @ mean)
