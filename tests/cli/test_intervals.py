import io

import numpy as np
import pandas as pd
import pytest

import orthoecho as oe
from orthoecho.tables import text_tables
from tests.polynomial.by_hand import curved_model


@pytest.fixture
def table(run, rng):
    frame = pd.DataFrame({"x": rng.uniform(0, 10, 3000), "site": rng.choice(["a", "b"], 3000)})
    frame["y"] = 2 * frame.x + 3 * (frame.site == "b") + rng.normal(size=3000)
    frame["z"] = -frame.x + 0.1 * rng.normal(size=3000)
    frame[:600].to_csv("t.csv", index=False)
    run("fit", "t.csv", "--target", "y", "--target", "z", "--folds", "0", "-o", "m")
    return frame


def test_each_target_gets_bounds_that_hold_as_often_as_asked(run, table):
    table.to_csv("new.csv", index=False)
    found = pd.read_csv(io.StringIO(run("predict", "m", "new.csv", "--level", "0.8").out))
    assert list(found) == ["y", "y lower", "y upper", "z", "z lower", "z upper"]
    for name, noise in ("y", 1), ("z", 0.1):
        lower, upper = found[f"{name} lower"], found[f"{name} upper"]
        assert table[name].between(lower, upper).mean() == pytest.approx(0.8, abs=0.05)
        assert (upper - lower).median() == pytest.approx(2 * 1.2816 * noise, rel=0.15)
    np.testing.assert_allclose(found[["y", "z"]], oe.load("m").predict(table), atol=1e-9)


def test_rows_outside_the_data_are_reported_once_for_the_whole_file(run, table, monkeypatch):
    new = table.assign(x=table.x.clip(1, 9))
    new.to_csv("new.csv", index=False)
    assert run("predict", "m", "new.csv").err == ""
    strays = [3, 700, 1400, 2000, 2500, 2900, 2999]
    new.loc[strays, "x"] = [50, -40, 50, 50, 50, 50, 50]
    new.to_csv("new.csv", index=False)
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 8192)
    (line,) = run("predict", "m", "new.csv").err.splitlines()
    assert line.startswith("7 of 3,000 row(s) lie outside")
    assert line.endswith("line 5, line 702, line 1402, line 2002, line 2502, …")
    assert np.flatnonzero(oe.load("m").outside(new)).tolist() == strays


def test_a_level_needs_a_polynomial_regressor_and_a_probability(run, table):
    assert "--level must be" in run("predict", "m", "t.csv", "--level", "90", fails=True).err
    assert "must be below 1" in run("predict", "m", "t.csv", "--level", "1", fails=True).err
    run("fit", "t.csv", "--target", "site", "--folds", "0", "-o", "labels")
    result = run("predict", "labels", "t.csv", "--level", "0.9", fails=True)
    assert (result.out, "no intervals" in result.err) == ("", True)


def test_intervals_follow_the_outputs_curves_even_where_those_fall(run, rng):
    model, X = curved_model(rng)
    oe.save(model, "m")
    pd.DataFrame(X).to_csv("new.csv", header=False, index=False)
    found = pd.read_csv(io.StringIO(run("predict", "m", "new.csv", "--level", "0.5").out))
    middle, lower, upper = found.to_numpy().reshape(len(X), 3, 3).transpose(2, 0, 1)
    assert ((lower < middle) & (middle < upper)).all()
    np.testing.assert_allclose([lower, upper], model.predict_interval(X, 0.5), rtol=1e-9)
    assert lower[:, 0].min() > 0  # The first is a logarithm's inverse.


def test_a_slipped_decimal_point_is_set_aside_and_named_by_its_line(run, rng):
    frame = pd.DataFrame(rng.uniform(1, 3, (300, 2)), columns=["a", "b"]).eval("y = a * b")
    frame.loc[40, "y"] *= 10
    frame.to_csv("t.csv", index=False)
    result = run("fit", "t.csv", "--target", "y", "--folds", "0", "-o", "m")
    assert "Set aside 1 row(s)" in result.err
    assert "line 42" in result.err
    np.testing.assert_allclose(oe.load("m").predict(frame), frame.a * frame.b, rtol=1e-9)
    kept = run("fit", "t.csv", "--target", "y", "--folds", "0", "--set", "robust=False")
    assert "Set aside" not in kept.err
