import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from fastcan import FastCan
from hypothesis import given
from hypothesis import strategies as st

import orthoecho as oe
from orthoecho import OrthogonalLeastSquares


def unexplained(P, y, columns, weights=None):
    """Each output's residual over its variance, by a plain least-squares fit."""
    roots = np.ones((len(P), 1)) if weights is None else np.sqrt(weights)[:, None]
    y = y.reshape(len(y), -1) * roots

    def residual(design):
        basis = np.linalg.qr(design).Q
        return np.square(y - basis @ (basis.T @ y)).sum(axis=0)

    return (residual(np.hstack([roots, roots * P[:, list(columns)]])) / residual(roots)).sum()


def naive_order(P, y, count, weights=None):
    order = []
    for _ in range(count):
        others = [column for column in range(P.shape[1]) if column not in order]
        order.append(min(others, key=lambda j: unexplained(P, y, [*order, j], weights)))
    return order


def correlated(n_rows, n_columns, seed, n_outputs=1):
    rng = np.random.default_rng(seed)
    P = rng.normal(size=(n_rows, n_columns)) + 2 * rng.normal(size=(n_rows, 1)) + 5
    P[:, 1:] += P[:, :-1]
    y = P @ rng.normal(size=(n_columns, n_outputs)) ** 3 + rng.normal(size=(n_rows, n_outputs))
    return P, y * 10.0 ** np.arange(n_outputs), rng.uniform(0, 2, n_rows)


@given(st.integers(0, 999), st.integers(1, 3), st.booleans())
def test_the_order_is_the_naive_greedy_one(seed, n_outputs, is_weighted):
    P, y, weights = correlated(40, 15, seed, n_outputs)
    weights = weights if is_weighted else None
    ols = OrthogonalLeastSquares(6, refine=False).fit(P, y, weights)
    assert ols.selected_.tolist() == naive_order(P, y, 6, weights)
    left = unexplained(P, y, ols.selected_, weights)
    assert ols.error_reduction_.sum() == pytest.approx(n_outputs - left)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_order_is_fastcans_on_a_large_matrix(order):
    P, y, _ = correlated(1500, 400, 0)
    ours = OrthogonalLeastSquares(70, refine=False).fit(np.asarray(P, order=order), y[:, 0])
    theirs = FastCan(70, verbose=0).fit(P, y)
    np.testing.assert_array_equal(ours.selected_, theirs.indices_)
    np.testing.assert_allclose(ours.error_reduction_, theirs.scores_, atol=1e-10)


def test_nearly_singular_reservoir_states():
    X, y = oe.narma10(4000, random_state=0)
    reservoir = oe.DelayReservoir.classic(gamma=0.1, random_state=0)
    states, readout = reservoir.fit_transform(X), OrthogonalLeastSquares(20, refine=False)
    expected = naive_order(states, y, 20)
    assert readout.fit(states, y).selected_.tolist() == expected
    by_blocks = oe.ReservoirRegressor(reservoir, readout, washout=0).fit(X, y)
    assert by_blocks.readout_.selected_.tolist() == expected
    np.testing.assert_allclose(by_blocks.predict(X, warmup=[]), readout.predict(states), atol=1e-6)


@pytest.mark.parametrize(
    ("refine", "columns", "share"), [(False, {2, 0}, 78.78), (True, {0, 1}, 99.29)]
)
def test_the_three_column_example(refine, columns, share):
    x = np.arange(3)
    P = np.exp(-((x[:, None] - x) ** 2) / 2)
    ols = OrthogonalLeastSquares(2, refine=refine, fit_intercept=False).fit(P, [-100, 100, 100])
    assert set(ols.selected_) == columns
    assert 100 * ols.error_reduction_.sum() == pytest.approx(share, abs=0.005)


def test_orthogonal_columns_give_the_best_subset(rng):
    P = np.linalg.qr(np.c_[np.ones(30), rng.normal(size=(30, 9))]).Q[:, 1:] * np.arange(1, 10)
    y = rng.normal(size=30)
    best = min(combinations(range(9), 4), key=lambda columns: unexplained(P, y, columns))
    assert set(OrthogonalLeastSquares(4, refine=False).fit(P, y).selected_) == set(best)


@given(st.integers(0, 999))
def test_after_refining_no_swap_helps(seed):
    P, y, _ = correlated(30, 12, seed, 2)
    chosen = set(OrthogonalLeastSquares(5).fit(P, y).selected_.tolist())
    swaps = [chosen - {out} | {new} for out in chosen for new in set(range(12)) - chosen]
    assert unexplained(P, y, chosen) <= min(unexplained(P, y, s) for s in swaps) * (1 + 1e-6)


@pytest.mark.parametrize("refine", [False, True])
def test_stops_at_an_error_level(refine):
    P, y, _ = correlated(200, 40, 1)
    chosen = OrthogonalLeastSquares(tol=0.003, refine=refine).fit(P, y).selected_
    assert unexplained(P, y, chosen) <= 0.003 < unexplained(P, y, chosen[:-1])


@pytest.mark.parametrize("criterion", ["loo", "bic"])
def test_finds_planted_columns_by_itself(criterion, rng):
    P = rng.normal(size=(2000, 20))
    y = P[:, [3, 11, 7]] @ [3, 2, 1] + 0.5 * rng.normal(size=2000)
    assert OrthogonalLeastSquares(criterion=criterion).fit(P, y).selected_.tolist() == [3, 11, 7]


def test_dependent_and_badly_scaled_columns(rng):
    A = rng.normal(size=(50, 3))
    P = np.c_[A * [1e-12, 1e12, 1] + [0, 0, 1e9], np.ones(50), np.zeros(50), A[:, 0] - A[:, 1]]
    ols = OrthogonalLeastSquares(99).fit(P, A.sum(axis=1))
    assert len(ols.selected_) == 3
    np.testing.assert_allclose(ols.predict(P), A.sum(axis=1), atol=1e-5)


def test_the_matrix_is_not_copied():
    P, y, weights = correlated(4000, 1000, 0)
    tracemalloc.start()
    OrthogonalLeastSquares(20).fit(P, y, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < P.nbytes / 3
