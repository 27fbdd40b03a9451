"""SciPy's distributions, old and new, as points and masses. SciPy itself is not imported."""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from orthoecho.core.arrays import Floats

# The tanh-sinh rule on (0, 1). It reaches tails of 1e-37, as polynomials of high degree need.
_STEPS = np.arange(0.5 - 4 * 48, 4 * 48) / 48
_BELOW = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_ABOVE = _BELOW[::-1]
_SHARES = np.cosh(_STEPS) * _BELOW * _ABOVE / (np.cosh(_STEPS) * _BELOW * _ABOVE).sum()
_NEGLIGIBLE_MASS = 1e-40
# A discrete distribution is taken whole this far from its median, and in growing strides beyond.
_WHOLE_REACH = 1000


def is_distribution(value: object) -> bool:
    """Whether it has quantiles, as each of SciPy's distributions does."""
    return not isinstance(value, type) and (hasattr(value, "ppf") or hasattr(value, "icdf"))


def is_table(value: object) -> bool:
    """Whether it is what ``tabulate`` gives: an array with a point and its mass in each row."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.shape[1:] == (2,)


def tabulate(distribution: Any, kinks: Sequence[float] = ()) -> Floats:
    """Rows of a point and its mass, in rising order, that stand for a distribution in integrals.

    ``kinks`` are where the integrand is not smooth. A table stands for itself.
    """
    try:
        # Some quantile functions give up in the furthest tails, which weigh nothing.
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            points, masses = _quadrature(distribution, kinks)
    except TypeError as error:
        raise ValueError(
            "A distribution lacks its parameters: give them, as in stats.gamma(2)."
        ) from error
    is_kept = np.isfinite(points) & np.isfinite(masses) & (masses > _NEGLIGIBLE_MASS)
    if not is_kept.any() or (masses < 0).any():
        raise ValueError("A distribution has no valid probabilities: check its parameters.")
    points, places = np.unique(points[is_kept], return_inverse=True)
    masses = np.bincount(places, masses[is_kept]).astype(np.float64)
    return np.column_stack([points, masses / masses.sum()])


def _quadrature(distribution: Any, kinks: Sequence[float]) -> tuple[Floats, Floats]:
    if is_table(distribution):
        return distribution[:, 0], distribution[:, 1]
    if hasattr(distribution, "components"):  # A mixture's quantiles leap between its parts.
        parts = zip(distribution.components, distribution.weights, strict=True)
        table = np.vstack([tabulate(part, kinks) * [1, weight] for part, weight in parts])
        return table[:, 0], table[:, 1]
    is_old = hasattr(distribution, "ppf")
    names = ("ppf", "isf", "sf") if is_old else ("icdf", "iccdf", "ccdf")
    from_below, from_above, share_above = (getattr(distribution, name) for name in names)
    if np.ndim(median := from_below(0.5)) or not np.isfinite(median):
        raise ValueError("A distribution's parameters must be single, valid numbers: check them.")
    if hasattr(listed := getattr(distribution, "dist", distribution), "xk"):
        return listed.xk + float(distribution.support()[0] - listed.xk[0]), listed.pk
    # The newer classes all have a pmf, which some continuous ones fail to compute.
    has_atom = is_old or np.isinf(distribution.pdf(median))
    if has_atom and hasattr(distribution, "pmf") and (is_old or distribution.pmf(median) > 0):
        return _on_lattice(distribution, float(median))

    # Each stretch between kinks takes the rule, on its quantiles counted from the nearer end.
    cuts = [(float(distribution.cdf(x)), float(share_above(x))) for x in sorted(kinks)]
    ends = [(0.0, 1.0), *(cut for cut in cuts if min(cut) > 1e-12), (1.0, 0.0)]
    points, masses = [], []
    for (below, _), (reached, above) in pairwise(ends):
        width = max(reached - below, 0.0)
        lower, upper = below + width * _BELOW, above + width * _ABOVE
        points += [from_below(lower[lower <= 0.5]), from_above(upper[lower > 0.5])]
        masses.append(width * _SHARES)
    return np.concatenate(points), np.concatenate(masses)


def _on_lattice(distribution: Any, median: float) -> tuple[Floats, Floats]:
    """The trapezoid rule on whole steps from the median, exact where the strides are 1."""
    far = np.geomspace(_WHOLE_REACH, 1e15, 3000).round()
    reaches = np.append(np.arange(_WHOLE_REACH), far)
    low, high = distribution.support()
    points = np.unique((median + np.append(-reaches, reaches)).clip(low, high))
    widths = (np.append(points[1:], points[-1] + 1) - np.append(points[0] - 1, points[:-1])) / 2
    if median.is_integer():
        return points, widths * distribution.pmf(points)
    # With a fractional offset, rounding would put the points beside the lattice.
    offset = distribution.kwds.get("loc", distribution.args[-1:])
    shapes = distribution.args[: distribution.dist.numargs]
    named = {name: value for name, value in distribution.kwds.items() if name != "loc"}
    return points, widths * distribution.dist.pmf((points - offset).round(), *shapes, **named)
