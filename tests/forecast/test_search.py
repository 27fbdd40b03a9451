import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

import orthoecho as oe
from benchmarks import forecasts
from orthoecho import Forecaster, PolynomialRegressor
from orthoecho.forecast import choice, folds, free_run
from orthoecho.forecast.runs import LimitWarning
from orthoecho.stages import Affine, Lags, Loop


def chosen(forecaster):
    return forecaster.candidates_.query("share > 0")


@pytest.mark.parametrize("n_rows", [1700, 2000])
def test_mackey_glass_is_delivered_as_it_was_scored(n_rows):
    y = oe.mackey_glass(n_rows + 100, random_state=0)
    forecaster = Forecaster(horizon=100, random_state=0).fit(y[:n_rows])
    assert oe.nmse(y[n_rows:], forecaster.forecast(100)) < 0.001


@pytest.mark.parametrize("model", [None, PolynomialRegressor(), oe.RidgeReadout()])
def test_a_stable_equation_holds_at_any_amplitude(model, rng):
    u = rng.uniform(-1, 1, 1000)
    forecaster = Forecaster(model, random_state=0).fit(lfilter([0, 1], [1, -0.99], u), u)
    assert forecaster.equation(4) == "y[t] = 0.99*y[t-1] + 1*u[t-1]"
    for size in 1.0, 1e6:
        with warnings.catch_warnings(action="error"):
            response = forecaster.simulate(np.full(2000, size), [0.0])
        assert response[-1] == pytest.approx(100 * size, rel=1e-6)


def test_a_stable_polynomial_holds_far_outside_its_rows(rng):
    u = rng.uniform(-1, 1, 600)
    forecaster = Forecaster(random_state=0).fit(lfilter([0, 1], [1, -0.9], u + u**2), u)
    assert forecaster.simulate(np.full(500, 50.0), [0.0])[-1] == pytest.approx(25_500, rel=1e-6)


def test_a_limit_that_acts_is_reported(rng):
    u = rng.uniform(-1, 1, 400)
    model = oe.ReservoirRegressor(oe.DelayReservoir(30), oe.RidgeReadout(1e-6))
    forecaster = Forecaster(model, random_state=0).fit(lfilter([0, 1], [1, -0.5], u), u)
    with warnings.catch_warnings(action="error"):
        forecaster.forecast(50, u)
    with pytest.warns(LimitWarning, match=r"for 10 step\(s\), first at step 41"):
        forecaster.forecast(50, np.r_[u[:40], np.full(10, 9.0)])


@pytest.mark.parametrize(("model", "most"), [(None, 1e-11), (PolynomialRegressor(), 1e-4)])
def test_rossler_is_followed_for_500_steps(model, most, public):
    data = np.load(public("chaos/rossler.npz"))
    y = data["series"]
    forecaster = Forecaster(model, horizon=500, random_state=0).fit(y[:5000])
    assert oe.nmse(y[5000:5500], forecaster.forecast(500)) < most


@pytest.mark.parametrize("model", [None, PolynomialRegressor(), oe.RidgeReadout()])
def test_noise_on_the_output_does_not_bias_an_equation(model, rng):
    u = rng.normal(size=3000)
    y = lfilter([0, 1, 0.5], [1, -1.5, 0.7], u)
    forecaster = Forecaster(model, random_state=0).fit(y + 0.3 * y.std() * rng.normal(size=3000), u)
    poles = np.linalg.eigvals(forecaster.linearise().A)
    np.testing.assert_allclose(np.poly(poles[np.abs(poles) > 1e-6]), [1, -1.5, 0.7], atol=0.02)


@pytest.mark.parametrize("name", ["tanks", "heating"])
@pytest.mark.parametrize("model", [None, PolynomialRegressor()])
def test_a_measured_system_beats_its_mean(name, model, public):
    deviation = np.load(public(f"systems/{name}.npz"))["y_test"].std()
    assert forecasts.system_errors(name, model, 0)[0] < 0.5 * deviation


def test_the_f16_polynomial_does_not_run_away(public):
    data = np.load(public("systems/f16.npz"))
    y, u = ([*data[key][:, :12_000]] for key in ("y_train", "u_train"))
    forecaster, truth = Forecaster(PolynomialRegressor()).fit(y, u), data["y_test"][1]
    assert forecasts.free_run_error(forecaster, truth, data["u_test"][1], 50) < 0.6 * truth.std()


