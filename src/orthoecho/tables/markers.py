"""Recognise numbers, such as −99.99, that instruments write for a missing value."""

import re
from collections.abc import Collection
from itertools import takewhile

import numpy as np

from orthoecho.core.arrays import Floats

# Nines, and the overflows of instruments, netCDF and floating point.
_USUAL = re.compile(
    r"-?99+(\.9+)?|-9\.9+|-200|-?(9\.9\d*e\+3[67]|1e\+3\d|3\.40\d*e\+38|1\.797\d*e\+308)"
)
_FEWEST_OTHERS, _MOST_MARKERS = 8, 3
# A whole number that is not spelled in nines must lie this many times further out.
_FURTHER = 5


def find_markers(values: Floats, kept: Collection[float]) -> list[float]:
    """A column's extremes that look like markers, and lie further from the rest than it spans."""

    def is_suspect(value: float) -> bool:
        return value not in kept and (_is_usual(value) or (-1e9 < value <= -99 and value % 1 == 0))

    if not values.size or not any(
        map(is_suspect, (np.fmin.reduce(values), np.fmax.reduce(values)))
    ):
        return []
    distinct = np.unique(known := values[~np.isnan(values)]).tolist()
    highs = [*takewhile(is_suspect, distinct[: -_MOST_MARKERS - 1 : -1])]
    lows = [*takewhile(is_suspect, distinct[:_MOST_MARKERS])]
    for n_low in reversed(range(len(lows) + 1)):
        rest = distinct[n_low : len(distinct) - len(highs)]
        if len(rest) < 2 or np.sum((rest[0] <= known) & (known <= rest[-1])) < _FEWEST_OTHERS:
            continue
        span, nearest = rest[-1] - rest[0], lows[n_low - 1] if n_low else -np.inf
        is_far = rest[0] - nearest > span * (1 if _is_usual(nearest) else _FURTHER)
        is_alone = _is_usual(nearest) and nearest < 0 <= rest[0]
        if is_far or (is_alone and (nearest <= -99 or np.sum(known == nearest) > 1)):
            return lows[:n_low] + [high for high in highs if high - rest[-1] > span]
    return []


def is_certain(marker: float) -> bool:
    """Whether it can be no measurement. A lone 999 may be a price, or the top of a scale."""
    return _is_usual(marker) and not 0 < marker < 1e30


def _is_usual(value: float) -> bool:
    return bool(_USUAL.fullmatch(f"{value:.15g}"))
