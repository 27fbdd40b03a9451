from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

from orthoecho.core.blocks import Block, Source
from orthoecho.polynomial.fitting.prior import Prior, coefficients
from orthoecho.solvers.evidence import Regression


def log_variance(numbers, term):
    """The formula in the manual, for one term."""
    level, order, smoothness, decay, alone, linear = numbers[:6]
    importance, own_smoothness, own_alone = numbers[6:].reshape(3, -1)
    held = np.flatnonzero(term)
    total = level + order * (len(held) - 1) + linear * (sum(term) == 1)
    for j in held:
        total += importance[j] - (smoothness + own_smoothness[j]) * np.log(float(term[j]))
        total += (alone + own_alone[j]) * (len(held) == 1) - decay * (term[j] - 1) / 4
    return total


def random_prior(rng, n_inputs):
    start = Prior.start(n_inputs, n_inputs)
    return Prior(start.numbers + rng.normal(size=6 + 3 * n_inputs), start.centres, start.precisions)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("degree", [None, 4])
def test_the_likeliest_terms_are_those_of_an_exhaustive_search(seed, degree):
    prior, caps = random_prior(np.random.default_rng(seed), 4), np.array([6, 1, 0, 8])
    caps = caps.clip(max=degree or 99)
    every = [t for t in product(*map(range, caps + 1)) if 0 < sum(t) <= (degree or 99)]
    is_kept_anyway = lambda term: np.count_nonzero(term) == 1 and sum(term) <= 2  # noqa: E731
    every.sort(key=lambda term: (is_kept_anyway(term), log_variance(prior.numbers, term)))
    terms = prior.likeliest(caps, 20, degree)
    assert set(map(tuple, terms.tolist())) == set(every[-20:])
    expected = [log_variance(prior.numbers, term) for term in terms]
    np.testing.assert_allclose(np.log(prior.variances(coefficients(terms))), expected)


@pytest.mark.parametrize("width", [12, 60])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_posterior_is_that_of_plain_ridge_regression(width, is_weighted, rng):
    P, y, ratios = (
        rng.normal(1, 1, (25, width)),
        rng.normal(3, 1, (25, 2)),
        rng.lognormal(size=width),
    )
    weights = rng.uniform(0.5, 2, 25) if is_weighted else np.ones(25)

    def solve(rows):
        A = np.c_[np.ones(25), P][rows]
        inverse = np.linalg.inv(A.T * weights[rows] @ A + np.diag(np.r_[0, 1 / ratios]))
        return inverse @ A.T * weights[rows] @ y[rows], inverse

    left_out = [y[i] - np.r_[1, P[i]] @ solve(np.arange(25) != i)[0] for i in range(25)]
    expected, inverse = solve(np.arange(25))
    rows = Block(P, y, weights if is_weighted else None)
    for regression in (
        Regression.of(rows._replace(features=P.copy())),
        Regression.of_blocks(Source.of(*rows), rows._replace(features=P.copy())),
    ):
        posterior = regression.solve(ratios)
        np.testing.assert_allclose(posterior.weights, expected[1:], atol=1e-8)
        np.testing.assert_allclose(regression.left_out(posterior), left_out, atol=1e-5)
        determined = 1 - inverse.diagonal()[1:] / ratios
        np.testing.assert_allclose(regression.determined(posterior), determined, atol=1e-8)


def test_the_updates_end_at_the_peak_of_the_evidence(rng):
    prior = Prior.start(2, 2)
    of = coefficients(prior.likeliest(np.array([5, 5]), 20))
    P = rng.normal(size=(60, 20))
    P -= P.mean(axis=0)
    y = P @ (rng.normal(size=20) * random_prior(rng, 2).variances(of) ** 0.5) + 0.1 * rng.normal(
        size=60
    )
    regression = Regression.of(Block(P.copy(), y[:, None], None))
    for _ in range(60):
        posterior = regression.solve(prior.variances(of) / 0.01)
        prior = prior.updated(of, posterior.weights[:, 0] ** 2, regression.determined(posterior))

    def cost(numbers):
        covariance = P * np.exp(of.times(numbers)) @ P.T + 0.01 * np.eye(60)
        penalty = prior.precisions @ (numbers - prior.centres) ** 2 / 2
        return penalty - stats.multivariate_normal(cov=covariance).logpdf(y - y.mean())

    assert cost(prior.numbers) < optimize.minimize(cost, prior.numbers).fun + 0.05
