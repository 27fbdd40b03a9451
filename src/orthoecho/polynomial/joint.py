"""Build polynomials in several inputs, orthonormal on any scattered points.

Each is an earlier one times an input, made orthogonal to all before it (Arnoldi's process).
"""

import numpy as np

from orthoecho.core.arrays import Floats, Terms
from orthoecho.core.blocks import column_scaling
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import DRIFT, EXHAUSTED
from orthoecho.stages import JointTerms

MOST_JOINT_TERMS = 5000


def joint_terms(
    X: Floats, weights: Floats | None, terms: Terms, decorrelates: bool = True
) -> JointTerms:
    """Orthonormalise graded terms, less those that are dependent or whose replay drifts."""
    mean, deviation = column_scaling(X)
    deviation = np.where(deviation > 0, deviation, np.inf)
    z = ((X - mean) / deviation).T.copy()
    size = min(len(terms), len(X))
    basis, replay = np.empty((2, size, len(X)))
    masses = np.ones(len(X)) if weights is None else weights
    basis[0] = replay[0] = np.sqrt(masses / masses.sum())
    overlaps, made = np.eye(size), [(0, 0, 0)]
    raw = [np.ones(len(X))]
    places = {int(sets.keys(terms[:1])[0]): 0}
    for index, term in enumerate(terms[1:], 1):
        columns, k = np.flatnonzero(term), len(made)
        lower = sets.keys(sets.stepped(terms, np.full(len(columns), index), columns, -1))
        if k == size or not all(key in places for key in lower.tolist()):
            continue
        parent, column = places[int(lower[-1])], int(columns[-1])
        vector, taken = z[column] * basis[parent], np.zeros(k)
        for _ in range(2):
            taken += (part := basis[:k] @ vector)
            vector -= part @ basis[:k]
        if (norm := np.linalg.norm(vector)) <= EXHAUSTED:
            continue
        basis[k] = vector / norm
        replay[k] = (z[column] * replay[parent] - taken @ replay[:k]) / norm
        if np.linalg.norm(replay[k] - basis[k]) <= DRIFT / 4:
            overlaps[k, : k + 1] = *taken, norm
            places[int(sets.keys(term[None])[0])] = k
            if decorrelates and parent == 0:
                z[column] = (z[column] - taken @ np.array(raw)) / norm
                raw.append(z[column])
            made.append((index, parent, column))
    kept, parents, factors = np.transpose(made)
    overlaps = overlaps[: len(kept), : len(kept)]
    return JointTerms(terms[kept], mean, deviation, parents, factors, overlaps, decorrelates)
