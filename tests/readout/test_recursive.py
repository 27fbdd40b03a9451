import numpy as np
import pytest
from sklearn.linear_model import Ridge

import orthoecho as oe

X, y = oe.narma10(1200, random_state=0)


def online(**settings):
    readout = oe.RecursiveReadout(**settings)
    return oe.ReservoirRegressor(oe.DelayReservoir(30), readout, washout=20, random_state=0)


def test_without_forgetting_a_stream_learns_the_batch_fit():
    model = online(alpha=1e-8).fit(X[:200], y[:200])
    stream, before = model.stream(), model.predict(X[200:])
    predicted = [
        *stream.learn(X[200:900], y[200:900]),
        *map(stream.learn, X[900:1100], y[900:1100], strict=True),
    ]
    states = model.reservoir_.transform(X)

    def batch(stop):
        return Ridge(1e-8, solver="svd").fit(states[20:stop], y[20:stop]).predict(states[stop:])

    np.testing.assert_allclose(stream.run(X[1100:]), batch(1100), atol=1e-8)
    np.testing.assert_allclose(
        [predicted[0], predicted[777]], [batch(200)[0], batch(977)[0]], atol=1e-8
    )
    np.testing.assert_array_equal(model.predict(X[200:]), before)


def test_forgetting_weights_the_rows(rng):
    A, b = rng.normal(size=(300, 4)), rng.normal(size=(300, 2))
    readout = oe.RecursiveReadout(1e-10, 0.95).fit(A[:50], b[:50]).partial_fit(A[50:], b[50:])
    expected = Ridge(1e-10).fit(A, b, 0.95 ** np.arange(300)[::-1])
    np.testing.assert_allclose(readout.predict(A), expected.predict(A), atol=1e-8)


def test_a_long_quiet_spell_does_not_wind_it_up():
    stream = online(alpha=1e-6, forgetting=0.99).fit(X[:300], y[:300]).stream()
    stream.learn(np.full((100_000, 1), 0.25), np.full(100_000, 0.3))
    assert np.abs(stream.run(X[:50]) - 0.3).max() < 0.01
    assert oe.nmse(-y[600:], stream.learn(X, -y)[600:]) < 0.8


def test_other_readouts_say_what_to_change():
    with pytest.raises(ValueError, match="readout=RecursiveReadout"):
        oe.ReservoirRegressor(oe.DelayReservoir(5)).fit(X, y).stream().learn(0.1, 0.2)
