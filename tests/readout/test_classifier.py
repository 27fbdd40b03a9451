import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.multiclass import OneVsRestClassifier

from orthoecho import ClassifierReadout
from orthoecho.core.blocks import Block, Source, spans
from orthoecho.solvers import newton
from orthoecho.solvers.likelihoods import Multinomial

STRATEGIES = ["multinomial", "ova", "ava", "hierarchical"]


def logistic(**settings):
    return LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12, **settings)


def data(n_rows, n_classes, n_features=8, **settings):
    return make_classification(
        n_rows, n_features, n_informative=5, n_classes=n_classes, random_state=0, **settings
    )


@pytest.mark.parametrize(("n_rows", "n_features"), [(300, 8), (6000, 8), (30, 60)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_multinomial_matches_scikit_learn(n_rows, n_features, n_classes):
    X, y = data(n_rows, n_classes, n_features)
    weights = 1 + np.arange(n_rows) % 3
    ours = ClassifierReadout(alpha=2, class_weight={0: 3}).fit(X, y, weights)
    theirs = logistic(class_weight={0: 3}).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_classes"), [(9000, 40, 2), (6000, 30, 3), (700, 110, 7)]
)
def test_kept_and_blockwise_hessians_reach_the_same_answer(n_rows, n_features, n_classes):
    X, y = data(n_rows, n_classes, n_features)
    ours, theirs = ClassifierReadout(alpha=2).fit(X, y), logistic().fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


def test_many_rare_classes_converge_in_few_steps():
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(60), rng.geometric(0.07, 700) % 60]
    X = rng.normal(size=(60, 12))[y] + 0.3 * rng.standard_t(2, size=(len(y), 12))
    fit = newton.solve(Source.of(X, y), Multinomial(60, is_blockwise=True), 0.05)
    assert fit.n_steps < 72
    theirs = logistic().set_params(C=20).fit(X, y)
    assert fit.deviance == pytest.approx(
        2 * len(y) * log_loss(y, theirs.predict_proba(X)), rel=1e-2
    )


@pytest.mark.parametrize("alpha", [1e-4, None])
def test_blockwise_steps_reach_the_answer_with_weights_and_a_rare_column(alpha):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(12, size=3000), rng.uniform(0.5, 2, 3000)
    X = 0.4 * rng.normal(size=(12, 30))[y] + rng.normal(size=(3000, 30))
    X[:, 0] = np.arange(3000) % 100 == 0
    whole = Block(X, y, weights)
    source = Source(lambda: map(whole.rows, spans(0, 3000, 1000)), 3000, 30, ())
    fit = newton.solve(source, Multinomial(12, is_blockwise=True), alpha)
    theirs = logistic().set_params(C=1 / fit.alpha).fit(X, y, weights)
    loss = log_loss(y, theirs.predict_proba(X), sample_weight=weights, normalize=False)
    assert fit.deviance == pytest.approx(2 * loss, rel=1e-5)


def test_ten_times_the_classes_take_no_more_steps_to_choose_alpha():
    rng, steps = np.random.default_rng(0), []
    for n_classes in 6, 60:
        y = np.arange(1200) % n_classes
        X = rng.normal(size=(n_classes, 30))[y] + rng.normal(size=(1200, 30))
        likelihood = Multinomial(n_classes, is_blockwise=True)
        steps.append(newton.solve(Source.of(X, y), likelihood, None).n_steps)
    assert steps[1] <= 1.5 * steps[0]


def test_one_versus_all_matches_scikit_learn():
    X, y = data(300, 4)
    expected = OneVsRestClassifier(logistic()).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        ClassifierReadout("ova", alpha=2).fit(X, y).predict_proba(X), expected, atol=1e-6
    )


def test_a_hierarchy_follows_the_given_order():
    X, y = data(300, 3)
    first = logistic().fit(X, y == 2).predict_proba(X)[:, 1]
    second = logistic().fit(X[y != 2], y[y != 2] == 0).predict_proba(X)[:, 1]
    ours = ClassifierReadout("hierarchical", alpha=2, order=[2, 0, 1]).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        ours.T, [(1 - first) * second, (1 - first) * (1 - second), first], atol=1e-6
    )


def test_the_default_hierarchy_does_not_depend_on_the_names():
    X, y = make_blobs(500, centers=np.arange(5)[:, None] * 6.0, random_state=0)
    names = np.array(list("dbeac"))[y]
    assert ClassifierReadout("hierarchical").fit(X, names).score(X, names) > 0.98


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_and_link(strategy, link):
    X, y = make_blobs(300, centers=6 * np.eye(4), random_state=0)
    model = ClassifierReadout(strategy, link).fit(X, np.array(list("wxyz"))[y])
    np.testing.assert_allclose(model.predict_proba(50 * X).sum(axis=1), 1)
    assert np.mean(model.predict(X) == np.array(list("wxyz"))[y]) > 0.98


def test_the_linear_relabelling():
    X, y = data(500, 2, weights=[0.9])
    expected = (
        LinearRegression().fit(X, np.where(y, 1 / y.mean(), -1 / (1 - y.mean()))).predict(X) > 0
    )
    ours = ClassifierReadout(link="identity", alpha=0, relabel=True).fit(X, y)
    np.testing.assert_array_equal(ours.predict(X), expected)


@pytest.mark.parametrize("rare", [0, 1])
def test_an_automatic_threshold_helps_a_rare_class(rare, rng):
    X = rng.normal(size=(20_000, 2))
    y = (rng.random(20_000) < 1 / (1 + np.exp(4 - 1.2 * X[:, 0]))) == rare
    plain, tuned = (ClassifierReadout(threshold=t).fit(X[:9000], y[:9000]) for t in (0.5, "auto"))
    before, after = (
        f1_score(y[9000:], m.predict(X[9000:]), pos_label=rare) for m in (plain, tuned)
    )
    assert after > before + 0.1


@pytest.mark.parametrize("n_rows", [80, 400])
def test_the_automatic_penalty_is_near_the_best(n_rows):
    X, y = data(4000, 3, 100)

    def loss(alpha):
        model = ClassifierReadout(alpha=alpha).fit(X[:n_rows], y[:n_rows])
        return log_loss(y[n_rows:], model.predict_proba(X[n_rows:]))

    assert loss("auto") < 1.08 * min(map(loss, np.geomspace(0.1, 1e4, 11)))
