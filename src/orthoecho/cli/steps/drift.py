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

    A target and most inputs then move by small steps, up and down. A table that was sorted has
    small steps too, but about a column that never turns, and each undoes the one before.
    """
    if not any(map(_is_smooth, y.T)):
        return False
    varied = [column for column in X.T if not np.isin(column, (0, 1)).all()]
    turning = [column for column in varied if _turns(column)]
    is_sorted = any(not (_turns(c) or is_even(c)) and np.ptp(c) for c in [*varied, *y.T])
    # A designed experiment holds a few settings, each for a while.
    moving = [
        c for c in turning if np.mean(np.diff(c) != 0) > 0.5 and len(np.unique(c)) > _FEWEST_VALUES
    ]
    n_wandering = sum(
        _is_smooth(c) if _is_walk(c) else not is_sorted and _is_smooth(c, 4) for c in moving
    )
    return 2 * n_wandering >= max(len(turning), 1)


def _turns(column: Floats) -> bool:
    steps = np.diff(column)
    return bool(steps.min() < 0 < steps.max())


def _is_smooth(column: Floats, strictness: int = 1) -> bool:
    return bool(
        strictness * np.square(np.diff(column)).sum() < 2 * _SMOOTH * len(column) * column.var()
    )


def _is_walk(column: Floats) -> bool:
    """Two steps of a walk go twice as far, squared, as one. Two of a scatter go no further."""
    return bool(np.var(column[2:] - column[:-2]) > 1.5 * np.var(np.diff(column)))
