"""Tell whether rows drift in time, so that shuffled folds would learn each from its neighbours."""

import numpy as np
from scipy.special import fdtrc

from orthoecho.core.arrays import Floats
from orthoecho.tables.time_order import is_even

_SIGNIFICANCE = 1e-3
_MOST_STRETCHES, _FEWEST_ROWS = 20, 4
# Half the mean square of a column's steps, over its variance: 1 for independent rows.
_SMOOTH = 0.2
_FEWEST_VALUES = 30


def drifts(columns: Floats) -> bool:
    """Whether, in time order, any column's mean differs between stretches by more than chance."""
    n_stretches = min(_MOST_STRETCHES, len(columns) // _FEWEST_ROWS)
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    if n_stretches < 2 or not columns.size:
        return False
    centred, freedom = columns - columns.mean(axis=0), len(columns) - n_stretches
    between = sum(len(p) * np.square(p.mean(axis=0)) for p in np.array_split(centred, n_stretches))
    within = np.maximum(np.square(centred).sum(axis=0) - between, 1e-12 * between)
    ratios = between / (n_stretches - 1) / (within / freedom)
    return bool(fdtrc(n_stretches - 1, freedom, ratios.max()) < _SIGNIFICANCE / len(ratios))


def wanders(X: Floats, y: Floats) -> bool:
    """Whether rows that have no time look like a record all the same.

    A target and most inputs then move by small steps, up and down. A table that was sorted, or
    laid out on a grid, has small steps too, but a column that never turns.
    """
    if not any(map(_is_smooth, y.T)):
        return False
    columns = [column for column in X.T if not is_even(column)]
    steps = map(np.diff, [*columns, *y.T])
    if any(own.any() and (own.min() >= 0 or own.max() <= 0) for own in steps):
        return False
    n_wandering = sum(_is_smooth(c) and len(np.unique(c)) > _FEWEST_VALUES for c in columns)
    return 2 * n_wandering >= max(len(columns), 1)


def _is_smooth(column: Floats) -> bool:
    return bool(np.square(np.diff(column)).sum() < 2 * _SMOOTH * len(column) * column.var())
