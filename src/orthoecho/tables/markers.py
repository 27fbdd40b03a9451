"""Recognise numbers, such as −99.99, that instruments write for a missing value."""

import re
from collections.abc import Callable
from itertools import takewhile

import numpy as np

from orthoecho.core.arrays import Floats

# Nines, and the overflows of instruments, netCDF and floating point.
_USUAL = re.compile(
    r"-?99+(\.9+)?|-9\.9+|-200|-?(9\.9\d*e\+3[67]|1e\+[23]\d|3\.40\d*e\+38|1\.797\d*e\+308)"
)
_FEWEST_OTHERS, _MOST_MARKERS = 8, 3
# A whole number that is not spelled in nines must lie this many times further out.
_FURTHER = 5


def find_markers(values: Floats, is_kept: Callable[[float], bool]) -> list[float]:
    """A column's extremes that look like markers, and lie far from the rest."""

    def is_suspect(value: float) -> bool:
        return (_is_usual(value) or (-1e9 < value < 0 and value % 1 == 0)) and not is_kept(value)

    if not values.size or not any(is_suspect(end.reduce(values)) for end in (np.fmin, np.fmax)):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    n_high = len([*takewhile(is_suspect, distinct[: -_MOST_MARKERS - 1 : -1])])
    for n_low in reversed(range(len([*takewhile(is_suspect, distinct[:_MOST_MARKERS])]) + 1)):
        middle = slice(n_low, len(distinct) - n_high)
        if len(rest := distinct[middle]) < 2 or counts[middle].sum() < _FEWEST_OTHERS:
            continue
        if not n_low or _is_far(distinct[n_low - 1], int(counts[:n_low].sum()), rest):
            highs = zip(distinct[middle.stop :], counts[middle.stop :], strict=True)
            far = [value for value, count in highs if _is_far(value, count, rest)]
            return [*map(float, [*distinct[:n_low], *far])]
    return []


def _is_far(value: float, count: int, rest: Floats) -> bool:
    """The less its spelling says, the further out it must lie, and the more it must recur."""
    gap, span = max(rest[0] - value, value - rest[-1]), rest[-1] - rest[0]
    if not _is_usual(value):
        return bool(count > 1 and gap > _FURTHER * span)
    if count == 1 and -99 < value < 999:  # It may be a price.
        return False
    return bool(gap > span or (value < 0 <= rest[0] and gap > 10 * np.median(np.diff(rest))))


def is_certain(marker: float) -> bool:
    """Whether it can be no measurement. A lone 999 may be a price, or the top of a scale."""
    return _is_usual(marker) and not 0 < marker < 1e20


def _is_usual(value: float) -> bool:
    return bool(_USUAL.fullmatch(f"{value:.15g}"))
