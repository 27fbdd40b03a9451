"""Each input's distribution, and the polynomials that suit it."""

import math
from dataclasses import dataclass

import numpy as np

from orthoecho.core.arrays import Floats
from orthoecho.polynomial.families import (
    classical,
    distinct_points,
    from_points,
    natural_interval,
    uniform_points,
)
from orthoecho.stages.recurrence import Recurrence
from orthoecho.stages.transform import Curve
from orthoecho.store.findings.models import InputDistribution

# The Kolmogorov-Smirnov statistic that a uniform sample exceeds once in 100,000.
_UNIFORM_LIMIT = 2.47
# A uniform sample stops this many mean spacings short of its end once in 20,000.
_END_SPACINGS = 10
# The share of a data-built basis's weight that is spread evenly over the input's range, which
# keeps its polynomials modest where the data is thin.
_EVEN_SHARE = 0.05
_MOST_POINTS = 2000
# The findings keep two points for each group of neighbours. Groups end at these shares of the
# mass, which crowd towards the ends where curves are steep, and at these shares of the range.
_MASS_CUTS = np.sin(np.linspace(0, np.pi / 2, 80, endpoint=False)) ** 2
_RANGE_CUTS = np.linspace(0, 1, 49)[1:]
_SIDES = np.array([-1.0, 1.0])
_MOST_KEPT_POINTS = 2 * (len(_MASS_CUTS) + len(_RANGE_CUTS))
# Neyman's smooth statistic of four moments, which a uniform sample exceeds once in 100.
_SMOOTH_LIMIT = 13.3
_VARIANCE_TOLERANCE = 0.15


@dataclass(frozen=True)
class Marginal:
    """An input's range, and weighted points that stand for its distribution."""

    low: float
    high: float
    points: Floats
    masses: Floats
    is_uniform: bool
    is_whole: bool = False

    @property
    def span(self) -> tuple[float, float]:
        """The range, widened to any values that lie outside stated bounds."""
        return min(self.low, float(self.points[0])), max(self.high, float(self.points[-1]))


def describe(column: Floats, weights: Floats | None, bounds: Floats | None) -> Marginal:
    """Summarise a column, recognising one that is uniform on an interval."""
    points, masses = distinct_points(column, weights)
    low, high, count = float(points[0]), float(points[-1]), len(points)
    masses = masses / masses.sum()
    is_uniform, is_whole = (
        False,
        max(-low, high) <= 2**64 and bool((points == np.rint(points)).all()),
    )
    if count >= 20:
        spacing = (high - low) / (count - 1)
        even = (points - low + spacing) / (high - low + 2 * spacing)
        distance = np.abs(np.cumsum(masses) - masses / 2 - even).max()
        is_uniform = bool(distance * math.sqrt(count) < _UNIFORM_LIMIT)
    if bounds is not None:
        low, high = float(bounds[0]), float(bounds[1])
    elif is_uniform:
        low, high = low - spacing, high + spacing
        # Odd and even functions need half the terms about their true centre. That is often zero,
        # or a round offset far larger than the range.
        step = 10.0 ** (math.ceil(math.log10(high - low)) + 4)
        centre = round((low / 2 + high / 2) / step) * step
        if abs((low - centre) + (high - centre)) < _END_SPACINGS * spacing:
            reach = max(high - centre, centre - low)
            low, high = centre - reach, centre + reach
    if count > _MOST_POINTS:  # Merge neighbours, keeping both ends.
        groups = 1 + np.arange(-1, count - 1) * (_MOST_POINTS - 2) // (count - 2)
        groups[0] = 0
        offsets = np.bincount(groups, masses * (points - points[0]))
        masses = np.bincount(groups, masses).astype(np.float64)
        points = points[0] + offsets / masses
    return Marginal(low, high, points, masses, is_uniform, is_whole)


def curved(marginal: Marginal, curve: Curve) -> Marginal:
    """The marginal of a column that has gone through a curve."""
    if curve.is_identity:
        return marginal
    points, ends = (
        curve.apply(marginal.points),
        curve.apply(np.array([marginal.low, marginal.high])),
    )
    step = 1 if ends[0] < ends[1] else -1
    low, high = ends[::step].tolist()
    return Marginal(low, high, points[::step], marginal.masses[::step], False)


