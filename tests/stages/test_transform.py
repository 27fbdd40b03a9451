from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.legendre import legval

import orthoecho as oe
from orthoecho.core.records import RecordError, from_fields, to_fields
from orthoecho.polynomial.families import classical
from orthoecho.stages import Lags, Loop, Polynomial, PolynomialTerms, Stage, Transform
from orthoecho.stages.base import start
from orthoecho.stages.transform import IDENTITY, Curve
from tests.export.test_c_source import in_c
from tests.polynomial.by_hand import curved_model

CURVES = (
    IDENTITY,
    Curve("log", 0.0, 1.0, 1e-300),
    Curve("arcsinh"),
    Curve("log", 2.0, -4.0, 1e-3),
    Curve("reciprocal", 0.0, 2.0, 0.01),
    Curve("arctan", 0.0, 4.0),
)
SIZES = 10.0 ** np.linspace(-290, 290, 117)


def test_curves_follow_their_definition_at_every_size():
    x = np.r_[SIZES, -SIZES, 0, 1 + 1e-12]
    expected = np.c_[
        x,
        np.log(x.clip(1e-300)),
        np.arcsinh(x),
        np.log(((2 - x) / 4).clip(1e-3)),
        1 / (x / 2).clip(0.01),
        np.arctan(x / 4),
    ]
    stage, rows = Transform(CURVES), np.tile(x[:, None], 6)
    np.testing.assert_allclose(stage.apply(rows), expected, rtol=1e-14)
    np.testing.assert_allclose(stage.compile().apply(rows), expected, rtol=1e-14)


def test_inverses_undo_them_and_stay_finite(rng):
    curves = (*CURVES[:4], Curve("arcsinh", 1.0, 1e20))
    inverse, X = Transform(curves, True), rng.uniform(0.1, 1.9, (20, 5))
    for apply in inverse.apply, inverse.compile().apply:
        np.testing.assert_allclose(apply(Transform(curves).apply(X)), X, rtol=1e-13)
        assert np.isfinite(apply(np.tile([[1e300], [-1e300], [709.9]], 5))).all()


@pytest.mark.parametrize("stage", [Transform(CURVES), Transform(CURVES[:4], True)])
def test_slopes_match_differences(stage, rng):
    X = rng.uniform(-3, 3, (50, stage.n_inputs))
    differences = (stage.apply(X + 1e-7) - stage.apply(X - 1e-7)) / 2e-7
    np.testing.assert_allclose(stage.slopes(X), differences, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "stage",
    [
        Transform((Curve("log"),)),
        Transform((Curve("cube"),)),
        Transform((Curve("arcsinh", 0.0, 0.0),)),
        Transform((Curve("arcsinh", floor=np.nan),)),
        Transform((Curve("identity", 1.0),)),
        Transform(CURVES[4:5], True),
        Transform(CURVES[5:], True),
    ],
)
def test_a_file_may_hold_no_unsound_curve(stage):
    with pytest.raises(RecordError):
        from_fields(Stage, to_fields(stage))


def test_only_terms_that_are_not_free_are_held(rng):
    terms, free = rng.integers(0, 4, (30, 4)).astype(np.int16), rng.random(30) < 0.4
    shared = (classical("legendre", -1, 1, 3),) * 4, terms, np.tile([-1.0, 1.0], (4, 1))
    X, weights = rng.uniform(-3, 3, (37, 4)), rng.normal(size=(30, 2))
    expected = np.ones((37, 30))
    for (term, column), degree in np.ndenumerate(terms):
        x = X[:, column] if free[term] else X[:, column].clip(-1, 1)
        expected[:, term] *= legval(x, np.eye(4)[degree]) * np.sqrt(2 * int(degree) + 1)
    stage = PolynomialTerms(*shared, is_free=free)
    np.testing.assert_allclose(stage.apply(X), expected, rtol=1e-11)
    np.testing.assert_allclose(stage.compile(0).apply(X), expected, rtol=1e-11)
    summed = Polynomial(*shared, weights, is_free=free).compile().apply(X)
    np.testing.assert_allclose(summed, expected @ weights, rtol=1e-10)

    X[21] = 1e300
    for run in (
        stage.start(0),
        stage.compile(0),
        replace(Polynomial(*shared, weights), is_free=free).compile(),
    ):
        with pytest.raises(ValueError, match=r"row 21.*extreme inputs"):
            run.apply(X)


def test_a_curved_model_is_the_same_in_a_chain_a_file_and_c(rng, tmp_path):
    model, X = curved_model(rng)
    rows = np.vstack([X[:30], rng.normal(0, 5, (30, X.shape[1]))])
    expected = model.predict(rows)
    np.testing.assert_allclose(start(model.stages_).apply(rows), expected, rtol=1e-12)
    oe.save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(oe.load(tmp_path / "model.npz").predict(rows), expected)
    for precision, tolerance in ("double", 1e-11), ("float", 1e-3):
        ours = in_c(model, tmp_path, "model_predict(x, y);", rows=rows, precision=precision)[0]
        np.testing.assert_allclose(ours, expected, rtol=tolerance, atol=tolerance)


def test_an_arctangent_is_the_same_in_a_formula_a_file_and_c(rng, tmp_path):
    table = pd.DataFrame(rng.standard_t(2, (900, 2)), columns=["a", "b"])
    y = np.sin(3 * np.arctan(table.a)) * np.tanh(table.b) + 0.05 * rng.normal(size=900)
    model, rows = oe.PolynomialRegressor().fit(table, y), pd.concat([table, 1e3 * table])[::20]
    expected = model.predict(rows)
    assert "arctan(" in model.formula()
    np.testing.assert_allclose(rows.eval(model.formula()), expected, atol=1e-6)
    oe.save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(oe.load(tmp_path / "model.npz").predict(rows), expected)
    for precision, tolerance in ("double", 1e-11), ("float", 1e-3):
        ours = in_c(model, tmp_path, "model_predict(x, y);", rows=rows.values, precision=precision)
        np.testing.assert_allclose(ours[0].ravel(), expected, atol=tolerance)


def test_a_classifier_s_terms_may_follow_a_transform(rng, tmp_path):
    X = rng.lognormal(size=(200, 2))
    plain = oe.PolynomialClassifier().fit(np.log(X), X[:, 0] * X[:, 1] > rng.lognormal(size=200))
    model, before = oe.PolynomialClassifier(), Transform((CURVES[1],) * 2)
    model.restore((before, *plain.stages_), plain.saved().findings, [plain.readout_])
    oe.save(model, tmp_path / "model.npz")
    expected = plain.predict_proba(np.log(X))
    np.testing.assert_allclose(oe.load(tmp_path / "model.npz").predict_proba(X), expected)
    ours = in_c(model, tmp_path, "label = model_classify(x, y);", rows=X, precision="float")[0]
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_a_closed_loop_runs_through_both_transforms(rng):
    model, _ = curved_model(rng, after=(CURVES[1],))
    lags = Lags(np.arange(1, 5), np.zeros(4, np.int64))
    loop = Loop(lags, model.stages_, 1, np.ones(1), np.array([[-99.0], [99.0]]))
    series = np.vstack([np.ones((4, 1)), loop.start(0).apply(np.full((8, 1), np.nan))])
    np.testing.assert_allclose(series[4:, 0], model.predict(lags.rows(series)), rtol=1e-12)
