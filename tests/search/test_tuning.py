import time

import numpy as np
import pytest
from sklearn.base import clone

import orthoecho as oe
from orthoecho.search.validation import Sample, quick_error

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


@pytest.mark.parametrize(
    "reservoir",
    [
        oe.DelayReservoir.classic(n_nodes=20),
        oe.Setup(response_time=1e-6, delay=10.5e-6, mask_period=10e-6, n_nodes=20).twin(),
        oe.DelayReservoir(20, theta=0.5, output_bits=10),
    ],
)
def test_a_set_up_keeps_its_hardware_and_the_changes_are_told(reservoir, capsys):
    tuned = oe.tune(small(reservoir), X, y, trials=12, random_state=0)
    kept = "theta", "delay_offset", "oversampling", "integrator", "input_delays", "output_bits"
    assert all(getattr(tuned.reservoir_, name) == getattr(reservoir, name) for name in kept)
    told = capsys.readouterr().err
    assert len(tuned.tuning_["settings"]) > 1
    assert all(f"{name.split('__')[1]} from " in told for name in tuned.tuning_["settings"])


def test_a_setting_that_wins_only_in_the_last_window_is_not_taken(rng, capsys):
    u, rows = rng.uniform(-1, 1, 2000), np.arange(2000)
    # An echo of the input comes and goes, so that it misleads in all but the last quarter.
    echo = np.select([rows < 630, rows < 1500], [2.0, 0.0], 0.9) * np.roll(u, 40)
    model = small(oe.DelayReservoir(10), readout=oe.RidgeReadout(1e-6), random_state=0)
    data = Sample(u[:, None], u + 0.1 * rng.normal(size=2000) + echo)
    delayed = clone(model).set_params(reservoir__input_delays=(40,))
    assert quick_error(delayed, data, 0) < quick_error(model, data, 0)
    tuned = oe.tune(model, data.X, data.y, trials=3, space={"input_delays": [(40,)]})
    assert tuned.tuning_["settings"] == {}
    assert "changed nothing" in capsys.readouterr().err
