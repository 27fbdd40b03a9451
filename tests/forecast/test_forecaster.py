import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import orthoecho as oe
from benchmarks.problems import melbourne_errors, silverbox_errors
from orthoecho import Forecaster, PolynomialRegressor

PLAIN = {"trend": False, "season": None, "random_state": 0}


def system(n_rows, seed):
    u, y = np.random.default_rng(seed).uniform(-1, 1, n_rows), np.zeros(n_rows)
    y[:2] = seed / 10
    for t in range(2, n_rows):
        y[t] = 0.5 * y[t - 1] - 0.3 * y[t - 2] * u[t - 1] + u[t]
    return y, u


@pytest.mark.parametrize(
    "model",
    [
        oe.ReservoirRegressor(oe.DelayReservoir(30), degree=2),
        oe.ReservoirRegressor(oe.ReservoirStack([oe.EchoStateReservoir(9), oe.DelayReservoir(9)])),
        PolynomialRegressor(),
        oe.RidgeReadout(),
        oe.OrthogonalLeastSquares(),
        Ridge(),
    ],
)
def test_the_closed_loop_equals_stepping_by_hand(model):
    y, u = system(520, 0)
    y = np.c_[y, np.roll(y, 1) + u / 2]
    forecaster = Forecaster(model, [1, 2], 1, **PLAIN).fit(y[:500], u[:500])
    fitted, by_hand = forecaster.model_, y.copy()
    step = (
        fitted.stream().step if hasattr(fitted, "stream") else lambda row: fitted.predict([row])[0]
    )
    for t in range(500, 520):
        by_hand[t] = step([*by_hand[[t - 1, t - 2]].T.ravel(), u[t], u[t - 1]])
    for _ in range(2):
        np.testing.assert_allclose(forecaster.forecast(20, u[500:]), by_hand[500:], atol=1e-8)


def test_lags_never_cross_recordings_and_the_equation_is_found():
    ys, us = zip(*(system(60, seed) for seed in range(6)), strict=True)
    forecaster = Forecaster(PolynomialRegressor(), 3, 2).fit(list(ys), list(us))
    assert forecaster.equation(3) == "y[t] = 0.5*y[t-1] + 1*u[t] - 0.3*y[t-2]*u[t-1]"
    y, u = system(200, 7)
    np.testing.assert_allclose(forecaster.simulate(u, y[:3]), y, atol=1e-9)


def test_states_never_cross_recordings():
    (a, u), (b, v) = system(300, 1), system(300, 2)
    model = oe.ReservoirRegressor(oe.DelayReservoir(20), oe.RidgeReadout(1e-4), random_state=0)
    one, other = (Forecaster(model).fit(*pair) for pair in (([a, b], [u, v]), ([b, a], [v, u])))
    np.testing.assert_allclose(one.simulate(u, a[:9]), other.simulate(u, a[:9]), atol=1e-7)


def test_no_future_value_reaches_a_prediction():
    y, u = system(700, 0)
    forecaster = Forecaster(oe.ReservoirRegressor(oe.DelayReservoir(20)), **PLAIN).fit(
        y[:500], u[:500]
    )
    spoiled_y, spoiled_u = np.r_[y[500:600], y[:100]], np.r_[u[500:601], u[:99]]
    for horizon, n_clean in (1, 101), (10, 45):
        before = forecaster.backtest(y[500:], u[500:], horizon)[:n_clean]
        after = forecaster.backtest(spoiled_y, spoiled_u, horizon)[:n_clean]
        np.testing.assert_array_equal(before[:-1], after[:-1])
    assert forecaster.backtest(spoiled_y, spoiled_u)[100] + spoiled_y[100] == pytest.approx(
        forecaster.backtest(y[500:], u[500:])[100] + y[600]
    )


def test_a_long_default_free_run_stays_on_the_attractor():
    path = oe.lorenz63(3100, random_state=0)
    values = Forecaster(random_state=0).fit(path[:3000]).forecast(5000)
    assert oe.nrmse(path[3000:], values[:100]) < 0.05
    np.testing.assert_allclose(values.std(axis=0), path.std(axis=0), rtol=0.15)


