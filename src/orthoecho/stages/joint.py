"""Polynomials in several inputs, orthonormal on any scattered points."""

from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats, Integers, Terms
from orthoecho.core.blocks import spans
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import ArrayStage


class JointTerms(ArrayStage):
    """Replays Arnoldi's process on the standardised row z, from φ₀ = 1:

    overlaps[k, k] φₖ = z[factors[k]] φ[parents[k]] − Σ overlaps[k, j] φⱼ, over j < k.
    """

    kind = "joint_terms"
    terms: Annotated[Terms, Holds("terms inputs", low=0)]  # Each polynomial's leading term.
    mean: Annotated[Floats, Holds("inputs")]
    deviation: Annotated[Floats, Holds("inputs", low=1e-308, finite=False)]
    parents: Annotated[Integers, Holds("terms", low=0)]
    factors: Annotated[Integers, Holds("terms", low=0)]
    overlaps: Annotated[Floats, Holds("terms terms")]
    # If so, each polynomial of degree one takes its input's place in z. That replays far better,
    # but mixes the inputs, which only a set of total degree allows.
    decorrelates: bool

    @property
    def n_inputs(self) -> int:
        return len(self.mean)

    @property
    def n_outputs(self) -> int:
        return len(self.terms)

    def apply(self, rows: Floats) -> Floats:
        out = np.empty((len(rows), self.n_outputs), order="F")
        for span in spans(0, *out.shape):
            z = ((rows[span] - self.mean) / self.deviation).T.copy()
            values = np.ones((self.n_outputs, z.shape[1]))
            for k in range(1, len(values)):
                product = z[self.factors[k]] * values[self.parents[k]]
                values[k] = (product - self.overlaps[k, :k] @ values[:k]) / self.overlaps[k, k]
                if self.decorrelates and self.parents[k] == 0:
                    z[self.factors[k]] = values[k]
            out[span] = values.T
        return out

    def check(self) -> None:
        require((self.parents[1:] < np.arange(1, self.n_outputs)).all(), "a parent comes too late")
        require((self.factors < self.n_inputs).all(), "a factor is no input")
        require(self.overlaps.diagonal().all(), "a polynomial has no size")
