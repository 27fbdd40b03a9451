"""Orthonormal polynomials in one variable: the classical families, and those built on points."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from orthoecho.core.arrays import Data, Floats, Integers
from orthoecho.core.checks import check_number
from orthoecho.core.compiled.jit import kernel
from orthoecho.core.compiled.machine import dot
from orthoecho.stages.encode import Encode, NumberColumn
from orthoecho.stages.recurrence import Recurrence

FAMILIES = ("data", "joint", "chebyshev", "legendre", "hermite")
MOST_DEGREE = 1000
# How far a replay of the recurrence may stray from the orthonormal values.
DRIFT = 1e-10
# A new direction smaller than this is rounding: the points hold no higher degree.
EXHAUSTED = 1e-11


def highest_degrees(recurrences: Sequence[Recurrence]) -> Integers:
    """Each input's highest degree."""
    return np.array([recurrence.degree for recurrence in recurrences])


def classical(family: str, low: float, high: float, degree: int) -> Recurrence:
    """Chebyshev or Legendre on [low, high]; Hermite with these as mean ∓ deviation."""
    degree = degree if high > low else 0
    k = np.arange(1, degree + 1)
    links = {
        "chebyshev": np.where(k == 1, math.sqrt(0.5), 0.5),
        "legendre": k / np.sqrt(4.0 * k * k - 1),
        "hermite": np.sqrt(k),
    }[family]
    scale = high / 2 - low / 2
    return Recurrence(low / 2 + high / 2, scale or 1.0, np.zeros(degree), np.append(0.0, links))


def from_points(points: Floats, masses: Floats, degree: int) -> Recurrence:
    """The polynomials orthonormal on weighted points, as far as their recurrence replays truly.

    Lanczos with reorthogonalisation gives the coefficients. Prediction can only replay them, so
    the replay runs alongside, and the degree stops before the two part.
    """
    low, high = float(points.min()), float(points.max())
    centre, scale = low / 2 + high / 2, (high / 2 - low / 2) or 1.0
    z, degree = (points - centre) / scale, min(degree, len(points) - 1)
    basis, replays = np.zeros((degree + 2, len(z))), np.zeros((2, len(z)))
    basis[1] = replays[0] = np.sqrt(masses / masses.sum())
    shifts, links = np.zeros(degree), np.zeros(degree + 1)
    reached = _lanczos(z, basis, replays, shifts, links)
    return Recurrence(centre, scale, shifts[:reached], links[: reached + 1])


@kernel
def _lanczos(z: Floats, basis: Floats, replays: Floats, shifts: Floats, links: Floats) -> int:
    """Fill in the coefficients, and return the degree reached. Row k + 1 of the basis is φₖ."""
    n = len(z)
    for k in range(len(shifts)):
        earlier, latest, vector = basis[k], basis[k + 1], basis[k + 2]
        for i in range(n):
            vector[i] = z[i] * latest[i]
        shift, link = dot(vector, 0, latest, 0, n), links[k]
        for i in range(n):
            vector[i] -= shift * latest[i] + link * earlier[i]
        for row in range(1, k + 2):
            other = basis[row]
            overlap = dot(vector, 0, other, 0, n)
            for i in range(n):
                vector[i] -= overlap * other[i]
        norm = math.sqrt(dot(vector, 0, vector, 0, n))
        if norm <= EXHAUSTED:
            return k
        replay, following, drift = replays[k % 2], replays[1 - k % 2], 0.0
        for i in range(n):
            vector[i] /= norm
            following[i] = ((z[i] - shift) * replay[i] - link * following[i]) / norm
            drift += (following[i] - vector[i]) ** 2
        if drift > DRIFT**2:
            return k
        shifts[k], links[k + 1] = shift, norm
    return len(shifts)


