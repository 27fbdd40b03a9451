import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_score

from benchmarks.problems import FUNCTIONS, TABLES, load_table
from orthoecho import PolynomialRegressor, nrmse

FAMILIES = ["auto", "data", "joint", "chebyshev", "legendre", "hermite"]


def cubic(X):
    return 1 + X[:, 0] - 2 * X[:, 0] * X[:, 1] + X[:, 2] ** 3


@pytest.mark.parametrize(
    ("name", "n_rows", "target", "n_seeds"),
    [
        ("Ishigami", 100, 1e-9, 20),
        ("borehole", 200, 1.4e-3, 5),
        ("borehole", 1000, 1.9e-4, 3),
        ("wing weight", 500, 5e-4, 3),
        ("Friedman", 2000, 1e-10, 3),
    ],
)
def test_accuracy_with_all_defaults(name, n_rows, target, n_seeds):
    function = FUNCTIONS[name]
    models = [PolynomialRegressor().fit(*function.sample(n_rows, seed)) for seed in range(n_seeds)]
    errors = [function.error(model.predict) for model in models]
    assert np.median(errors) < target
    assert max(errors) < max(1e-5, 2 * target)


@pytest.mark.parametrize(
    ("name", "lasso"), list(zip(TABLES, [0.83, 3.54, 0.77, 0.640], strict=True))
)
def test_real_tables(public, name, lasso):
    public(TABLES[name][0])
    folds, scoring = KFold(5, shuffle=True, random_state=0), "neg_root_mean_squared_error"
    errors = -cross_val_score(PolynomialRegressor(), *load_table(name), cv=folds, scoring=scoring)
    assert errors.mean() < lasso
    assert errors.max() < 1.5 * lasso


@pytest.mark.parametrize("name", ["Filip", "Pontius", *(f"Wampler{i}" for i in range(1, 6))])
def test_nist_certified_coefficients(public, name):
    path = public(f"nist/{name}.dat")
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)", path.read_text(), re.M), dtype=float)
    (y, x), degree = np.loadtxt(path, skiprows=60).T, len(certified) - 1
    model = PolynomialRegressor(degree=degree, n_terms="all").fit(x[:, None], y)
    ours = np.abs(np.array(list(model.power_coefficients().values())) / certified - 1).max()
    numpys = np.abs(np.polynomial.Polynomial.fit(x, y, degree).convert().coef / certified - 1).max()
    # Pontius's constant is 1/1,700 of its mean, so one rounding of that mean is worth 2e-13.
    assert ours <= max(numpys, 2e-13)


@pytest.mark.parametrize("family", FAMILIES)
def test_formula_gradient_and_sobol_in_every_family(family, rng):
    X = rng.uniform(0, 2, (300, 3))
    model = PolynomialRegressor(family, extrapolate=True).fit(X, cubic(X))
    np.testing.assert_allclose(
        eval(model.formula(), {f"x{i}": X[:, i] for i in range(3)}), cubic(X), atol=1e-9
    )
    slopes = np.c_[1 - 2 * X[:, 1], -2 * X[:, 0], 3 * X[:, 2] ** 2]
    np.testing.assert_allclose(model.gradient(X), slopes, atol=1e-8)
    indices = model.sobol(stats.norm())
    np.testing.assert_allclose(indices.first, np.array([1, 0, 15]) / 20, atol=1e-8)
    np.testing.assert_allclose(indices.total, np.array([5, 4, 15]) / 20, atol=1e-8)


def test_a_long_formula_in_awkward_names_gives_the_predictions():
    X, y = FUNCTIONS["borehole"].sample(300, 0)
    frame = pd.DataFrame(X + np.eye(8)[1] * 1e9, columns=["well radius", "class", *"abcdef"])
    model = PolynomialRegressor().fit(frame, y)
    evaluated = frame.eval(model.formula(), engine="python")
    np.testing.assert_allclose(evaluated, model.predict(frame), rtol=1e-9)


def test_gradients_of_several_outputs_match_finite_differences():
    X, y = FUNCTIONS["Ishigami"].sample(300, 0)
    model = PolynomialRegressor().fit(X, np.c_[y, 1e6 * cubic(X)])
    points = np.vstack([X[:20], [0, 0, 99]])
    steps = [model.predict(points + h) - model.predict(points - h) for h in 1e-5 * np.eye(3)]
    expected = np.stack(steps, axis=-1) / 2e-5
    np.testing.assert_allclose(model.gradient(points), expected, rtol=1e-5, atol=1e-3)


def test_sobol_indices_of_ishigami():
    model = PolynomialRegressor(bounds=(-np.pi, np.pi)).fit(*FUNCTIONS["Ishigami"].sample(200, 0))
    first, second, both = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22500
    variance, indices = first + second + both, model.sobol()
    np.testing.assert_allclose(indices.first * variance, [first, second, 0], atol=1e-8)
    np.testing.assert_allclose(indices.total * variance, [first + both, second, both], atol=1e-8)


