"""The default polynomial on easy things, outside its data, and on rows that are wrong."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.model_selection import RepeatedKFold

import orthoecho as oe
from benchmarks.problems import FUNCTIONS, SURROGATES, load_frame
from orthoecho import PolynomialRegressor, nmse, nrmse


def covers(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level)
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_of_many_inputs_is_exact(seed):
    X = np.random.default_rng(seed).random((1150, 50))
    model = PolynomialRegressor().fit(X[:150], X[:150].sum(axis=1))
    assert model.n_terms_ == 51
    assert nrmse(X.sum(axis=1), model.predict(X)) < 1e-9


def test_a_product_of_two_among_200_inputs_is_found(rng):
    X = rng.normal(size=(4000, 200))
    y = X[:, 3] + X[:, 7] * X[:, 198] + X[:, 9] ** 2
    model = PolynomialRegressor().fit(X[:3000], y[:3000])
    assert nrmse(y, model.predict(X)) < 1e-12
    assert model.formula(digits=6) == "1*x3 + 1*x7*x198 + 1*x9**2"


def test_pairs_that_were_screened_from_a_crowd_pay_for_it(rng):
    X = rng.normal(size=(1400, 400))
    y = X[:, 3] + X[:, 7] * X[:, 198] + X[:, 9] ** 2
    model = PolynomialRegressor().fit(X[:400], y[:400] + 0.3 * rng.normal(size=400))
    assert model.n_terms_ < 12
    assert nmse(y, model.predict(X)) < 0.003


def test_a_noisy_line_is_a_line():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 10, 2000)
        model = PolynomialRegressor().fit(x[:, None], y := 2 * x + rng.normal(size=2000))
        expected = np.polyval(np.polyfit(x, y, 1), [10.5, 100])
        np.testing.assert_allclose(model.predict([[10.5], [100]]), expected, rtol=1e-3)


def test_an_exact_line_goes_on():
    model = PolynomialRegressor().fit(x := np.arange(1.0, 21)[:, None], 2 * x[:, 0])
    np.testing.assert_allclose([model.predict([[100]]), *model.predict_interval([[100]])], 200)
    assert model.outside([[100], [10.5], [-3]]).tolist() == [True, False, True]


def test_a_trend_goes_on_and_its_wiggles_fade(rng):
    x = rng.uniform(0, 10, (500, 1))
    y = 2 * x[:, 0] + 0.5 * np.sin(2 * x[:, 0]) + 0.1 * rng.normal(size=500)
    model, far = PolynomialRegressor().fit(x, y), np.array([[5.0], [12], [20], [50]])
    np.testing.assert_allclose(model.predict(far), 2 * far[:, 0], rtol=0.1)
    low, high = model.predict_interval(far)
    assert np.all(np.diff(high - low) > 0)
    assert covers(model, far, 2 * far[:, 0] + 0.5 * np.sin(2 * far[:, 0])).all()


def test_a_wave_levels_off(rng):
    model = PolynomialRegressor().fit(x := rng.uniform(0, 10, (300, 1)), np.sin(x[:, 0]))
    assert np.abs(model.predict(np.linspace(-1e3, 1e3, 999)[:, None])).max() < 10


def test_a_row_off_the_line_of_correlated_inputs_is_outside(rng):
    X = rng.normal(size=(700, 1)) + 0.1 * rng.normal(size=(700, 2))
    model = PolynomialRegressor().fit(X[:400], X[:400] @ [1, 2] + 0.1 * rng.normal(size=400))
    assert model.outside([[1, -1], [1, 1]]).tolist() == [True, False]
    assert model.outside(X[400:]).mean() < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_logarithm_of_a_lognormal_input(seed):
    x = np.random.default_rng(seed).lognormal(0, 1.5, (5800, 1))
    model = PolynomialRegressor().fit(x[:800], np.log1p(x[:800, 0]))
    assert nmse(np.log1p(x[:, 0]), model.predict(x)) < 0.005
    assert not len(model.outliers_)


def test_a_power_law_shows_in_the_formula_and_survives_the_file(rng, tmp_path):
    table = pd.DataFrame(rng.lognormal(0, 1, (400, 2)), columns=["mass", "speed"])
    y = 3 * table.mass**0.7 / table.speed**1.3
    model = PolynomialRegressor().fit(table[:200], y[:200] * rng.lognormal(0, 0.01, 200))
    assert [stage.kind for stage in model.stages_[1:]] == ["transform", "polynomial", "transform"]
    assert "log(mass)" in model.formula(digits=3)
    np.testing.assert_allclose(model.predict(table), y, rtol=0.02)
    np.testing.assert_allclose(table.eval(model.formula()), model.predict(table), rtol=1e-10)
    oe.save(model, tmp_path / "law.npz")
    loaded = oe.load(tmp_path / "law.npz")
    np.testing.assert_array_equal(loaded.predict_interval(table), model.predict_interval(table))
    pd.testing.assert_frame_equal(loaded.candidates_, model.candidates_)
    assert len(PolynomialRegressor(transforms=False).fit(table, y).stages_) == 2


def test_a_logarithm_of_the_target_still_predicts_the_mean(rng):
    x = rng.uniform(0, 3, (2000, 1))
    model = PolynomialRegressor().fit(x, np.exp(2 * x[:, 0] + 0.5 * rng.normal(size=2000)))
    np.testing.assert_allclose(model.predict([[0.2], [2]]), np.exp([0.4, 4]) * np.exp(0.125), 0.06)


def test_concrete_ages_smoothly(public):
    public("tables/concrete.csv")
    X, y = load_frame("concrete")
    mix = pd.DataFrame([X.median()] * 9).assign(**{X.columns[-1]: np.linspace(180, 365, 9)})
    strengths = PolynomialRegressor().fit(X, y).predict(mix)
    np.testing.assert_allclose(strengths, 45, atol=6)
    assert np.abs(np.diff(strengths, 2)).max() < 0.5


@pytest.mark.parametrize(
    ("name", "bound"),
    [
        ("truss", 0.010),
        ("borehole", 0.002),
        ("oscillator", 0.2),
        ("g-function", 0.05),
        ("Morris", 0.18),
        ("hundred", 0.04),
    ],
)
def test_surrogates(name, bound):
    problem = SURROGATES[name]
    models = [PolynomialRegressor().fit(*problem.sample(seed)) for seed in range(3)]
    errors = [problem.error(model.predict) for model in models]
    assert np.median(errors) < bound
    assert 0.2 < np.median([m.validation_error_**0.5 for m in models]) / np.median(errors) < 2


def test_the_borehole_s_radius_of_influence_hardly_matters():
    problem = SURROGATES["borehole"]
    model = PolynomialRegressor(distributions=problem.distributions).fit(*problem.sample(0))
    assert model.sobol().total[1] < 1e-4
    assert model.sobol().total[0] == pytest.approx(0.69, abs=0.02)


def test_a_stated_distribution_suggests_a_curve(rng):
    x = np.linspace(1, 30, 60)[:, None]  # Evenly spaced, so the rows alone suggest none.
    y = np.sin(3 * np.log(x[:, 0])) + 0.01 * rng.normal(size=60)
    stated = PolynomialRegressor(distributions=stats.lognorm(1, scale=5)).fit(x, y)
    assert "log(x0)" in stated.formula(digits=3)
    assert "log(x0)" not in PolynomialRegressor().fit(x, y).formula(digits=3)


def test_intervals_cover_on_a_hundred_inputs():
    problem = SURROGATES["hundred"]
    fresh = map(np.concatenate, zip(*map(problem.sample, range(10, 15)), strict=True))
    X, y = fresh
    shares = [covers(PolynomialRegressor().fit(*problem.sample(s)), X, y).mean() for s in range(3)]
    assert 0.85 < np.mean(shares) < 0.97


def test_intervals_cover_the_fastest_yachts(public):
    public("tables/yacht.csv")
    X, y = map(np.asarray, load_frame("yacht"))
    held = np.zeros(len(y))
    for train, test in RepeatedKFold(n_splits=5, n_repeats=3, random_state=1).split(X):
        held[test] += covers(PolynomialRegressor().fit(X[train], y[train]), X[test], y[test]) / 3
    assert held[y > np.quantile(y, 0.8)].mean() > 0.75
    assert 0.85 < held.mean() < 0.97


def test_intervals_follow_noise_that_an_input_sets(rng):
    X = rng.uniform(0, 1, (6000, 3))
    y = np.sin(5 * X[:, 0]) + (0.05 + X[:, 1]) * rng.normal(size=6000)
    held = covers(PolynomialRegressor().fit(X[:1000], y[:1000]), X[1000:], y[1000:])
    by_fifth = pd.Series(held).groupby(X[1000:, 1] // 0.2).mean()
    np.testing.assert_allclose(by_fifth, 0.9, atol=0.07)


def test_intervals_follow_skewed_noise(rng):
    x = rng.uniform(0, 1, (6000, 1))
    y = 9 * x[:, 0] + rng.exponential(size=6000)
    low, high = PolynomialRegressor().fit(x[:2000], y[:2000]).predict_interval(x[2000:])
    np.testing.assert_allclose(
        [np.mean(y[2000:] < low), np.mean(y[2000:] > high)], 0.05, atol=0.025
    )


def test_a_small_failure_probability(rng):
    X = rng.lognormal(0, 0.2, (500_000, 3))
    y = X[:, 0] * X[:, 1] ** 2 / X[:, 2]
    noisy, chances = y[:700] + 0.05 * y.std() * rng.normal(size=700), []
    for rows in np.arange(700).reshape(7, 100):
        predicted = PolynomialRegressor().fit(X[rows], noisy[rows]).predict(X)
        chances.append(np.mean(predicted > np.quantile(y, 1 - 1e-4)))
    assert 7e-5 < np.median(chances) < 1.4e-4
    assert min(chances) > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_typo_in_an_input_of_noisy_rows_does_little_harm(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (2300, 3))
    y = X[:, 0] ** 2 * np.sin(X[:, 1]) + X[:, 2]
    typed, noisy = X[:300].copy(), y + 0.02 * rng.normal(size=2300)
    typed[7, seed] *= 10
    with warnings.catch_warnings(action="ignore"):
        model = PolynomialRegressor().fit(typed, noisy[:300])
    assert np.std(noisy - model.predict(X)) < 2.5 * 0.02


@pytest.mark.parametrize(("column", "noise"), [(0, 0), (3, 0), (3, 0.02)])
def test_one_tenfold_typo_is_set_aside(column, noise, rng):
    X = rng.uniform(1, 3, (2300, 3))
    y = X[:, 0] ** 2 * np.sin(X[:, 1]) + X[:, 2]
    table = np.c_[X[:300], y[:300] + noise * rng.normal(size=300)]
    clean = nrmse(y, PolynomialRegressor().fit(table[:, :3], table[:, 3]).predict(X))
    table[7, column] *= 10
    with pytest.warns(UserWarning, match=r"Set aside 1 row.*\(row 7\).*robust=False"):
        model = PolynomialRegressor().fit(table[:, :3], table[:, 3])
    assert model.outliers_.tolist() == [7]
    assert nrmse(y, model.predict(X)) < 2 * clean + 1e-9
    assert not len(PolynomialRegressor(robust=False).fit(table[:, :3], table[:, 3]).outliers_)


def test_a_typo_among_many_rows_and_its_copy_are_named(rng):
    X = rng.uniform(1, 3, (5000, 2))
    y = X[:, 0] * X[:, 1]
    y[4000] *= 100
    with pytest.warns(UserWarning, match="Set aside 2 row"):
        model = PolynomialRegressor().fit(np.r_[X, X[[4000]]], np.r_[y, y[4000]])
    assert model.outliers_.tolist() == [4000, 5000]
    assert model.predict([[2, 2]]) == pytest.approx(4)


def test_a_far_row_that_is_right_is_kept(rng):
    x = np.r_[rng.uniform(1, 3, 99), 30][:, None]
    assert not len(PolynomialRegressor().fit(x, x[:, 0] ** 2).outliers_)


@pytest.mark.parametrize("shape", [(30, 5), (60, 100), (200, 20)])
def test_the_validation_error_is_not_fooled_by_noise(shape, rng):
    fits = (
        PolynomialRegressor().fit(rng.random(shape), rng.normal(size=shape[0])) for _ in range(6)
    )
    assert 0.9 < np.mean([model.validation_error_ for model in fits]) < 1.15


@pytest.mark.parametrize("name", ["Ishigami", "borehole", "wing weight", "Friedman"])
def test_the_validation_error_is_that_of_new_rows(name):
    ratios = []
    for seed in range(4):
        X, y = FUNCTIONS[name].sample(2200, seed, noise=0.1)
        model = PolynomialRegressor().fit(X[:200], y[:200])
        ratios.append(
            model.validation_error_
            * y[:200].var()
            / np.mean((model.predict(X[200:]) - y[200:]) ** 2)
        )
        assert model.candidates_.query("is_chosen").error.item() == model.validation_error_
    assert 0.75 < np.mean(ratios) < 1.4


def test_a_field_is_fitted_as_well_as_its_components_one_by_one(rng):
    X, t = rng.uniform(-1, 1, (600, 5)), np.linspace(0, 1, 1000)
    shift, width, height, size, phase = X.T[:, :, None]
    Y = np.exp(-((t - 0.5 - shift / 5) ** 2) / (0.05 + width / 50)) * (2 + height)
    Y += size * np.sin(3 * t + phase)
    axes = PCA(8).fit(Y[:100])
    parts = [PolynomialRegressor().fit(X[:100], c).predict(X) for c in axes.transform(Y[:100]).T]
    by_hand = np.linalg.norm(axes.inverse_transform(np.transpose(parts)) - Y)
    assert (
        np.linalg.norm(PolynomialRegressor().fit(X[:100], Y[:100]).predict(X) - Y) < 1.2 * by_hand
    )


@pytest.mark.parametrize("n_outputs", [3, 30])
def test_exact_outputs_of_any_size_stay_exact(n_outputs, rng):
    X = rng.normal(size=(200, 6))
    Y = (np.c_[X, X[:, :3] * X[:, 3:]] @ rng.normal(size=(9, n_outputs)) + 5) * np.geomspace(
        1e-6, 1e6, n_outputs
    )
    Y[:, 1] = 7
    model = PolynomialRegressor().fit(X[:100], Y[:100])
    np.testing.assert_allclose(
        model.predict(X) / np.abs(Y).max(axis=0), Y / np.abs(Y).max(axis=0), atol=1e-9
    )


def test_every_term_of_500_inputs_is_refused_at_once(rng):
    X, y = rng.random((1000, 500)), rng.random(1000)
    tracemalloc.start()
    with pytest.raises(ValueError, match="over the memory budget"):
        PolynomialRegressor(degree=2, n_terms="all").fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("step", [0, 3])
def test_intervals_hold_where_the_model_has_few_values(step, rng):
    X = np.c_[rng.integers(2, size=3200), rng.random(3200)]
    y = step * X[:, 0] + rng.normal(size=3200)
    model = PolynomialRegressor().fit(X[:200], y[:200])
    assert covers(model, X, y).mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(("seed", "wild"), [(17, 1e6), (5, -999)])
def test_a_wild_target_gets_no_term_of_its_own(seed, wild):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 5, (200, 4))
    y = 10 + 3 * np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, 200)
    y[7] = wild
    with pytest.warns(UserWarning, match="row 7"):
        assert PolynomialRegressor().fit(X, y).outliers_.tolist() == [7]


@pytest.mark.parametrize("seed", [0, 2])
def test_curves_do_not_hide_an_exact_form(seed):
    X = np.random.default_rng(seed).normal(size=(500, 100))
    model = PolynomialRegressor().fit(X, X[:, 5] - 2 * X[:, 17] * X[:, 90] + X[:, 9] ** 2)
    assert model.formula(digits=3) == "1*x5 + 1*x9**2 - 2*x17*x90"


@pytest.mark.parametrize(("n_rows", "noise"), [(500, 2), (100, 4)])
def test_far_intervals_allow_for_a_noisy_parabola(n_rows, noise):
    far, covered = np.array([[13.0], [30.0]]), []
    for rng in map(np.random.default_rng, range(8)):
        x = rng.uniform(0, 10, (n_rows, 1))
        model = PolynomialRegressor().fit(x, x[:, 0] ** 2 + rng.normal(0, noise, n_rows))
        covered.append(covers(model, far, far[:, 0] ** 2))
    assert np.mean(covered) >= 0.75


def test_a_noisy_target_leaves_the_exact_ones_exact(rng):
    X = rng.uniform(1, 2, (100, 3))
    Y = np.c_[X, X[:, 0] * X[:, 1], rng.normal(size=100)]
    np.testing.assert_allclose(PolynomialRegressor().fit(X, Y).predict(X)[:, :4], Y[:, :4], 1e-8)


def test_ordinary_rows_are_not_outside_a_wide_table(rng):
    X = rng.random((600, 70))
    assert PolynomialRegressor().fit(X[:100], X[:100].sum(axis=1)).outside(X[100:]).mean() < 0.1