def test_a_saturating_sensor_gets_a_state_space_model(rng):
    u = rng.normal(size=2500)
    y = np.tanh(0.4 * lfilter([0, 1, 0.5], [1, -1.5, 0.7], u))
    forecaster = Forecaster(random_state=0).fit(y[:1500] + rng.normal(0, 0.02, 1500), u[:1500])
    assert set(chosen(forecaster).method) == {"state space"}
    assert forecasts.free_run_error(forecaster, y[1500:], u[1500:], 30) < 0.03


def test_a_dead_time_is_found(rng):
    u = rng.normal(size=1500)
    y = lfilter([0] * 30 + [1], [1, -0.9], u)
    forecaster = Forecaster(PolynomialRegressor()).fit(y, u)
    assert forecaster.equation(3) == "y[t] = 0.9*y[t-1] + 1*u[t-30]"


def test_each_input_has_its_own_lags(rng):
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    y = lfilter([1], [1, -0.5], X.a) + lfilter([0, 0, 0, 2], [1, -0.5], X.b)
    forecaster = Forecaster(oe.RidgeReadout(0), 1, {"a": 0, "b": [3]}).fit(y, X)
    assert forecaster.equation(3) == "y[t] = 0.5*y[t-1] + 1*a[t] + 2*b[t-3]"
    with pytest.raises(ValueError, match="input_lags names 'c', but the inputs are: 'a', 'b'"):
        Forecaster(input_lags={"c": 1}).fit(y, X)


def test_unrelated_columns_are_modelled_apart(rng):
    y = lfilter([1], np.r_[1, np.zeros(23), -0.9], rng.normal(size=(1200, 8)), axis=0)
    forecaster = Forecaster(horizon=24, random_state=0).fit(y[:1000])
    assert "together" not in set(chosen(forecaster).variables)
    assert oe.nmse(y[1000:1024], forecaster.forecast(24)) < 0.3


def test_a_noisy_wave_on_a_trend_is_kept(rng):
    t = np.arange(650)
    y = 10 + 3 * np.sin(t / 4) + 0.02 * t
    for model in None, PolynomialRegressor():
        forecaster = Forecaster(model, random_state=0).fit(y[:600] + rng.normal(0, 0.3, 600))
        assert np.abs(forecaster.forecast(50) - y[600:]).max() < 0.7


def test_the_table_is_the_same_for_a_seed_and_in_a_file(tmp_path):
    y = oe.mackey_glass(500, random_state=0)
    one, other = (Forecaster(random_state=0).fit(y) for _ in range(2))
    oe.save(other, tmp_path / "model")
    table, loaded = one.candidates_, oe.load(tmp_path / "model")
    pd.testing.assert_frame_equal(table, loaded.candidates_)
    assert table.share.sum() == pytest.approx(1) and table.method.nunique() > 4
    np.testing.assert_array_equal(loaded.refit(y[:450]).forecast(9), one.refit(y[:450]).forecast(9))


def test_a_refit_that_runs_away_gives_way_to_its_trial(monkeypatch):
    def unstable(*arguments):
        fit = continued(*arguments)
        (member,) = fit.members
        (affine,) = member.model.stages
        loop = replace(member.model, stages=(Affine(1.5 * affine.weights, affine.offsets),))
        return fit._replace(members=(replace(member, model=loop),))

    continued, y = choice.continued, np.sin(0.3 * np.arange(450))
    monkeypatch.setattr(choice, "continued", unstable)
    forecaster = Forecaster(oe.RidgeReadout(), trend=False, season=None).fit(y[:400])
    assert not chosen(forecaster).is_refitted.any()
    np.testing.assert_allclose(forecaster.forecast(50), y[400:], atol=1e-6)


@pytest.mark.parametrize("lengths", [[1000], [40] * 30, [9, 700, 33], [30_000, 20_000]])
@pytest.mark.parametrize("horizon", [None, 4])
def test_no_fold_is_scored_on_a_row_that_it_was_fitted_to(lengths, horizon):
    rows = np.split(np.arange(float(sum(lengths)))[:, None], np.cumsum(lengths)[:-1])
    for fold in folds.blocked_folds(rows, horizon) + folds.forward_folds(rows[0], horizon or 1):
        truths = fold.truths(1)
        assert np.isfinite(truths[:, 0]).all()
        assert not np.isin(truths, np.concatenate(fold.training)).any()
        assert all(np.all(np.diff(piece[:, 0]) == 1) for piece in fold.training)


@pytest.mark.parametrize(
    "model", [oe.RidgeReadout(0), PolynomialRegressor(degree=2, n_terms="all")]
)
def test_the_free_run_s_gradient_matches_differences(model, rng):
    assert_free_run_matches_differences(model, rng)


