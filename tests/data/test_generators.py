import numpy as np
from scipy.signal import find_peaks

from orthoecho import channel_equalisation, lorenz63, lorenz_haken, mackey_glass, narma10


def test_narma10_follows_its_recurrence_and_never_diverges():
    X, following = narma10(500_000, random_state=0)
    u, y = X[:, 0], np.r_[0, following]
    t = np.arange(9, len(u))
    recent = sum(y[t - lag] for lag in range(10))
    expected = 0.3 * y[t] + 0.05 * y[t] * recent + 1.5 * u[t - 9] * u[t] + 0.1
    np.testing.assert_allclose(following[t], expected, atol=1e-14)
    assert following.max() < 1.2


def test_mackey_glass_satisfies_its_equation():
    x = mackey_glass(1000, random_state=0)
    t = np.arange(20, 990)
    slope = (8 * (x[t + 1] - x[t - 1]) - (x[t + 2] - x[t - 2])) / 12
    pull = 0.2 * x[t - 17] / (1 + x[t - 17] ** 10)
    np.testing.assert_allclose(slope, pull - 0.1 * x[t], atol=5e-4)
    assert x.std() > 0.2


def test_the_laser_pulses_grow_and_collapse():
    intensity = lorenz_haken(3000, random_state=0)
    peaks = intensity[find_peaks(intensity)[0]]
    assert 8 < len(intensity) / len(peaks) < 10
    assert 0.7 < np.mean(np.diff(peaks) > 0) < 0.99
    np.testing.assert_array_equal(intensity, lorenz_haken(3000, random_state=0))


def test_lorenz63_satisfies_its_equations():
    path = lorenz63(500, dt=1e-4, random_state=0)
    x, y, z = path[1:-1].T
    flow = np.c_[10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3]
    np.testing.assert_allclose((path[2:] - path[:-2]) / 2e-4, flow, atol=1e-3)


def test_the_channel_follows_its_taps():
    X, symbols = channel_equalisation(200, snr=300, random_state=0)
    t, taps = np.arange(10, 190), [0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01]
    q = sum(tap * symbols[t + 4 - k] for k, tap in enumerate(taps))  # symbols[t] is d[t − 2].
    np.testing.assert_allclose(X[t, 0], q + 0.036 * q**2 - 0.011 * q**3)
