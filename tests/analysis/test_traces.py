import numpy as np
import pytest

import orthoecho as oe

SETUP = oe.Setup(response_time=2e-7, delay=10.2e-6, mask_period=10e-6, n_nodes=50)
X, y = oe.narma10(3000, random_state=1)
TWIN = SETUP.twin(random_state=0).fit(X)
RATE = 18.7e6


def test_the_drive_holds_each_masked_value(tmp_path):
    SETUP.drive(TWIN, X[:4], 15e6, tmp_path / "drive.csv")
    held = TWIN.gamma_ * (X[:4] - X.mean()) / X.std() @ TWIN.mask_ + TWIN.bias_
    np.testing.assert_allclose(np.loadtxt(tmp_path / "drive.csv"), np.repeat(held, 3), atol=1e-8)


def test_the_simulated_trace_passes_through_the_states():
    trace = SETUP.simulate(TWIN, X[:20], 20e6)
    np.testing.assert_allclose(trace[4::4], TWIN.transform(X[:20]).ravel()[:-1], atol=1e-3)


@pytest.mark.parametrize(("sign", "drift", "name"), [(1, 0, "t.npy"), (-1, 2e-5, "t.csv")])
def test_a_readout_on_the_recovered_trace(sign, drift, name, rng, tmp_path):
    noise, states = 2e-3, TWIN.transform(X)
    clean = SETUP.simulate(TWIN, np.vstack([X, X[:2]]), 7 * RATE * (1 + drift))[3::7]
    clean = np.r_[np.full(12_345, TWIN.rest_), clean]

    def measured(values):
        step = np.ptp(states) / 255
        return np.round((values + noise * rng.normal(size=values.shape)) / step) * step

    (np.save if name.endswith("npy") else np.savetxt)(tmp_path / name, 3 + sign * measured(clean))
    recovered = SETUP.recover(tmp_path / name, RATE, TWIN, X)

    def error(S):
        return oe.nmse(y[2000:], oe.RidgeReadout().fit(S[100:2000], y[100:2000]).predict(S[2000:]))

    assert error(recovered) < 1.1 * error(measured(states))
    assert np.corrcoef(recovered.ravel(), states.ravel())[0, 1] > 0.99


def test_a_trace_of_something_else_is_refused(rng):
    with pytest.raises(ValueError, match="does not match the twin"):
        SETUP.recover(rng.normal(size=30_000), RATE, TWIN, X[:100])
