"""Formulas against ``DataFrame.eval``, and gradients against finite differences."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from orthoecho import PolynomialRegressor
from orthoecho.polynomial.reading import expressions
from orthoecho.stages import Transform
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.transform import IDENTITY
from tests.polynomial.by_hand import LOG, curved_model, holding, random_polynomial

ENGINES = ["python", *(["numexpr"] if find_spec("numexpr") and pd.__version__ >= "3" else [])]


def evaluated(model, X, engine="python", digits=None):
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    texts = np.atleast_1d(model.formula(digits)).tolist()
    return np.column_stack([frame.eval(text, engine=engine) for text in texts]).squeeze()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("limits", [None, (-1.0, 1.5), (-np.inf, 0.2)])
@pytest.mark.parametrize("n_terms", [6, 60])
def test_it_gives_the_predictions_everywhere(n_terms, limits, engine):
    rng = np.random.default_rng(n_terms)
    model, X = curved_model(rng, n_terms, 6, limits=limits)
    rows = np.vstack([X[:20], rng.normal(2, 2, (60, 4)), np.zeros(4)])
    np.testing.assert_allclose(evaluated(model, rows, engine), model.predict(rows), 1e-9, 1e-10)


@pytest.mark.parametrize("limits", [(-0.3, 0.2), (-np.inf, 0.2), (0.1, np.inf)])
def test_output_limits_for_a_pandas_that_cannot_clip_a_sum(limits, rng, monkeypatch):
    monkeypatch.setattr(expressions, "_brackets_have_methods", lambda: False)
    model, X = curved_model(rng, limits=limits)
    np.testing.assert_allclose(evaluated(model, X), model.predict(X), atol=1e-10)


def test_with_digits_it_shows_the_curves_and_no_limits(rng):
    model, X = curved_model(rng, limits=None)
    texts = model.formula(4)
    assert texts[0].startswith("exp(")
    assert "clip" not in "".join(texts)
    assert all(part in texts[1] for part in ("log(x0)", "arcsinh((3.0 - x2)/2.0)", "1.0/"))
    assert (np.abs(evaluated(model, X, digits=4) - model.predict(X)) < 5e-3).all()
    with pytest.raises(ValueError, match="transforms=False"):
        model.power_coefficients()


def test_free_terms_need_no_limits(rng):
    X = rng.uniform(-1, 1, (50, 2))
    fitted = PolynomialRegressor().fit(X, 2 * X[:, 0] ** 2 - X[:, 1]).series_
    free = replace(fitted, is_free=np.ones(len(fitted.terms), bool), output_limits=None)
    model = holding(CurvedPolynomial(None, free, None), X)
    assert "(" not in model.formula()
    assert model.formula(3) == "-1*x1 + 2*x0**2"


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("n_terms", "n_inputs", "degree"), [(65, 1, 64), (150, 2, 40), (300, 80, 3)]
)
def test_high_degrees_and_many_inputs_keep_their_precision(n_terms, n_inputs, degree, engine, rng):
    X = rng.uniform(3, 5, (40, n_inputs))
    polynomial = random_polynomial(rng, X, n_terms, degree)
    model = holding(CurvedPolynomial(None, polynomial, None), X)
    np.testing.assert_allclose(evaluated(model, X, engine), model.predict(X), atol=1e-8)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("n_terms", [12, 60])
@pytest.mark.parametrize("is_held", [False, True])
def test_whole_numbers_do_not_wrap(is_held, n_terms, engine, rng):
    X = pd.DataFrame({
        "a": rng.integers(-120, 120, 90).astype(np.int8),
        "b": rng.integers(0, 255, 90).astype(np.uint8),
        "c": rng.integers(-(10**10), 10**10, 90),
        "log": rng.random(90) < 0.5,
        "exp": rng.integers(1, 120, 90).astype(np.int8),
    })  # fmt: skip
    if engine == "numexpr":  # It refuses columns that are named as functions.
        X.columns = [*"abcde"]
    before = Transform((IDENTITY,) * 4 + (LOG,))
    polynomial = random_polynomial(rng, before.apply(X.to_numpy(float)), n_terms, 3)
    polynomial = replace(
        polynomial, input_limits=0.9 * polynomial.input_limits if is_held else None
    )
    model = holding(CurvedPolynomial(before, polynomial, Transform((LOG,), True)), X)
    np.testing.assert_allclose(evaluated(model, X, engine), model.predict(X), rtol=1e-9)
    if not is_held:
        np.testing.assert_allclose(evaluated(model, X, engine, 6), model.predict(X), rtol=1e-3)


def test_round_weights_of_whole_numbers_are_floats():
    X = pd.DataFrame({"n": np.arange(-100, 100, 5, dtype=np.int8)})
    model = PolynomialRegressor().fit(X, y := 3.0 * X.n * X.n)
    np.testing.assert_allclose(evaluated(model, X, digits=4), y)


@pytest.mark.parametrize("gap", [1e-1, 1e-2, 1e-4])
@pytest.mark.parametrize("offset", [0, 1000])
def test_terms_that_cancel_get_more_digits(gap, offset, rng):
    X = 3 + rng.normal(size=(300, 1)) + gap * rng.normal(size=(300, 2))
    y = offset + np.pi * (X[:, 0] - X[:, 1]) / gap + np.e * X[:, 0] * (X[:, 0] - X[:, 1]) / gap
    model = PolynomialRegressor(degree=2, n_terms="all").fit(X, y)
    errors = evaluated(model, X, digits=4) - model.predict(X)
    assert np.sqrt(np.mean(errors**2)) < 2e-3 * y.std()


@pytest.mark.parametrize("seed", range(3))
def test_gradients_follow_curves_free_terms_and_limits(seed):
    model, X = curved_model(rng := np.random.default_rng(seed))
    rows = np.vstack([X[:10] * 0.9 + 0.2, rng.normal(2, 2, (40, 4))])
    steps = [model.predict(rows + h) - model.predict(rows - h) for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(model.gradient(rows), np.stack(steps, -1) / 2e-6, 1e-5, 1e-7)


def test_an_overflow_is_an_error_or_a_number(rng):
    for limits in None, (-1.0, 1.0):
        model, X = curved_model(rng, 60, limits=limits)
        X[7, 1] = 1e300
        for method in model.predict, model.gradient:
            try:
                outcome = str(np.isfinite(method(X)).all())
            except ValueError as error:
                outcome = str(error)
            assert outcome == "True" or "overflows at row 7" in outcome