def bounded_polynomials(marginal: Marginal, degree: int) -> Recurrence:
    """Chebyshev's, which are of one size all over the range, in its gaps too.

    A prior on their weights then says the same of every part. Two values get a line that is zero
    nearer the common one.
    """
    points, masses = marginal.points, marginal.masses
    if len(points) == 2:
        return from_points(points, masses + 0.5, min(degree, 1))
    return classical("chebyshev", *marginal.span, min(degree, len(points) - 1))


def polynomials_for(marginal: Marginal, family: str, degree: int, is_bounded: bool) -> Recurrence:
    """An input's polynomials. "auto" is Legendre if it is uniform, and else built from it."""
    points, masses = marginal.points, marginal.masses
    degree = min(degree, len(points) - 1)
    if family == "auto" and (marginal.is_uniform or degree == 0):
        return classical("legendre", marginal.low, marginal.high, degree)
    if family == "auto":
        even_points, even_masses = uniform_points(marginal.low, marginal.high, degree + 2)
        points = np.concatenate([points, even_points])
        masses = np.concatenate([(1 - _EVEN_SHARE) * masses, _EVEN_SHARE * even_masses])
    if family in ("auto", "data", "joint"):
        return from_points(points, masses, degree)
    if family == "hermite" or (family == "chebyshev" and not is_bounded):
        return classical(family, *natural_interval(family, points, masses), degree)
    return classical(family, marginal.low, marginal.high, degree)


def summary(marginal: Marginal, n_rows: int) -> InputDistribution:
    """What a fitted model keeps of an input."""
    points, masses = _condensed(marginal.points, marginal.masses)
    is_uniform = marginal.is_uniform and _has_uniform_moments(marginal, n_rows)
    return InputDistribution(
        marginal.low, marginal.high, is_uniform, points, masses, marginal.is_whole
    )


def _has_uniform_moments(marginal: Marginal, n_rows: int) -> bool:
    """Whether the uniform can stand for the sample, which asks more than choosing a basis does."""
    half = marginal.high / 2 - marginal.low / 2
    z = ((marginal.points - marginal.low) / half - 1).clip(-9, 9)
    square, masses = z * z, marginal.masses
    m1, m2, m3, m4 = masses @ z, masses @ square, masses * z @ square, masses * square @ square
    # The squared means of the first four orthonormal Legendre polynomials.
    statistic = 3 * m1**2 + 5 / 4 * (3 * m2 - 1) ** 2 + 7 / 4 * (5 * m3 - 3 * m1) ** 2
    statistic += 9 / 64 * (35 * m4 - 30 * m2 + 3) ** 2
    return bool(n_rows * statistic < _SMOOTH_LIMIT and abs(3 * m2 - 1) < _VARIANCE_TOLERANCE)


def _condensed(points: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Replace each group of neighbours by Gauss's two points, which keep three moments."""
    if len(points) <= _MOST_KEPT_POINTS:
        return points, masses
    span, is_start = points[-1] - points[0], np.zeros(len(points) + 1, bool)
    is_start[masses.cumsum().searchsorted(_MASS_CUTS)] = True
    is_start[points.searchsorted(points[0] + span * _RANGE_CUTS)] = True
    starts, groups = is_start[:-1].nonzero()[0], is_start[:-1].cumsum() - 1
    shares = np.add.reduceat(masses, starts)
    means = np.add.reduceat(masses * points, starts) / shares
    offsets = (points - means[groups]) / span
    squares = masses * offsets * offsets
    variances = np.add.reduceat(squares, starts) / shares + 1e-300
    leans = np.add.reduceat(squares * offsets, starts) / (2 * shares * variances)
    reaches = np.sqrt(variances + leans * leans)
    nodes = means[:, None] + span * (leans[:, None] + reaches[:, None] * _SIDES)
    parts = shares[:, None] * (1 - (leans / reaches)[:, None] * _SIDES) / 2
    return nodes.ravel().clip(points[0], points[-1]), parts.ravel()
