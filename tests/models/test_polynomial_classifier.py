import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import orthoecho as oe
from benchmarks.problems import load_frame
from orthoecho.polynomial.fitting import classifying
from orthoecho.stages import Transform
from tests.export.test_c_source import in_c


def labelled(rng, n_rows, n_inputs, log_odds):
    """Normal inputs, their labels, and the true probabilities."""
    X = rng.normal(size=(n_rows, n_inputs))
    chances = expit(log_odds(X))
    return X, rng.random(n_rows) < chances, chances


def bent(X):
    return 2 * np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]


def skewed(rng):
    X = rng.lognormal(sigma=2, size=(400, 2))
    return X, np.log(X[:, 0]) * np.log(X[:, 1]) > rng.logistic(size=400)


@pytest.mark.parametrize(
    ("n_rows", "n_inputs", "log_odds", "allowed"),
    [
        (1500, 6, bent, 0.04),
        (500, 8, lambda X: X.sum(axis=1), 0.03),
        (1000, 50, lambda X: 8 * X[:, 33] * X[:, 47], 0.04),
        (2000, 10, lambda X: 20 * X[:, 3] * X[:, 7] * X[:, 9], 0.04),
        (200, 4, lambda X: 1000 * X.sum(axis=1), 0.08),
        (300, 10, lambda X: 0 * X[:, 0], 0.02),
    ],
    ids=["bent", "linear", "a pair", "three at once", "separable", "noise"],
)
def test_the_log_loss_is_near_the_least_possible(n_rows, n_inputs, log_odds, allowed, rng):
    model = oe.PolynomialClassifier().fit(*labelled(rng, n_rows, n_inputs, log_odds)[:2])
    X, y, chances = labelled(rng, 5000, n_inputs, log_odds)
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, chances) + allowed


def test_probabilities_are_calibrated(rng):
    model = oe.PolynomialClassifier().fit(*labelled(rng, 2000, 6, bent)[:2])
    X, _, truth = labelled(rng, 5000, 6, bent)
    stated = model.predict_proba(X)[:, 1]
    for fifth in np.array_split(np.argsort(stated), 5):
        assert stated[fifth].mean() == pytest.approx(truth[fifth].mean(), abs=0.05)


def test_the_weights_are_the_peak_of_the_penalised_likelihood(rng):
    X, y, _ = labelled(rng, 200, 3, bent)
    model = oe.PolynomialClassifier(degree=3).fit(X, y)
    terms, variances = model.series_.features(X), model.series_.scales**2

    def objective(weights):
        scores = weights[0] + terms @ weights[1:]
        return np.sum(np.logaddexp(0, scores) - y * scores) + weights[1:] ** 2 @ (0.5 / variances)

    weights = minimize(objective, np.zeros(model.n_terms_)).x
    expected = expit(weights[0] + terms @ weights[1:])
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expected, atol=1e-4)


