"""Recognise numbers, such as −99.99, that instruments write for a missing value."""

import re
from collections.abc import Collection

import numpy as np

from orthoecho.core.arrays import Floats

_SPELLING = re.compile(r"-?99+(\.9+)?|-9\.9+|-200|-?(9\.9\d*|1)e\+(?:[23]\d)")
_FEWEST_OTHERS = 8


def find_markers(values: Floats, kept: Collection[float]) -> list[float]:
    """The extremes of a column that are spelled as markers are, and lie far from the rest."""
    suspects: list[float] = []
    while values.size:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        ends = {float(v) for v in (low, high) if _SPELLING.fullmatch(f"{v:.15g}") and v not in kept}
        if not ends:
            break
        suspects, values = [*suspects, *ends], values[~np.isin(values, [*ends])]
    if not suspects or np.isfinite(values).sum() < _FEWEST_OTHERS:
        return []
    return [v for v in suspects if max(low - v, v - high) > high - low > 0 or v < 0 <= low < high]


def is_certain(marker: float) -> bool:
    """Whether it can be no measurement. A lone 999 may be a price, or the top of a scale."""
    return not 0 < marker < 1e20