def test_sobol_on_the_data_uses_each_column_s_own_values(rng):
    X = np.c_[rng.exponential(size=500), rng.random(500) < 0.1]
    indices = PolynomialRegressor().fit(X, X[:, 0] ** 2 + 9 * X[:, 1]).sobol()
    variances = np.array([np.var(X[:, 0] ** 2), np.var(9 * X[:, 1])])
    np.testing.assert_allclose(indices.first, variances / variances.sum(), atol=1e-8)


@pytest.mark.parametrize(("name", "n_rows"), [("Ishigami", 200), ("wing weight", 500)])
def test_intervals_cover(name, n_rows):
    shares = []
    for seed in range(8):
        X, y = FUNCTIONS[name].sample(n_rows + 2000, seed, noise=0.1)
        low, high = PolynomialRegressor().fit(X[:n_rows], y[:n_rows]).predict_interval(X[n_rows:])
        shares.append(np.mean((low < y[n_rows:]) & (y[n_rows:] < high)))
    assert 0.87 < np.mean(shares) < 0.93


@pytest.mark.parametrize(("name", "n_rows"), [("borehole", 25), ("Friedman", 50), ("Ishigami", 12)])
def test_intervals_cover_on_small_tables(name, n_rows):
    shares = []
    for seed in range(10):
        X, y = FUNCTIONS[name].sample(n_rows + 500, 100 + seed, noise=0.1)
        low, high = PolynomialRegressor().fit(X[:n_rows], y[:n_rows]).predict_interval(X[n_rows:])
        shares.append(np.mean((low < y[n_rows:]) & (y[n_rows:] < high)))
    assert 0.84 < np.mean(shares) < 0.99


def test_a_small_linear_table_is_fitted_as_well_as_by_ridge(rng):
    ratios = []
    for _ in range(10):
        X = rng.normal(size=(540, 8))
        y = X.sum(axis=1) + 1.5 * rng.normal(size=540)
        fits = (model.fit(X[:40], y[:40]) for model in (PolynomialRegressor(), RidgeCV()))
        ratios.append(np.divide(*(nrmse(y[40:], fit.predict(X[40:])) for fit in fits)))
    assert np.mean(ratios) < 1.08


def test_the_indicators_of_one_column_are_never_multiplied(rng):
    X = np.c_[np.eye(4)[rng.integers(4, size=400)], rng.normal(size=400)]
    model = PolynomialRegressor().fit(X, (X[:, 0] + X[:, 1]) * (1 + X[:, 4]))
    assert model.series_.terms[:, :4].sum(axis=1).max() == 1
    np.testing.assert_allclose(model.predict([[0.25] * 4 + [1]]), 1)


@pytest.mark.parametrize(
    ("column", "message"),
    [(list("abcde"), "'b'.*identifiers"), (pd.date_range("2020", periods=5), "'b'.*dates")],
)
def test_a_column_that_cannot_be_used_is_named(column, message):
    with pytest.warns(UserWarning, match=message):
        PolynomialRegressor().fit(pd.DataFrame({"a": range(5), "b": column}), range(5))
    with pytest.raises(ValueError, match=message):
        PolynomialRegressor().fit(pd.DataFrame({"b": column}), range(5))


def test_pure_noise_keeps_next_to_nothing(rng):
    shapes = [(50, 3), (200, 8), (1000, 5), (100, 20), (500, 1), (30, 100)] * 2
    sizes = [
        PolynomialRegressor().fit(rng.random(s), rng.normal(size=s[0])).n_terms_ for s in shapes
    ]
    assert np.mean(sizes) < 2


def test_holds_nearby_and_levels_off_far_away_and_in_gaps(rng):
    x = np.r_[rng.uniform(0, 1, 80), rng.uniform(4, 5, 80)]
    model = PolynomialRegressor().fit(
        x[:, None], np.abs(np.sin(3 * x)) + 0.01 * rng.normal(size=160)
    )
    assert np.abs(model.predict(np.r_[np.linspace(-9, 14, 500), 1e300][:, None])).max() < 2
    X = rng.random((100, 3))
    model = PolynomialRegressor().fit(X, cubic(X))
    np.testing.assert_allclose(model.predict(1.2 * X - 0.1), cubic(1.2 * X - 0.1), atol=1e-9)
    free = PolynomialRegressor(extrapolate=True).fit(X, cubic(X))
    np.testing.assert_allclose(free.predict(50 * X), cubic(50 * X), rtol=1e-7)


