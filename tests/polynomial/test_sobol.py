"""Moments and Sobol indices, against closed forms and sums over grids."""

import json
import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone

import orthoecho as oe
from orthoecho.core.distributions import tabulate
from orthoecho.polynomial import marginals
from orthoecho.polynomial.reading import algebra
from orthoecho.polynomial.reading.factors import stated_points
from orthoecho.stages import Transform
from orthoecho.stages.curved import CurvedPolynomial
from tests.polynomial.by_hand import LOG, curved_model, holding


def on_a_grid(model, axes):
    """The figures of ``predict`` itself, where each input takes its values equally often."""
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    y = model.predict(grid.reshape(-1, len(axes))).reshape(*grid.shape[:-1], -1)
    every = set(range(len(axes)))

    def share(kept):
        means = y.mean(axis=tuple(every - set(kept))).reshape(-1, y.shape[-1])
        return means.var(axis=0) / y.var(axis=tuple(every))

    first, second = (
        np.array([share([i]) for i in every]),
        np.zeros((len(axes), len(axes), y.shape[-1])),
    )
    for i, j in combinations(every, 2):
        second[i, j] = second[j, i] = share([i, j]) - first[i] - first[j]
    total = np.array([1 - share(every - {i}) for i in every])
    return first.T, total.T, second.T, y.mean(axis=tuple(every)), y.var(axis=tuple(every))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("limits", [None, (-0.4, 0.5)])
def test_they_describe_what_is_predicted(seed, limits):
    model, _ = curved_model(rng := np.random.default_rng(seed), limits=limits)
    axes = rng.uniform(0.3, 4.3, (4, 9))
    given = [stats.rv_discrete(values=(x, np.full(9, 1 / 9))) for x in axes]
    first, total, second, mean, variance = on_a_grid(model, axes)
    indices, moments = model.sobol(given), model.moments(given)
    for output in range(3):  # The second output has no curve.
        tolerance = 1e-12 if output == 1 and limits is None else 0.005
        for found, expected in (
            (indices.first, first),
            (indices.total, total),
            (indices.second, second),
        ):
            np.testing.assert_allclose(found[output], expected[output], atol=tolerance)
        assert abs(moments.mean - mean)[output] < tolerance * np.sqrt(variance[output])
        assert moments.variance[output] == pytest.approx(variance[output], rel=2 * tolerance)
    np.testing.assert_array_equal(model.sobol(given).total, indices.total)


def test_a_polynomial_too_long_to_multiply_out_is_sampled(rng, monkeypatch):
    model, _ = curved_model(rng, limits=None)
    expected = model.sobol()
    monkeypatch.setattr(algebra, "_MOST_FACTORS", 1)
    np.testing.assert_allclose(model.sobol().total, expected.total, atol=0.005)
    np.testing.assert_allclose(model.sobol().second, expected.second, atol=0.005)


def test_a_lognormal_output_has_its_closed_form(rng):
    X, slopes = rng.normal(size=(60, 3)), np.array([0.6, 0.4, 0.2])
    line = oe.PolynomialRegressor(extrapolate=True).fit(X, X @ slopes).series_
    model = holding(
        CurvedPolynomial(None, line, Transform((LOG,), True)), X, distributions=stats.norm()
    )
    parts, whole = np.expm1(slopes**2), np.expm1(slopes @ slopes)
    np.testing.assert_allclose(model.sobol().first, parts / whole, atol=0.005)
    second = (np.outer(parts, parts) - np.diag(parts**2)) / whole
    np.testing.assert_allclose(model.sobol().second, second, atol=0.005)
    assert model.moments().mean == pytest.approx(np.sqrt(1 + whole), rel=1e-3)
    assert model.moments().variance == pytest.approx(whole * (1 + whole), rel=0.01)


def test_limits_within_a_distribution_are_integrated_exactly(rng):
    x = rng.normal(size=(30, 1))
    line = oe.PolynomialRegressor(extrapolate=True).fit(x, x[:, 0]).series_
    held = replace(line, input_limits=np.array([[0.3, np.inf]]))
    model = holding(CurvedPolynomial(None, held, None), x, bounds=(-1, 1))
    mean = 0.3 * stats.norm.cdf(0.3) + stats.norm.pdf(0.3)
    assert model.moments(stats.Normal()).mean == pytest.approx(mean, rel=1e-12)
    assert model.moments("uniform").mean == pytest.approx((1.3 * 0.3 + 0.91 / 2) / 2, rel=1e-12)


