import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import chebyshev, hermite_e, legendre

from orthoecho import PolynomialBasis, chebyshev_grid, chebyshev_zeros


def departure(basis, X, weights=None):
    P = basis.fit(X, sample_weight=weights).transform(X)
    weights = np.ones(len(X)) if weights is None else weights
    return np.abs(P.T * weights @ P / weights.sum() - np.eye(P.shape[1])).max()


def test_classical_families_match_numpy(rng):
    x, k = rng.uniform(2, 6, 37), np.arange(9)
    z, standard = (x - 4) / 2, (x - x.mean()) / x.std()
    for family, expected in {
        "chebyshev": chebyshev.chebvander(z, 8) * np.where(k, math.sqrt(2), 1),
        "legendre": legendre.legvander(z, 8) * np.sqrt(2 * k + 1),
        "hermite": hermite_e.hermevander(standard, 8) / np.sqrt([*map(math.factorial, k)]),
    }.items():
        ours = PolynomialBasis(family, 8, bounds=(2, 6)).fit_transform(x[:, None])
        np.testing.assert_allclose(ours, expected, atol=1e-12)


def test_chebyshev_is_orthogonal_on_its_zeros():
    np.testing.assert_allclose(chebyshev_zeros(9), chebyshev.chebpts1(9), atol=1e-15)
    grid = chebyshev_grid([7, 9], bounds=[(0, 1), (-5, 20)])
    assert departure(PolynomialBasis("chebyshev", 6, norm=np.inf), grid) < 1e-12


def test_data_is_orthogonal_at_degree_200(rng):
    basis = PolynomialBasis("data", 200)
    assert departure(basis, rng.uniform(size=(10_000, 1))) < 1e-10
    assert basis.degrees_.tolist() == [200]


def test_data_is_orthogonal_on_a_weighted_grid(rng):
    x = rng.exponential(size=12)
    grid = np.array(list(product(x, [0, 1, 5])))
    basis = PolynomialBasis("data", 5)
    assert departure(basis, grid, 1 + grid[:, 0]) < 1e-11
    assert basis.degrees_.tolist() == [5, 2]


@pytest.mark.parametrize("correlation", [0.5, 0.95])
def test_joint_is_orthogonal_on_correlated_points(rng, correlation):
    X = rng.multivariate_normal([0, 5, -9], correlation + (1 - correlation) * np.eye(3), 2000)
    basis = PolynomialBasis("joint", 6)
    assert departure(basis, X) < 1e-10
    assert len(basis.terms_) == 84


@pytest.mark.parametrize("family", ["data", "joint"])
def test_clustered_points_cap_the_degree(family):
    X, basis = np.append(np.linspace(-0.2, 0.2, 200), 1)[:, None], PolynomialBasis(family, 40)
    with pytest.warns(UserWarning, match="capped"):
        assert departure(basis, X) < 1e-8
    assert 4 < basis.degrees_[0] < 40


@given(
    st.integers(1, 4), st.integers(0, 5), st.sampled_from([0.5, 0.8, 1, np.inf]), st.integers(1, 4)
)
def test_term_sets_match_their_definition(n_inputs, degree, norm, interactions):
    basis = PolynomialBasis("legendre", degree, norm=norm, interactions=interactions)
    terms = basis.fit(np.eye(5)[:, :n_inputs]).terms_
    expected = [
        term
        for term in product(range(degree + 1), repeat=n_inputs)
        if np.linalg.norm(term, norm) <= degree + 1e-9 and np.count_nonzero(term) <= interactions
    ]
    assert sorted(map(tuple, terms)) == expected
    assert np.all(np.diff(terms.sum(axis=1)) >= 0)


def test_a_huge_term_set_is_refused(rng):
    with pytest.raises(ValueError, match="over 200,000 terms"):
        PolynomialBasis(degree=12).fit(rng.random((30, 100)))
