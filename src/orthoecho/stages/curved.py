"""A polynomial with the transforms around it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, Self

from orthoecho.core.arrays import Floats
from orthoecho.core.compiled.machine import DivergenceError
from orthoecho.core.records import require
from orthoecho.stages.base import Stages
from orthoecho.stages.polynomial import Polynomial
from orthoecho.stages.transform import IDENTITY, Curve, Transform


class CurvedPolynomial(NamedTuple):
    """A polynomial regressor's stages: y = after(polynomial(before(x)))."""

    before: Transform | None
    polynomial: Polynomial
    after: Transform | None

    @classmethod
    def of(cls, stages: Stages) -> Self:
        """Of the stages after any encoding."""
        (polynomial,) = (stage for stage in stages if isinstance(stage, Polynomial))
        before, after = (s if isinstance(s, Transform) else None for s in (stages[0], stages[-1]))
        is_in_order = not (before and before.is_inverse) and (not after or after.is_inverse)
        require(is_in_order, "a transform runs the wrong way")
        return cls(before, polynomial, after)

    @property
    def stages(self) -> Stages:
        """Those that are there."""
        return tuple(stage for stage in self if stage)

    @property
    def input_curves(self) -> tuple[Curve, ...]:
        """A curve for each input."""
        return self.before.curves if self.before else (IDENTITY,) * self.polynomial.n_inputs

    @property
    def output_curves(self) -> tuple[Curve, ...]:
        """A curve for each output, of which the model applies the inverse."""
        return self.after.curves if self.after else (IDENTITY,) * self.polynomial.n_outputs

    def of_outputs(self, outputs: Iterable[int]) -> Self:
        """The model of some of the outputs."""
        which, whole, curves = list(outputs), self.polynomial, self.output_curves
        limits = None if whole.output_limits is None else whole.output_limits[which]
        part = replace(whole, weights=whole.weights[:, which], output_limits=limits)
        after = Transform.of((curves[output] for output in which), is_inverse=True)
        return type(self)(self.before, part, after)

    def inputs(self, rows: Floats) -> Floats:
        """What the polynomial takes for some encoded rows."""
        return self.before.apply(rows) if self.before else rows

    def outputs(self, values: Floats) -> Floats:
        """The polynomial's values in the targets' units."""
        return self.after.apply(values) if self.after else values

    def predict(self, rows: Floats) -> Floats:
        """Turn shape (n_rows, n_inputs) into (n_rows, n_outputs)."""
        try:
            return self.outputs(self.polynomial.compile().apply(self.inputs(rows)))
        except DivergenceError as error:
            error.args = (
                f"The polynomial overflows at row {error.row}: check that row for extreme inputs.",
            )
            raise
