"""Memory capacity: how much of its past input a reservoir can give back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from orthoecho.arrays import Floats, Seed
from orthoecho.checks import check_number, draw_seed
from orthoecho.models.parts import seeded
from orthoecho.readout.ridge import RidgeReadout

# A squared correlation of unrelated series exceeds this, over the number of rows, once in 10,000.
_CHANCE = 15.14
_TRAINING_SHARE = 0.75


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
    reservoir: Any,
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
    reservoir : reservoir
        It is copied, not changed.
    n_rows : int, default 4,000, or 10 for each state if that is more
    max_lag : int, default twice the number of states
    alpha : float or "auto"
        The readouts' ridge penalty.
    random_state : int, optional
        Seeds the input, and the reservoir if it has no seed. By default, the reservoir's seed.

    Examples
    --------
    >>> from orthoecho import DelayReservoir
    >>> 8 < memory_capacity(DelayReservoir.classic(gamma=0.1), random_state=0).total < 11
    True
    """
    seed = draw_seed(reservoir.random_state if random_state is None else random_state)
    reservoir = seeded(reservoir, seed)
    n_states = reservoir.fit([[-1.0], [1.0]]).n_states_
    n_rows = max(4000, 10 * n_states) if n_rows is None else n_rows
    max_lag = 2 * n_states if max_lag is None else max_lag
    check_number("n_rows", n_rows, 100, 10**7, whole=True)
    check_number("max_lag", max_lag, 1, 10_000, whole=True)

    washout = max(max_lag, reservoir.settling_rows())
    signal = np.random.default_rng(seed).uniform(-1, 1, washout + n_rows)
    states = reservoir.fit_transform(signal[:, None])[washout:]
    past = sliding_window_view(signal[washout - max_lag : -1], max_lag)[:, ::-1]
    split = round(_TRAINING_SHARE * n_rows)
    recalled = RidgeReadout(alpha).fit(states[:split], past[:split]).predict(states[split:])
    scores = _squared_correlations(recalled, past[split:])
    by_lag = np.where(scores > _CHANCE / (n_rows - split), scores, 0.0)
    return MemoryCapacity(float(by_lag.sum()), by_lag)


def _squared_correlations(left: Floats, right: Floats) -> Floats:
    left, right = left - left.mean(axis=0), right - right.mean(axis=0)
    norms = np.square(left).sum(axis=0) * np.square(right).sum(axis=0)
    return np.square((left * right).sum(axis=0)) / np.where(norms > 0, norms, np.inf)
