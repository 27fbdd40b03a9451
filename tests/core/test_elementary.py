import numba
import numpy as np
import pytest
from scipy import stats

from orthoecho.core.compiled import elementary
from orthoecho.core.compiled.vector import LANES, load, store


@numba.njit
def evaluate(x, out):
    for index in range(0, len(x), LANES):
        vector = load(x, index)
        store(out[0], index, elementary.sine_pi(vector))
        store(out[1], index, elementary.exp2(vector))
        store(out[2], index, elementary.log2(vector))
        store(out[3], index, elementary.finish_tanh(elementary.begin_tanh(vector)))
        store(out[4], index, elementary.gaussian(7, index))
    return out


@pytest.mark.parametrize(
    ("row", "oracle", "x", "atol"),
    [
        (0, lambda x: np.sin(np.pi * x), np.linspace(-0.5, 0.5, 8000), 1e-15),
        (1, np.exp2, np.linspace(-1000, 1000, 8000), 0),
        (2, np.log2, np.geomspace(1e-300, 1e300, 8000), 1e-15),
        (3, np.tanh, np.sinh(np.linspace(-20, 20, 8000)), 1e-15),
    ],
)
def test_matches_numpy(row, oracle, x, atol):
    ours = evaluate(x, np.empty((5, len(x))))[row]
    np.testing.assert_allclose(ours, oracle(x), rtol=1e-15, atol=atol)


def test_nan_is_kept():
    assert np.isnan(evaluate(np.full(8, np.nan), np.empty((5, 8)))[:4]).all()


def test_noise_is_white_and_gaussian():
    noise = evaluate(np.zeros(400_000), np.empty((5, 400_000)))[4]
    assert stats.kstest(noise, "norm").pvalue > 0.01
    for lag in (1, 2, 8, 50):
        assert abs(noise[lag:] @ noise[:-lag]) / len(noise) < 0.006
