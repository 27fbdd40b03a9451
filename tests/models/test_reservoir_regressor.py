import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from orthoecho import DelayReservoir, ReservoirRegressor, RidgeReadout, narma10, nmse

X, y = narma10(1500, random_state=0)


def small(readout=None, washout=50, **settings):
    readout = RidgeReadout(1e-4) if readout is None else readout
    return ReservoirRegressor(
        DelayReservoir(30, **settings), readout, washout=washout, random_state=0
    )


def error(model, X, y, n_train):
    return nmse(y[n_train:], model.fit(X[:n_train], y[:n_train]).predict(X[n_train:]))


@pytest.mark.parametrize("readout", [RidgeReadout(1e-4), Ridge(1e-4)])
def test_equals_transform_then_ridge(readout):
    model = small(readout).fit(X[:1000], y[:1000])
    states = model.reservoir_.transform(X)
    expected = Ridge(1e-4).fit(states[50:1000], y[50:1000]).predict(states)
    np.testing.assert_allclose(model.predict(X[1000:]), expected[1000:], atol=1e-8)
    np.testing.assert_allclose(model.predict(X[50:], warmup=X[:50]), expected[50:], atol=1e-8)
    np.testing.assert_allclose(model.predict(X, warmup=[])[50:], expected[50:], atol=1e-8)
    assert model.stream().step(X[1000]) == pytest.approx(expected[1000])


def test_recordings_each_start_from_rest():
    model = small().fit([X[:600], X[600:]], [y[:600], y[600:]])
    states = np.vstack([model.reservoir_.transform(rows)[50:] for rows in (X[:600], X[600:])])
    expected = Ridge(1e-4).fit(states, np.r_[y[50:600], y[650:]])
    np.testing.assert_allclose(model.readout_.predict(states), expected.predict(states), atol=1e-8)
    np.testing.assert_array_equal(model.predict([X[:9], X[9:20]])[1], model.predict(X[9:20]))


def test_a_stream_equals_predict_and_survives_bad_rows():
    model = small(input_noise=0.01, input_delays=[1]).fit(X, np.c_[y, -y])
    expected, stream = model.predict(X[:40]), model.stream()
    outputs = [*stream.run(X[:17])]
    for bad, message in (np.nan, "NaN"), ([1, 2], "one row of 1"), (1e308, "infinite"):
        with pytest.raises(ValueError, match=message):
            stream.step(bad)
    with pytest.raises(ValueError, match="infinite or NaN at row 1"):
        stream.run([[0.1], [1e308]])
    outputs += [stream.step(row) for row in X[17:40]]
    np.testing.assert_allclose(outputs, expected, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X[:40]), expected)


def test_a_stream_matches_a_series_by_name():
    frame = pd.DataFrame({"a": X[:, 0], "b": y})
    model = small().fit(frame, y)
    assert model.stream().step(frame.iloc[0][["b", "a"]]) == model.predict(frame)[0]


def test_prediction_noise_is_not_the_training_noise():
    model = small(state_noise=0.01).fit(X, y)
    replay = model.readout_.predict(model.reservoir_.transform(X))
    assert not np.allclose(model.predict(X, warmup=[]), replay)


@pytest.mark.parametrize("junk", [1e6, np.nan])
def test_targets_in_the_washout_are_ignored(junk):
    spoiled = np.r_[np.full(50, junk), y[50:]]
    first, second = (small(RidgeReadout()).fit(X, values).predict(X) for values in (y, spoiled))
    np.testing.assert_array_equal(first, second)


def test_a_refit_equals_a_fresh_fit():
    used = small().fit(np.c_[X, X][:300] * 7, y[:300]).fit(X, y)
    np.testing.assert_array_equal(used.predict(X), small().fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        (pd.DataFrame({"u": [0.0] * 70 + [np.inf]}), y[:71], "infinity at row 70, column 'u'"),
        (np.r_[X[:70], [[np.nan]]], y[:71], "NaN at row 70, column 0"),
        (X[:71], np.r_[y[:70], np.inf], "y contains infinity at row 70"),
        (X[:50], y[:50], "washout=50 leaves none of the 50 rows"),
        ([X, X[:9]], [y, y[:9]], "recording 1"),
        (X, y[:-1], "1500 rows but y has 1499"),
    ],
)
def test_bad_data_is_named_and_leaves_the_fit(inputs, targets, message):
    model = small().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(inputs, targets)
    np.testing.assert_array_equal(model.predict(X), before)


def test_nested_names_reach_a_default_reservoir():
    grid = {"reservoir__n_nodes": [1, 100]}
    search = GridSearchCV(ReservoirRegressor(random_state=0), grid, cv=TimeSeriesSplit(2))
    assert search.fit(X, y).best_estimator_.reservoir_.mask_.shape == (1, 100)


def test_the_state_matrix_is_never_held():
    X, y = narma10(100_000, random_state=0)
    model = ReservoirRegressor(random_state=0).fit(X[:99], y[:99])
    model.predict(X[:9])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6  # The states would take 320 MB.


def test_classic_santafe(santafe):
    classic = ReservoirRegressor(DelayReservoir.classic(), RidgeReadout(0))
    data = santafe[:4000, None], santafe[1:4001], 3000
    errors = [error(classic.set_params(random_state=seed), *data) for seed in range(10)]
    assert 0.019 < np.median(errors) < 0.027


def test_default_santafe(santafe):
    data = santafe[:4000, None], santafe[1:4001], 3000
    assert np.median([error(ReservoirRegressor(random_state=s), *data) for s in range(5)]) < 0.007


def test_default_narma10():
    errors = [error(ReservoirRegressor(random_state=s), *narma10(6000, s), 4000) for s in range(5)]
    assert np.median(errors) < 0.06


def test_untuned_products(santafe):
    def median(data):
        models = (ReservoirRegressor(degree="auto", random_state=seed) for seed in range(3))
        return np.median([error(model, *data(model.random_state)) for model in models])

    assert median(lambda seed: (santafe[:4000, None], santafe[1:4001], 3000)) < 0.004
    assert median(lambda seed: (*narma10(6000, seed), 4000)) < 0.02


def test_products_are_used_only_where_they_help(rng):
    u = rng.normal(size=(2000, 1))
    model = ReservoirRegressor(DelayReservoir(20, gamma=0.01), degree="auto", random_state=0)
    assert model.fit(u, u[:, 0] + rng.normal(size=2000)).degree_ == 1
    product = u[:, 0] * np.roll(u[:, 0], 2)
    assert error(model, u, product, 1500) < 0.01
    assert model.degree_ == 2
    stream = model.stream()
    np.testing.assert_allclose(
        [stream.step(row) for row in u[:11]], model.predict(u[:11]), atol=1e-9
    )


def test_a_readout_that_reads_its_features_again_changes_no_model():
    class Keeping(RidgeReadout):
        def fit_blocks(self, source):
            sources.append(source)
            return super().fit_blocks(source)

    sources = []
    model = small(Keeping()).fit(X[:300], y[:300]).fit(X, y)
    before = model.predict(X[:9])
    list(sources[0])
    np.testing.assert_array_equal(model.predict(X[:9]), before)


def test_a_mask_can_be_assigned():
    reservoir = DelayReservoir(5, gamma=0.3, bias=0.0).fit(X)
    reservoir.mask_ = np.ones((1, 5))
    expected = DelayReservoir(5, gamma=0.3, bias=0.0, mask=np.ones(5)).fit_transform(X)
    np.testing.assert_array_equal(reservoir.transform(X), expected)
