"""Orthonormal polynomials in one variable, by their three-term recurrence."""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.records import Holds, Record, require


class Recurrence(Record):
    """links[k+1] φₖ₊₁ = (z − shifts[k]) φₖ − links[k] φₖ₋₁.

    Here z = (x − centre) / scale, and φ₀ = 1.
    """

    centre: float
    scale: float
    shifts: Annotated[Floats, Holds("degrees")]
    links: Annotated[Floats, Holds("degrees+1")]  # The first is 0.

    @property
    def degree(self) -> int:
        """The highest degree available."""
        return len(self.shifts)

    def up_to(self, degree: int) -> Self:
        """The same polynomials, to a lower degree."""
        return type(self)(self.centre, self.scale, self.shifts[:degree], self.links[: degree + 1])

    def jacobi_matrix(self) -> Floats:
        """The matrix that multiplies a combination of the polynomials by z, dropping the top."""
        inner = self.links[1:]
        return np.diag(np.append(self.shifts, 0.0)) + np.diag(inner, 1) + np.diag(inner, -1)

    def unroll(self, first: np.ndarray, times_z: Callable[[Floats, int], Floats]) -> Floats:
        """Run the recurrence on vectors that stand for polynomials. Row k is the k-th."""
        rows = [0 * first, first]
        for k in range(self.degree):
            following = times_z(rows[-1], k) - self.shifts[k] * rows[-1]
            rows.append((following - self.links[k] * rows[-2]) / self.links[k + 1])
        return np.array(rows[1:])

    def values_at(self, x: Floats) -> Floats:
        """The polynomials, of shape (len(x), degree + 1)."""
        with np.errstate(over="ignore", invalid="ignore"):
            z = (x - self.centre) / self.scale
            return self.unroll(np.ones(len(x)), lambda values, k: z * values).T

    def check(self) -> None:
        require(len(self.links) == self.degree + 1, "the links do not match the shifts")
        require(self.scale and self.links[1:].all(), "it divides by zero")
