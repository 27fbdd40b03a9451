"""How the simulated node behaves by itself: where it rests, and where it turns chaotic."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from orthoecho.core.arrays import Data, Floats, Frame
from orthoecho.core.checks import check_number
from orthoecho.estimator.parts import seeded
from orthoecho.reservoir.delay import DelayReservoir
from orthoecho.stages.base import Running, State

_GAP = 1e-7
_KICK = 1e-3


def fixed_point_curve(reservoir: DelayReservoir, parameter: str, values: Data) -> Frame:
    """Every fixed point of the undriven node, as one setting varies.

    Parameters
    ----------
    reservoir : DelayReservoir
        It is copied, not changed.
    parameter : str
        The setting to vary, such as "beta".
    values : array-like

    Returns
    -------
    DataFrame
        The setting, the fixed point ``x``, its ``slope`` and whether it is ``stable``.
    """
    rows = [
        (value, *point)
        for value in np.ravel(values).tolist()
        for point in clone(reservoir).set_params(**{parameter: value}).fixed_points()
    ]
    return pd.DataFrame(rows, columns=[parameter, "x", "slope", "stable"])


def _running(reservoir: DelayReservoir, X: Floats) -> tuple[DelayReservoir, Running]:
    """A fitted copy and a run of it, nudged off its rest so that an unstable one is left."""
    if not isinstance(reservoir, DelayReservoir) or reservoir.mode != "continuous":
        raise ValueError("This needs a DelayReservoir in continuous mode.")
    fitted = seeded(reservoir, 0).fit(X)
    state = (running := fitted.line_.start(0)).state
    state["line"] += _KICK * np.random.default_rng(0).uniform(0, 1, state["line"].shape[1])
    running.restore(state)
    return fitted, running


def bifurcation_diagram(
    reservoir: DelayReservoir, parameter: str, values: Data, *, n_rows: int = 400, n_kept: int = 300
) -> Frame:
    """The values that the undriven node ends up visiting, as one setting varies.

    Parameters
    ----------
    reservoir : DelayReservoir
        It is copied, not changed.
    parameter : str
        The setting to vary, such as "beta".
    values : array-like
    n_rows : int
        The length of each run.
    n_kept : int
        How many of its last values to keep.

    Returns
    -------
    DataFrame
        The setting and ``x``.
    """
    parts, silence = [], np.zeros((n_rows, 1))
    for value in np.ravel(values).tolist():
        running = _running(clone(reservoir).set_params(**{parameter: value}), silence)[1]
        parts.append(
            pd.DataFrame({parameter: value, "x": running.apply(silence).ravel()[-n_kept:]})
        )
    return pd.concat(parts, ignore_index=True)


def lyapunov_exponent(reservoir: DelayReservoir, X: Data = None, *, n_rows: int = 2000) -> float:
    """The largest Lyapunov exponent, for each unit of the node's response time.

    Two runs start a hair apart, and the gap is reset after every row. Below 0, the reservoir
    forgets its start. The first fifth of the rows is not counted.

    Parameters
    ----------
    reservoir : DelayReservoir
    X : array-like of shape (n_rows, n_inputs), optional
        What drives it. By default nothing does.
    n_rows : int
        The length of an undriven run.

    Returns
    -------
    float

    References
    ----------
    Benettin, Galgani and Strelcyn (1976), "Kolmogorov entropy and numerical experiments", Physical
    Review A 14, 2338.
    """
    check_number("n_rows", n_rows, 10, 10**7, whole=True)
    X = np.zeros((n_rows, 1)) if X is None else np.asarray(X, dtype=np.float64)
    fitted, running = _running(reservoir, X)
    twin, growths = fitted.line_.start(0), []

    def flat(state: State) -> Floats:
        return np.append(state["line"], state["x"])

    state = running.state
    gap = np.random.default_rng(1).normal(size=len(flat(state)))
    for row in X:
        nearby = flat(state) + _GAP * gap / np.linalg.norm(gap)
        line = nearby[:-1].reshape(state["line"].shape)
        twin.restore(state | {"line": line, "x": nearby[-1]})
        running.apply(row[None])
        twin.apply(row[None])
        state = running.state
        gap = flat(twin.state) - flat(state)
        if not gap.any():
            return -np.inf
        growths.append(np.log(np.linalg.norm(gap) / _GAP))
    return float(np.mean(growths[len(growths) // 5 :]) / (fitted.n_nodes * fitted.theta))
