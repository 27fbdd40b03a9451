"""Products of a few components of a reservoir's states, as further features for its readout.

The leading principal components hold the reservoir's strongest responses, but little of its longer
memory. So some components are instead its best linear recollections of the recent inputs.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import eigh

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Source
from orthoecho.core.compiled.machine import Machine, affine, beside, chain, identity
from orthoecho.core.threads import serial_blas
from orthoecho.polynomial.families import classical
from orthoecho.polynomial.kernels import Plan, make_plan, term_values
from orthoecho.polynomial.terms import Terms, term_set
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.solvers.ridge import MOST_FEATURES
from orthoecho.solvers.summaries import centred, total_gram

_MOST_AUTOMATIC_TERMS, _ROWS_A_TERM = 800, 4
# One penalty serves all the features, so this size, over the largest state's, is how far a
# product is trusted beside a state.
_SIZE = 0.003
# In deviations. A component is clipped here, so that rare states cannot explode.
_LIMIT = 6.0


def affordable_components(degree: int, n_rows: int) -> int:
    """The most components whose products these rows can support."""
    budget, count = min(_MOST_AUTOMATIC_TERMS, n_rows / _ROWS_A_TERM), 1
    while math.comb(count + 1 + degree, degree) <= budget:
        count += 1
    return count


def recent_inputs(X: Floats, n_lags: int) -> Floats:
    """A view in which each row holds the last ``n_lags`` rows of X."""
    flat = np.pad(X, [(n_lags - 1, 0), (0, 0)], mode="edge").ravel()
    return sliding_window_view(flat, n_lags * X.shape[1])[:: X.shape[1]]


@dataclass(frozen=True)
class Products:
    """Hermite polynomials of degree 2 and up in whitened components."""

    weights: Floats  # (n_components, n_states)
    offsets: Floats
    terms: Terms
    size: float

    @classmethod
    def of(cls, states: Source, n_recalled: int, n_components: int, degree: int) -> Self:
        """Find the components. The source's first ``n_recalled`` targets are recent inputs."""
        recall, n_states = RidgeReadout().fit_blocks(states), states.n_features
        total = total_gram(recall.summary_)
        mean, products = centred(total)
        covariance = products[:n_states, :n_states] / total[0, 0]
        n_principal = int(np.clip(n_components - n_recalled, 1, n_states))
        with serial_blas():
            principal = eigh(covariance, subset_by_index=(n_states - n_principal, n_states - 1))[1]
            view = np.vstack([recall.coef_[:n_recalled], principal.T])
            # Directions with less variance than this are rounding.
            floor = 1e-13 * covariance.trace() * np.square(view).sum(axis=1) + 1e-300
            view = view / np.sqrt(((view @ covariance) * view).sum(axis=1).clip(floor))[:, None]
            variances, rotation = np.linalg.eigh(view @ covariance @ view.T)
        is_kept = (variances > 1e-7) | (variances == variances[-1])
        weights = (rotation[:, is_kept] / np.sqrt(variances[is_kept].clip(1e-7))).T @ view
        terms = term_set(np.full(len(weights), degree), degree, most=MOST_FEATURES)
        offsets = -weights @ (mean + recall.summary_["shift"])[:n_states]
        size = _SIZE * math.sqrt(max(covariance.diagonal().max(), 0))
        return cls(weights, offsets, terms[1 + len(weights) :], size)

    def plan(self) -> Plan:
        """How to evaluate the terms, given the components."""
        count, hermite = len(self.offsets), classical("hermite", -1.0, 1.0, int(self.terms.max()))
        limits = np.tile([-_LIMIT, _LIMIT], (count, 1))
        return make_plan([hermite] * count, self.terms.reshape(-1, count), limits)

    def after(self, reservoir: Machine) -> Machine:
        """Extend a reservoir's machine to give its states and then the products."""
        n_states = reservoir.n_outputs
        values = term_values(self.plan(), np.full(len(self.terms), self.size))
        products = chain(affine(self.weights, self.offsets, n_states), values)
        return chain(reservoir, beside(identity(n_states), products))
