import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from orthoecho.core.blocks import Block
from orthoecho.solvers.laplace import Laplace


def problem(rng, n_rows, n_columns, n_classes):
    X = rng.normal(size=(n_rows, n_columns))
    scores = X[:, :3] @ rng.normal(size=(3, n_classes)) + rng.gumbel(size=(n_rows, n_classes))
    return X - X.mean(axis=0), scores.argmax(axis=1), 1 / np.arange(1, n_columns + 1)


def settled(X, codes, variances, weights=None):
    posterior = Laplace(Block(X, codes, weights))
    for _ in range(5):
        posterior.refit(variances)
    return posterior


def log_chances(X, weights):
    scores = weights[0] + X @ weights[1:]
    return log_softmax(np.c_[0 * scores, scores] if scores.shape[1] == 1 else scores, axis=1)


def peak(X, codes, variances, n_scores):
    """The intercepts and weights, by a general optimiser."""

    def objective(flat):
        weights = flat.reshape(-1, n_scores)
        penalty = (weights**2 / np.r_[100, variances][:, None]).sum() / 2
        return penalty - log_chances(X, weights)[np.arange(len(X)), codes].sum()

    start = np.zeros((1 + X.shape[1]) * n_scores)
    return minimize(objective, start, method="L-BFGS-B").x.reshape(-1, n_scores)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_classes"), [(200, 6, 2), (20, 30, 2), (200, 6, 4), (20, 30, 3)]
)
def test_the_weights_are_the_posterior_s_peak(n_rows, n_columns, n_classes, rng):
    X, codes, variances = problem(rng, n_rows, n_columns, n_classes)
    expected = peak(X, codes, variances, n_classes if n_classes > 2 else 1)[1:].T
    slopes = settled(X, codes, variances).slopes * (1 if n_classes > 2 else -1)
    assert np.linalg.norm(slopes - expected) < 0.05 * np.linalg.norm(expected)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(200, 6), (20, 30)])
def test_how_far_weights_are_determined_follows_the_hessian(n_rows, n_columns, rng):
    X, codes, variances = problem(rng, n_rows, n_columns, 2)
    curvatures = np.exp(log_chances(X, peak(X, codes, variances, 1)).sum(axis=1))
    design = np.c_[np.ones(n_rows), X]
    covariance = np.linalg.inv(design.T * curvatures @ design + np.diag(1 / np.r_[100, variances]))
    expected = 1 - covariance.diagonal()[1:] / variances
    np.testing.assert_allclose(settled(X, codes, variances).determined()[0], expected, atol=0.02)


@pytest.mark.parametrize(("n_columns", "n_classes"), [(5, 2), (50, 2), (5, 3)])
def test_rows_left_out_match_refits(n_columns, n_classes, rng):
    X, codes, variances = problem(rng, 40, n_columns, n_classes)
    found, logs = settled(X, codes, variances).left_out(), []
    for row in range(len(X)):
        others = np.delete(X, row, axis=0), np.delete(codes, row)
        weights = peak(*others, variances, n_classes if n_classes > 2 else 1)
        logs.append(log_chances(X[[row]], found.sharpness * weights)[0, codes[row]])
    assert found.loss == pytest.approx(-sum(logs), rel=0.05)


def test_a_weight_is_a_count(rng):
    X, codes, variances = problem(rng, 50, 4, 3)
    counts = rng.integers(1, 4, len(X))
    weighted = settled(X, codes, variances, counts.astype(float))
    repeated = settled(X.repeat(counts, axis=0), codes.repeat(counts), variances)
    np.testing.assert_allclose(weighted.slopes, repeated.slopes, atol=0.01)
    assert weighted.left_out().loss == pytest.approx(repeated.left_out().loss, rel=0.01)