DISTRIBUTIONS = {
    "gamma": lambda: stats.gamma(0.5, 1, 2),
    "beta": lambda: stats.beta(0.5, 3),
    "lognormal": lambda: stats.lognorm(1.5),
    "Poisson": lambda: stats.poisson(3),
    "moved": lambda: stats.binom(9, 0.3, loc=0.1),
    "moved by place": lambda: stats.poisson(3, 0.1),
    "listed": lambda: stats.rv_discrete(values=([0.25, 1.5, 1e12], [0.2, 0.5, 0.3]))(loc=1),
    "huge Poisson": lambda: stats.poisson(1e9),
    "huge range": lambda: stats.randint(0, 10**9),
    "Zipf": lambda: stats.zipf(5.0),
    "Normal": lambda: stats.Normal(mu=1, sigma=2),
    "Uniform": lambda: stats.Uniform(a=1, b=2),
    "Binomial": lambda: stats.Binomial(n=7, p=0.3),
    "made": lambda: stats.make_distribution(stats.gamma)(a=2.0),
    "made discrete": lambda: stats.make_distribution(stats.poisson)(mu=2.0),
    "Mixture": lambda: stats.Mixture(
        [stats.Normal(), stats.Uniform(a=9, b=10)], weights=[0.3, 0.7]
    ),
    "truncated": lambda: stats.truncate(stats.Normal(), 0, 1),
    "transformed": lambda: stats.exp(0.5 * stats.Normal()),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_every_kind_of_distribution_keeps_its_moments(name):
    given = DISTRIBUTIONS[name]()
    points, masses = tabulate(given).T
    variance = given.var() if hasattr(given, "var") else given.variance()
    tolerance = 2e-4 if name.startswith(("huge", "Zipf")) else 1e-6
    assert masses @ points == pytest.approx(given.mean(), rel=tolerance)
    assert masses @ (points - masses @ points) ** 2 == pytest.approx(variance, rel=tolerance)


def test_stated_distributions_survive_cloning_pickling_and_files(rng, tmp_path, run):
    X = pd.DataFrame(rng.uniform(0, 3, (90, 3)), columns=[*"abc"]).assign(site=[*"xyz"] * 30)
    y = X.a * X.b + X.c**2 + (X.site == "x")
    given = [stats.uniform(1, 1), stats.exp(0.2 * stats.Normal()), None, "auto"]
    model = oe.PolynomialRegressor(distributions=given).fit(X, y)
    assert [pair is None for pair in stated_points(given, model.encoding)][:4] == [0, 0, 1, 1]
    expected = model.sobol(given).total
    assert np.abs(expected - model.sobol("data").total).max() > 0.05
    oe.save(model, path := tmp_path / "model.npz")
    for other in model, clone(model).fit(X, y), pickle.loads(pickle.dumps(model)), oe.load(path):
        np.testing.assert_array_equal(other.sobol().total, expected)
        assert other.moments() == model.moments()
    np.testing.assert_allclose(oe.load(path).fit(X, y).sobol().total, expected, atol=1e-3)
    shown = json.loads(run("show", path, "--json").out)["importance"]
    np.testing.assert_allclose([shown[name]["total"] for name in X], expected)


@pytest.mark.parametrize(
    "given",
    ["normal", 3, [stats.norm()], stats.gamma, stats.Normal, stats.norm(0, -1), stats.norm([0, 1])],
)
def test_bad_distributions_are_refused_by_fit(given, rng):
    with pytest.raises(ValueError, match="distribution"):
        oe.PolynomialRegressor(distributions=given).fit(rng.random((20, 2)), rng.random(20))


def test_a_normal_sample_is_not_taken_for_uniform():
    shares = []
    for rng in map(np.random.default_rng, range(20)):
        X = np.c_[rng.normal(size=100), rng.uniform(-1, 1, 100) * np.sqrt(3)]
        X /= X.std(axis=0)
        shares.append(oe.PolynomialRegressor().fit(X, X.sum(axis=1)).sobol().first[0])
    np.testing.assert_allclose(shares, 0.5, atol=0.04)


@pytest.mark.parametrize("count", [256, 257, 1000, 30_000])
def test_the_kept_points_stand_for_the_data_through_a_curve(count, rng):
    x = rng.lognormal(sigma=2, size=count)
    kept = marginals.summary(marginals.describe(x, None, None), count)
    assert len(kept.points) <= 256
    assert kept.masses @ kept.points == pytest.approx(x.mean())
    for curve in np.log, np.arcsinh, np.sqrt:
        assert kept.masses @ curve(kept.points) ** 2 == pytest.approx(
            np.mean(curve(x) ** 2), rel=5e-3
        )


def test_the_borehole_s_radius_of_influence_does_not_matter():
    lows, highs = [63070, 990, 63.1, 700, 1120, 9855], [115600, 1110, 116, 820, 1680, 12045]
    given = [stats.norm(0.1, 0.0161812), stats.lognorm(1.0056, scale=np.exp(7.71))]
    given += [stats.uniform(low, high - low) for low, high in zip(lows, highs, strict=True)]
    shares = stats.qmc.LatinHypercube(8, rng=0).random(200).T
    rw, r, tu, hu, tl, hl, length, k = columns = [
        d.ppf(q) for d, q in zip(given, shares, strict=True)
    ]
    log = np.log(r / rw)
    y = 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * k) + tu / tl))
    total = oe.PolynomialRegressor().fit(np.transpose(columns), y).sobol(given).total
    assert total[1] < 0.01
    assert total[0] == pytest.approx(0.69, abs=0.03)
