"""Monotone curves that may suit a column. Validation decides whether they do."""

from typing import NamedTuple, Self

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.stages.transform import IDENTITY, Curve

# An arcsinh bends within these shares of the range from its centre.
_BENDS = np.array([0.1, 0.02, 0.005, 0.001])
_MOST_POINTS = 200
# A logarithm goes on for this far below the least value.
_FLOOR = 0.1
# In log likelihood: an arcsinh has a centre and a scale to fit by luck.
_ARCSINH_PRICE = 3.0
# An arctangent is centred on one of these quantiles, and is one of these shares of the middle 80%
# wide. It must come this much nearer to the ranks than a line does, in mean square.
_CENTRES, _WIDTHS, _EVEN_ENOUGH = np.linspace(0, 1, 9), np.geomspace(0.12, 1, 5), 0.002


class Choices(NamedTuple):
    """A column's curves: none; any logarithm and reciprocal; an arcsinh at each end and between."""

    plain: list[Curve]
    shifts: Floats
    scales: Floats
    points: Floats
    masses: Floats

    @classmethod
    def of(cls, points: Floats, masses: Floats, low: float, high: float) -> Self:
        """For a column with these rising values, which lie from ``low`` to ``high``."""
        plain = [IDENTITY]
        if len(points) <= 3:
            return cls(plain, np.empty(0), np.empty(0), points, masses)
        if low > 0 or high < 0:
            sign, floor = float(np.sign(low)), _FLOOR * min(abs(low), abs(high))
            plain += [Curve(name, 0.0, sign, floor) for name in ("log", "reciprocal")]
        median = points[np.searchsorted(np.cumsum(masses), masses.sum() / 2)]
        shifts = np.repeat([points[0], median, points[-1]], len(_BENDS))
        scales = np.tile(_BENDS * (points[-1] - points[0]), 3)
        if len(points) > _MOST_POINTS:
            starts = np.linspace(0, len(points) - 1, _MOST_POINTS).round().astype(int)
            points, masses = (
                points[starts],
                np.add.reduceat(masses, np.r_[0, (starts[1:] + starts[:-1] + 1) // 2]),
            )
        return cls(plain, shifts, scales, points, masses / masses.sum())

    def curve(self, index: int) -> Curve:
        """One of them."""
        if (place := index - len(self.plain)) < 0:
            return self.plain[index]
        return Curve("arcsinh", float(self.shifts[place]), float(f"{self.scales[place]:.14g}"))

    def values(self, x: Floats) -> Floats:
        """Each curve at each x, in a row for each curve."""
        bent = np.arcsinh((x - self.shifts[:, None]) / self.scales[:, None])
        return np.vstack([*(curve.apply(x) for curve in self.plain), bent])

    def normalising(self, n_rows: int, *, may_be_straight: bool = True) -> Curve:
        """The curve that makes the column likeliest to be normal (Box and Cox)."""
        if not len(self.shifts):
            return IDENTITY
        x, values = self.points, self.values(self.points)
        bent = 1 / np.hypot(x - self.shifts[:, None], self.scales[:, None])
        slopes = np.vstack([*(curve.slope(x) for curve in self.plain), bent])
        spans = values[:, -1:] - values[:, :1]
        with np.errstate(divide="ignore", invalid="ignore"):
            values = (values - values[:, :1]) / spans
            variances = np.square(values) @ self.masses - np.square(values @ self.masses)
            scores = np.log(slopes / spans) @ self.masses - np.log(variances) / 2
        scores[len(self.plain) :] -= _ARCSINH_PRICE / min(n_rows, _MOST_POINTS)
        scores[2 : len(self.plain)] = -np.inf  # A reciprocal needs the target's word.
        scores[0] = scores[0] if may_be_straight else -np.inf
        return self.curve(int(np.nan_to_num(scores, nan=-np.inf).argmax()))

    def evening(self) -> Curve:
        """The curve that is nearest to the column's ranks, so that the rows spread evenly."""
        if not len(self.shifts):
            return IDENTITY
        x, ranks = self.points, np.cumsum(self.masses) - self.masses / 2
        low, high, *centres = np.interp([0.1, 0.9, *_CENTRES], ranks, x)
        shifts, scales = np.repeat(centres, len(_WIDTHS)), np.tile(_WIDTHS, len(centres))
        scales *= high - low
        values = np.vstack([x, np.arctan((x - shifts[:, None]) / scales[:, None])])
        values -= values[:, :1]
        misses = np.square(values / values[:, -1:] - ranks) @ self.masses
        if misses[0] <= misses[best := 1 + int(misses[1:].argmin())] + _EVEN_ENOUGH:
            return IDENTITY
        return Curve("arctan", float(shifts[best - 1]), float(f"{scales[best - 1]:.14g}"))

    def straightening(
        self, x: Floats, effect: Floats, weights: Floats | None, noise: float, otherwise: Curve
    ) -> Curve:
        """The curve of x that is nearest to a line in its effect (Box and Tidwell), if any is.

        ``effect`` is what the other inputs leave of the target, and ``noise`` its variance.
        """
        if not len(self.shifts):
            return IDENTITY
        values = np.vstack([self.values(x), otherwise.apply(x)])
        masses = np.ones(len(x)) if weights is None else weights
        values -= (values @ masses / masses.sum())[:, None]
        values /= np.abs(values).max(axis=1, keepdims=True).clip(1e-300)
        gains = np.square(values @ (masses * effect)) / (np.square(values) @ masses).clip(1e-300)
        gains[len(self.plain) : -1] -= 2 * _ARCSINH_PRICE * noise
        gains[-1] += 2 * _ARCSINH_PRICE * noise
        best = int(np.nan_to_num(gains).argmax())
        return otherwise if best == len(gains) - 1 else self.curve(best)
