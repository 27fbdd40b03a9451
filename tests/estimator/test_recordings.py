import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import orthoecho as oe

X, y = oe.narma10(400, random_state=0)
u = X[:, 0]
MODEL = oe.ReservoirRegressor(oe.DelayReservoir(10), random_state=0)


@pytest.mark.parametrize("form", [np.array, pd.Series, list])
@pytest.mark.parametrize("cuts", [[200], [150], [100, 250]])
def test_a_list_of_signals_is_recordings(form, cuts):
    tables, targets = np.split(X, cuts), np.split(y, cuts)
    expected = MODEL.fit(tables, targets).predict(tables, warmup=tables[::-1])
    signals = [form(table[:, 0].tolist()) for table in tables]
    signals = [s.rename(i) if form is pd.Series else s for i, s in enumerate(signals)]
    found = MODEL.fit(signals, [*map(form, targets)]).predict(signals, warmup=signals[::-1])
    assert MODEL.n_features_in_ == 1
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate(expected))


@pytest.mark.parametrize(
    ("rows", "targets"),
    [
        (list(X), list(y)),
        (list(np.c_[X, y]), y),
        (list(np.c_[X, y]), np.c_[y, y]),
        (np.c_[X, y].tolist(), np.c_[y, y].tolist()),
    ],
)
def test_a_list_of_rows_is_still_one_recording(rows, targets):
    expected = MODEL.fit(np.array(rows), np.array(targets)).predict(np.array(rows))
    np.testing.assert_array_equal(MODEL.fit(rows, targets).predict(rows), expected)


@pytest.mark.parametrize("cuts", [20, [7, 30, 90, 200, 333]])
def test_a_list_of_signals_is_sequences(cuts):
    model, tables = oe.ReservoirClassifier(oe.DelayReservoir(6), random_state=0), np.split(X, cuts)
    labels = np.arange(len(tables)) % 2
    expected = model.fit(tables, labels).predict_proba(tables)
    signals = np.split(u, cuts)
    np.testing.assert_array_equal(model.fit(signals, labels).predict_proba(signals), expected)


def test_forecasting_and_tuning_read_them_alike():
    ragged = [u[:150].tolist(), u[150:].tolist()]
    ours, theirs = (
        oe.Forecaster(oe.RidgeReadout()).fit(given).forecast(3)
        for given in (ragged, np.split(u, [150]))
    )
    np.testing.assert_array_equal(ours, theirs)
    assert oe.tune(MODEL, np.split(u, 2), np.split(y, 2), trials=3).n_features_in_ == 1


def test_what_takes_one_recording_says_so():
    assert oe.DelayReservoir(5).fit(list(np.c_[X, y])).n_features_in_ == 2
    with pytest.raises(ValueError, match="one recording at a time"):
        oe.DelayReservoir(5).fit(np.split(u, 2))


def test_a_readout_with_memory_is_refused():
    readout = make_pipeline(oe.EchoStateReservoir(5), Ridge())
    with pytest.raises(ValueError, match="EchoStateReservoir would lose its memory"):
        oe.ReservoirRegressor(oe.DelayReservoir(5), readout).fit(X, y)
