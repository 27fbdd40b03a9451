import time

import numpy as np
import pytest

import orthoecho as oe

X, y = oe.narma10(2000, random_state=0)


def small(reservoir=None, **settings):
    return oe.ReservoirRegressor(reservoir or oe.DelayReservoir(30), **settings)


def test_tuning_helps_on_new_data_and_repeats_by_seed():
    model = small()
    first, second = (
        oe.tune(model, X[:1500], y[:1500], trials=50, random_state=0) for _ in range(2)
    )
    np.testing.assert_array_equal(first.predict(X[1500:]), second.predict(X[1500:]))
    assert (model.get_params()["reservoir__beta"], hasattr(model, "readout_")) == (0.85, False)
    untuned = small(random_state=0).fit(X[:1500], y[:1500])
    assert oe.nmse(y[1500:], first.predict(X[1500:])) < 0.9 * oe.nmse(
        y[1500:], untuned.predict(X[1500:])
    )


def test_forward_validation_fits_only_earlier_rows(rng):
    A, b = rng.normal(size=(512, 5)), rng.normal(size=512)
    b += 9 * A[:, 0]
    readout = oe.RidgeReadout(validation="forward").fit(A, b)
    errors = [
        oe.RidgeReadout(readout.alpha_).fit(A[:t], b[:t]).predict(A[t : t + 64]) - b[t : t + 64]
        for t in range(256, 512, 64)
    ]
    assert readout.validation_error_ == pytest.approx(np.square(errors).mean() / b.var(), rel=0.003)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (small(oe.EchoStateReservoir(20), readout=oe.RidgeReadout(1e-6)), (X, y)),
        (small(oe.ReservoirStack([oe.DelayReservoir(9)] * 2), degree=2), ([X, X], [y, y])),
        (oe.Forecaster(small()), (None, y[:500])),
        (oe.ReservoirClassifier(oe.DelayReservoir(20)), oe.rings([1, 2], 50, random_state=0)),
        (oe.PolynomialRegressor(), (X[:200], np.sin(9 * X[:200, 0]))),
    ],
)
def test_each_kind_of_model_keeps_its_best_trial(model, data, tmp_path):
    oe.save(oe.tune(model, *data, trials=4, random_state=0), tmp_path / "model")
    record = oe.load(tmp_path / "model").tuning_
    assert np.isfinite(record["errors"]).sum() == 4
    assert record["error"] == min(record["errors"])


def test_a_space_of_ones_own_and_a_limit_in_seconds():
    started = time.monotonic()
    space = {"n_nodes": [5, 60], "gamma": (0.1, 1.0, "log")}
    tuned = oe.tune(small(oe.DelayReservoir(5)), X, y, seconds=1.5, space=space, random_state=0)
    assert tuned.reservoir_.n_states_ == 60
    assert time.monotonic() - started < 60