def distinct_points(column: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """A column's different values in rising order, and the weight on each."""
    if weights is None:
        if np.diff(points := np.sort(column)).all():
            return points, np.ones(len(points))
        points, counts = np.unique(points, return_counts=True)
        return points, counts.astype(np.float64)
    points, inverse = np.unique(column[weights > 0], return_inverse=True)
    return points, np.bincount(inverse, weights[weights > 0]).astype(np.float64)


@cache
def _gauss_rule(count: int) -> tuple[Floats, Floats]:
    return leggauss(count)


def uniform_points(low: float, high: float, count: int) -> tuple[Floats, Floats]:
    """Gauss's points and masses, which stand exactly for a uniform distribution."""
    nodes, masses = _gauss_rule(count)
    return low / 2 + high / 2 + (high / 2 - low / 2) * nodes, masses / 2


def natural_interval(family: str, points: Floats, masses: Floats) -> tuple[float, float]:
    """The interval on which to place a classical family, for a column's distinct points."""
    low, high = float(points[0]), float(points[-1])
    middle, half = low / 2 + high / 2, high / 2 - low / 2
    if family == "hermite" and half:
        z = (points - middle) / half
        mean = np.average(z, weights=masses)
        deviation = math.sqrt(np.average(np.square(z - mean), weights=masses))
        return middle + half * (mean - deviation), middle + half * (mean + deviation)
    if family == "chebyshev" and len(points) > 1:
        # Chebyshev zeros stop short of the interval on which they give orthogonality.
        reach = half / math.cos(math.pi / (2 * len(points)))
        if np.allclose((points - middle) / reach, _zeros(len(points)), rtol=0, atol=1e-9):
            return middle - reach, middle + reach
    return low, high


def check_bounds(bounds: Data, n_inputs: int) -> list[Floats | None]:
    """Give each input its (low, high) from one pair or from one for each; or give each None."""
    if bounds is None:
        return [None] * n_inputs
    pairs = np.array(bounds, dtype=np.float64, ndmin=2)
    if pairs.shape not in ((1, 2), (n_inputs, 2)) or not np.isfinite(pairs).all():
        raise ValueError(f"bounds must be one finite (low, high) pair, or {n_inputs} of them.")
    if np.any(pairs[:, 0] >= pairs[:, 1]):
        raise ValueError("Each pair of bounds must have its low below its high.")
    return list(np.broadcast_to(pairs, (n_inputs, 2)))


def bounds_of_inputs(bounds: Data, encoding: Encode) -> list[Floats | None]:
    """``check_bounds`` for the user's columns, handed on to their inputs. Categories have none."""
    pairs, columns = check_bounds(bounds, encoding.n_inputs), encoding.columns
    return [pairs[i] if isinstance(columns[i], NumberColumn) else None for i in encoding.owners]


def _zeros(count: int) -> Floats:
    return np.sin(np.pi * (2 * np.arange(count) + 1 - count) / (2 * count))


def chebyshev_zeros(count: int, bounds: Data = (-1, 1)) -> Floats:
    """The zeros of T_count, in rising order: the best places to sample one input.

    Parameters
    ----------
    count : int
    bounds : (low, high)

    Returns
    -------
    ndarray of shape (count,)

    Examples
    --------
    >>> chebyshev_zeros(3).round(3)
    array([-0.866,  0.   ,  0.866])
    """
    return chebyshev_grid([count], bounds)[:, 0]


def chebyshev_grid(counts: Data, bounds: Data = (-1, 1)) -> Floats:
    """Every combination of Chebyshev zeros, with ``counts[i]`` of them for input i.

    Parameters
    ----------
    counts : sequence of int
    bounds : (low, high), or one pair for each input

    Returns
    -------
    ndarray of shape (n_points, n_inputs)

    Examples
    --------
    >>> chebyshev_grid([3, 4], bounds=[(0, 1), (10, 20)]).shape
    (12, 2)
    """
    counts = np.ravel(counts).tolist()
    for count in counts:
        check_number("Each count", count, 1, whole=True)
    check_number("The grid's size", math.prod(counts), 1, 10**8)
    pairs = np.array(check_bounds(bounds, len(counts)))
    unit = np.stack(np.meshgrid(*map(_zeros, counts), indexing="ij"), -1).reshape(-1, len(counts))
    return pairs.mean(axis=1) + unit * (pairs[:, 1] - pairs[:, 0]) / 2
