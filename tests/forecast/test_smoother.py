import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.holtwinters import Holt

import orthoecho as oe
from orthoecho.stages.smoothing import one_step_errors


def monthly(values):
    return pd.Series(values, pd.date_range("2000", periods=len(values), freq="MS"))


def test_the_damped_filter_is_holts(rng):
    y = rng.normal(0.3, 1, 50).cumsum()
    errors = one_step_errors(np.array([[0.4], [0.2], [0.9], [0], [0.3]]), y[:, None])
    start = {"initial_level": y[:3].mean() - 2 * 0.3, "initial_trend": 0.3}
    theirs = Holt(y, damped_trend=True, initialization_method="known", **start)
    theirs = theirs.fit(0.4, 0.2, damping_trend=0.9, optimized=False)
    np.testing.assert_allclose(errors[:, 0], theirs.resid)


def test_a_wandering_level_is_followed_and_its_intervals_cover(rng):
    ratios, hits = [], []
    for _ in range(30):
        season = 3 * np.sin(np.arange(84) * np.pi / 6)
        y = 100 + rng.normal(size=84).cumsum() + season
        model = oe.Forecaster(horizon=12, random_state=0).fit(monthly(y[:72]))
        ideal = y[71] - season[71] + season[72:]
        ratios.append([np.abs(y[72:] - values).mean() for values in (model.forecast(12), ideal)])
        low, high = model.forecast_interval(12)
        hits.append((low < y[72:]) & (y[72:] < high))
    assert np.divide(*np.sum(ratios, axis=0)) < 1.2
    assert 0.82 < np.mean(hits) < 0.98


def test_backtests_are_the_forecasts_and_see_no_future(rng):
    y = monthly(np.exp(rng.normal(0.02, 0.05, (72, 1)).cumsum() + np.arange(72) % 12 / 20))
    model = oe.Forecaster(random_state=0).fit(y[:60])
    assert str(model.model_) == "exponential smoothing"
    expected = model.forecast(6) - y[60:66]
    np.testing.assert_allclose(model.backtest(y[60:], horizon=6)[0, :, 0], expected)
    np.testing.assert_allclose(model.backtest(y[60:])[0, 0, 0], expected.iloc[0])


@pytest.mark.parametrize(("floor", "least"), [("auto", 0), (None, -19), (-5, -5)])
def test_a_floor(floor, least):
    model = oe.Forecaster(floor=floor, trend=True).fit(np.arange(60.0, 0, -1))
    np.testing.assert_allclose(model.forecast(20).min(), least, atol=1e-6)
    assert model.forecast_interval(20)[0].min() >= least - 1e-3


def test_a_zero_does_not_wreck_a_model_of_logarithms(rng):
    y = monthly(np.exp(rng.normal(0.04, 0.05, 60).cumsum()))
    model = oe.Forecaster(random_state=0).fit(y)
    assert model.candidates_.is_logarithmic[0]
    with pytest.warns(UserWarning, match=r"1 value\(s\) of 0 or less as unknown"):
        values = model.stream().run(3, [0, np.nan, np.nan])
    np.testing.assert_allclose(values, model.forecast(3))


def test_a_series_that_was_negative_has_no_floor():
    assert oe.Forecaster(trend=True).fit(np.arange(58.0, -2, -1)).forecast(20).min() < -20


def test_one_season_of_rows_does_not_collapse_the_intervals(rng):
    hits = []
    for _ in range(10):
        y = 50 + 8 * np.sin(np.arange(25) * np.pi / 6) + rng.normal(size=25)
        low, high = oe.Forecaster(season=12).fit(y[:13]).forecast_interval(12)
        hits.append((low < y[13:]) & (y[13:] < high))
    assert np.mean(hits) > 0.8
