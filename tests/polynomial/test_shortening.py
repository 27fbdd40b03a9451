import json
from itertools import islice

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe
from orthoecho.polynomial.reading.formula import Input
from orthoecho.polynomial.reading.shortening import ever_longer
from orthoecho.stages.curved import CurvedPolynomial
from orthoecho.stages.transform import IDENTITY, Curve
from tests.polynomial.by_hand import curved_model

INPUTS = [Input(name, name) for name in "abcd"]


def rmse(truth, predicted):
    return np.sqrt(np.mean(np.square(truth - predicted)))


def wavy(rng, n_rows):
    frame = pd.DataFrame({
        "flow rate": rng.uniform(0, 3, n_rows),
        "year": rng.integers(1990, 2020, n_rows),
        "count": rng.integers(0, 10**9, n_rows),
        "site": rng.choice(["north", "south", "west"], n_rows),
    })  # fmt: skip
    flow, age, count = frame["flow rate"], (frame.year - 2005) / 15, frame["count"] / 1e9
    y = np.sin(3 * flow + age) + 8 * count**3 + flow * (frame.site == "west")
    return frame.assign(y=y + 0.02 * rng.normal(size=n_rows))


@pytest.mark.parametrize(
    "after", [IDENTITY, Curve("log", -1.234, 2.0, 1e-3), Curve("arcsinh", 3.3, -2.5)]
)
def test_a_formula_s_text_gives_its_predictions_under_every_curve(rng, after):
    model, X = curved_model(rng, after=(after,))
    model, frame = CurvedPolynomial.of(model.stages_), pd.DataFrame(X, columns=[*"abcd"])
    y, errors = model.predict(X)[:, 0], []
    for formula in islice(ever_longer(model, model.polynomial.terms[1:], X, y), 40):
        np.testing.assert_allclose(frame.eval(formula.text(INPUTS)), formula.predict(X), atol=1e-9)
        errors.append(oe.nmse(y, formula.predict(X)))
    assert errors[-1] < 0.1 * errors[0]


def test_the_few_powers_of_a_dense_model_are_found(rng):
    X = rng.uniform(-1, 2, (400, 3))
    y = 4 + 2.5 * X[:, 0] * X[:, 2] - 1.5 * X[:, 1] ** 3 + 0.01 * rng.normal(size=400)
    model = oe.PolynomialRegressor(degree=5, n_terms="all").fit(X, y)
    series = ever_longer(CurvedPolynomial.of(model.stages_), model.saved().findings.path, X, y)
    formula = next(islice(series, 2, None))
    assert formula.terms.tolist() == [[0, 0, 0], [1, 0, 1], [0, 3, 0]]
    np.testing.assert_allclose(formula.weights, [4, 2.5, -1.5], atol=0.003)
    assert len(formula.text(INPUTS[:3])) < 35


def test_fit_prints_a_short_formula_with_the_error_of_that_very_text(run, rng):
    frame, fresh = wavy(rng, 500), wavy(rng, 3000)
    frame.to_csv("t.csv", index=False)
    options = "--target", "y", "--time", "none", "--folds", "3", "--json", "-o", "m"
    figures = json.loads(run("fit", "t.csv", *options).out)
    short = figures["short_formula"]["y"]
    assert "formula" not in figures
    assert len(short["formula"]) <= 400 < len(run("show", "m", "--formula").out)
    assert short["training"]["rmse"] == pytest.approx(rmse(frame.y, frame.eval(short["formula"])))
    assert short["model_training"]["rmse"] == pytest.approx(
        rmse(frame.y, oe.load("m").predict(frame))
    )
    error = rmse(fresh.y, fresh.eval(short["formula"]))
    assert short["held_out"]["rmse"] == pytest.approx(error, rel=0.4)
    assert error < 0.3 * fresh.y.std()
    shown = run("show", "m").out
    assert f"y = {short['formula']}\n" in shown
    assert f"{short['held_out']['rmse']:.4g}" in shown


def test_no_held_out_row_has_a_say_in_the_formula(run, rng):
    pd.DataFrame(rng.normal(size=(80, 9)), columns=[*"abcdefghy"]).to_csv("t.csv", index=False)
    options = "--target", "y", "--set", "degree=2", "--set", "n_terms=all", "--json"
    short = json.loads(run("fit", "t.csv", *options).out)["short_formula"]["y"]
    assert short["training"]["nmse"] < 0.85 < 1.1 < short["held_out"]["nmse"]


def test_without_folds_the_error_is_called_a_training_error(run, rng):
    wavy(rng, 300).to_csv("t.csv", index=False)
    text = run("fit", "t.csv", "--target", "y", "--time", "none", "--folds", "0").out
    assert "on the training rows" in text
    assert "held out" not in text


def test_a_formula_that_is_short_is_printed_whole_for_the_first_few_targets(run, rng):
    x = rng.random(60)
    pd.DataFrame({"x": x} | {f"y{i}": 1 + i * x for i in range(2, 22)}).to_csv("t.csv", index=False)
    targets = ",".join(f"y{i}" for i in range(2, 22))
    text = run("fit", "t.csv", "--target", targets, "--folds", "2").out
    formulas = dict(line.split(" = ") for line in text.splitlines() if " = " in line)
    assert list(formulas) == ["y2", "y3", "y4"]
    np.testing.assert_allclose(pd.DataFrame({"x": x}).eval(formulas["y4"]), 1 + 4 * x, rtol=1e-4)
    assert "The whole formula" in text
    assert "Mean over all 20 targets" in text


def test_a_wild_held_out_row_gives_a_wild_error_and_no_failure(run, rng):
    frame = wavy(rng, 200)
    frame.loc[3, "flow rate"] = 1e80
    frame.to_csv("t.csv", index=False)
    options = "--target", "y", "--time", "none", "--folds", "2", "--plot", "p.png", "--json"
    assert json.loads(run("fit", "t.csv", *options).out)["errors"]["y"]
