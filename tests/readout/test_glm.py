import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import PoissonRegressor

import orthoecho as oe
from orthoecho import GLMReadout

F, L = sm.families, sm.families.links
FAMILIES = {
    "normal": (F.Gaussian, lambda rng, mu: rng.normal(mu, 0.1)),
    "binomial": (F.Binomial, lambda rng, mu: rng.binomial(1, mu)),
    "poisson": (F.Poisson, lambda rng, mu: rng.poisson(mu)),
    "gamma": (F.Gamma, lambda rng, mu: rng.gamma(5, mu / 5)),
    "inverse_gaussian": (F.InverseGaussian, lambda rng, mu: rng.wald(mu, 20)),
}
LINKS = {
    "identity": (L.Identity, 3.0), "logit": (L.Logit, 0.2), "probit": (L.Probit, 0.2),
    "cloglog": (L.CLogLog, -0.3), "log": (L.Log, 0.5), "inverse": (L.InversePower, 1.5),
}  # fmt: skip
PAIRS = [("binomial", link) for link in ("logit", "probit", "cloglog")] + [
    (family, link)
    for family in FAMILIES
    if family != "binomial"
    for link in ("identity", "log", "inverse")
]


@pytest.mark.parametrize(("family", "link"), PAIRS)
def test_matches_statsmodels(family, link, rng):
    X, weights = rng.uniform(-1, 1, (900, 3)), rng.uniform(0.5, 2, 900)
    (kind, draw), (their_link, intercept) = FAMILIES[family], LINKS[link]
    y = draw(rng, their_link().inverse(X @ [0.4, -0.3, 0.1] + intercept))
    with warnings.catch_warnings(action="ignore"):
        theirs = sm.GLM(
            y, sm.add_constant(X), kind(their_link(), check_link=False), var_weights=weights
        ).fit(tol=1e-13)
    ours = GLMReadout(family, link).fit(X, y, weights)
    np.testing.assert_allclose([ours.intercept_, *ours.coef_], theirs.params, atol=1e-6)
    np.testing.assert_allclose(ours.predict(X), theirs.mu, rtol=1e-6)


def test_the_penalty_matches_scikit_learn(rng):
    X = rng.normal(size=(9000, 5))
    y = rng.poisson(np.exp(X @ rng.normal(size=5) / 3))
    theirs = PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    np.testing.assert_allclose(
        GLMReadout("poisson", alpha=900).fit(X, y).coef_, theirs.coef_, atol=1e-7
    )


@pytest.mark.filterwarnings("error")
def test_converges_on_nearly_singular_states(rng):
    u = rng.uniform(size=(3000, 1))
    y = rng.poisson(np.exp(np.roll(u[:, 0], 8)))
    reservoir = oe.DelayReservoir.classic(gamma=0.1, random_state=0)
    model = oe.ReservoirRegressor(reservoir, GLMReadout("poisson"), washout=0).fit(u, y)
    basis = np.linalg.qr(sm.add_constant(model.reservoir_.transform(u))).Q
    theirs = sm.GLM(y, basis, F.Poisson()).fit()
    np.testing.assert_allclose(model.predict(u, warmup=[]), theirs.mu, rtol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separable_classes_give_finite_weights(link, rng):
    X = rng.normal(size=(200, 3))
    model = GLMReadout("binomial", link).fit(X, X[:, 0] > 0)
    assert np.isfinite(model.coef_).all()
    np.testing.assert_allclose(model.predict(X), X[:, 0] > 0, atol=1e-6)


def test_targets_outside_the_family_are_named():
    with pytest.raises(ValueError, match="above 0, but fitted row 1 has -2"):
        GLMReadout("gamma").fit([[0], [1], [2]], [1, -2, 3])
