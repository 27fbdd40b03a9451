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

# The Kolmogorov-Smirnov statistic that a uniform sample exceeds once in 100,000.
_UNIFORM_LIMIT = 2.47
# A uniform sample stops this many mean spacings short of its end once in 20,000.
_END_SPACINGS = 10
# The share of a data-built basis's weight that is spread evenly over the input's range, which
# keeps its polynomials modest where the data is thin.
_EVEN_SHARE = 0.05
_MOST_POINTS = 2000


@dataclass(frozen=True)
class Marginal:
    """An input's range, and weighted points that stand for its distribution."""

    low: float
    high: float
    points: Floats
    masses: Floats
    is_uniform: bool


def describe(column: Floats, weights: Floats | None, bounds: Floats | None) -> Marginal:
    """Summarise a column, recognising one that is uniform on an interval."""
    points, masses = distinct_points(column, weights)
    low, high, count = float(points[0]), float(points[-1]), len(points)
    masses = masses / masses.sum()
    is_uniform = False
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
    return Marginal(low, high, points, masses, is_uniform)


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


def condensed(marginal: Marginal, degree: int) -> tuple[Floats, Floats]:
    """Gauss's few points and masses, which stand for the data in products of this degree."""
    recurrence = from_points(marginal.points, marginal.masses, degree + 1)
    if recurrence.degree <= degree:
        return marginal.points, marginal.masses
    nodes, vectors = np.linalg.eigh(recurrence.jacobi_matrix()[:-1, :-1])
    return recurrence.centre + recurrence.scale * nodes, np.square(vectors[0])
