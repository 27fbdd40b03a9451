"""Products of orthogonal polynomials, alone or as a weighted sum."""

from typing import Annotated

import numpy as np

from orthoecho.core.arrays import Floats, Terms
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import ArrayStage, Running, Stage
from orthoecho.stages.kernels.polynomial import expand, make_plan, term_values, weighted_sum
from orthoecho.stages.recurrence import Recurrence


class ProductStage(Stage):
    """Term t is Π φ(xᵢ) over the inputs, each clipped to its limits, of the degree terms[t, i]."""

    recurrences: tuple[Recurrence, ...]
    terms: Annotated[Terms, Holds("terms inputs", low=0)]
    input_limits: Annotated[Floats | None, Holds("inputs 2", finite=False)]

    @property
    def n_inputs(self) -> int:
        return len(self.recurrences)

    def inputs_used(self) -> list[int]:
        """The inputs that some term depends on."""
        return np.flatnonzero(self.terms.any(axis=0)).tolist()

    def features(self, rows: Floats) -> Floats:
        """Each term at each row."""
        return expand(self.recurrences, self.terms, rows, self.input_limits)

    def check(self) -> None:
        require(len(self.terms) and self.terms.shape[1] == self.n_inputs, "the terms miss inputs")
        degrees = [recurrence.degree for recurrence in self.recurrences]
        require((self.terms <= degrees).all(), "a term's degree is past its recurrence")
        _check_limits(self.input_limits)


class PolynomialTerms(ProductStage, ArrayStage):
    """Gives each term, times ``scale``."""

    kind = "polynomial_terms"
    scale: float = 1.0

    @property
    def n_outputs(self) -> int:
        return len(self.terms)

    @property
    def compiles(self) -> bool:
        return True

    def apply(self, rows: Floats) -> Floats:
        return self.features(rows) if self.scale == 1 else self.scale * self.features(rows)

    def compile(self, noise_stream: int) -> Running:
        plan = make_plan(self.recurrences, self.terms, self.input_limits)
        return Running.of(term_values(plan, np.full(self.n_outputs, self.scale)))


class Polynomial(ProductStage):
    """Gives Σ weights[t] · term t, clipped to the outputs' limits."""

    kind = "polynomial"
    weights: Annotated[Floats, Holds("terms outputs")]
    output_limits: Annotated[Floats | None, Holds("outputs 2", finite=False)] = None

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    def compile(self, noise_stream: int = 0) -> Running:
        plan = make_plan(self.recurrences, self.terms, self.input_limits)
        return Running.of(weighted_sum(plan, self.weights, self.output_limits))

    def check(self) -> None:
        super().check()
        _check_limits(self.output_limits)


def _check_limits(limits: Floats | None) -> None:
    require(limits is None or (limits[:, 0] <= limits[:, 1]).all(), "some limits are reversed")
