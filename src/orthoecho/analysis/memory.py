"""Memory capacity: how much of its past input a reservoir can give back."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from orthoecho.analysis.responses import count_states, input_and_states
from orthoecho.core.arrays import Data, Floats, Seed
from orthoecho.core.checks import check_number
from orthoecho.core.lags import lag_matrix
from orthoecho.readout.ridge import RidgeReadout
from orthoecho.reservoir.base import Reservoir

# A squared correlation of unrelated series exceeds this, over the number of rows, once in 10,000.
_CHANCE = 15.14
_TRAINING_SHARE = 0.75
_MOST_LAG = 10_000


@dataclass(frozen=True)
class MemoryCapacity:
    """The memory function and its sum.

    Attributes
    ----------
    total : float
    by_lag : ndarray of shape (max_lag,)
        ``by_lag[0]`` is for one row back.
    """

    total: float
    by_lag: Floats

    @property
    def lags(self) -> np.ndarray:
        """The lag of each value of ``by_lag``: 1, 2, …"""
        return np.arange(1, len(self.by_lag) + 1)


def memory_capacity(
    reservoir: Reservoir | Data,
    inputs: Data = None,
    *,
    n_rows: int | None = None,
    max_lag: int | None = None,
    alpha: float | str = 0.0,
    random_state: Seed = None,
) -> MemoryCapacity:
    """MC = Σᵢ corr²(u[m − i], its readout), for i ≥ 1 and uniform random u.

    Readouts are fitted on three quarters of the rows and scored on the rest. Scores that chance
    could explain count as 0.

    Parameters
    ----------
    reservoir : reservoir, or measured states of shape (n_rows, n_states)
        A reservoir is copied, not changed.
    inputs : array-like of shape (n_rows,), optional
        The independent random numbers that drove measured states, or that are to drive a reservoir.
    n_rows : int, default 4,000, or 10 for each state if that is more
    max_lag : int, default twice the number of states
    alpha : float or "auto"
        The readouts' ridge penalty.
    random_state : int, optional
        Seeds the input, and the reservoir if it has no seed. By default, the reservoir's seed.

    Returns
    -------
    MemoryCapacity
        With the ``total``, and its part ``by_lag``.

    References
    ----------
    Jaeger (2002), "Short term memory in echo state networks", GMD Report 152.

    Examples
    --------
    >>> from orthoecho import DelayReservoir
    >>> 8 < memory_capacity(DelayReservoir.classic(gamma=0.1), random_state=0).total < 11
    True
    """
    usual_rows, usual_lag = usual_rows_and_lag(count_states(reservoir))
    if max_lag is None:
        max_lag = usual_lag if inputs is None else min(usual_lag, len(inputs) // 10 + 1)
    check_number("max_lag", max_lag, 1, _MOST_LAG, whole=True)
    signal, states = input_and_states(
        reservoir, inputs, n_rows or usual_rows, max_lag, random_state
    )
    n_rows = len(states)
    past = lag_matrix(signal, max_lag)[-n_rows:, 1:]
    split = training_rows(n_rows)
    recalled = RidgeReadout(alpha).fit(states[:split], past[:split]).predict(states[split:])
    by_lag = memory_function(recalled, past[split:])
    return MemoryCapacity(float(by_lag.sum()), by_lag)


def usual_rows_and_lag(n_states: int) -> tuple[int, int]:
    """The defaults of ``n_rows`` and ``max_lag``."""
    return max(4000, 10 * n_states), min(2 * n_states, _MOST_LAG)


def training_rows(n_rows: int) -> int:
    """How many of the rows the readouts are fitted to."""
    return round(_TRAINING_SHARE * n_rows)


def memory_function(recalled: Floats, past: Floats) -> Floats:
    """Squared correlations along the first axis, or 0 where chance could explain them."""
    scores = _squared_correlations(recalled, past)
    return np.where(scores <= _CHANCE / len(past), 0.0, scores)


def _squared_correlations(left: Floats, right: Floats) -> Floats:
    left, right = left - left.mean(axis=0), right - right.mean(axis=0)
    products = partial(np.einsum, "i...,i...->...")
    norms = products(left, left) * products(right, right)
    return np.square(products(left, right)) / np.where(norms > 0, norms, np.inf)
