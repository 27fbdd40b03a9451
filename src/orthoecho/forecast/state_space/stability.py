"""Keep the poles of a model's linear part, and those of its observer, inside the unit circle.

The polynomial is bounded, so then every run is. Moving a stray pole back after each step stalls
the descent, which is why there is a barrier.
"""

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.stages import StateSpace


def _transitions(model: StateSpace) -> Floats:
    """A, and the observer's A − K C."""
    C, A = np.split(model.weights[:, : model.order], [model.n_outputs])
    return np.stack([A, A - model.gain @ C])


def barrier(model: StateSpace) -> float:
    """−Σ log(1 − |pole|²), which is infinite if either is unstable."""
    squares = np.abs(np.linalg.eigvals(_transitions(model))) ** 2
    return float(-np.log1p(-squares).sum()) if squares.max() < 1 else np.inf


def barrier_slopes(model: StateSpace) -> Floats:
    """The gradient of each pole's term, a row each, laid out as ``parameters_of`` does.

    The product of these rows with themselves is the part of the Hessian that grows at the circle.
    """
    order, n_outputs = model.gain.shape
    poles, right = np.linalg.eig(_transitions(model))
    # ∂λ/∂M is the outer product of λ's left and right eigenvectors.
    factors = 2 * poles.conj() / np.maximum(1 - np.abs(poles) ** 2, 1e-16)
    slopes = np.einsum("mp,mpi,mjp->mpij", factors, np.linalg.pinv(right), right).real
    weights = np.zeros((2, order, *model.weights.shape))
    gain = np.zeros((2, order, order, n_outputs))
    weights[:, :, n_outputs:, :order] = slopes
    weights[1, :, :n_outputs, :order] = -model.gain.T @ slopes[1]
    gain[1] = -slopes[1] @ model.weights[:n_outputs, :order].T
    projection = np.zeros((2 * order, model.projection.size))
    return np.hstack([weights.reshape(2 * order, -1), projection, gain.reshape(2 * order, -1)])
