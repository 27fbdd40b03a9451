import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from orthoecho import DelayReservoir, RidgeReadout


def problem(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(3, 1, (n_rows, n_features))
    y = X @ rng.normal(size=(n_features, 2)) + rng.normal(size=(n_rows, 2))
    return X, y, rng.uniform(0, 2, n_rows)


@given(st.integers(1, 200), st.integers(1, 30), st.sampled_from([1e-3, 1.0, 100.0]))
def test_matches_scikit_learn(n_rows, n_features, alpha):
    X, y, weights = problem(n_rows, n_features)
    ours, theirs = RidgeReadout(alpha).fit(X, y, weights), Ridge(alpha).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-7)


@pytest.mark.parametrize("alpha", [0, 1e-16])
def test_nearly_singular_classic_states(alpha, rng):
    u = rng.uniform(size=3000)
    S, y = (
        DelayReservoir.classic(gamma=0.1, random_state=0).fit_transform(u[:, None]),
        np.roll(u, 9),
    )
    centred = S - S.mean(axis=0)
    assert np.linalg.cond(centred) > 1e8
    system = np.vstack([centred, np.sqrt(alpha) * np.eye(50)])
    exact = np.linalg.lstsq(system, np.r_[y - y.mean(), np.zeros(50)], rcond=1e-14)[0]
    ours = RidgeReadout(alpha).fit(S, y)
    np.testing.assert_allclose(ours.predict(S), centred @ exact + y.mean(), atol=1e-5)


@pytest.mark.parametrize("n_rows", [5, 3000])
def test_no_penalty_gives_the_least_norm(n_rows):
    X, y, _ = problem(n_rows, 8)
    X = np.column_stack([X, 3 * X[:, 0], X[:, 1] - X[:, 2], np.full(n_rows, 0.1)])
    exact = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ y
    np.testing.assert_allclose(RidgeReadout(0).fit(X, y).coef_.T, exact, atol=1e-9)


@pytest.mark.parametrize("alpha", [0, "auto"])
def test_columns_in_wildly_different_units(alpha):
    X = problem(300, 3)[0]
    scaled = X * [1e-9, 1, 1e9] + [0, 1e6, 0]
    predicted = RidgeReadout(alpha).fit(scaled, X.sum(axis=1)).predict(scaled)
    np.testing.assert_allclose(predicted, X.sum(axis=1), atol=1e-6)


@given(st.lists(st.integers(1, 499), max_size=5, unique=True), st.sampled_from([0, 0.5, "auto"]))
def test_partial_fits_equal_one_fit(cuts, alpha):
    X, y, weights = problem(500, 12)
    pieces = RidgeReadout(alpha)
    for index, rows in enumerate(np.split(np.arange(500), sorted(cuts))):
        (pieces.partial_fit if index else pieces.fit)(X[rows], y[rows], weights[rows])
    whole = RidgeReadout(alpha).fit(X, y, weights)
    assert pieces.alpha_ == pytest.approx(whole.alpha_)
    np.testing.assert_allclose(pieces.predict(X), whole.predict(X), atol=1e-8)


@pytest.mark.parametrize("n_features", [1, 40, 150])
def test_auto_minimises_the_error_on_held_out_stretches(n_features):
    X, y, weights = problem(128, n_features)
    y = y[:, 0] + 5 * np.random.default_rng(1).normal(size=128)

    def held_out_error(alpha):
        total = 0
        for out in np.arange(128) // 16 == np.arange(8)[:, None]:
            fitted = Ridge(alpha).fit(X[~out], y[~out], weights[~out])
            total += weights[out] @ (fitted.predict(X[out]) - y[out]) ** 2
        return total

    ours = RidgeReadout().fit(X, y, weights)
    others = [held_out_error(ours.alpha_ * 10.0**power) for power in np.arange(-3, 3.5, 0.5)]
    assert held_out_error(ours.alpha_) <= 1.003 * min(others)
    np.testing.assert_allclose(ours.coef_, Ridge(ours.alpha_).fit(X, y, weights).coef_, atol=1e-8)


def test_auto_is_not_fooled_by_slowly_varying_noise(rng):
    def wander(n_columns):
        return np.repeat(rng.normal(size=(100, n_columns)), 20, axis=0)

    X, y = wander(40), wander(1)[:, 0]
    assert RidgeReadout().fit(X, y).predict(wander(40)).var() < 0.15


def test_threads_do_not_change_the_answer():
    X, y, _ = problem(9000, 100)
    answers = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            answers.append(RidgeReadout().fit(X, y).coef_)
    np.testing.assert_array_equal(*answers)


def test_a_failed_partial_fit_changes_nothing():
    X, y, _ = problem(200, 3)
    readout = RidgeReadout().partial_fit(X[:100], y[:100])
    with pytest.raises(ValueError, match="too large"):
        readout.partial_fit(X[100:] * 1e200, y[100:])
    readout.partial_fit(X[100:], y[100:])
    np.testing.assert_allclose(readout.coef_, RidgeReadout().fit(X, y).coef_)


def test_one_whole_weight_on_every_row_changes_nothing():
    X, y, _ = problem(30, 25)
    weighted = RidgeReadout().fit(X, y, np.full(30, 100))
    np.testing.assert_allclose(weighted.coef_, RidgeReadout().fit(X, y).coef_, atol=1e-9)