def assert_free_run_matches_differences(model, rng):
    u = rng.uniform(-1, 1, (200, 1))
    y = np.c_[lfilter([0, 1], [1, -0.6], u[:, 0] ** 2), 5 * lfilter([1], [1, 0.3], u[:, 0])]
    y += rng.normal(0, 0.05, y.shape)
    lags, limits = (
        Lags(*np.array([[1, 2, 1, 2, 0, 1], [0, 0, 1, 1, 2, 2]])),
        np.outer([-1, 1], [np.inf] * 2),
    )
    loop = Loop(
        lags, clone(model).fit(lags.rows(np.c_[y, u]), y[2:]).stages_, 3, np.zeros(2), limits
    )
    problem = free_run._Runs(loop, *free_run._runs([np.c_[y, u]], 2, 30, 200))
    start = rng.normal(0, 0.01, problem.n_parameters)
    slopes = [
        (problem.at(start + step).loss - problem.at(start - step).loss) / 2e-6
        for step in 1e-6 * np.eye(len(start))
    ]
    np.testing.assert_allclose(-2 * problem.linearise(problem.at(start)).pull, slopes, atol=1e-4)


def cubic(u):
    y = np.zeros(len(u))
    for t in range(2, len(u)):
        y[t] = 0.8 * y[t - 1] - 0.1 * y[t - 1] ** 3 + 0.5 * u[t - 2]
    return y


def test_an_unstable_plant_under_feedback_keeps_its_equation(rng):
    wanted, y, u = np.repeat(rng.uniform(-1, 1, 40), 20), np.zeros(800), np.zeros(800)
    for t in range(1, 800):
        y[t] = 1.1 * y[t - 1] + u[t - 1] + 0.02 * rng.normal()
        u[t] = 0.6 * (wanted[t] - y[t])
    with pytest.warns(UserWarning, match="unstable without its feedback"):
        forecaster = Forecaster(oe.RidgeReadout(), 1, [1]).fit(y, u)
    np.testing.assert_allclose(forecaster.model_.coef_, [[1.1, 1]], atol=0.02)


def test_a_robust_polynomial_names_and_replaces_a_wild_value(rng):
    u = rng.uniform(-1, 1, 400)
    y = cubic(u) + 0.01 * rng.normal(size=400) + 10 * (np.arange(400) == 200)
    with pytest.warns(UserWarning, match=r"1 wild value\(s\), at row 200,"):
        forecaster = Forecaster(PolynomialRegressor(), 1, [2]).fit(y, u)
    assert oe.nrmse(cubic(u), forecaster.simulate(u, [0, 0])) < 0.02


def test_an_exact_polynomial_runs_far_out_with_no_warning(rng):
    u = rng.uniform(-1, 1, 600)
    forecaster = Forecaster(PolynomialRegressor()).fit(cubic(u), u)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(
            forecaster.simulate(3 * u, cubic(3 * u)[:8]), cubic(3 * u), atol=1e-9
        )


def test_a_long_dead_time_in_few_rows(rng):
    u = rng.normal(size=1300)
    y = lfilter([0] * 60 + [1], [1, -0.8], u)
    forecaster = Forecaster(oe.RidgeReadout()).fit(y[:1000] + rng.normal(0, 0.03, 1000), u[:1000])
    assert oe.nrmse(y[1000:], forecaster.forecast(300, u[1000:])) < 0.05


def test_a_system_that_nothing_explains_says_so(rng):
    with pytest.warns(UserWarning, match="better than their mean"):
        Forecaster(oe.RidgeReadout()).fit(rng.normal(size=200), rng.normal(size=200))


def test_a_printed_equation_holds_about_a_large_offset(rng):
    u = rng.normal(size=500)
    y = 1e5 + lfilter([0, 1], [1, -0.9], u) + rng.normal(0, 0.01, 500)
    forecaster = Forecaster(oe.RidgeReadout(0), 1, [1]).fit(y, u)
    value = eval(forecaster.equation().partition("=")[2], {"y": y, "u": u, "t": 500})
    assert value == pytest.approx(forecaster.forecast(1, [0.0])[0], abs=0.01)


def test_a_refit_needs_the_same_columns(rng):
    y, u = rng.normal(size=(2, 100))
    with pytest.raises(ValueError, match=r"1 variable\(s\) and 1 input\(s\), not 1 and 0"):
        Forecaster(oe.RidgeReadout(1.0), 1, 1).fit(y, u).refit(y)