def test_a_straight_fit_follows_a_long_tail(rng):
    X = rng.pareto(1, size=(200, 2))
    record = 1e6 * X.max(axis=0, keepdims=True)
    assert PolynomialRegressor().fit(X, X.sum(axis=1)).predict(record) == pytest.approx(
        record.sum()
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("n_terms", ["auto", 500])
def test_awkward_columns(family, n_terms, rng):
    A = np.c_[rng.random((120, 2)), rng.integers(3, size=120)]
    X = np.c_[A, A[:, 0], np.full(120, 7), A[:, 0] - A[:, 1]]
    model = PolynomialRegressor(family, 3, n_terms=n_terms).fit(X[:90], cubic(A)[:90])
    assert nrmse(cubic(A)[90:], model.predict(X[90:])) < 1e-6


@pytest.mark.parametrize("family", ["auto", "joint"])
@pytest.mark.parametrize(
    ("shape", "value"), [((1, 3), 4.0), ((2, 9), 0.0), ((50, 2), 0.1), ((9, 1), 1e12)]
)
def test_constant_targets(family, shape, value, rng):
    model = PolynomialRegressor(family).fit(rng.random(shape), np.full(shape[0], value))
    assert model.n_terms_ == 1
    np.testing.assert_allclose(model.predict(rng.random(shape)), value)
    assert not model.sobol().total.any()
    assert float(model.formula()) == pytest.approx(value)


def test_fewer_rows_than_inputs(rng):
    X = rng.normal(size=(80, 200))
    y = 2 * X[:, 5] - X[:, 77]
    assert nrmse(y[40:], PolynomialRegressor().fit(X[:40], y[:40]).predict(X[40:])) < 1e-9


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (-1e12, 0), (0.3048, 0), (1, 1e9)])
def test_order_and_units_of_columns_do_not_matter(scale, offset):
    X, y = FUNCTIONS["wing weight"].sample(300, 0, noise=0.01)
    X = X / X.std(axis=0)
    model = PolynomialRegressor(transforms=not offset)  # A logarithm minds where zero is.
    expected, moved = model.fit(X, y).predict(X), X[:, ::-1] * scale + offset
    predicted = model.fit(moved, y * scale + offset).predict(moved)
    np.testing.assert_allclose((predicted - offset) / scale, expected, rtol=1e-6)


def test_a_given_size_and_its_path():
    X, y = FUNCTIONS["borehole"].sample(200, 0)
    model = PolynomialRegressor(n_terms=12).fit(X, y)
    path = model.selection_path()
    assert (model.n_terms_, len(path), path.term[0]) == (12, 11, "P1(x0)")
    assert path.unexplained.iloc[-1] == pytest.approx(1 - model.score(X, y))


def test_a_small_budget_is_kept_and_all_rows_still_count(rng):
    X = np.c_[rng.random((60_000, 3)), np.arange(60_000) < 3]
    y = cubic(X) + 5 * X[:, 3] + 0.1 * rng.normal(size=60_000)
    PolynomialRegressor().fit(X[:99], y[:99])
    tracemalloc.start()
    model = PolynomialRegressor(memory_budget=4).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert nrmse(cubic(X) + 5 * X[:, 3], model.predict(X)) < 0.005


def test_whole_weights_and_copied_rows_are_no_more_evidence(rng):
    X = rng.uniform(-1, 1, (300, 3))
    y = cubic(X) + 0.1 * rng.normal(size=300)
    expected = PolynomialRegressor().fit(X, y).predict(X)
    for data in (X, y, np.full(300, 5)), (X.repeat(5, axis=0), y.repeat(5)):
        np.testing.assert_allclose(PolynomialRegressor().fit(*data).predict(X), expected, atol=1e-9)


def test_a_few_settings_repeated_are_fitted_exactly(rng):
    X = rng.integers(2, size=(200, 2))
    np.testing.assert_allclose(
        PolynomialRegressor().fit(X, X[:, 0] ^ X[:, 1]).predict(X), X[:, 0] ^ X[:, 1], atol=1e-9
    )


def test_a_dozen_rows_seldom_overfit(rng):
    errors = []
    for _ in range(30):
        X = rng.uniform(-1, 1, (212, 3))
        model = PolynomialRegressor().fit(X[:12], 2 * X[:12, 0] + 0.2 * rng.normal(size=12))
        errors.append(nrmse(2 * X[12:, 0], model.predict(X[12:])))
    assert np.quantile(errors, 0.9) < 0.3


@pytest.mark.parametrize("seed", range(6))
def test_a_quadratic_of_long_tailed_inputs(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 1.5, (2300, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2] ** 2
    model = PolynomialRegressor().fit(
        X[:300], y[:300] + 0.05 * y[:300].std() * rng.normal(size=300)
    )
    inside = (X[:300].max(axis=0) >= X).all(axis=1)
    assert nrmse(y[inside], model.predict(X[inside])) < 0.4
