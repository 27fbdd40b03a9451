"""Products of a few components of a reservoir's states, as further features for its readout.

The leading principal components hold the reservoir's strongest responses, but little of its longer
memory. So some components are instead its best linear recollections of the recent inputs.
"""

import math

import numpy as np
from scipy.linalg import eigh

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Source
from orthoecho.core.lags import lag_matrix
from orthoecho.core.threads import serial_blas
from orthoecho.polynomial.families import classical
from orthoecho.polynomial.terms import term_set
from orthoecho.solvers.ridge import MOST_FEATURES, solve_ridge
from orthoecho.solvers.summaries import centred, total_gram
from orthoecho.stages import Affine, Branches, PolynomialTerms

MOST_AUTOMATIC_TERMS, _ROWS_A_TERM = 800, 4
# One penalty serves all the features, so this size, over the largest state's, is how far a
# product is trusted beside a state.
_SIZE = 0.003
# In deviations. A component is clipped here, so that rare states cannot explode.
_LIMIT = 6.0


def affordable_components(degree: int, n_rows: int) -> int:
    """The most components whose products these rows can support."""
    budget, count = min(MOST_AUTOMATIC_TERMS, n_rows / _ROWS_A_TERM), 1
    while math.comb(count + 1 + degree, degree) <= budget:
        count += 1
    return count


def recent_inputs(X: Floats, n_lags: int) -> Floats:
    """A view in which each row holds the last ``n_lags`` rows of X, the oldest first."""
    padded = np.ascontiguousarray(np.pad(X, [(n_lags - 1, 0), (0, 0)], mode="edge"))
    return lag_matrix(padded, n_lags - 1)[:, ::-1].reshape(len(X), -1)


def product_stage(states: Source, n_recalled: int, n_components: int, degree: int) -> Branches:
    """Hands the states on, beside Hermite polynomials of degree 2 and up in whitened components.

    The source's first ``n_recalled`` targets are recent inputs.
    """
    recall, n_states = solve_ridge(states, None), states.n_features
    total = total_gram(recall.summary)
    mean, products = centred(total)
    covariance = products[:n_states, :n_states] / total[0, 0]
    n_principal = int(np.clip(n_components - n_recalled, 1, n_states))
    with serial_blas():
        principal = eigh(covariance, subset_by_index=(n_states - n_principal, n_states - 1))[1]
        view = np.vstack([recall.weights.T[:n_recalled], principal.T])
        # Directions with less variance than this are rounding.
        floor = 1e-13 * covariance.trace() * np.square(view).sum(axis=1) + 1e-300
        view = view / np.sqrt(((view @ covariance) * view).sum(axis=1).clip(floor))[:, None]
        variances, rotation = np.linalg.eigh(view @ covariance @ view.T)
    is_kept = (variances > 1e-7) | (variances == variances[-1])
    weights = (rotation[:, is_kept] / np.sqrt(variances[is_kept].clip(1e-7))).T @ view
    components = Affine(weights, -weights @ (mean + recall.summary["shift"])[:n_states])
    count = components.n_outputs
    terms = PolynomialTerms(
        recurrences=(classical("hermite", -1.0, 1.0, degree),) * count,
        terms=term_set(np.full(count, degree), degree, most=MOST_FEATURES)[1 + count :],
        input_limits=np.tile([-_LIMIT, _LIMIT], (count, 1)),
        scale=_SIZE * math.sqrt(max(covariance.diagonal().max(), 0)),
    )
    return Branches(((), (components, terms)))
