"""Monotone curves, one for each column, and their inverses."""

import math
from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.core.checks import check_choice
from orthoecho.core.records import Holds, Record, require
from orthoecho.stages.base import ArrayStage, Running
from orthoecho.stages.kernels.transform import FUNCTIONS, curve_values

# e to this power is still an ordinary number.
_LARGEST_EXPONENT = 700.0
_FORWARD = {"log": np.log, "reciprocal": np.reciprocal, "arcsinh": np.arcsinh, "arctan": np.arctan}
# The inverses that are not finite everywhere.
_POLES = {"reciprocal": np.reciprocal, "arctan": np.tan}


class Curve(Record):
    """u = f(max((x − shift) / scale, floor)), where f is the ``function``.

    The floor keeps "log" and "reciprocal" finite at any x. The others have none.
    """

    function: str
    shift: float = 0.0
    scale: float = 1.0
    floor: Annotated[float, Holds(finite=False)] = -math.inf

    @property
    def is_identity(self) -> bool:
        """Whether u = x."""
        return self.function == "identity"

    def saturation(self, exponent: float = _LARGEST_EXPONENT) -> float:
        """The |u| at which the inverse levels off, so that it stays under e^exponent."""
        return exponent - max(math.log(abs(self.scale)), 0.0)

    def apply(self, x: Floats) -> Floats:
        """u at each x."""
        if self.is_identity:
            return x
        z = np.maximum(self._standard(x), self.floor)
        return _FORWARD[self.function](z)

    def slope(self, x: Floats) -> Floats:
        """du/dx at each x, which is 0 below the floor."""
        if self.is_identity:
            return np.ones_like(x, dtype=np.float64)
        z = self._standard(x)
        if self.function in ("arcsinh", "arctan"):
            return np.hypot(1, z) ** (-1 if self.function == "arcsinh" else -2) / self.scale
        inverse = (z >= self.floor) / np.maximum(z, self.floor)
        return (inverse if self.function == "log" else -inverse * inverse) / self.scale

    def invert(self, u: Floats) -> Floats:
        """x at each u, with no floor. It is finite, for the curves that a target may take."""
        if self.is_identity:
            return u
        if self.function in _POLES:
            with np.errstate(divide="ignore", over="ignore"):
                return self.shift + self.scale * _POLES[self.function](u)
        u = np.clip(u, -self.saturation(), self.saturation())
        return self.shift + self.scale * (np.exp(u) if self.function == "log" else np.sinh(u))

    def inverse_slope(self, u: Floats) -> Floats:
        """dx/du at each u for a target's curve, which is 0 where the inverse has levelled off."""
        if self.is_identity:
            return np.ones_like(u, dtype=np.float64)
        held = np.clip(u, -self.saturation(), self.saturation())
        return (held == u) * self.scale * (np.exp if self.function == "log" else np.cosh)(held)

    def raw_limits(self, low: float, high: float) -> tuple[float, float]:
        """The limits on x that do what these limits on u and the floor do together."""
        if self.is_identity:
            return low, high
        with np.errstate(over="ignore", divide="ignore"):
            if self.function == "reciprocal":
                z = 1 / np.abs(np.maximum([high, low], 0.0))
            elif self.function == "arctan":
                u = np.array([low, high])
                z = np.where(np.abs(u) < np.pi / 2, np.tan(u.clip(-2, 2)), np.copysign(np.inf, u))
            else:
                z = (np.exp if self.function == "log" else np.sinh)(np.array([low, high]))
            x = self.shift + self.scale * np.maximum(z, self.floor)
        if self.floor > 0:  # A floor that is lost beside the shift must still keep off the pole.
            x[x == self.shift] = np.nextafter(self.shift, self.scale * np.inf)
        return float(x.min()), float(x.max())

    def _standard(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (x - self.shift) / self.scale

    def check(self) -> None:
        check_choice("function", self.function, FUNCTIONS)
        require(self.scale, "it divides by zero")
        if self.function in ("log", "reciprocal"):
            require(0 < self.floor < math.inf, "the floor is not positive")
        else:
            require(self.floor == -math.inf, f"the {self.function} has a floor")
        require(not self.is_identity or (self.shift, self.scale) == (0, 1), "the identity moves")


IDENTITY = Curve("identity")


class Transform(ArrayStage):
    """Puts each column through its curve, or through the curve's inverse."""

    kind = "transform"
    curves: tuple[Curve, ...]
    is_inverse: bool = False

    @classmethod
    def of(cls, curves: Iterable[Curve], *, is_inverse: bool = False) -> Self | None:
        """The stage, or None if every curve is the identity."""
        stage = cls(tuple(curves), is_inverse)
        return stage if stage.curved() else None

    @property
    def n_inputs(self) -> int:
        return len(self.curves)

    @property
    def n_outputs(self) -> int:
        return len(self.curves)

    @property
    def compiles(self) -> bool:
        return True

    def curved(self) -> dict[int, Curve]:
        """The curves that are not the identity, by column."""
        return {column: curve for column, curve in enumerate(self.curves) if not curve.is_identity}

    def apply(self, rows: Floats) -> Floats:
        out = np.array(rows, dtype=np.float64, order="C")
        for column, curve in self.curved().items():
            out[:, column] = (curve.invert if self.is_inverse else curve.apply)(out[:, column])
        return out

    def slopes(self, rows: Floats) -> Floats:
        """The derivative of each output by its own input."""
        out = np.ones(rows.shape)
        for column, curve in self.curved().items():
            slope = curve.inverse_slope if self.is_inverse else curve.slope
            out[:, column] = slope(rows[:, column])
        return out

    def tables(self, exponent: float = _LARGEST_EXPONENT) -> tuple[Integers, Floats]:
        """For compiled code: each function's code; its shift, scale, and floor or saturation."""
        codes = [FUNCTIONS.index(curve.function) for curve in self.curves]
        numbers = [
            (one.shift, one.scale, one.saturation(exponent) if self.is_inverse else one.floor)
            for one in self.curves
        ]
        return np.array(codes, np.int64), np.array(numbers, np.float64)

    def compile(self, noise_stream: int = 0) -> Running:
        return Running.of(curve_values(*self.tables(), self.is_inverse))

    def check(self) -> None:
        has_pole = any(curve.function in _POLES for curve in self.curves)
        require(not (self.is_inverse and has_pole), "a curve has no finite inverse")
