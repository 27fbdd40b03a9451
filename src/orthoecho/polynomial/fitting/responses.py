"""What is fitted in the targets' place: each after its curve, or their principal components."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.core.blocks import Block, column_scaling
from orthoecho.polynomial import terms as sets
from orthoecho.polynomial.fitting.selecting import Fitted
from orthoecho.stages import Transform
from orthoecho.stages.transform import IDENTITY, Curve

FEW_OUTPUTS = 4
# More are mixed if half their components hold all but this share of the variance, or if they are
# too many to fit one by one.
_REDUNDANT, _MOST_APART = 0.01, 24
# So many components are fitted one by one, and the rest in groups that double.
_LONE_COMPONENTS = 6
_ROUNDING, _WILDEST = 1e-13, 3.0


class Responses(NamedTuple):
    """curves(targets) = responses · mixing + offsets. Each response has the variance 1."""

    curves: tuple[Curve, ...]
    unmixing: Floats
    mixing: Floats
    offsets: Floats
    shares: Floats  # Each response's, of the outputs' variance.
    are_components: bool = False

    @classmethod
    def of(cls, rows: Block, curves: tuple[Curve, ...] | None = None) -> Responses:
        """Learn them from some rows."""
        curves = curves or (IDENTITY,) * rows.targets.shape[1]
        targets = _through(curves, rows.targets)
        mean, deviation = column_scaling(targets, rows.weights)
        scales = np.where(deviation > 0, deviation, np.abs(mean) + (mean == 0))

        def apart() -> Responses:
            return cls(curves, np.diag(1 / scales), np.diag(scales), 0 * mean, np.ones(len(mean)))

        if len(curves) <= FEW_OUTPUTS or not deviation.any():
            return apart()
        masses = np.ones(len(targets)) if rows.weights is None else rows.weights
        standard = (targets - mean) / scales * np.sqrt(masses / masses.sum())[:, None]
        sizes, axes = np.linalg.svd(standard, full_matrices=False)[1:]
        minor = np.square(sizes[len(curves) // 2 :]).sum() / np.square(sizes).sum()
        if len(curves) <= _MOST_APART and minor > _REDUNDANT:
            return apart()
        sizes = sizes[sizes > _ROUNDING * sizes[0], None]
        axes = axes[: len(sizes)]
        unmixing, mixing = (axes / sizes / scales).T, axes * sizes * scales
        offsets = mean - mean @ unmixing @ mixing
        return cls(curves, unmixing, mixing, offsets, np.square(sizes[:, 0]), are_components=True)

    @classmethod
    def none(cls, rows: Block) -> Self:
        """For a fit to the targets as they are, which needs no mixing."""
        count = rows.targets.shape[1]
        return cls(
            (IDENTITY,) * count,
            np.empty((count, 0)),
            np.empty((0, count)),
            np.zeros(count),
            np.empty(0),
        )

    @property
    def is_straight(self) -> bool:
        """Whether no target has a curve."""
        return all(curve.is_identity for curve in self.curves)

    @property
    def groups(self) -> list[slice]:
        """The responses that share their terms and their prior."""
        count, ends = (
            len(self.mixing),
            [*range(1 + (_LONE_COMPONENTS if self.are_components else _MOST_APART))],
        )
        while ends[-1] < count:
            ends.append(2 * ends[-1])
        return [slice(a, min(b, count)) for a, b in pairwise(ends) if a < count]

    def curved(self, targets: Floats) -> Floats:
        """Some targets, after their curves."""
        return _through(self.curves, targets)

    def apply(self, targets: Floats) -> Floats:
        """The responses of some targets."""
        return self.curved(targets) @ self.unmixing

    def joined(self, parts: list[Fitted]) -> Fitted:
        """One polynomial of the curved targets, from one for each group of the responses."""
        terms = sets.distinct(*(part.terms for part in parts))
        weights, start = np.zeros((len(terms), len(self.mixing))), 0
        for part in parts:
            columns = slice(start, start := start + part.weights.shape[1])
            weights[sets.places(part.terms, terms), columns] = part.weights
        order = np.arange(len(terms))
        if len(parts) > 1:
            order[1:] = 1 + np.argsort(-np.square(weights[1:]) @ self.shares, kind="stable")
        weights = weights[order] @ self.mixing
        weights[0] += self.offsets
        left_out = np.hstack([part.left_out for part in parts]) @ self.mixing
        return Fitted(terms[order], weights, left_out, parts[0].path if len(parts) == 1 else None)

    def unbiased(self, rows: Block, left_out: Floats) -> tuple[Curve, ...]:
        """The curves, scaled so that the inverse of a fitted value is the mean target (Duan)."""
        curves = list(self.curves)
        for output, curve in enumerate(curves):
            if not curve.is_identity:
                errors = left_out[:, output].clip(-_WILDEST, _WILDEST)
                growth = np.exp(errors) if curve.function == "log" else np.cosh(errors)
                factor = float(np.average(growth, weights=rows.weights))
                curves[output] = replace(curve, scale=curve.scale * factor)
        return tuple(curves)


def _through(curves: tuple[Curve, ...], targets: Floats) -> Floats:
    return stage.apply(targets) if (stage := Transform.of(curves)) else targets
