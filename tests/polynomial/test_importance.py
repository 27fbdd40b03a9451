import json

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe
from orthoecho.polynomial.reading.dependence import Curves
from orthoecho.polynomial.reading.effects import local_effect


def figures_of(run, frame):
    frame.to_csv("t.csv", index=False)
    options = "--target", "y", "--folds", "0", "--time", "none", "--json", "-o", "m"
    return json.loads(run("fit", "t.csv", *options).out)


def pair(rng, correlation, n_rows=2000):
    a, other, c = rng.normal(size=(3, n_rows))
    return pd.DataFrame(
        {"a": a, "b": correlation * a + np.sqrt(1 - correlation**2) * other, "c": c}
    )


def test_the_shares_of_a_sum_of_correlated_normals(run, rng):
    X = pair(rng, 0.8)
    figures = figures_of(run, X.assign(y=X.sum(axis=1)))
    variance = 3 + 2 * 0.8
    tied = {"alone": (1 + 0.8) ** 2 / variance, "lost": (1 - 0.8**2) / variance}
    for name, shares in ("a", tied), ("b", tied), ("c", dict.fromkeys(tied, 1 / variance)):
        assert figures["importance"][name] == pytest.approx(shares, abs=0.035)
    assert {name: own["columns"] for name, own in figures["stand_ins"].items()} == {
        "a": ["b"],
        "b": ["a"],
    }
    assert json.loads(run("show", "m", "--json").out)["importance"] == figures["importance"]
    assert "a: 6" in run("show", "m").out


def test_a_near_copy_stands_in_even_within_a_product(run, rng):
    X = pair(rng, 0.9999, 1000)
    shares = figures_of(run, X.assign(y=X.a * (1 + X.c)))["importance"]
    assert max(shares["a"]["lost"], shares["b"]["lost"]) < 0.005
    halves = shares["a"]["alone"], shares["b"]["alone"], shares["c"]["lost"]
    assert halves == pytest.approx([0.5] * 3, abs=0.1)


def test_independent_inputs_keep_sobol_s_indices(run, rng):
    X = pair(rng, 0, 300).assign(site=rng.choice([*"pqr"], 300))
    figures = figures_of(run, X.assign(y=X.a + 2 * X.b + (X.site == "p")))
    assert not figures["correlated"]
    assert set(figures["importance"]["a"]) == {"alone", "total"}


def test_categories_and_numbers_stand_in_for_each_other(run, rng):
    size = rng.uniform(0, 3, 400)
    X = pd.DataFrame({"size": size, "grade": np.array([*"qrp"])[size.astype(int)]})
    X["c"] = rng.random(400)
    figures = figures_of(run, X.assign(y=size + X.c))
    assert {name: own["columns"] for name, own in figures["stand_ins"].items()} == {
        "size": ["grade"],
        "grade": ["size"],
    }
    # Within a grade the size has the variance 1/12, of 9/12 + 1/12 in all.
    assert figures["importance"]["size"]["lost"] == pytest.approx(0.1, abs=0.03)


def test_dependence_is_found_where_no_pair_is_correlated(rng):
    X = rng.normal(size=(500, 14))
    X[:, 0], X[:, 13] = X[:, 1:12].sum(axis=1), X[:, 12] ** 2
    curves = Curves.of(X, np.arange(14))
    assert sorted(curves.dependence(0).others) == [*range(1, 12)]
    assert curves.dependence(12).others == [13]


@pytest.mark.parametrize("n_rows", [12, 40, 300])
def test_chance_is_seldom_taken_for_dependence(rng, n_rows):
    def is_dependent():
        X = np.c_[rng.lognormal(0, 2, (n_rows, 6)), rng.random((n_rows, 2)) < 0.2]
        return any(map(Curves.of(X, np.arange(8)).dependence, range(8)))

    assert sum(is_dependent() for _ in range(40)) <= 2


def test_no_wavelength_of_a_spectrum_is_needed(run, public):
    figures = figures_of(
        run,
        pd.read_csv(public("tables/tecator.csv")).set_axis(
            [*(f"w{i}" for i in range(100)), "y"], axis=1
        ),
    )
    assert max(own["lost"] for own in figures["importance"].values()) < 0.05
    assert min(own["share"] for own in figures["stand_ins"].values()) > 0.99


def test_a_building_s_measures_follow_from_each_other_but_its_glazing_does_not(run, public):
    names = "compactness surface wall roof height facing glazing spread y".split()  # noqa: SIM905
    frame = pd.read_csv(public("tables/energy.csv")).set_axis(names, axis=1)
    shares = figures_of(run, frame)["importance"]
    assert max(shares[name]["lost"] for name in names[:5]) < 0.01
    for name in "surface", "height", "glazing":
        explained = frame.groupby(name).y.transform("mean").var() / frame.y.var()
        assert shares[name]["alone"] == pytest.approx(explained, abs=0.015)
    assert shares["glazing"]["lost"] > 0.04


def test_local_effects_are_the_parts_of_a_sum_whatever_the_correlation(rng):
    X = pair(rng, 0.95, 600).assign(site=rng.choice([*"pqr"], 600, p=[0.6, 0.3, 0.1]))
    X["hot"] = np.where(X.c > 0, "yes", "no")
    parts = {"a": X.a**2, "b": -3 * X.b, "site": X.site.map({"p": 4, "q": -1, "r": 2})}
    parts["hot"] = 2 * (X.hot == "yes")
    model = oe.PolynomialRegressor().fit(X, sum(parts.values()))
    for name, part in parts.items():
        found = local_effect(model.stages_, model.encode(X), name)
        expected = (
            (part - part[X[name].isin(found.seen)].mean()).groupby(X[name]).first()[found.points]
        )
        np.testing.assert_allclose(found.effects[:, 0], expected, atol=0.03)


def test_local_effects_never_leave_the_data(rng):
    a = rng.uniform(-1, 1, 3000)
    X = np.c_[a, a + 0.01 * rng.normal(size=3000)]
    # It is flat along the data, where partial dependence would rise to 100 at the ends.
    model = oe.PolynomialRegressor(degree=2, n_terms="all").fit(X, 100 * (X[:, 0] - X[:, 1]) ** 2)
    assert np.ptp(local_effect(model.stages_, X, "x0").effects) < 1
