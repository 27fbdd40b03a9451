"""Rows that spoil the fit to all the others, as a slipped decimal point does."""

from collections.abc import Callable, Sequence

import numpy as np

from orthoecho.core.arrays import Floats, Integers
from orthoecho.polynomial.marginals import Marginal

# A wrong row's squared error is this many times the others' mean, and this share of the variance.
_APART, _WRONG = 50.0, 0.03
# A lone value is this many times further from the others than they are from each other.
_LONE, _FEWEST_VALUES = 2.0, 10
_MOST_SHARE = 0.01
# Without the wrong rows, the others' squared error must fall this many times.
_RELIEF = 3.0
_NAMED = 5


class OutlierWarning(UserWarning):
    """A fit set some rows aside."""


def without_outliers[Fit](
    fit: Fit,
    suspects: Integers,
    refit: Callable[[Integers], Fit],
    losses: Callable[[Fit, Integers], Floats],
) -> tuple[Fit, Integers]:
    """Fit again without the suspects, and keep that if they are wrong and the others gain enough.

    ``refit`` takes the rows to set aside. ``losses`` takes a fit and the rows that it lacks, and
    gives every row's held-out squared error over the variance.
    """
    nothing = suspects[:0]
    while len(suspects):
        second = refit(suspects)
        before, after = losses(fit, nothing), losses(second, suspects)
        usual = np.delete(after, suspects).mean()
        if _RELIEF * usual >= np.delete(before, suspects).mean():
            break
        is_wrong = after[suspects] > max(_APART * usual, _WRONG)
        if is_wrong.all():
            return second, suspects
        suspects = suspects[is_wrong]
    return fit, nothing


def suspects_of(losses: Floats, X: Floats, marginals: Sequence[Marginal]) -> Integers:
    """The few rows whose errors outweigh all the others', or that hold a lone value."""
    order, most = np.argsort(-losses, kind="stable"), 1 + int(_MOST_SHARE * len(losses))
    largest, counts = losses[order[:most]], np.arange(1, most + 1)
    rests = (losses.sum() - np.cumsum(largest)).clip(0)
    is_apart = (largest > _WRONG) & (largest * (len(losses) - counts) > _APART * rests)
    worst = order[: counts[is_apart & (np.cumsum(largest) > rests)].max(initial=0)]
    is_lone = np.zeros(len(X), dtype=bool)
    for x, (points, reach) in zip(X.T, map(_inner_span, marginals), strict=True):
        if points[-1] - points[0] > reach:
            is_lone |= (x < points[1] - reach) | (x > points[-2] + reach)
    return np.union1d(worst, np.flatnonzero(is_lone)[: most * (is_lone.sum() <= most)])


def _inner_span(marginal: Marginal) -> tuple[Floats, float]:
    points = marginal.points
    return points, _LONE * (points[-2] - points[1]) if len(points) >= _FEWEST_VALUES else np.inf


def outliers_note(places: Sequence[str], cure: str) -> str:
    """Say which rows were set aside, given where each is, and how to keep them."""
    named = ", ".join(places[:_NAMED]) + ", …" * (len(places) > _NAMED)
    return (
        f"Set aside {len(places):,} row(s) that spoil the fit to the others ({named}): check them "
        f"for typing errors, or keep them with {cure}."
    )