def test_intervals_cover(rng):
    hits = []
    for _ in range(40):
        y = lfilter([1], [1, -0.8], rng.normal(size=830))
        low, high = (
            Forecaster(oe.RidgeReadout(1.0), 2, horizon=10, **PLAIN)
            .fit(y[:800])
            .forecast_interval(30)
        )
        hits.append((low < y[800:]) & (y[800:] < high))
    assert 0.85 < np.mean(hits) < 0.95


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=63, freq="D"),
        pd.date_range("2020-01-01", periods=63, freq="B"),
        pd.date_range("2020-01-01", periods=63, freq="QS"),
        pd.date_range("2020-03-28", periods=63, freq="h", tz="Europe/Madrid"),
        pd.date_range("2020-01-15", periods=63, freq=pd.DateOffset(months=1)),
        pd.period_range("2020-01", periods=63, freq="M"),
    ],
)
def test_a_date_index_is_filled_and_continued(index, tmp_path):
    series = pd.Series(np.sin(np.arange(60.0)), index[:60], name="level").drop(index[17])
    with pytest.warns(UserWarning, match="Filled 1 missing time step"):
        oe.save(Forecaster().fit(series), tmp_path / "model")
    forecast = oe.load(tmp_path / "model").forecast(3)
    assert (forecast.index.tolist(), forecast.name) == (index[60:].tolist(), "level")


def test_a_constant_series():
    np.testing.assert_allclose(Forecaster(random_state=0).fit(np.full(400, 2.5)).forecast(5), 2.5)


def test_melbourne_is_no_worse_than_the_seasonal_mean(public):
    public("melbourne/daily-min-temperatures.csv")
    errors = melbourne_errors()
    assert errors["ours"] <= min(errors["mean of the day of the year"], errors["mean of the month"])


def test_silverbox(public):
    public("silverbox/SNLS80mV.csv")

    def fit(y, u):
        return Forecaster(PolynomialRegressor(degree=3, n_terms=40), 6, 6).fit(y, u).simulate

    multisine, arrow = silverbox_errors(fit)
    assert multisine <= 0.28
    assert arrow <= 0.40


def test_outside_inputs_are_matched_by_date(rng):
    inputs = pd.DataFrame({"p": rng.normal(size=110)}, pd.date_range("2024", periods=110))
    y = 3 * inputs.p.rename("y") + 10
    forecaster = Forecaster().fit(y[:100], inputs[::-1])
    np.testing.assert_allclose(forecaster.forecast(10, inputs), y[100:], atol=1e-6)
    with pytest.raises(ValueError, match="X has no row for 2024-04-10"):
        forecaster.forecast(10, inputs[:100])


@pytest.mark.parametrize(
    "spell", [lambda d: d.date, lambda d: d.astype(str), lambda d: d.year.rename("year")]
)
def test_a_newest_first_trend_runs_on_forwards(spell, rng):
    y = pd.Series(
        np.arange(50) + 0.01 * rng.normal(size=50),
        spell(pd.date_range("1950", periods=50, freq="YS")),
    )
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_allclose(
            Forecaster().fit(y[::-1]).forecast(100), np.arange(50, 150), rtol=0.03
        )


SINE = np.sin(0.3 * np.arange(400))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(oe.ReservoirRegressor()),
        make_pipeline(StandardScaler(), oe.EchoStateReservoir(), Ridge()),
        TransformedTargetRegressor(
            make_pipeline(oe.ReservoirStack([oe.DelayReservoir()]), Ridge())
        ),
    ],
)
def test_a_wrapper_that_would_lose_the_memory_is_refused(model):
    with pytest.raises(ValueError, match="would lose its memory"):
        Forecaster(model).fit(SINE)


def test_a_pipeline_without_memory_works():
    model = make_pipeline(oe.DelayReservoir(30, mode="separated", random_state=0), Ridge(1e-9))
    assert oe.nmse(SINE[380:], Forecaster(model, **PLAIN).fit(SINE[:380]).forecast(20)) < 1e-4


@pytest.mark.parametrize("series", ["walk", "chaos"])
def test_setting_a_default_changes_nothing(series, rng, tmp_path):
    y = rng.normal(size=60).cumsum() if series == "walk" else oe.lorenz63(500, random_state=0)
    plain, changed = (
        Forecaster(random_state=0),
        Forecaster(random_state=0).set_params(model__recall=0.7),
    )
    oe.save(changed, tmp_path / "unfitted")
    for model in clone(changed), oe.load(tmp_path / "unfitted"):
        np.testing.assert_array_equal(model.fit(y).forecast(9), plain.fit(y).forecast(9))
    oe.save(changed.set_params(model__reservoir__n_nodes=99).fit(y), tmp_path / "fitted")
    tried = oe.load(tmp_path / "fitted").candidates_.query("method == 'delay reservoir'")
    assert set(tried["size"]) == (set() if series == "walk" else {0})  # 0 is the size as given.


def test_copying_fits_nothing(monkeypatch):
    forecaster = Forecaster(oe.RidgeReadout(1e-6), 2, **PLAIN).fit(SINE)
    with monkeypatch.context() as patch:
        patch.setattr(oe.RidgeReadout, "fit", None)
        copies = pickle.loads(pickle.dumps(forecaster)), copy.deepcopy(forecaster)
    assert {model.backtest_score_ for model in copies} == {forecaster.backtest_score_}
