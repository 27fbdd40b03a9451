"""The field's standard synthetic series."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.integrate import odeint

from orthoecho.core.arrays import Floats, Integers, Seed
from orthoecho.core.checks import check_number, draw_seed
from orthoecho.core.compiled.jit import kernel

_MOST_ROWS = 100_000_000
_NARMA_STRETCH = 1000


def _rng(n_rows: int, random_state: Seed) -> np.random.Generator:
    check_number("n_rows", n_rows, 1, _MOST_ROWS, whole=True)
    return np.random.default_rng(draw_seed(random_state))


@kernel
def _narma10_stretch(u: Floats, y: Floats, start: int, stop: int) -> None:
    for t in range(start, stop):
        recent = 0.0
        for lag in range(10):
            recent += y[t - lag]
        y[t + 1] = 0.3 * y[t] + 0.05 * y[t] * recent + 1.5 * u[t - 9] * u[t] + 0.1


def narma10(n_rows: int = 6000, random_state: Seed = None) -> tuple[Floats, Floats]:
    """y[t+1] = 0.3 y[t] + 0.05 y[t] Σᵢ₌₀…₉ y[t−i] + 1.5 u[t−9] u[t] + 0.1, u uniform on [0, ½].

    Some draws of u make y diverge. Those stretches are drawn again, so any length is safe.

    Parameters
    ----------
    n_rows : int
    random_state : int, optional

    Returns
    -------
    X : ndarray of shape (n_rows, 1)
        Row t holds u[t].
    y : ndarray of shape (n_rows,)
        Row t holds y[t+1].

    References
    ----------
    Atiya and Parlos (2000), "New results on recurrent network training: unifying the algorithms and
    accelerating convergence", IEEE Transactions on Neural Networks 11, 697.
    """
    rng = _rng(n_rows, random_state)
    # Nine zeros stand for the time before the start.
    u, y = np.zeros(9 + n_rows), np.zeros(10 + n_rows)
    start = 9
    while start < len(u):
        stop = min(start + _NARMA_STRETCH, len(u))
        u[start:stop] = rng.uniform(0, 0.5, stop - start)
        _narma10_stretch(u, y, start, stop)
        # A runaway may have begun just before this stretch.
        start = stop if np.all(y[start + 1 : stop + 1] < 1.2) else max(9, start - 50)
    return u[9:, None], y[10:]


@kernel
def _mackey_glass_steps(x: Floats, rates: Floats, lag: int, step: float) -> None:
    for k in range(lag, len(x) - 1):
        early, late = x[k - lag], x[k - lag + 1]
        middle = (early + late) / 2
        if k >= 2 * lag:  # Cubic Hermite interpolation keeps the fourth order.
            middle += step * (rates[k - lag] - rates[k - lag + 1]) / 8
        pull = 0.2 * middle / (1 + middle**10)
        rates[k] = 0.2 * early / (1 + early**10) - 0.1 * x[k]
        second = pull - 0.1 * (x[k] + step / 2 * rates[k])
        third = pull - 0.1 * (x[k] + step / 2 * second)
        fourth = 0.2 * late / (1 + late**10) - 0.1 * (x[k] + step * third)
        x[k + 1] = x[k] + step / 6 * (rates[k] + 2 * second + 2 * third + fourth)


def mackey_glass(
    n_rows: int = 6000, *, tau: int = 17, discard: int = 500, random_state: Seed = None
) -> Floats:
    """dx/dt = 0.2 x(t − τ) / (1 + x(t − τ)¹⁰) − 0.1 x, sampled once in each unit of time.

    It starts from a random constant history, and the first ``discard`` samples are dropped.

    Parameters
    ----------
    n_rows : int
    tau : int
        The delay. 17 is mildly chaotic.
    discard : int
    random_state : int, optional

    Returns
    -------
    ndarray of shape (n_rows,)
    """
    rng = _rng(n_rows, random_state)
    check_number("tau", tau, 1, 10_000, whole=True)
    check_number("discard", discard, 0, _MOST_ROWS, whole=True)
    steps = 4
    x = np.full((tau + discard + n_rows) * steps, rng.uniform(1.1, 1.3))
    _mackey_glass_steps(x, np.zeros_like(x), tau * steps, 1 / steps)
    return x[(tau + discard) * steps :: steps].copy()


def _lorenz_flow(sigma: float, rho: float, beta: float) -> Callable[..., tuple[float, ...]]:
    def flow(state: Floats, time: float) -> tuple[float, ...]:
        x, y, z = state.tolist()
        return sigma * (y - x), x * (rho - z) - y, x * y - beta * z

    return flow


def _trajectory(
    flow: Callable[..., tuple[float, ...]],
    rng: np.random.Generator,
    n_rows: int,
    dt: float,
    settling: float,
) -> Floats:
    check_number("dt", dt, 0, 100, above=True)
    times = np.concatenate([[0.0], settling + dt * np.arange(n_rows)])
    return odeint(flow, rng.uniform(0.5, 1.5, 3), times, rtol=1e-10, atol=1e-10, mxstep=10**6)[1:]


def lorenz_haken(n_rows: int = 6000, *, dt: float = 0.4, random_state: Seed = None) -> Floats:
    """The intensity E² of a chaotic single-mode laser, simulated.

    dE/dt = σ (P − E), dP/dt = E (r − D) − P, dD/dt = E P − b D, with σ = 2, r = 15 and b = ¼.
    Like the Santa Fe laser it gives growing pulses that collapse, about nine samples to a pulse.

    Parameters
    ----------
    n_rows : int
    dt : float
        The time between rows.
    random_state : int, optional

    Returns
    -------
    ndarray of shape (n_rows,)
    """
    flow = _lorenz_flow(sigma=2.0, rho=15.0, beta=0.25)
    return _trajectory(flow, _rng(n_rows, random_state), n_rows, dt, settling=100.0)[:, 0] ** 2


def rings(
    radii: Sequence[float] = (1.0, 1.25),
    n_each: int = 2000,
    *,
    deviation: float = 0.1,
    random_state: Seed = None,
) -> tuple[Floats, Integers]:
    """Points about concentric circles, in random order, labelled by their ring from 0.

    Each point's distance from the centre is its ring's radius plus normal noise.

    Parameters
    ----------
    radii : sequence of float
    n_each : int
        Points on each ring.
    deviation : float
        Of that noise.
    random_state : int, optional

    Returns
    -------
    X : ndarray of shape (n_points, 2)
    y : ndarray of shape (n_points,)
    """
    rng = _rng(n_each * len(radii), random_state)
    labels = rng.permutation(np.repeat(np.arange(len(radii)), n_each))
    distances = np.asarray(radii)[labels] + deviation * rng.normal(size=len(labels))
    angles = rng.uniform(0, 2 * np.pi, len(labels))
    return distances[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), labels


def lorenz63(n_rows: int = 6000, *, dt: float = 0.02, random_state: Seed = None) -> Floats:
    """dx/dt = 10 (y − x), dy/dt = x (28 − z) − y, dz/dt = x y − 8 z / 3.

    Parameters
    ----------
    n_rows : int
    dt : float
        The time between rows.
    random_state : int, optional

    Returns
    -------
    ndarray of shape (n_rows, 3)
    """
    flow = _lorenz_flow(sigma=10.0, rho=28.0, beta=8 / 3)
    return _trajectory(flow, _rng(n_rows, random_state), n_rows, dt, settling=40.0)


def channel_equalisation(
    n_rows: int = 6000, *, snr: float = 28.0, random_state: Seed = None
) -> tuple[Floats, Floats]:
    """Symbols from {−3, −1, 1, 3} sent through a channel with echoes, distortion and noise.

    q[t] = Σₖ hₖ d[t + 2 − k], and u = q + 0.036 q² − 0.011 q³ + noise, ``snr`` decibels down.

    Parameters
    ----------
    n_rows : int
    snr : float
        The signal-to-noise ratio, in decibels.
    random_state : int, optional

    Returns
    -------
    X : ndarray of shape (n_rows, 1)
        Row t holds u[t].
    y : ndarray of shape (n_rows,)
        Row t holds d[t − 2].

    References
    ----------
    Jaeger and Haas (2004), "Harnessing nonlinearity: predicting chaotic systems and saving energy
    in wireless communication", Science 304, 78.
    """
    rng = _rng(n_rows, random_state)
    check_number("snr", snr)
    echoes = [0.08, -0.12, 1.0, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01]
    symbols = rng.choice(np.linspace(-3, 3, 4), n_rows + 9)
    q = np.convolve(symbols, echoes, "valid")
    u = q + 0.036 * q**2 - 0.011 * q**3
    u += np.sqrt(np.mean(u**2)) * 10 ** (-snr / 20) * rng.normal(size=n_rows)
    return u[:, None], symbols[5:-4]