def test_another_library_s_readout_applies_the_same_prior(rng):
    X, y, _ = labelled(rng, 300, 4, bent)
    theirs = oe.PolynomialClassifier(readout=LogisticRegression(tol=1e-9, max_iter=2000))
    expected = oe.PolynomialClassifier().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(theirs.fit(X, y).predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("setting", [{"class_weight": "balanced"}, {"threshold": "auto"}])
def test_the_readout_can_favour_a_rare_class(setting, rng):
    X, y, _ = labelled(rng, 1500, 3, lambda X: X[:, 0] ** 2 + X[:, 1] - 4.5)
    plain = oe.PolynomialClassifier().fit(X, y)
    model = oe.PolynomialClassifier(readout=oe.ClassifierReadout(**setting)).fit(X, y)
    assert recall_score(y, model.predict(X)) > recall_score(y, plain.predict(X))
    assert model.readout.alpha == "auto"


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
@pytest.mark.parametrize("strategy", ["multinomial", "ova", "ava", "hierarchical"])
def test_every_readout_tells_rings_apart(strategy, link):
    model = oe.PolynomialClassifier(readout=oe.ClassifierReadout(strategy, link))
    model.fit(*oe.rings([1, 2, 3], 100, random_state=0))
    assert model.score(*oe.rings([1, 2, 3], 300, random_state=1)) > 0.97


def test_skewed_inputs_get_curves_unless_told_otherwise(rng):
    (X, y), (fresh, truth) = skewed(rng), skewed(rng)
    curved, plain = (oe.PolynomialClassifier(transforms=on).fit(X, y) for on in (True, False))
    assert isinstance(curved.stages_[0], Transform)
    assert plain.stages_[0] is plain.series_
    losses = [log_loss(truth, model.predict_proba(fresh)) for model in (curved, plain)]
    assert losses[0] < 0.95 * losses[1]


def test_curves_and_scales_reach_the_file_and_c(rng, run, tmp_path):
    X, y = skewed(rng)
    model = oe.PolynomialClassifier().fit(X, y)
    rows = np.vstack([X, 100 * X[:20]])
    expected = model.predict_proba(rows)
    oe.save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(oe.load(tmp_path / "model.npz").predict_proba(rows), expected)
    assert f"PolynomialClassifier of {model.n_terms_} terms" in run("show", "model.npz")[0]
    chances = in_c(model, tmp_path, "label = model_classify(x, y);", rows=rows)[0]
    np.testing.assert_allclose(chances, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("settings", "n_terms"),
    [({"degree": 1}, 4), ({"n_terms": 5}, 5), ({"degree": 2, "n_terms": "all"}, 10)],
)
def test_a_given_size_holds(settings, n_terms, rng):
    X, y, _ = labelled(rng, 300, 3, bent)
    assert oe.PolynomialClassifier(**settings).fit(X, y).n_terms_ == n_terms


@pytest.mark.parametrize("family", ["data", "joint", "chebyshev", "legendre", "hermite"])
def test_every_family_learns(family, rng):
    model = oe.PolynomialClassifier(family).fit(*labelled(rng, 600, 3, bent)[:2])
    assert model.score(*labelled(rng, 2000, 3, bent)[:2]) > 0.72


def test_a_class_may_have_one_row(rng):
    X, y, _ = labelled(rng, 100, 2, lambda X: 20 * X[:, 0])
    model = oe.PolynomialClassifier().fit(X, np.r_[2, y[1:]])
    assert model.predict_proba(X).shape == (100, 3)
    assert model.score(X[1:], y[1:].astype(int)) > 0.9


def test_constant_columns_change_nothing(rng):
    X, y, _ = labelled(rng, 200, 3, bent)
    wider = np.c_[X, np.full(200, 7.0)]
    expected = oe.PolynomialClassifier().fit(X, y).predict_proba(X)
    found = oe.PolynomialClassifier().fit(wider, y).predict_proba(wider)
    np.testing.assert_allclose(found, expected, atol=0.02)
    alone = oe.PolynomialClassifier().fit(wider[:, 3:], y).predict_proba(wider[:, 3:])
    np.testing.assert_allclose(alone[:, 1], y.mean(), atol=1e-6)


def test_repeated_settings_are_evidence(rng):
    table = pd.DataFrame({name: rng.choice(["no", "yes"], 4000) for name in "abc"})
    chances = np.where(table.a == table.b, 0.6, 0.4)
    model = oe.PolynomialClassifier().fit(table, rng.random(4000) < chances)
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], chances, atol=0.05)


def test_weights_that_are_no_counts_have_no_scale(rng):
    (X, y, _), weights = labelled(rng, 200, 3, bent), rng.random(200)
    small, large = (oe.PolynomialClassifier().fit(X, y, weights * k) for k in (2**-10, 2**10))
    np.testing.assert_allclose(small.predict_proba(X), large.predict_proba(X))


def test_a_sample_for_the_prior_keeps_a_rare_class(rng, monkeypatch):
    monkeypatch.setattr(classifying, "_TRIAL_VALUES", 400_000)
    X, y, chances = labelled(rng, 30_000, 4, lambda X: X[:, 0] ** 2 + X[:, 1] - 9)
    model = oe.PolynomialClassifier().fit(X, y)
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.3 * chances.mean()


@pytest.mark.parametrize(
    ("name", "error", "loss"),
    [("glass", 0.31, 0.9), ("ionosphere", 0.09, 0.25), ("credit_g", 0.27, 0.53)],
)
def test_real_tables(name, error, loss, public):
    public(f"labels/{name}.csv")
    X, y = load_frame(name)
    folds = StratifiedKFold(3, shuffle=True, random_state=7)
    chances = cross_val_predict(oe.PolynomialClassifier(), X, y, cv=folds, method="predict_proba")
    assert np.mean(np.unique(y)[chances.argmax(axis=1)] != y) < error
    assert log_loss(y, chances) < loss


def test_only_the_ratios_of_weights_matter(rng):
    X, y, _ = labelled(rng, 300, 6, bent)
    weights = rng.integers(1, 4, 300)
    small, large = (oe.PolynomialClassifier().fit(X, y, k * weights) for k in (0.01, 1000))
    np.testing.assert_allclose(small.predict_proba(X), large.predict_proba(X), atol=1e-6)
