"""A table's inputs after their curves, and the spaces of terms in them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from orthoecho.core.arrays import Flags, Floats
from orthoecho.core.blocks import Block
from orthoecho.polynomial import marginals
from orthoecho.polynomial.fitting.space import Space, rival_inputs
from orthoecho.polynomial.marginals import Marginal
from orthoecho.stages import Transform
from orthoecho.stages.transform import IDENTITY, Curve

_MOST_SELECTED_DEGREE, _MOST_SHRUNK_DEGREE = 64, 16


@dataclass(frozen=True)
class Inputs:
    """What is known of each input before any target is seen."""

    raw: list[Marginal]
    is_bounded: list[bool]  # By the user.
    rivals: Flags | None
    family: str
    degree: int | None
    curves: tuple[Curve, ...]

    @classmethod
    def of(
        cls, data: Block, family: str, degree: int | None, bounds: list[Floats | None] | None
    ) -> Self:
        """With no curves. ``bounds`` has each input's domain, where it is known."""
        X, bounds = data.features, bounds or [None] * data.features.shape[1]
        raw = [
            marginals.describe(x, data.weights, pair) for x, pair in zip(X.T, bounds, strict=True)
        ]
        rivals = rival_inputs(X, np.array([len(one.points) == 2 for one in raw]))
        is_bounded = [pair is not None for pair in bounds]
        return cls(raw, is_bounded, rivals, family, degree, (IDENTITY,) * len(raw))

    def with_curves(self, curves: tuple[Curve, ...]) -> Self:
        """The same inputs, through these curves."""
        return replace(self, curves=curves)

    @property
    def stage(self) -> Transform | None:
        """The curves, unless all are the identity."""
        return Transform.of(self.curves)

    @property
    def marginals(self) -> list[Marginal]:
        """After the curves."""
        return list(map(marginals.curved, self.raw, self.curves, strict=True))

    def apply(self, X: Floats) -> Floats:
        """Put rows through the curves."""
        return stage.apply(X) if (stage := self.stage) else X

    def for_selection(self, degree: int | None = None) -> Space:
        """Polynomials that are nearly orthogonal on the rows, so that few terms say much."""
        degree = self.degree if degree is None else degree
        top = _MOST_SELECTED_DEGREE if degree is None else degree
        pairs = zip(self.marginals, self.is_bounded, strict=True)
        recurrences = [marginals.polynomials_for(m, self.family, top, known) for m, known in pairs]
        return Space(recurrences, degree, self.rivals)

    def for_shrinking(self) -> Space:
        """Polynomials that stay modest between the rows, so that many terms can stand."""
        top = min(_MOST_SHRUNK_DEGREE, self.degree or _MOST_SHRUNK_DEGREE)
        if self.family != "auto":
            return replace(self.for_selection(top), degree=self.degree)
        recurrences = [marginals.bounded_polynomials(one, top) for one in self.marginals]
        return Space(recurrences, self.degree, self.rivals)
