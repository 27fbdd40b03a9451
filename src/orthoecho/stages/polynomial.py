"""Products of orthogonal polynomials, alone or as a weighted sum."""

from dataclasses import field, replace
from typing import Annotated, Self

import numpy as np

from orthoecho.core.arrays import Flags, Floats, Integers, Terms
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.core.records import Holds, require
from orthoecho.stages.base import ArrayStage, Running, Stage
from orthoecho.stages.kernels.polynomial import Plan, expand, make_plan, term_values, weighted_sum
from orthoecho.stages.recurrence import Recurrence

# Free inputs give terms of any size. Past this, a readout's sums could overflow.
_LARGEST_TERMS = 1e150


class ProductStage(Stage):
    """Term t is Π φ(xᵢ) over the inputs, of the degree terms[t, i].

    Each input is clipped to its limits, except in a term that ``is_free``. So a trend
    can go on outside the data while the rest is held.
    """

    recurrences: tuple[Recurrence, ...]
    terms: Annotated[Terms, Holds("terms inputs", low=0)]
    input_limits: Annotated[Floats | None, Holds("inputs 2", finite=False)]
    is_free: Annotated[Flags | None, Holds("terms")] = field(default=None, kw_only=True)

    @property
    def n_inputs(self) -> int:
        return len(self.recurrences)

    def inputs_used(self) -> list[int]:
        """The inputs that some term depends on."""
        return np.flatnonzero(self.terms.any(axis=0)).tolist()

    def features(self, rows: Floats) -> Floats:
        """Each term at each row."""
        return expand(self.recurrences, self.terms, rows, self.input_limits, None, self.is_free)

    def plan(self) -> Plan:
        """How compiled code evaluates the terms."""
        return make_plan(self.recurrences, self.terms, self.input_limits, self.is_free)

    def check(self) -> None:
        require(len(self.terms) and self.terms.shape[1] == self.n_inputs, "the terms miss inputs")
        degrees = [recurrence.degree for recurrence in self.recurrences]
        require((self.terms <= degrees).all(), "a term's degree is past its recurrence")
        _check_limits(self.input_limits)


class PolynomialTerms(ProductStage, ArrayStage):
    """Gives each term, times ``scale`` and any of its own in ``scales``."""

    kind = "polynomial_terms"
    scale: float = 1.0
    scales: Annotated[Floats | None, Holds("terms")] = None

    @property
    def sizes(self) -> Floats:
        """All that multiplies each term."""
        return self.scale * (np.ones(self.n_outputs) if self.scales is None else self.scales)

    @property
    def n_outputs(self) -> int:
        return len(self.terms)

    @property
    def compiles(self) -> bool:
        return True

    def apply(self, rows: Floats) -> Floats:
        values = self.features(rows)
        if self.scale != 1 or self.scales is not None:
            values *= self.sizes
        if self.is_free is not None:
            with np.errstate(over="ignore"):
                is_modest = np.abs(values).sum(axis=1) <= _LARGEST_TERMS
            if not is_modest.all():
                raise DivergenceError.at(int(is_modest.argmin()))
        return values

    def compile(self, noise_stream: int) -> Running:
        largest = np.inf if self.is_free is None else _LARGEST_TERMS
        return Running.of(term_values(self.plan(), self.sizes, largest))


class Polynomial(ProductStage):
    """Gives Σ weights[t] · term t, clipped to the outputs' limits."""

    kind = "polynomial"
    weights: Annotated[Floats, Holds("terms outputs")]
    output_limits: Annotated[Floats | None, Holds("outputs 2", finite=False)] = None

    @property
    def n_outputs(self) -> int:
        return self.weights.shape[1]

    def of_terms(self, which: Flags | Integers | slice) -> Self:
        """The sum of some of the terms."""
        is_free = None if self.is_free is None else self.is_free[which]
        return replace(self, terms=self.terms[which], weights=self.weights[which], is_free=is_free)

    def compile(self, noise_stream: int = 0) -> Running:
        return Running.of(weighted_sum(self.plan(), self.weights, self.output_limits))

    def check(self) -> None:
        super().check()
        _check_limits(self.output_limits)


def _check_limits(limits: Floats | None) -> None:
    require(limits is None or (limits[:, 0] <= limits[:, 1]).all(), "some limits are reversed")
