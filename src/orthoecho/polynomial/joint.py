"""Polynomials in several inputs, orthonormal on any scattered points.

Each is an earlier one times an input, made orthogonal to all before it (Arnoldi's process).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.blocks import column_scaling
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.families import DRIFT, EXHAUSTED
from orthoecho.polynomial.terms import Terms

MOST_JOINT_TERMS = 5000


@dataclass(frozen=True)
class JointBasis:
    """The recipe that replays the process on new points."""

    terms: Terms  # Each polynomial's leading term.
    mean: Floats
    deviation: Floats
    parents: Integers
    inputs: Integers
    overlaps: Floats  # Row k: what was taken off polynomial k, and then what it was divided by.
    # Multiplying by the uncorrelated polynomials of degree one replays far better, but mixes the
    # inputs, which only a set of total degree allows.
    decorrelates: bool

    @classmethod
    def build(
        cls, X: Floats, weights: Floats | None, terms: Terms, decorrelates: bool = True
    ) -> Self:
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
        kept, parents, inputs = np.transpose(made)
        overlaps = overlaps[: len(kept), : len(kept)]
        return cls(terms[kept], mean, deviation, parents, inputs, overlaps, decorrelates)

    def evaluate(self, X: Floats) -> Floats:
        """The polynomials at each row, of shape (n_rows, n_terms)."""
        z, values = ((X - self.mean) / self.deviation).T.copy(), np.ones((len(self.terms), len(X)))
        for k in range(1, len(values)):
            product = z[self.inputs[k]] * values[self.parents[k]]
            values[k] = (product - self.overlaps[k, :k] @ values[:k]) / self.overlaps[k, k]
            if self.decorrelates and self.parents[k] == 0:
                z[self.inputs[k]] = values[k]
        return values.T
