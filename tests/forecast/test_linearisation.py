import numpy as np
import pytest
from scipy import signal

import orthoecho as oe
from orthoecho.forecast.runs import LimitWarning
from tests.forecast.systems import KINDS, NEW, SALES, U, fitted, forecaster, reservoir


def test_a_linear_system_is_recovered():
    system = forecaster("linear").linearise(dt=0.1)
    assert (system.dt, len(system.A)) == (0.1, 6)
    expected = [
        signal.dlsim(signal.dlti(numerator, [1, -1.5, 0.7]), u)[1]
        for numerator, u in zip(([1, 0.5], [0.3, 0, 0]), NEW[:99].T, strict=True)
    ]
    np.testing.assert_allclose(signal.dlsim(system, NEW[:99])[1], sum(expected), atol=1e-8)
    np.testing.assert_allclose(system.operating_point.inputs, U.mean(axis=0))
    np.testing.assert_allclose(system.operating_point.outputs, U.mean(axis=0) @ [7.5, 1.5])


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"smoothing", "seasonal", "apart"}))
def test_small_signals_follow_it(kind):
    model, point = forecaster(kind), np.array([0.4, -0.3])
    system, stream = model.linearise(point), model.stream()
    settled = stream.run(np.tile(point, (2000, 1)))[-1]
    np.testing.assert_allclose(system.operating_point.outputs, settled, atol=1e-6)
    response = (stream.run(point + 1e-5 * NEW[:80]) - settled) / 1e-5
    np.testing.assert_allclose(signal.dlsim(system, NEW[:80])[1].squeeze(), response, atol=1e-3)


def test_given_outputs_are_the_point():
    system = forecaster("polynomial").linearise({"u0": 0, "u1": 0.5}, 1.0)
    assert system.operating_point.outputs == 1
    assert np.linalg.eigvals(system.A).real.max() == pytest.approx(0.5 - 0.2, abs=1e-5)


def test_an_unstable_equilibrium_is_found():
    y = [0.3]
    for _ in range(300):
        y.append(3.8 * y[-1] * (1 - y[-1]))
    system = fitted(oe.PolynomialRegressor(degree=2), np.array(y), None, lags=1).linearise()
    assert system.operating_point.outputs == pytest.approx(1 - 1 / 3.8)
    assert system.A.item() == pytest.approx(2 - 3.8, abs=1e-4)


def test_an_integrator_is_taken_at_its_mean():
    y = np.cumsum(U[:, 0])
    with pytest.warns(UserWarning, match="no single equilibrium"):
        system = fitted(oe.RidgeReadout(0.0), y, lags=1, input_lags=0).linearise()
    assert system.operating_point.outputs == pytest.approx(y.mean())
    np.testing.assert_allclose(signal.dlsim(system, U)[1][:, 0], y, atol=1e-8)


def test_smoothing_on_a_logarithmic_scale():
    system = forecaster("smoothing").linearise(outputs=SALES[-1])
    assert np.abs(np.linalg.eigvals(system.A)).max() == pytest.approx(1)
    assert system.C.max() == pytest.approx(SALES[-1] / 2)


def test_what_cannot_be_trusted_is_said():
    with pytest.warns(LimitWarning):
        forecaster("reservoir").linearise([9, 9])
    with pytest.raises(ValueError, match="input_bits"):
        reservoir(oe.DelayReservoir(9, input_bits=8)).linearise()
    with pytest.raises(ValueError, match="dt"):
        forecaster("linear").linearise(dt=0)
