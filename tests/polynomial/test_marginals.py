import numpy as np
import pytest

from orthoecho import PolynomialRegressor
from orthoecho.polynomial.marginals import describe


@pytest.mark.parametrize("count", [1999, 2000, 2001, 2002, 2500, 3000, 3994, 3997, 4001, 50_000])
def test_merged_points_keep_the_ends_the_mass_and_the_mean(count):
    column = np.random.default_rng(count).lognormal(size=count)
    marginal = describe(column, None, None)
    assert len(marginal.points) == min(count, 2000)
    assert (np.diff(marginal.points) > 0).all()
    assert marginal.points[[0, -1]] == pytest.approx([column.min(), column.max()])
    assert marginal.masses.sum() == pytest.approx(1)
    assert marginal.points @ marginal.masses == pytest.approx(column.mean())


@pytest.mark.parametrize("n_rows", np.geomspace(30, 30_000, 21).astype(int).tolist())
def test_a_polynomial_is_found_at_every_size(n_rows):
    rng = np.random.default_rng(n_rows)
    X = np.column_stack([rng.normal(size=n_rows), rng.uniform(size=n_rows)])
    y = X[:, 0] ** 2 - X[:, 0] * X[:, 1]
    np.testing.assert_allclose(PolynomialRegressor().fit(X, y).predict(X), y, atol=1e-9)
